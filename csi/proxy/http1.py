"""HTTP/1.1 with the browser, on h11."""

import asyncio
import secrets
from collections.abc import AsyncGenerator
from contextlib import suppress
from http.client import responses

import h11

from csi.proxy.channel import Channel
from wire_protocol.failures import FailureKind
from wire_protocol.http import MAX_HEAD_BYTES, FetchError, Headers, Request, Response, close_body, plain

_LINGER_S = 2
_TOO_LONG = f"This request's address and headers are over the limit of {MAX_HEAD_BYTES >> 10} KiB."


class Http1:
    """Reads one connection's requests and writes their responses, in turn."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._h11 = h11.Connection(h11.SERVER, max_incomplete_event_size=MAX_HEAD_BYTES)
        self._reading = asyncio.Lock()
        self._sign_in = ""

    async def next_request(self) -> Request | None:
        """Returns the request as it came, with its target as `url`, or None when the connection is done."""
        if self._h11.our_state is h11.DONE:
            await self._finish_cycle()
        if self._h11.states != {h11.CLIENT: h11.IDLE, h11.SERVER: h11.IDLE}:
            return None
        try:
            event = await self._next_event()
            # h11 measures only a head that has not all arrived.
            if isinstance(event, h11.Request) and _size_of(event) > MAX_HEAD_BYTES:
                raise h11.RemoteProtocolError("", 431)
        except h11.RemoteProtocolError as error:
            status = error.error_status_hint
            cause = _TOO_LONG if status == 431 else f"This is not a valid HTTP request: {error}."
            await self.send(plain(status, cause, ("Connection", "close")), "GET")
            return None
        if not isinstance(event, h11.Request):
            return None
        headers = Headers.from_bytes(event.headers.raw_items())
        if headers.signs_in_connection and not self._sign_in:
            self._sign_in = secrets.token_hex(8)
        request = Request(event.method.decode(), event.target.decode("latin-1"), headers, None, self._sign_in)
        if "transfer-encoding" in headers:
            request.headers, request.body = headers.without("content-length"), self._body()
        elif headers.content_length:
            request.body = self._body()
        else:
            await self._next_event()
        return request

    async def send(self, response: Response, method: str) -> None:
        try:
            reason = responses.get(response.status, "")
            self._write(
                h11.Response(status_code=response.status, headers=response.headers.to_bytes(), reason=reason)
            )
            async for chunk in response.body:
                if method != "HEAD" and response.status not in (204, 304):
                    self._write(h11.Data(chunk))
                    await self._channel.drain()
            self._write(h11.EndOfMessage())
        finally:
            await close_body(response.body)

    def switch(self, status: int, headers: Headers) -> None:
        """Accepts a CONNECT or an upgrade. The channel then carries other things."""
        kind = h11.InformationalResponse if status == 101 else h11.Response
        self._write(kind(status_code=status, headers=headers.to_bytes(), reason=responses[status]))
        self._channel.unread(self._h11.trailing_data[0])

    async def _finish_cycle(self) -> None:
        # Closing on a client that is still uploading would cost it the response.
        with suppress(h11.RemoteProtocolError, TimeoutError):
            async with asyncio.timeout(_LINGER_S):
                while self._h11.their_state is h11.SEND_BODY:
                    await self._next_event()
        if self._h11.their_state is h11.DONE:
            self._h11.start_next_cycle()

    async def _body(self) -> AsyncGenerator[bytes]:
        if self._h11.they_are_waiting_for_100_continue:
            self._write(h11.InformationalResponse(status_code=100, headers=[], reason="Continue"))
        try:
            while isinstance(event := await self._next_event(), h11.Data):
                yield bytes(event.data)
        except h11.RemoteProtocolError as error:
            raise FetchError(
                FailureKind.HTTP_REQUEST_ERROR, f"The request's body broke off: {error}."
            ) from None

    async def _next_event(self) -> object:
        async with self._reading:
            while (event := self._h11.next_event()) is h11.NEED_DATA:
                self._h11.receive_data(await self._channel.read())
        return event

    def _write(self, event: h11.Event) -> None:
        self._channel.write(self._h11.send(event) or b"")


def _size_of(request: h11.Request) -> int:
    return len(request.target) + sum(
        len(name) + len(value) + len(": \r\n") for name, value in request.headers
    )
