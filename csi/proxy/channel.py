"""One connection from the browser, as plain bytes with back-pressure, before and after TLS is intercepted."""

import asyncio
from collections.abc import Callable
from typing import Any, cast

from csi.proxy.interception import Interception, Interceptor

_BUFFER_BYTES = 512 * 1024


class Channel(asyncio.Protocol):
    """Reads and writes one connection's bytes, and cancels the work for it when the browser goes away."""

    def __init__(self, serve: Callable[["Channel"], asyncio.Task[None]]) -> None:
        self.tls: Interception | None = None
        self.is_tunnel = False
        """What a tunnel's client sent before closing is still owed to the other side."""
        self._serve = serve
        self._inbox = bytearray()
        self._outbox: list[bytes] = []
        self._outbox_bytes = 0
        self._readable, self._writable = asyncio.Event(), asyncio.Event()
        self._writable.set()
        self._is_paused = self._is_closed = False
        self._is_reading = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._task = self._serve(self)

    def data_received(self, data: bytes) -> None:
        if self.tls:
            self.tls.decrypt(data)
        else:
            self._take(data)

    def connection_lost(self, error: Exception | None) -> None:
        self._is_closed = True
        self._readable.set()
        self._writable.set()
        # A reader sees the end for itself. Anything else is working for a browser that has gone.
        if not self._is_reading and (error or not self.is_tunnel):
            self._task.cancel()

    def pause_writing(self) -> None:
        self._writable.clear()

    def resume_writing(self) -> None:
        self._writable.set()

    def addresses(self) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        """Returns the client's socket address and our own."""
        far, near = map(self._transport.get_extra_info, ("peername", "sockname"))
        if not far or not near:
            raise ConnectionResetError
        return far, near

    async def peek(self) -> bytes:
        """Returns what has arrived and leaves it in place. At the end it returns nothing."""
        self._is_reading = asyncio.current_task() is self._task
        try:
            while not self._inbox and not self._is_closed:
                self._readable.clear()
                await self._readable.wait()
        finally:
            self._is_reading = False
        return bytes(self._inbox)

    async def read(self) -> bytes:
        data = await self.peek()
        self._inbox.clear()
        if self._is_paused and not self._is_closed:
            self._is_paused = False
            self._transport.resume_reading()
        return data

    def unread(self, data: bytes) -> None:
        self._inbox[:0] = data

    def write(self, data: bytes) -> None:
        """What is written in one turn of the event loop leaves together."""
        if not self._outbox:
            asyncio.get_running_loop().call_soon(self._flush)
        self._outbox.append(data)
        self._outbox_bytes += len(data)

    async def drain(self) -> None:
        if self._outbox_bytes >= 64 * 1024:
            self._flush()
        await self._writable.wait()
        if self._is_closed:
            raise ConnectionResetError

    def intercept(self, interceptor: Interceptor, host: str) -> Interception:
        self._flush()
        hello, self._inbox = bytes(self._inbox), bytearray()
        self.tls = Interception(interceptor, host, self._take, self._send, self._transport.close)
        self.tls.decrypt(hello)
        return self.tls

    def close(self, *, is_whole: bool = False) -> None:
        self._flush()
        if self.tls and is_whole:
            self.tls.say_goodbye()
        self._transport.close()

    def _take(self, data: bytes) -> None:
        self._inbox += data
        self._readable.set()
        if len(self._inbox) > _BUFFER_BYTES and not self._is_paused:
            self._is_paused = True
            self._transport.pause_reading()

    def _flush(self) -> None:
        data, self._outbox, self._outbox_bytes = b"".join(self._outbox), [], 0
        if data:
            (self.tls.encrypt if self.tls else self._send)(data)

    def _send(self, data: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(data)
