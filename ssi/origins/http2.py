"""HTTP/2 with an origin, on h2. Each stream has its own window, so a stalled download holds up no other."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from dataclasses import dataclass, field

from h2 import events
from h2.config import H2Configuration
from h2.connection import ConnectionInputs, H2Connection, H2ConnectionStateMachine
from h2.errors import ErrorCodes
from h2.exceptions import DenialOfServiceError, H2Error
from h2.settings import SettingCodes, Settings

from ssi.origins.duplex import Duplex
from ssi.origins.exchange import (
    HEAD_TOO_LONG,
    MAX_REPLY_HEAD_BYTES,
    SILENCE_TIMEOUT_S,
    Connection,
    Incoming,
    Outgoing,
)
from ssi.origins.heads import BadReply, RawField, mended_fields, status_from
from wire_protocol.http import Body, ClosingBody, Headers

PING_AFTER_S = 15
_STREAM_WINDOW_BYTES = 512 * 1024
_CONNECTION_WINDOW_BYTES = 16 * 1024 * 1024
_MAX_STREAMS = 100
_MAX_UNSENT_BYTES = 8 * 1024 * 1024
# Requests have been checked before they come here, and replies are mended.
_CONFIGURATION = H2Configuration(
    validate_outbound_headers=False,
    normalize_outbound_headers=False,
    validate_inbound_headers=False,
    normalize_inbound_headers=False,
)


class NeedsHttp1(BadReply):
    """The origin asks for HTTP/1.1, or speaks HTTP/2 wrongly."""


class Unprocessed(BadReply):
    """The origin promises that it did nothing with the request (RFC 9113 section 8.7)."""


class _OutlivingGoaway(H2ConnectionStateMachine):
    """h2 takes GOAWAY for the end, but an origin goes on to answer the streams that it had accepted."""

    def process_input(self, input_: ConnectionInputs) -> list[events.Event]:
        return [] if input_ is ConnectionInputs.RECV_GOAWAY else super().process_input(input_)


@dataclass(eq=False)
class _Stream:
    id: int
    head: list[RawField] | None = None
    chunks: deque[bytes] = field(default_factory=deque)
    owed_bytes: int = 0
    """Of its window, what has been used up and not yet given back."""
    has_ended: bool = False
    failure: Exception | None = None
    changed: asyncio.Event = field(default_factory=asyncio.Event)

    def fail(self, failure: Exception) -> None:
        self.failure = self.failure or failure
        self.changed.set()


class Http2(Connection):
    """Carries many exchanges at once. One task reads the connection, and hands each stream what came for it."""

    def __init__(self, duplex: Duplex) -> None:
        super().__init__(duplex)
        self._h2 = H2Connection(_CONFIGURATION)
        self._h2.state_machine = _OutlivingGoaway()
        self._h2.decoder.max_header_list_size = MAX_REPLY_HEAD_BYTES
        limits = {
            SettingCodes.ENABLE_PUSH: 0,
            SettingCodes.INITIAL_WINDOW_SIZE: _STREAM_WINDOW_BYTES,
            SettingCodes.MAX_HEADER_LIST_SIZE: MAX_REPLY_HEAD_BYTES,
        }
        self._h2.local_settings = Settings(client=True, initial_values=limits)
        self._h2.initiate_connection()
        self._h2.increment_flow_control_window(_CONNECTION_WINDOW_BYTES)
        self._streams: dict[int, _Stream] = {}
        self._owed_bytes = 0
        self._is_ending = False
        self._heard_at = time.monotonic()
        self._reading = asyncio.create_task(self._read_all())

    @property
    def has_room(self) -> bool:
        most = min(self._h2.remote_settings.max_concurrent_streams, _MAX_STREAMS)
        return self.borrowers < most and not self._is_ending and not self.duplex.is_closed

    async def send(self, outgoing: Outgoing) -> Incoming:
        request, stream = outgoing.request, _Stream(self._h2.get_next_available_stream_id())

        async def finish() -> None:
            self._finish(stream)

        try:
            self._open(stream, outgoing)
            if request.body is not None:
                await self._upload(stream, request.body)
            await self._wait_for_head(stream, may_ping=outgoing.is_repeatable)
            assert stream.head is not None
            status = status_from(dict(stream.head).get(b":status", b""))
        except BaseException:
            self._finish(stream)
            raise
        headers = Headers.from_bytes(mended_fields(stream.head)).without("transfer-encoding")
        has_body = request.method != "HEAD" and status not in (204, 304)
        body = self._body(stream, headers.content_length if has_body else None)
        return Incoming(status, headers, ClosingBody(body, finish), True)

    def _open(self, stream: _Stream, outgoing: Outgoing) -> None:
        request = outgoing.request
        pseudo = {
            ":method": request.method,
            ":authority": outgoing.authority,
            ":scheme": outgoing.scheme,
            ":path": outgoing.target,
        }
        fields = Headers([*pseudo.items(), *request.headers.end_to_end()]).to_bytes()
        if self._is_ending or self.duplex.is_closed:
            raise Unprocessed("it had closed the connection")
        try:
            lowered = [(name.lower(), value) for name, value in fields]
            self._h2.send_headers(stream.id, lowered, end_stream=request.body is None)
        except H2Error:
            raise Unprocessed("it takes no more requests at once") from None
        self._streams[stream.id] = stream
        self._flush()

    async def _upload(self, stream: _Stream, body: Body) -> None:
        """Stops early if the origin wants no more, which it may say after a whole reply."""

        def window() -> int:
            return min(self._h2.local_flow_control_window(stream.id), self._h2.max_outbound_frame_size)

        with suppress(H2Error, ConnectionError):
            async for chunk in body:
                rest = memoryview(chunk)
                while rest:
                    await self._until(
                        stream, lambda: stream.has_ended or bool(stream.failure) or window() > 0
                    )
                    if stream.has_ended or stream.failure:
                        return
                    size = window()
                    self._h2.send_data(stream.id, bytes(rest[:size]))
                    rest = rest[size:]
                    await self.duplex.write(self._h2.data_to_send(), SILENCE_TIMEOUT_S)
            self._h2.end_stream(stream.id)
            self._flush()

    async def _wait_for_head(self, stream: _Stream, may_ping: bool) -> None:
        """A connection that has died unnoticed would swallow every request, so a silent one is asked if it lives."""
        pinged_at = 0.0
        for _ in range(int(SILENCE_TIMEOUT_S / PING_AFTER_S)):
            with suppress(TimeoutError):
                return await self._until(stream, lambda: stream.head is not None, PING_AFTER_S)
            if self._heard_at < pinged_at:
                self.close()
            elif may_ping and time.monotonic() - self._heard_at >= PING_AFTER_S:
                pinged_at = time.monotonic()
                self._h2.ping(bytes(8))
                self._flush()
        raise TimeoutError

    async def _body(self, stream: _Stream, length: int | None) -> AsyncGenerator[bytes]:
        size = 0
        while True:
            await self._until(stream, lambda: bool(stream.chunks) or stream.has_ended)
            if not stream.chunks:
                break
            chunk = b"".join(stream.chunks)
            stream.chunks.clear()
            size += len(chunk)
            if stream.owed_bytes > _STREAM_WINDOW_BYTES // 4 and not stream.has_ended:
                with suppress(H2Error, KeyError):
                    self._h2.increment_flow_control_window(stream.owed_bytes, stream.id)
                stream.owed_bytes = 0
                self._flush()
            if chunk:
                yield chunk
        if length is not None and size != length:
            raise BadReply("it ended before the length that it stated")

    async def _until(
        self, stream: _Stream, is_so: Callable[[], bool], timeout_s: float = SILENCE_TIMEOUT_S
    ) -> None:
        while not is_so():
            if stream.failure:
                raise stream.failure
            stream.changed.clear()
            async with asyncio.timeout(timeout_s):
                await stream.changed.wait()

    def _finish(self, stream: _Stream) -> None:
        known = self._h2.streams.get(stream.id) if self._streams.pop(stream.id, None) else None
        if known and not known.closed:
            with suppress(H2Error):
                self._h2.reset_stream(stream.id, ErrorCodes.CANCEL)
            self._flush()
        self.give_back()

    async def _read_all(self) -> None:
        failure: Exception = BadReply("it hung up before the end")
        try:
            while await self._read_once():
                self._flush()
        except DenialOfServiceError:
            failure = BadReply(HEAD_TOO_LONG)
        except H2Error as error:
            failure = NeedsHttp1(f"it broke the rules of HTTP/2 ({error})")
        except OSError as error:
            # A time-out of the socket's own must not pass for one of a stream's waits.
            failure = ConnectionResetError() if isinstance(error, TimeoutError) else error
        finally:
            self.close()
            for stream in self._streams.values():
                stream.fail(failure)
            self.on_change()

    async def _read_once(self) -> bool:
        """False at the end. It is a call of its own so that an idle connection holds nothing of its last read."""
        if not (data := await self.duplex.read()) or self.duplex.unsent_bytes >= _MAX_UNSENT_BYTES:
            return False
        self._heard_at = time.monotonic()
        for event in self._h2.receive_data(data):
            self._take(event)
        return True

    def _take(self, event: events.Event) -> None:
        if isinstance(event, events.DataReceived):
            self._owed_bytes += event.flow_controlled_length
            if self._owed_bytes > _CONNECTION_WINDOW_BYTES // 4:
                self._h2.increment_flow_control_window(self._owed_bytes)
                self._owed_bytes = 0
        if isinstance(event, events.ConnectionTerminated):
            self._take_goaway(event)
        elif isinstance(event, events.WindowUpdated | events.RemoteSettingsChanged):
            for each in self._streams.values():
                each.changed.set()
        elif stream := self._streams.get(getattr(event, "stream_id", 0)):
            _pass_to(stream, event)

    def _take_goaway(self, event: events.ConnectionTerminated) -> None:
        self._is_ending = True
        for stream in self._streams.values():
            if event.error_code == ErrorCodes.HTTP_1_1_REQUIRED:
                stream.fail(NeedsHttp1("it asks for HTTP/1.1"))
            elif stream.id > (event.last_stream_id or 0):
                stream.fail(Unprocessed("it was closing the connection"))
        self.on_change()

    def _flush(self) -> None:
        if data := self._h2.data_to_send():
            self.duplex.write_now(data)


def _pass_to(stream: _Stream, event: events.Event) -> None:
    match event:
        case events.ResponseReceived():
            stream.head = [(bytes(name), bytes(value)) for name, value in event.headers]
        case events.DataReceived():
            stream.chunks.append(event.data)
            stream.owed_bytes += event.flow_controlled_length
        case events.StreamEnded():
            stream.has_ended = True
        case events.StreamReset(error_code=ErrorCodes.HTTP_1_1_REQUIRED):
            stream.fail(NeedsHttp1("it asks for HTTP/1.1"))
        case events.StreamReset(error_code=ErrorCodes.REFUSED_STREAM):
            stream.fail(Unprocessed("it refused the request"))
        case events.StreamReset():
            stream.fail(BadReply("it broke the reply off"))
    stream.changed.set()
