"""Sends an errand's result to the device as it grows."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING

from ssi.errands.results import Piece, Result
from ssi.ledger import Sent
from ssi.replies import Reply, send_body
from web_cache.bodies import Bodies
from web_cache.sites import context_of, site_of
from wire_protocol.http import FetchError, Request, host_of
from wire_protocol.messages import Errand, Head, Hosts, Outcome, Part
from wire_protocol.streams import Priority, Stream
from wire_protocol.transfer import BodyWriter

if TYPE_CHECKING:
    from ssi.session import Session

RESUMABLE_FROM_BYTES = 64 * 1024
_TURN_PATIENCE_S = 1


async def serve_errand(session: "Session", stream: Stream, errand: Errand) -> None:
    if not errand.wanted:
        raise FetchError("http_request_error", "The errand asks for nothing.", sent=False)
    first = errand.wanted[0]
    stream.context = context_of(Request("GET", first.url, first.headers))
    is_urgent = errand.is_urgent or errand.submission is not None
    stream.priority = Priority.BULK if is_urgent else Priority.BACKGROUND
    errands = session.device.errands
    result = await errands.accept(stream, errand, session.ledger.holdings(site_of(first.url)))
    sent = 0
    while sent < len(result.items) or not result.is_finished:
        await result.wait_beyond(sent)
        async with AsyncExitStack() as turn:
            # Results go one at a time, so that each can be coded against those before it.
            if not is_urgent and not session.pace.is_local:
                await turn.enter_async_context(errands.sending_turn)
            while sent < len(result.items):
                await _send_item(session, stream, errand, result, sent)
                sent += 1
                with suppress(TimeoutError):
                    await asyncio.wait_for(result.wait_beyond(sent), _TURN_PATIENCE_S)
            if result.is_finished:
                stream.end()
            await stream.flush()
    stream.end(hurry=True)


async def _send_item(session: "Session", stream: Stream, errand: Errand, result: Result, index: int) -> None:
    item = result.items[index]
    if isinstance(item, Outcome):
        stream.send(item)
        return
    host = host_of(item.url)
    if item.is_embed and session.allows_host(host) is None:
        hosts = {host_of(later.url) for later in result.items[index:] if isinstance(later, Piece)}
        stream.send(Hosts(sorted(hosts)))
        allowed = (await stream.expect(Hosts)).hosts
        session.hosts.update({each: each in allowed for each in hosts})
    if not item.is_embed or session.allows_host(host):
        try:
            await _send_piece(session, stream, errand, item)
        except _BodyLost:
            if not errand.submission:
                session.device.errands.release(errand.id)
                raise FetchError("proxy_internal_error", "The server lost its copy.", sent=False) from None


class _BodyLost(Exception):
    pass


async def _send_piece(session: "Session", stream: Stream, errand: Errand, piece: Piece) -> None:
    bodies, ledger = session.services.bodies, session.ledger
    request = Request("GET", piece.url, piece.asked)
    part = Part(piece.url, Head(piece.status, piece.headers), piece.variant, piece.cookie_digest)
    is_held = ledger.holds(request, stream, piece.name) or any(
        w.held_name == piece.name for w in errand.wanted
    )
    if piece.size >= RESUMABLE_FROM_BYTES and not is_held:
        part.name = piece.name
        part.offset = min(errand.partial_size, piece.size) if errand.partial_name == piece.name else 0
    data = None if part.offset else bodies.find(piece.name)
    body = await bodies.open(piece.name, range(part.offset, piece.size)) if data is None else None
    if data is None and body is None:
        raise _BodyLost
    stream.send(part, context=context_of(request), hurry=False)
    if body is None:
        await send_body(
            stream, ledger, Reply(request, piece.status, piece.headers, data or b""), is_kept=True
        )
        return
    if is_held:
        BodyWriter(stream).write_name(piece.name, partial(_stored, bodies, piece.name), 0)
    else:
        await BodyWriter(stream).write_all(body)
    ledger.note(request, piece.status, piece.headers, stream, Sent(piece.name, is_kept=True))


async def _stored(bodies: Bodies, name: bytes) -> AsyncGenerator[bytes]:
    if (body := await bodies.open(name)) is None:
        raise FetchError("proxy_internal_error", "The server lost its copy.", sent=False)
    async for chunk in body:
        yield chunk
