"""Serves the requests that a browser is waiting for."""

import asyncio
from contextlib import AsyncExitStack
from dataclasses import replace

from artour_core.browsing.sites import context_of, destination_of, is_navigation, priority_of, site_of
from artour_core.http_cache.cache import is_endless
from artour_core.http_cache.oversize import is_oversize
from ssi.origins.duplex import Duplex
from ssi.push.pusher import Pusher
from ssi.replies import send_body
from ssi.session import Session
from wire_protocol.failures import FailureKind
from wire_protocol.http import SAFE_METHODS, FetchError, Headers, Request, Response, host_of, port_of
from wire_protocol.messages import Fetch, Head, Tunnel
from wire_protocol.relaying import relay
from wire_protocol.streams import Stream
from wire_protocol.transfer import receive_body

# A device never offers a script's request again, so its id need not be kept for good.
_SCRIPT_MARK_LIFETIME_S = 30 * 86400
_PLAIN_HTTP_PROBE_S = 2


async def serve_fetch(session: Session, stream: Stream, fetch: Fetch) -> None:
    async with AsyncExitStack() as slot:
        await slot.enter_async_context(session.buffers.fetch_slots)
        await _serve_in_slot(session, stream, fetch, slot)


async def _serve_in_slot(session: Session, stream: Stream, fetch: Fetch, slot: AsyncExitStack) -> None:
    """WebSockets and event streams release their `slot` early, or open tabs would starve the device."""
    request = fetch.request()
    stream.context, stream.priority = context_of(request), priority_of(request)
    stream.party = fetch.party
    session.note_request(request)
    if fetch.has_body:
        body = receive_body(stream, session.holdings(site_of(request.url)))
        request.body = (
            body if session.pace.is_local else session.ledger.uploads.record(request.url, body, fetch.party)
        )
    if "upgrade" in request.headers and request.method == "GET":
        response, duplex = await session.services.origins.upgrade(session.device.id, request)
        if duplex:
            await slot.aclose()
            stream.send(Head(response.status, response.headers))
            return await _relay(stream, duplex)
    else:
        response = await _respond(session, fetch, request)
    if is_endless(response.headers):
        await slot.aclose()
    request = replace(request, body=None)
    images = fetch.images if destination_of(request) == "image" else "original"
    reply = await session.services.images.gather(request, response, images, session.pace, session.buffers)
    try:
        if is_oversize(reply.status, reply.headers, fetch.max_bytes):
            stream.send(reply.head, hurry=False)
            raise FetchError(FailureKind.HTTP_RESPONSE_BODY_SIZE, "It is larger than was asked for.")
        # On a fast link, the browser can set up its tab in the time that it takes to read and code the page.
        is_head_early = reply.status == 200 and fetch.push and not session.pace.is_slow
        if is_head_early:
            stream.send(reply.head)
            await stream.flush()
        # A push would not go as the sign-in of the page's connection.
        if fetch.push and not request.connection_name:
            await Pusher(session, fetch).begin(stream, reply)
        elif not session.pace.is_local:
            session.device.predictor_of(fetch.party).note_request(request, reply.status, reply.headers)
        if not is_head_early:
            stream.send(reply.head, hurry=False)
        await send_body(stream, session.ledger, reply)
    finally:
        reply.close()
    stream.end(hurry=True)
    if fetch.is_form:
        await stream.wait_for_peer_end()
        session.device.live_forms.release(fetch.once_id)


async def _respond(session: Session, fetch: Fetch, request: Request) -> Response:
    services = session.services
    if request.method not in SAFE_METHODS:
        if not fetch.once_id:
            raise FetchError(
                FailureKind.HTTP_REQUEST_ERROR, "An unsafe request came without an id.", sent=False
            )
        if fetch.is_form:
            return await session.device.live_forms.send(fetch.once_id, request)
        return await services.send_once(session.device.id, fetch.once_id, request, _SCRIPT_MARK_LIFETIME_S)
    try:
        return await session.device.fetchers.fetch(request)
    except FetchError as error:
        may_be_upgraded = (
            request.url.startswith("https:") and port_of(request.url) == 443 and is_navigation(request)
        )
        if may_be_upgraded and not error.sent and await _answers_plain_http(session, host_of(request.url)):
            raise FetchError(error.kind, str(error), sent=False, answers_http=True) from None
        raise


async def _answers_plain_http(session: Session, host: str) -> bool:
    try:
        async with asyncio.timeout(_PLAIN_HTTP_PROBE_S):
            await (await session.services.origins.connect(host, 80)).aclose()
    except (FetchError, TimeoutError):
        return False
    return True


async def serve_tunnel(session: Session, stream: Stream, tunnel: Tunnel) -> None:
    duplex = await session.services.origins.connect(tunnel.host, tunnel.port)
    stream.send(Head(200, Headers()))
    await _relay(stream, duplex)


async def _relay(stream: Stream, duplex: Duplex) -> None:
    await relay(stream, duplex.read, duplex.write, duplex.aclose, OSError)
