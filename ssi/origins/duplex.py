"""A connection to an origin, as plain bytes with back-pressure in both directions."""

import asyncio
import socket
import ssl
from typing import cast

from ssi.origins.network import CONNECT_TIMEOUT_S

_BUFFER_BYTES = 256 * 1024


class Duplex(asyncio.Protocol):
    """Reads as a socket does: all that has arrived comes before the news that the connection broke.

    asyncio's streams would drop those bytes, and an origin that refuses an upload resets just after its reply.
    """

    def __init__(self) -> None:
        self.is_closed = False
        self.is_stalled = False
        """Whoever reads is not keeping up, so the origin is being held back."""
        self._inbox: list[bytes] = []
        self._inbox_bytes = 0
        self._failure: Exception | None = None
        self._readable, self._writable = asyncio.Event(), asyncio.Event()
        self._writable.set()

    @classmethod
    async def on(cls, sock: socket.socket) -> "Duplex":
        return (await asyncio.get_running_loop().create_connection(cls, sock=sock))[1]

    @property
    def is_quiet(self) -> bool:
        """Whether it is open with nothing to read, as one must be between exchanges."""
        return not (self.is_closed or self._inbox)

    @property
    def unsent_bytes(self) -> int:
        return self._transport.get_write_buffer_size()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        # This is the one to pause. A paused TLS transport reads on, and drops what it holds if the origin hangs up.
        self._tcp = self._transport

    def data_received(self, data: bytes) -> None:
        self._inbox.append(data)
        self._inbox_bytes += len(data)
        self._readable.set()
        if self._inbox_bytes > _BUFFER_BYTES and not self.is_stalled:
            self.is_stalled = True
            self._tcp.pause_reading()

    def eof_received(self) -> None:
        self.connection_lost(None)

    def connection_lost(self, error: Exception | None) -> None:
        if not self.is_closed:
            self.is_closed, self._failure = True, error
        self._readable.set()
        self._writable.set()

    def pause_writing(self) -> None:
        self._writable.clear()

    def resume_writing(self) -> None:
        self._writable.set()

    async def read(self, timeout_s: float | None = None) -> bytes:
        """All that has arrived, or nothing at the end. Raises OSError, of which TimeoutError is one."""
        if self.is_quiet:
            self._readable.clear()
            async with asyncio.timeout(timeout_s):
                await self._readable.wait()
        if self._failure and not self._inbox:
            raise self._failure
        data, self._inbox, self._inbox_bytes = b"".join(self._inbox), [], 0
        if self.is_stalled and not self.is_closed:
            self.is_stalled = False
            self._tcp.resume_reading()
        return data

    def unread(self, data: bytes) -> None:
        if data:
            self._inbox.insert(0, data)

    def write_now(self, data: bytes) -> None:
        """Never waits or fails. The reader hears of a connection that has broken."""
        if not self._transport.is_closing():
            self._transport.write(data)

    async def write(self, data: bytes, timeout_s: float | None = None) -> None:
        self._check_open()
        self._transport.write(data)
        if not self._writable.is_set():
            async with asyncio.timeout(timeout_s):
                await self._writable.wait()

    async def start_tls(self, context: ssl.SSLContext, host: str) -> ssl.SSLObject:
        self._check_open()
        secured = await asyncio.get_running_loop().start_tls(
            self._transport, self, context, server_hostname=host, ssl_handshake_timeout=CONNECT_TIMEOUT_S
        )
        if not secured:
            raise ConnectionResetError
        self._transport = secured
        return cast(ssl.SSLObject, secured.get_extra_info("ssl_object"))

    def _check_open(self) -> None:
        if self.is_closed or self._transport.is_closing():
            raise ConnectionResetError

    def close(self) -> None:
        self.connection_lost(None)
        self._transport.abort()

    async def aclose(self) -> None:
        self.close()
