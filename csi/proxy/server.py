"""Accepts the browser's connections, and finds out what each one carries."""

import asyncio
import base64
import logging
import re
import socket
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import h11

from artour_core.runtime.tasks import Tasks
from csi.proxy.channel import Channel
from csi.proxy.guesses import Guesses
from csi.proxy.handler import Credentials, Handler, Identify, Reset
from csi.proxy.http1 import Http1
from csi.proxy.http2 import Http2
from csi.proxy.interception import Interceptor
from csi.proxy.local_accounts import Endpoint, LocalAccounts
from wire_protocol.http import FetchError, Headers, Request, Response, host_of, plain, port_of
from wire_protocol.invites import parse_address
from wire_protocol.relaying import relay
from wire_protocol.streams import Stream

log = logging.getLogger(__name__)

MAX_STRANGERS = 256
_TLS_HANDSHAKE = b"\x16"
_HTTP_START = re.compile(rb"[A-Z]+( |$)")
_WHO_ARE_YOU = (
    "This proxy needs a password. If its owner has set none, it serves only the account that runs it, "
    "and `artour settings password` lets others in."
)


@dataclass
class _Client:
    """This is the other end of one connection."""

    channel: Channel
    proxy_port: int
    is_owner: bool
    source: Hashable
    """Wrong guesses are counted against this."""
    accepted: Credentials | None = None


class _Tunnel(NamedTuple):
    """The requests inside a CONNECT take their origin and their person from it."""

    scheme: str
    authority: str
    person: str


