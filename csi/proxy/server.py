"""Accepts the browser's connections, and finds out what each one carries."""

import asyncio
import base64
import logging
import re
import secrets
import socket
from contextlib import suppress
from pathlib import Path

import h11

from artour_core.runtime.tasks import Tasks
from csi.proxy.channel import Channel
from csi.proxy.handler import Handler, Reset
from csi.proxy.http1 import Http1
from csi.proxy.http2 import Http2
from csi.proxy.interception import Interceptor
from wire_protocol.http import FetchError, Headers, Request, Response, host_of, plain, port_of
from wire_protocol.invites import parse_address
from wire_protocol.relaying import relay
from wire_protocol.streams import Stream

log = logging.getLogger(__name__)

MAX_STRANGERS = 256
_TLS_HANDSHAKE = b"\x16"
_HTTP_START = re.compile(rb"[A-Z]+( |$)")


class Proxy:
    def __init__(self, folder: Path, handler: Handler, password: str) -> None:
        self._handler, self._password = handler, password
        self._interceptor = Interceptor(folder)
        self._tasks = Tasks()
        self._strangers: dict[Channel, None] = {}
        """The connections that have yet to give the password, oldest first."""

    async def serve(self, sock: socket.socket) -> None:
        def connect() -> Channel:
            return Channel(lambda channel: self._tasks.start(self._serve(channel)))

        server = await asyncio.get_running_loop().create_server(connect, sock=sock, backlog=512)
        try:
            await asyncio.Future()
        finally:
            server.close()
            await self._tasks.cancel()

    async def _serve(self, channel: Channel) -> None:
        if self._password:
            self._strangers[channel] = None
            if len(self._strangers) > MAX_STRANGERS:
                del self._strangers[oldest := next(iter(self._strangers))]
                oldest.close()
        # Each of these ends the connection without a proper end, which is how HTTP/1.1 says that it failed.
        try:
            with suppress(FetchError, ConnectionError, h11.ProtocolError, Reset):
                await self._serve_http1(channel, None)
                channel.close(is_whole=True)
        finally:
            self._strangers.pop(channel, None)
            channel.close()

    async def _serve_http1(self, channel: Channel, tunnel: tuple[str, str] | None) -> None:
        """`tunnel` is the scheme and the authority, inside a CONNECT."""
        http = Http1(channel)
        while request := await http.next_request():
            is_proxied = tunnel is not None or not request.url.startswith("/")
            if request.url.startswith("/"):
                scheme, authority = tunnel or ("http", "")
                request.url = f"{scheme}://{request.headers.get('host') or authority}{request.url}"
            outcome: Response | None
            if not is_proxied:
                outcome = await self._handler.respond_unproxied(request)
            elif not tunnel and not self._admit(channel, request.headers):
                challenge = "Proxy-Authenticate", 'Basic realm="artour"'
                outcome = plain(407, "This proxy needs its password, with any user name.", challenge)
            elif request.method == "CONNECT":
                outcome = await self._connect(channel, http, request.url)
            elif "websocket" in request.headers.tokens("upgrade") and request.method == "GET":
                outcome = await self._upgrade(channel, http, request)
            else:
                outcome = await self._respond(request)
            if not outcome:
                return
            await http.send(outcome, request.method)

    async def _respond(self, request: Request) -> Response:
        if refusal := _refusal_of(request):
            return refusal
        request.headers = request.headers.end_to_end().without("host", "expect")
        try:
            return await self._handler.respond(request)
        except (Reset, FetchError):
            raise
        except Exception:
            log.exception("A request failed")
            return plain(500, "artour failed on this request. Its log has the details.")

    async def _upgrade(self, channel: Channel, http: Http1, request: Request) -> Response | None:
        request.headers = request.headers.without("host", "proxy-authorization", "proxy-connection")
        outcome = _refusal_of(request) or await self._handler.upgrade(request)
        if isinstance(outcome, Response):
            return outcome
        http.switch(101, outcome[0].headers)
        await _relay(channel, outcome[1])
        return None

    async def _connect(self, channel: Channel, http: Http1, authority: str) -> Response | None:
        try:
            host, port = parse_address(authority.lower())
        except ValueError as error:
            return plain(400, str(error))
        if self._handler.passes_through(host):
            if isinstance(outcome := await self._handler.tunnel(host, port), Response):
                return outcome
            http.switch(200, Headers())
            await _relay(channel, outcome)
            return None
        http.switch(200, Headers())
        start = await channel.peek()
        if start.startswith(_TLS_HANDSHAKE):
            channel.intercept(self._interceptor, host)
            if await channel.peek() and channel.tls and channel.tls.is_http2:
                await Http2(channel, self._respond).serve()
            else:
                await self._serve_http1(channel, ("https", authority))
        elif _HTTP_START.match(start):
            # Browsers send ws:// this way.
            await self._serve_http1(channel, ("http", authority))
        elif start and not isinstance(outcome := await self._handler.tunnel(host, port), Response):
            await _relay(channel, outcome)
        return None

    def _admit(self, channel: Channel, headers: Headers) -> bool:
        if is_authorized := self._is_authorized(headers):
            self._strangers.pop(channel, None)
        return is_authorized

    def _is_authorized(self, headers: Headers) -> bool:
        if not self._password:
            return True
        with suppress(ValueError):
            given = base64.b64decode(headers.get("proxy-authorization").partition(" ")[2]).partition(b":")[2]
            return secrets.compare_digest(given, self._password.encode())
        return False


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
