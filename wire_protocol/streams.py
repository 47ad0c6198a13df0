"""One exchange within a conversation: messages and data, in order, under flow control."""

import asyncio
from collections import deque
from collections.abc import Callable
from enum import IntEnum
from typing import TYPE_CHECKING

from wire_protocol.coding import varints
from wire_protocol.failures import FailureKind
from wire_protocol.frames import Frame, Kind, ProtocolError
from wire_protocol.grants import Tabs
from wire_protocol.header_reduction import MAX_MESSAGE_BYTES, fits
from wire_protocol.http import Body, FetchError
from wire_protocol.messages import Failure, Message
from wire_protocol.parties import person_in

if TYPE_CHECKING:
    from wire_protocol.conversation import Conversation

WINDOW_BYTES = 1024 * 1024
_QUEUE_BYTES = 128 * 1024


class Priority(IntEnum):
    """A lower one always goes first. Equals take turns, but BACKGROUND streams go in their order of opening."""

    NOTICE = 0
    PAGE = 1
    EMBED = 2
    IMAGE = 3
    BULK = 4
    BACKGROUND = 5


class StreamLost(FetchError):
    """The other end gave the stream up, or the conversation is over."""

    def __init__(self) -> None:
        super().__init__(FailureKind.CONNECTION_TERMINATED, "The exchange with the server was broken off.")


class Recallable:
    """The segments sent on a stream that its receiver may ask for again, by their serial numbers."""

    _MAX_BYTES = 32 * 1024 * 1024

    def __init__(self) -> None:
        self._kept: dict[int, tuple[Callable[[], Body], int]] = {}
        self._count = self.held_bytes = 0

    def keep(self, again: Callable[[], Body] | None, held_bytes: int) -> None:
        if again:
            self._kept[self._count] = again, held_bytes
            self.held_bytes += held_bytes
        self._count += 1
        while self.held_bytes > self._MAX_BYTES:
            self.held_bytes -= self._kept.pop(next(iter(self._kept)))[1]

    def get(self, serial: int) -> Callable[[], Body] | None:
        return self._kept[serial][0] if serial in self._kept else None