class Proxy:
    """Finds out who is behind each connection, reads its requests, and passes them to the handler."""

    def __init__(self, folder: Path, handler: Handler, identify: Identify) -> None:
        self._handler = handler
        self._identify = identify
        self._guesses = Guesses(identify)
        self._interceptor = Interceptor(folder)
        self._tasks = Tasks()
        self._strangers: dict[Channel, None] = {}
        """These connections have yet to be identified. The oldest is first."""

    async def serve(self, sock: socket.socket) -> None:
        accounts = LocalAccounts(sock)

        def connect() -> Channel:
            return Channel(lambda channel: self._tasks.start(self._serve(channel, accounts)))

        server = await asyncio.get_running_loop().create_server(connect, sock=sock, backlog=512)
        try:
            await asyncio.Future()
        finally:
            server.close()
            await self._tasks.cancel()

    async def _serve(self, channel: Channel, accounts: LocalAccounts) -> None:
        # Each of these ends the connection without a proper end, which is how HTTP/1.1 says that it failed.
        try:
            with suppress(FetchError, ConnectionError, h11.ProtocolError, Reset):
                await self._serve_http1(await self._meet(channel, accounts), None)
                channel.close(is_whole=True)
        finally:
            self._strangers.pop(channel, None)
            channel.close()

    async def _meet(self, channel: Channel, accounts: LocalAccounts) -> _Client:
        far, near = map(Endpoint.of, channel.addresses())
        is_owner = await accounts.is_owner(far, near)
        if await self._identify(None, is_owner) is None:
            self._strangers[channel] = None
            if len(self._strangers) > MAX_STRANGERS:
                del self._strangers[oldest := next(iter(self._strangers))]
                oldest.close()
        # Any local account can choose among millions of loopback addresses, so they count as one.
        return _Client(channel, near.port, is_owner, (is_owner, far.address.is_loopback or far.address))

    async def _serve_http1(self, client: _Client, tunnel: _Tunnel | None) -> None:
        http = Http1(client.channel)
        while request := await http.next_request():
            if tunnel:
                self._check_still_decrypted(client, tunnel)
            is_proxied = tunnel is not None or not request.url.startswith("/")
            if request.url.startswith("/"):
                scheme, authority = tunnel[:2] if tunnel else ("http", "")
                request.url = f"{scheme}://{request.headers.get('host') or authority}{request.url}"
            outcome: Response | None
            if not is_proxied:
                outcome = await self._handler.respond_unproxied(request, client.is_owner)
            elif (person := tunnel.person if tunnel else await self._admit(client, request.headers)) is None:
                outcome = plain(407, _WHO_ARE_YOU, ("Proxy-Authenticate", 'Basic realm="artour"'))
            elif request.method == "CONNECT":
                outcome = await self._connect(client, http, request.url, person)
            elif "websocket" in request.headers.tokens("upgrade") and request.method == "GET":
                outcome = await self._upgrade(client.channel, http, request, person)
            else:
                outcome = await self._respond(request, person)
            if not outcome:
                return
            await http.send(outcome, request.method)

    async def _respond(self, request: Request, person: str) -> Response:
        if refusal := _refusal_of(request):
            return refusal
        request.headers = request.headers.end_to_end().without("host", "expect")
        try:
            return await self._handler.respond(request, person)
        except (Reset, FetchError):
            raise
        except Exception:
            log.exception("A request failed")
            return plain(500, "artour failed on this request. Its log has the details.")

    async def _upgrade(self, channel: Channel, http: Http1, request: Request, person: str) -> Response | None:
        request.headers = request.headers.without("host", "proxy-authorization", "proxy-connection")
        outcome = _refusal_of(request) or await self._handler.upgrade(request, person)
        if isinstance(outcome, Response):
            return outcome
        http.switch(101, outcome[0].headers)
        await _relay(channel, outcome[1])
        return None

    async def _connect(self, client: _Client, http: Http1, authority: str, person: str) -> Response | None:
        channel = client.channel
        try:
            host, port = parse_address(authority.lower())
        except ValueError as error:
            return plain(400, str(error))
        if self._handler.passes_through(host):
            if isinstance(outcome := await self._tunnel(client, host, port, person), Response):
                return outcome
            http.switch(200, Headers())
            await _relay(channel, outcome)
            return None
        http.switch(200, Headers())
        start = await channel.peek()
        if start.startswith(_TLS_HANDSHAKE):
            await self._serve_decrypted(client, host, _Tunnel("https", authority, person))
        elif _HTTP_START.match(start):
            # Browsers send ws:// this way.
            await self._serve_http1(client, _Tunnel("http", authority, person))
        elif start and not isinstance(outcome := await self._tunnel(client, host, port, person), Response):
            await _relay(channel, outcome)
        return None

    async def _serve_decrypted(self, client: _Client, host: str, tunnel: _Tunnel) -> None:
        async def respond(request: Request) -> Response:
            self._check_still_decrypted(client, tunnel)
            return await self._respond(request, tunnel.person)

        tls = client.channel.intercept(self._interceptor, host)
        was_used = bool(await client.channel.peek())
        self._handler.note_handshake(host, tunnel.person, was_used=was_used, was_refused=tls.was_refused)
        if was_used and tls.is_http2:
            await Http2(client.channel, respond).serve()
        else:
            await self._serve_http1(client, tunnel)

    def _check_still_decrypted(self, client: _Client, tunnel: _Tunnel) -> None:
        """Hangs up if its host is now passed through, so that the browser asks again in a new tunnel."""
        if self._handler.passes_through(host_of(f"//{tunnel.authority}")):
            client.channel.close()
            raise Reset

    async def _tunnel(self, client: _Client, host: str, port: int, person: str) -> Response | Stream:
        # Any name could lead back here, where the CSI's own connection would pass for the owner's.
        if port == client.proxy_port and not client.is_owner:
            return plain(403, f"This proxy opens no undecrypted tunnel to port {port}, which is its own.")
        return await self._handler.tunnel(host, port, person)

    async def _admit(self, client: _Client, headers: Headers) -> str | None:
        credentials = _credentials_in(headers)
        if credentials is None or credentials == client.accepted:
            person = await self._identify(credentials, client.is_owner)
        else:
            person = await self._guesses.check(client.source, credentials, client.is_owner)
        if person is not None:
            client.accepted = credentials
            self._strangers.pop(client.channel, None)
        return person


def _credentials_in(headers: Headers) -> Credentials | None:
    with suppress(ValueError):
        name, password = base64.b64decode(headers.get("proxy-authorization").partition(" ")[2]).split(b":", 1)
        return name.decode(errors="replace"), password.decode()
    return None


async def _relay(channel: Channel, stream: Stream) -> None:
    async def write(data: bytes) -> None:
        channel.write(data)
        await channel.drain()

    async def close() -> None:
        channel.close()

    channel.is_tunnel = True
    await relay(stream, channel.read, write, close, ConnectionError)


def _refusal_of(request: Request) -> Response | None:
    with suppress(ValueError, KeyError):
        host, is_web = host_of(request.url), request.url.startswith(("http://", "https://"))
        if is_web and host and host.isascii() and port_of(request.url):
            return None
    return plain(400, "That is not an http or https address.")
