"""HTTP/2 with the browser, on h2. Each stream has its own window in both directions, so none stalls another."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import suppress
from typing import Any

import hpack
from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.exceptions import H2Error
from h2.settings import SettingCodes, Settings

from artour_core.runtime.tasks import Tasks
from csi.proxy.channel import Channel
from csi.proxy.handler import Reset
from wire_protocol.http import MAX_HEAD_BYTES, FetchError, Field, Headers, Request, Response, close_body

_STREAM_WINDOW_BYTES = 512 * 1024
_CONNECTION_WINDOW_BYTES = 16 * 1024 * 1024
_MAX_STREAMS = 256
_CONFIGURATION = H2Configuration(
    client_side=False,
    normalize_inbound_headers=False,
    normalize_outbound_headers=False,
    validate_outbound_headers=False,
)


class _PlainEncoder(hpack.Encoder):
    """Huffman coding costs more time than it saves on loopback."""

    def encode(self, headers: Any, huffman: bool = False) -> bytes:
        return super().encode(headers, huffman=False)


class Http2:
    """Serves one connection, with a task for each of its streams."""

    def __init__(self, channel: Channel, respond: Callable[[Request], Awaitable[Response]]) -> None:
        self._channel, self._respond = channel, respond
        self._h2 = H2Connection(_CONFIGURATION)
        self._h2.encoder = _PlainEncoder()
        self._h2.decoder.max_header_list_size = MAX_HEAD_BYTES
        limits = {
            SettingCodes.MAX_CONCURRENT_STREAMS: _MAX_STREAMS,
            SettingCodes.MAX_HEADER_LIST_SIZE: MAX_HEAD_BYTES,
            SettingCodes.INITIAL_WINDOW_SIZE: _STREAM_WINDOW_BYTES,
        }
        self._h2.local_settings = Settings(client=False, initial_values=limits)
        self._tasks = Tasks()
        self._serving: dict[int, asyncio.Task[None]] = {}
        self._uploads: dict[int, asyncio.Queue[events.DataReceived | None]] = {}
        self._window_opened = asyncio.Event()

    async def serve(self) -> None:
        self._h2.initiate_connection()
        self._h2.increment_flow_control_window(_CONNECTION_WINDOW_BYTES)
        try:
            with suppress(H2Error):
                while data := await self._channel.read():
                    for event in self._h2.receive_data(data):
                        self._take(event)
                    self._flush()
            self._flush()
        finally:
            await self._tasks.cancel()

    def _take(self, event: events.Event) -> None:
        if isinstance(event, events.RequestReceived):
            request = _request(Headers.from_bytes(event.headers))
            if request.headers.signs_in_connection:
                # Such a sign-in needs a connection with one request at a time, so the browser asks again on one.
                with suppress(H2Error):
                    self._h2.reset_stream(event.stream_id, ErrorCodes.HTTP_1_1_REQUIRED)
                return
            if not event.stream_ended:
                self._uploads[event.stream_id] = asyncio.Queue()
                request.body = self._body(event.stream_id, self._uploads[event.stream_id])
            task = self._serving[event.stream_id] = self._tasks.start(self._answer(event.stream_id, request))
            task.add_done_callback(lambda _: self._forget(event.stream_id))
        elif isinstance(event, events.DataReceived):
            if event.flow_controlled_length:
                self._h2.increment_flow_control_window(event.flow_controlled_length)
            if upload := self._uploads.get(event.stream_id):
                upload.put_nowait(event)
        elif isinstance(event, events.StreamEnded) and (upload := self._uploads.pop(event.stream_id, None)):
            upload.put_nowait(None)
        elif isinstance(event, events.StreamReset) and event.stream_id in self._serving:
            self._serving[event.stream_id].cancel()
        elif isinstance(event, events.WindowUpdated | events.RemoteSettingsChanged):
            self._window_opened.set()

    async def _body(
        self, stream_id: int, upload: asyncio.Queue[events.DataReceived | None]
    ) -> AsyncGenerator[bytes]:
        while event := await upload.get():
            if event.flow_controlled_length and stream_id in self._uploads:
                with suppress(H2Error, KeyError):
                    self._h2.increment_flow_control_window(event.flow_controlled_length, stream_id)
                self._flush()
            yield event.data

    async def _answer(self, stream_id: int, request: Request) -> None:
        code = ErrorCodes.INTERNAL_ERROR
        try:
            with suppress(FetchError, H2Error, ConnectionError, Reset):
                response = await self._respond(request)
                if _will_sign_in_connection(request, response):
                    code = ErrorCodes.HTTP_1_1_REQUIRED
                    await close_body(response.body)
                else:
                    await self._send(stream_id, response, request.method)
                    code = ErrorCodes.NO_ERROR
        finally:
            if code or stream_id in self._uploads:
                with suppress(H2Error):
                    self._h2.reset_stream(stream_id, code)
            self._flush()

    async def _send(self, stream_id: int, response: Response, method: str) -> None:
        try:
            fields = [(name.lower(), value) for name, value in response.headers.to_bytes()]
            self._h2.send_headers(stream_id, [(b":status", b"%d" % response.status), *fields])
            self._flush()
            async for chunk in response.body:
                if method != "HEAD":
                    await self._send_data(stream_id, memoryview(chunk))
            self._h2.end_stream(stream_id)
            self._flush()
        finally:
            await close_body(response.body)

    async def _send_data(self, stream_id: int, data: memoryview) -> None:
        while data:
            size = min(self._h2.local_flow_control_window(stream_id), self._h2.max_outbound_frame_size)
            if size > 0:
                self._h2.send_data(stream_id, bytes(data[:size]))
                data = data[size:]
                self._flush()
                await self._channel.drain()
            else:
                self._window_opened.clear()
                await self._window_opened.wait()

    def _forget(self, stream_id: int) -> None:
        self._serving.pop(stream_id, None)
        self._uploads.pop(stream_id, None)

    def _flush(self) -> None:
        if data := self._h2.data_to_send():
            self._channel.write(data)


def _will_sign_in_connection(request: Request, response: Response) -> bool:
    """Whether a browser is being challenged to. Chromium fails if it has to change protocol once it has begun."""
    return (
        response.status == 401
        and request.method == "GET"
        and "sec-fetch-mode" in request.headers
        and not {"ntlm", "negotiate"}.isdisjoint(response.headers.tokens("www-authenticate"))
    )


def _request(received: Headers) -> Request:
    fields: list[Field] = []
    cookies = received.get_all("cookie")
    for name, value in received:
        if name == "cookie" and cookies:
            # RFC 9113 section 8.2.3.
            fields.append((name, "; ".join(cookies)))
            cookies = []
        elif name not in ("cookie", "host") and not name.startswith(":"):
            fields.append((name, value))
    authority = received.get(":authority") or received.get("host")
    return Request(received.get(":method"), f"https://{authority}{received.get(':path')}", Headers(fields))