class Stream:
    """One end of an exchange. It queues messages and data to send, and holds those received until they are read."""

    def __init__(
        self, conversation: "Conversation", stream_id: int, priority: Priority, context: str
    ) -> None:
        self.conversation = conversation
        self.id = stream_id
        self._priority = priority
        self.context = context
        self.party = ""
        """Whose exchange it is. Each person has header contexts of their own."""
        self.opening: Message | None = None
        self.tabs: Tabs = ()
        """The limits that it draws on besides the link's. They are fixed once its first frame has left."""
        self.is_open_ended = False
        """Silence on it is normal, as on a tunnel or an event stream."""
        self.is_awaited = False
        self.is_lost = False
        self.peer_ended = False
        self.has_started = False
        """The other end knows of it."""
        self.on_lost: Callable[[], object] | None = None
        self.on_peer_reset: Callable[[], object] = lambda: None
        """The other end gave it up, so what was sent last may never have been read."""
        self.on_data_read: Callable[[int], object] = lambda size: None
        self.data_bytes_read = 0
        self.segments_read = 0
        self.data_bytes_sent = 0
        self.reading: tuple[int, float] = (0, 0)
        """Of the segment being read: `data_bytes_read` at its last whole block, and what a byte decodes to."""
        self.recallable = Recallable()
        self._outbox: deque[tuple[Message, str] | memoryview | Callable[[], object] | None] = deque()
        self._outbox_bytes = 0
        self._inbox: deque[tuple[Message | bytes, int]] = deque()
        self._credit = WINDOW_BYTES
        self._peer_credit = WINDOW_BYTES
        self._consumed = self._data_bytes_taken = 0
        self._ending = self._ended = False
        self._readable = asyncio.Event()
        self._drained = asyncio.Event()

    @property
    def priority(self) -> Priority:
        return self._priority

    @priority.setter
    def priority(self, priority: Priority) -> None:
        earlier, self._priority = self._priority, priority
        if priority != earlier:
            self.conversation.reschedule(self, earlier)

    def is_stuck_unlike(self, other: "Stream") -> bool:
        """True if something keeps it from sending that would not keep `other`: its reader, or a limit of its own."""
        own_tabs = (tab for tab in self.tabs if tab not in other.tabs)
        return self.is_lost or self._credit <= 0 or any(tab.is_exhausted for tab in own_tabs)

    @property
    def unread_bytes(self) -> int:
        """The data that has arrived and waits for its reader."""
        return self._data_bytes_taken - self.data_bytes_read

    @property
    def undecoded_bytes(self) -> int:
        """About how much of a body has arrived beyond what has been passed on, even in the middle of a frame."""
        since, ratio = self.reading
        return round((self.data_bytes_read - since + self.conversation.arriving_bytes_of(self)) * ratio)

    def send(self, message: Message, *, context: str | None = None, hurry: bool = True) -> None:
        """Without `hurry`, the message waits to share a packet with whatever is sent next."""
        if fits(message):
            key = self.context if context is None else context
            self._enqueue((message, key and f"{key} {person_in(self.party)}"), hurry)
        elif self.id:
            # The other end would take it for a breach, and drop every stream along with this one.
            cause = f"Its addresses and headers are over the limit of {MAX_MESSAGE_BYTES >> 10} KiB."
            self._inbox.append((Failure(FailureKind.HTTP_REQUEST_DENIED, cause, self.has_started), 0))
            self.reset()

    async def write(self, data: bytes) -> None:
        if data:
            self._outbox_bytes += len(data)
            self._enqueue(memoryview(data), True)
        await self._drain_until(lambda: self._outbox_bytes <= _QUEUE_BYTES)

    async def flush(self) -> None:
        await self._drain_until(lambda: not self._outbox)

    def when_sent(self, callback: Callable[[], object]) -> None:
        """Calls back once all that was sent before has been handed to a connection."""
        if self._outbox:
            self._outbox.append(callback)
        elif not self.is_lost:
            callback()

    def end(self, *, hurry: bool = False) -> None:
        if not self._ending:
            self._ending = True
            self._enqueue(None, hurry)

    def reset(self) -> None:
        if not self.is_lost and not (self._ended and self.peer_ended):
            if self.has_started:
                self.conversation.send_ahead(Frame(Kind.RESET, self.id))
            self.on_lost = None
            self.lose()

    async def receive(self) -> Message | bytes | None:
        """The next message or data, or None after the last."""
        while not self._inbox:
            if self.is_lost:
                raise StreamLost
            if self.peer_ended:
                return None
            self._readable.clear()
            self.is_awaited = True
            try:
                await self._readable.wait()
            finally:
                self.is_awaited = False
        item, weight = self._inbox.popleft()
        self._consumed += weight
        if isinstance(item, bytes):
            self.data_bytes_read += weight
            self.on_data_read(weight)
        if self._consumed >= WINDOW_BYTES // 4 and not (self.peer_ended or self.is_lost):
            self.conversation.send_ahead(Frame(Kind.CREDIT, self.id, varints.pack(self._consumed)))
            self._peer_credit += self._consumed
            self._consumed = 0
        return item

    async def expect[M: Message](self, *kinds: type[M]) -> M:
        item = await self.receive()
        if isinstance(item, kinds):
            return item
        if isinstance(item, Failure):
            raise item.as_error()
        raise FetchError(
            FailureKind.HTTP_PROTOCOL_ERROR, f"The other end sent {type(item).__name__} out of turn."
        )

    async def wait_for_peer_end(self) -> None:
        self.is_open_ended = True
        while await self.receive() is not None:
            pass

    # The conversation calls the rest.

    @property
    def can_send(self) -> bool:
        return bool(self._outbox) and (self._credit > 0 or self.has_only_its_end)

    @property
    def has_only_its_end(self) -> bool:
        return self._outbox[0] is None

    @property
    def is_finished(self) -> bool:
        return self._ended and self.peer_ended

    def next_frame(self, room: int) -> Frame:
        item = self._outbox.popleft()
        self.has_started = True
        if isinstance(item, tuple):
            payload, weight = self.conversation.encode(*item)
            self._credit -= weight
            frame = Frame(Kind.MESSAGE, self.id, payload)
        elif isinstance(item, memoryview):
            size = min(len(item), room, self._credit)
            if size < len(item):
                self._outbox.appendleft(item[size:])
            self._credit -= size
            self._outbox_bytes -= size
            self.data_bytes_sent += size
            more_follows = self._outbox_bytes > 0 and self._credit > 0
            frame = Frame(Kind.MORE if more_follows else Kind.DATA, self.id, bytes(item[:size]))
        else:
            self._ended = True
            frame = Frame(Kind.END, self.id)
        while self._outbox and callable(callback := self._outbox[0]):
            self._outbox.popleft()
            callback()
        if self._outbox_bytes <= _QUEUE_BYTES:
            self._drained.set()
        return frame

    def take(self, item: Message | bytes, weight: int) -> None:
        if self.peer_ended or self._peer_credit <= 0:
            raise ProtocolError(f"stream {self.id} was sent more than it allowed")
        self._peer_credit -= weight
        self._data_bytes_taken += weight if isinstance(item, bytes) else 0
        self._inbox.append((item, weight))
        self._readable.set()

    def take_opening(self, message: Message, weight: int) -> None:
        self.opening = message
        self.has_started = True
        self._peer_credit -= weight
        self._consumed += weight

    def take_credit(self, size: int) -> None:
        self._credit += size
        self.conversation.schedule(self, True)

    def take_end(self) -> None:
        self.peer_ended = True
        self._readable.set()

    def lose(self) -> None:
        self.is_lost = True
        self._outbox.clear()
        self.conversation.discard(self)
        self._readable.set()
        self._drained.set()
        if self.on_lost:
            self.on_lost()

    def _enqueue(self, item: tuple[Message, str] | memoryview | None, hurry: bool) -> None:
        if not self.is_lost:
            self._outbox.append(item)
            self.conversation.schedule(self, hurry)

    async def _drain_until(self, condition: Callable[[], bool]) -> None:
        while not self.is_lost and not condition():
            self._drained.clear()
            self.conversation.schedule(self, True)
            await self._drained.wait()
        if self.is_lost:
            raise StreamLost
