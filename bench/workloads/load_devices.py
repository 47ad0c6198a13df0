"""A device that is light enough to run by the hundred: the real protocol, with no browser and no store."""

import asyncio
import secrets
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass

from artour_core.browsing.sites import context_of
from bench.link.profiles import MTU_BYTES, PROFILES
from bench.machine import Failed
from wire_protocol.coding.coders import available
from wire_protocol.connection import Connection, tls_context
from wire_protocol.conversation import Conversation
from wire_protocol.dialling import check_key, introduce
from wire_protocol.greetings import Hello
from wire_protocol.http import Body, Headers, Request, body_of
from wire_protocol.invites import Invite
from wire_protocol.messages import REF_BYTES, Fetch, Head, Message, Part, Push, Report, Same, Segment, name_of
from wire_protocol.pace import Pace
from wire_protocol.pages import Label, Wish, label_in, with_field
from wire_protocol.streams import Priority, Stream
from wire_protocol.transfer import receive_body

LINK = PROFILES["certus"]
BYTES_PER_S = LINK.down_kbit_s * 125
_NAVIGATION = Headers(
    {
        "upgrade-insecure-requests": "1",
        "user-agent": "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/140.0.0.0 Safari/537.36",
        "accept": "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8",
        "sec-fetch-site": "none",
        "sec-fetch-mode": "navigate",
        "sec-fetch-dest": "document",
        "accept-encoding": "gzip, deflate, br, zstd",
        "accept-language": "en-US,en;q=0.9",
    }.items()
)


@dataclass(frozen=True)
class Opened:
    added_s: float
    """The time from asking to the last byte, less what those bytes take on the link."""
    link_bytes: int
    bodies: int
    label: Label | None


class _PacedConnection(Connection):
    """Reads nothing more until what it has read would have crossed the link."""

    bytes_per_s: float = BYTES_PER_S
    read_bytes = 0
    crossed_at = 0.0

    def count(self, size: int, _: bool) -> None:
        self.read_bytes += size
        self.crossed_at = max(self.crossed_at, time.monotonic()) + size / self.bytes_per_s

    def _read(self) -> None:
        super()._read()
        if not self.closed.done():
            self._loop.remove_reader(self._sock.fileno())
            self._loop.call_later(self.crossed_at - time.monotonic(), self._resume)

    def _resume(self) -> None:
        if not self.closed.done():
            self._loop.add_reader(self._sock.fileno(), self._read)


class Device:
    """With a `check`, it decodes every body and shows it to that. Without, it only counts their bytes."""

    def __init__(self, check: Callable[[str, Headers, bytes], None] | None = None) -> None:
        self.check = check
        self._held: dict[bytes, bytes] = {}
        self._pushes: dict[int, Stream] = {}

    async def connect(self, invite: Invite, bytes_per_s: float = BYTES_PER_S) -> None:
        """It reports the link's rate, whatever it reads at."""
        sock = socket.socket()
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, MTU_BYTES - 40)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, int(BYTES_PER_S * LINK.round_trip_s))
        sock.connect((invite.host, invite.port))
        connection = self._connection = _PacedConnection(sock, tls_context(), invite.server_name)
        await check_key(connection, invite)
        await introduce(connection, Hello(invite.secret, sorted(available()), secrets.token_bytes(8), b"", 0))
        self._conversation = Conversation(is_client=True, pace=Pace(available()), on_stream=self._accept)
        connection.bytes_per_s, connection.on_read = bytes_per_s, connection.count
        connection.carry(self._conversation)
        self._conversation.notices.send(Report(int(BYTES_PER_S), int(1000 * LINK.round_trip_s), False))

    async def visit(self, url: str, *, is_lite: bool = False) -> Opened:
        """Reads a page and all that is pushed with it."""
        connection = self._connection
        asked_at, before = time.monotonic(), connection.read_bytes
        headers = with_field(_NAVIGATION, Wish("lite", images="lean")) if is_lite else _NAVIGATION
        fetch = Fetch("GET", url, headers, "lean", push=True, follow=True)
        stream = self._conversation.open(fetch, Priority.PAGE, context_of(Request("GET", url, _NAVIGATION)))
        head = await stream.expect(Head)
        if head.status != 200:
            raise Failed(f"{url} had the status {head.status}")
        await self._read_body(stream, url, head)
        stream.end()
        bodies = 1
        if pushes := self._pushes.pop(stream.id, None):
            while (message := await pushes.receive()) is not None:
                if isinstance(message, Part):
                    await self._read_body(pushes, message.url, message.head)
                    bodies += 1
            pushes.end()
        size, done_at = connection.read_bytes - before, max(time.monotonic(), connection.crossed_at)
        await asyncio.sleep(done_at - time.monotonic())
        return Opened(
            done_at - asked_at - size / connection.bytes_per_s,
            size,
            bodies,
            label_in(head.headers),
        )

    def leave(self) -> None:
        """Gives up its pages, which the SSI would otherwise go on with."""
        for stream in list(self._conversation.streams.values()):
            if stream is not self._conversation.notices:
                stream.reset()

    def find(self, ref: bytes) -> bytes | None:
        return self._held.get(ref)

    async def open(self, name: bytes) -> Body | None:
        data = self.find(name[:REF_BYTES])
        return None if data is None else body_of(data)

    def _accept(self, stream: Stream, opening: Message) -> None:
        assert isinstance(opening, Push)
        self._pushes[opening.page_stream_id] = stream

    async def _read_body(self, stream: Stream, url: str, head: Head) -> None:
        if not self.check:
            return await _skip_body(stream)
        data = b"".join([block async for block in receive_body(stream, self)])
        self._held[name_of(data)[:REF_BYTES]] = data
        if head.status == 200:
            self.check(url, head.headers, data)


async def _skip_body(stream: Stream) -> None:
    while isinstance(segment := await stream.expect(Segment, Same), Segment):
        end = stream.data_bytes_read + segment.coded_size
        while stream.data_bytes_read < end:
            if not isinstance(await stream.receive(), bytes):
                raise Failed("a body broke off")
        if not segment.more:
            return
