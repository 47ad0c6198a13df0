"""Carries a conversation over TLS on a socket, or within one process.

TLS runs on memory buffers, so that every byte on the wire is counted and shows progress even in the middle of a
record. The socket is written only when the kernel has next to nothing unsent.
"""

import asyncio
import hashlib
import socket
import ssl
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from wire_protocol.backlog import Backlog
from wire_protocol.conversation import Conversation
from wire_protocol.frames import MAX_PAYLOAD_BYTES, FrameReader, ProtocolError
from wire_protocol.greetings import MAX_GREETING_BYTES, Greeting, decode_greeting, encode_greeting

_READ_BYTES = 256 * 1024


def tls_context(key_file: Path | None = None) -> ssl.SSLContext:
    """A server's context if it has a key, else a client's. A client checks the fingerprint itself."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if key_file else ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.options &= ~ssl.OP_ENABLE_MIDDLEBOX_COMPAT
    context.set_ecdh_curve("X25519")
    if key_file:
        context.load_cert_chain(key_file)
        context.num_tickets = 0
    else:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    return context


def fingerprint_of(certificate: x509.Certificate) -> bytes:
    key = certificate.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    return hashlib.sha256(key).digest()


async def dial(host: str, port: int) -> socket.socket:
    loop = asyncio.get_running_loop()
    transport, _ = await loop.create_connection(asyncio.Protocol, host, port)
    try:
        borrowed = transport.get_extra_info("socket")
        return socket.fromfd(borrowed.fileno(), borrowed.family, socket.SOCK_STREAM)
    finally:
        transport.close()


class Connection:
    """One TLS connection. It exchanges greetings, and then carries a conversation's frames until it is cut."""

    def __init__(self, sock: socket.socket, context: ssl.SSLContext, server_name: str = "") -> None:
        self.on_read: Callable[[int, bool], object] = lambda size, is_news: None
        """Hears of each read. It is no news if it held only acknowledgements."""
        self.on_write: Callable[[int], object] = lambda size: None
        self._loop = asyncio.get_running_loop()
        self.closed: asyncio.Future[Exception] = self._loop.create_future()
        self._sock = sock
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        is_server = context.protocol == ssl.PROTOCOL_TLS_SERVER
        self._tls = context.wrap_bio(self._incoming, self._outgoing, is_server, server_name or None)
        self._reader = FrameReader(MAX_GREETING_BYTES)
        self._conversation: Conversation | None = None
        self._unsent = bytearray()
        self._is_writing = False
        self._is_mid_record = False
        self._low_water = 0
        self._backlog = Backlog(sock)
        self._next_look: asyncio.TimerHandle | None = None
        sock.setblocking(False)
        self._tune(socket.TCP_NODELAY, 1)
        if sys.platform == "linux":
            # BBR keeps the path's queue short, shrugs off random loss, and does not slow down after a pause.
            self._tune(socket.TCP_CONGESTION, b"bbr")

    async def shake_hands(self) -> bytes:
        """Returns the fingerprint of the other end's key, if it showed one."""
        while True:
            try:
                self._tls.do_handshake()
            except ssl.SSLWantReadError:
                await self._exchange()
            else:
                der = self._tls.getpeercert(binary_form=True)
                return fingerprint_of(x509.load_der_x509_certificate(der)) if der else b""

    async def greet(self, greeting: Greeting) -> None:
        self._tls.write(encode_greeting(greeting))
        await self._flush()

    async def read_greeting(self) -> Greeting:
        while not (frame := next(self._reader.feed(self._decrypt()), None)):
            await self._exchange()
        self._reader.max_payload_bytes = MAX_PAYLOAD_BYTES
        return decode_greeting(frame)

    def carry(self, conversation: Conversation) -> None:
        self._conversation = conversation
        conversation.wake = self._want_to_write
        self._loop.add_reader(self._sock.fileno(), self._read)
        self._want_to_write()
        self._deliver()

    async def carry_to_the_end(self, conversation: Conversation, silence_s: float) -> None:
        """For a conversation that ends with its connection. Raises TimeoutError if the other end falls silent."""
        try:
            async with asyncio.timeout(silence_s) as silence:

                def heard(size: int, is_news: bool) -> None:
                    if not silence.expired():
                        silence.reschedule(self._loop.time() + silence_s)

                self.on_read = heard
                self.carry(conversation)
                await asyncio.shield(self.closed)
        finally:
            self.close()
            conversation.end()

    @property
    def addresses(self) -> tuple[str, str]:
        """This end's, and the other's."""
        return self._sock.getsockname()[0], self._sock.getpeername()[0]

    @property
    def is_mid_burst(self) -> bool:
        is_mid_data = bool(self._conversation and self._conversation.is_mid_burst)
        return self._is_mid_record or self._reader.is_mid_frame or is_mid_data

    def close(self, cause: Exception | None = None) -> None:
        if not self.closed.done():
            self.closed.set_result(cause or ConnectionAbortedError("it was closed at this end"))
            self._loop.remove_reader(self._sock.fileno())
            self._loop.remove_writer(self._sock.fileno())
            self._sock.close()

    async def _flush(self) -> None:
        if data := self._outgoing.read():
            await self._loop.sock_sendall(self._sock, data)
            self.on_write(len(data))

    async def _exchange(self) -> None:
        await self._flush()
        data = await self._loop.sock_recv(self._sock, 16384)
        if not data:
            raise ConnectionResetError("the other end closed the connection")
        self._incoming.write(data)
        self.on_read(len(data), False)

    def _decrypt(self) -> bytes:
        chunks = []
        self._is_mid_record = False
        while self._incoming.pending or self._tls.pending():
            try:
                chunk = self._tls.read(16384)
            except ssl.SSLWantReadError:
                self._is_mid_record = True
                break
            if not chunk:
                raise ConnectionResetError("the other end closed the connection")
            chunks.append(chunk)
        return b"".join(chunks)

    def _read(self) -> None:
        try:
            data = self._sock.recv(_READ_BYTES)
        except BlockingIOError:
            return None
        except OSError as error:
            return self.close(error)
        if not data:
            return self.close(ConnectionResetError("the other end closed the connection"))
        self._incoming.write(data)
        self.on_read(len(data), self._deliver(len(data)))

    def _deliver(self, read_bytes: int = 0) -> bool:
        assert self._conversation
        before = self._conversation.received
        try:
            for frame in self._reader.feed(self._decrypt()):
                self._conversation.take(frame)
        except (OSError, ProtocolError) as error:
            self.close(error)
        is_news = self._conversation.received > before
        is_unfinished = not is_news and (self._is_mid_record or self._reader.is_mid_frame)
        self._conversation.arriving_bytes = (
            self._conversation.arriving_bytes + read_bytes if is_unfinished else 0
        )
        return is_news or self._is_mid_record

    def _want_to_write(self) -> None:
        if not self._is_writing and not self.closed.done():
            self._is_writing = True
            self._loop.add_writer(self._sock.fileno(), self._write)

    def _write(self) -> None:
        assert self._conversation
        if not self._unsent:
            pace = self._conversation.pace
            room = pace.write_bytes
            if room != self._low_water and hasattr(socket, "TCP_NOTSENT_LOWAT"):
                self._low_water = room
                self._tune(socket.TCP_NOTSENT_LOWAT, room)
            with_bulk = not self._conversation.has_bulk or self._backlog.has_room_for_bulk()
            if not (frames := self._conversation.pull(room, with_bulk=with_bulk)):
                self._is_writing = False
                self._loop.remove_writer(self._sock.fileno())
                if not with_bulk:
                    self._look_again(room / pace.bytes_per_s / 3)
                return None
            self._tls.write(frames)
            self._unsent += self._outgoing.read()
        try:
            size = self._sock.send(self._unsent)
        except BlockingIOError:
            return None
        except OSError as error:
            return self.close(error)
        del self._unsent[:size]
        self.on_write(size)

    def _look_again(self, wait_s: float) -> None:
        """The kernel gives no sign when the path has drained."""
        if self._next_look:
            self._next_look.cancel()
        self._next_look = self._loop.call_later(wait_s, self._want_to_write)

    def _tune(self, option: int, value: int | bytes) -> None:
        # Each of these only helps, and not every system has each.
        with suppress(OSError):
            self._sock.setsockopt(socket.IPPROTO_TCP, option, value)


def join(one: Conversation, other: Conversation) -> None:
    """Connects two conversations in memory."""
    _pipe(one, other)
    _pipe(other, one)


def _pipe(source: Conversation, sink: Conversation) -> None:
    loop, reader, is_due = asyncio.get_running_loop(), FrameReader(), False

    def move() -> None:
        nonlocal is_due
        is_due = False
        if frames := source.pull(_READ_BYTES):
            wake()
            for frame in reader.feed(frames):
                sink.take(frame)

    def wake() -> None:
        nonlocal is_due
        if not is_due:
            is_due = True
            loop.call_soon(move)

    source.wake = wake
    wake()
