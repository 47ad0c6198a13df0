"""A conversation: many streams in one numbered sequence of frames, which outlives any connection.

Each frame is kept until the other end has counted it. On a new connection both ends say how many they have and the
rest are sent again, so streams and header contexts never notice the cut. Frames are made only when `pull` asks for
them, so what is most urgent at that moment goes first.

An end acknowledges along with other frames after 16 KiB, and alone after 512 KiB.

Streams go in this order: notices, pages and what blocks their rendering, other embeds and scripts' requests,
images, bodies past 1 MiB, queued work. Streams of one class take turns, except that queued work goes first in,
first out.
"""

from collections import OrderedDict, deque
from collections.abc import Callable

from wire_protocol.coding import varints
from wire_protocol.frames import Frame, Kind, ProtocolError, read_varint
from wire_protocol.grants import Account, Payer, Purse, Tab
from wire_protocol.greetings import GRANTS
from wire_protocol.header_reduction import MessageDecoder, MessageEncoder
from wire_protocol.messages import Charge, Close, Drawn, Grant, Message
from wire_protocol.pace import Pace
from wire_protocol.parties import person_in
from wire_protocol.streams import Priority, Stream

MAX_STREAMS = 2048
_MAX_UNACKNOWLEDGED_BYTES = 8 * 1024 * 1024
_ACK_WITH_OTHERS_BYTES = 16 * 1024
_ACK_ALONE_BYTES = 512 * 1024
_PING = 1
# A frame that a cut falls in is sent again whole, so a link that keeps breaking must be able to carry one.
_MAX_DATA_BYTES = 16 * 1024
_MIN_DATA_BYTES = 256
_PAID_KINDS = (Kind.MESSAGE, Kind.DATA, Kind.MORE)


class Conversation:
    """One end's streams. It does no I/O: a connection feeds it frames, and pulls others when there is room."""

    def __init__(
        self,
        *,
        is_client: bool,
        pace: Pace,
        on_stream: Callable[[Stream, Message], object],
        purse: Purse | None = None,
        purses_of: Callable[[str], list[Purse]] = lambda person: [],
        on_stream_bytes: Callable[[Stream, int], object] = lambda stream, size: None,
    ) -> None:
        """A client that gives a `purse` pays for the whole conversation from it.

        `purses_of` tells what else a person's exchanges with sites draw on, and `on_stream_bytes` hears of each
        frame's payload, either way.
        """
        self.pace = pace
        self.received = 0
        self.delivered_bytes = 0
        """Of the frames that the other end has acknowledged."""
        self.is_mid_burst = False
        self.arriving_bytes = 0
        """Set by the connection: what it has read of a frame that is not whole yet."""
        self.is_over = False
        self.wake: Callable[[], object] = lambda: None
        """Set by the connection: there is something to pull."""
        self.notices = Stream(self, 0, Priority.NOTICE, "")
        self.streams = {0: self.notices}
        self._on_stream, self._on_stream_bytes, self._purses_of = on_stream, on_stream_bytes, purses_of
        self._is_held = False
        self._last_heard_id = 0
        self._next_id = 1 if is_client else 2
        self._encoder, self._decoder = MessageEncoder(), MessageDecoder()
        self._ready: list[OrderedDict[int, Stream]] = [OrderedDict() for _ in Priority]
        """For each priority, the streams that can send, in the order of their turns."""
        self._unpaid: dict[int, Stream] = {}
        """The streams that could send if their tabs had room."""
        self._ahead: deque[Frame] = deque()
        self._unacknowledged: deque[bytes] = deque()
        self._unacknowledged_bytes = 0
        self._acknowledged = 0
        self._to_repeat: deque[bytes] = deque()
        self._bytes_since_ack = 0
        self._ack: int | None = None
        self.payer = (
            Payer(self._tell, self._offer_room, self._tabs_in_use, purse, can_grant=GRANTS in pace.features)
            if purse
            else None
        )
        self._account = self.payer or Account(self._tell, self._offer_room)

    def open(
        self, message: Message, priority: Priority, context: str = "", *, hurry: bool = True, party: str = ""
    ) -> Stream:
        stream = Stream(self, self._next_id, priority, context)
        stream.opening, stream.party = message, party
        self._next_id += 2
        if self.is_over:
            stream.lose()
        else:
            self.streams[stream.id] = stream
            stream.send(message, hurry=hurry)
            if context:
                self.charge(stream, *self._purses_of(person_in(party)))
        return stream

    def charge(self, stream: Stream, *purses: Purse) -> None:
        """Has a stream that was just opened draw on these purses too."""
        if self.payer:
            stream.tabs += self.payer.tabs_for(list(purses))

    def resume(self, peer_received: int) -> None:
        """Goes on over a new connection."""
        self._take_ack(peer_received)
        self._to_repeat = self._unacknowledged.copy()
        self.is_mid_burst = False

    def hold_until_heard(self) -> None:
        """Sends nothing until a frame has come from the other end."""
        self._is_held = True

    def end(self) -> None:
        self.is_over = True
        for stream in list(self.streams.values()):
            stream.lose()

    @property
    def sent(self) -> int:
        return self._acknowledged + len(self._unacknowledged)

    @property
    def is_awaiting(self) -> bool:
        awaited = (s for s in self.streams.values() if s.id and s.is_awaited and not s.is_open_ended)
        return any(not any(tab.is_exhausted for tab in stream.tabs) for stream in awaited)

    @property
    def is_busy(self) -> bool:
        """True if a reply is awaited, or if there is more to send."""
        return self.is_awaiting or any(self._ready[Priority.PAGE :])

    @property
    def has_bulk(self) -> bool:
        return any(self._ready[Priority.BULK :])

    def arriving_bytes_of(self, stream: Stream) -> int:
        """Nothing tells whose an unfinished frame is. Most often it is for the same stream as the last."""
        return self.arriving_bytes if stream.id == self._last_heard_id else 0

    def acknowledge(self, *, ask_for_reply: bool = False) -> None:
        self._ack = _PING if ask_for_reply else self._ack or 0
        self.wake()

    def pull(self, room: int, *, with_bulk: bool = True) -> bytes:
        """The next frames, about `room` bytes of them. Empty when there is nothing to send."""
        out = bytearray()
        if self._account.is_shut or self._is_held:
            return b""
        while len(out) < room:
            if self._to_repeat:
                out += self._to_repeat.popleft()
            elif frame := self._next_frame(room - len(out), len(out), with_bulk):
                encoded = frame.encode()
                self._unacknowledged.append(encoded)
                self._unacknowledged_bytes += len(encoded)
                out += encoded
            else:
                break
        if self._ack is not None or (out and self._bytes_since_ack >= _ACK_WITH_OTHERS_BYTES):
            out[:0] = Frame(Kind.ACK, self._ack or 0, varints.pack(self.received)).encode()
            self._ack, self._bytes_since_ack = None, 0
        if self.payer:
            self.payer.note_pulled(len(out))
        return bytes(out)

    def take(self, frame: Frame) -> None:
        if self.is_over:
            # Its connection may last a moment longer, and must not start new work.
            return
        if frame.kind is Kind.GREETING:
            raise ProtocolError("a second greeting arrived")
        if frame.kind in (Kind.END, Kind.RESET) and not frame.stream_id:
            raise ProtocolError("stream 0 was closed, which lasts as long as the conversation")
        if self._is_held:
            self._is_held = False
            self.wake()
        if frame.kind is Kind.ACK:
            self._take_ack(read_varint(frame.payload)[0])
            if frame.stream_id == _PING:
                self.acknowledge()
            return
        self.received += 1
        self._bytes_since_ack += len(frame.payload) + 2
        self.is_mid_burst = frame.kind is Kind.MORE
        known = self.streams.get(frame.stream_id)
        self._dispatch(frame, known)
        if stream := known or self.streams.get(frame.stream_id):
            self._on_stream_bytes(stream, len(frame.payload))
        if frame.stream_id and frame.kind in _PAID_KINDS:
            self._last_heard_id = frame.stream_id
            self._account.count_received(stream.tabs if stream else (), len(frame.payload))
        if self._bytes_since_ack >= _ACK_ALONE_BYTES:
            self.acknowledge()

    # Streams call the next five.

    def schedule(self, stream: Stream, hurry: bool) -> None:
        if stream.can_send:
            self._ready[stream.priority][stream.id] = stream
            if hurry:
                self.wake()

    def reschedule(self, stream: Stream, earlier: Priority) -> None:
        if self._ready[earlier].pop(stream.id, None):
            self._ready[stream.priority][stream.id] = stream

    def send_ahead(self, frame: Frame) -> None:
        self._ahead.append(frame)
        self.wake()

    def discard(self, stream: Stream) -> None:
        self.streams.pop(stream.id, None)
        self._unpaid.pop(stream.id, None)
        self._ready[stream.priority].pop(stream.id, None)

    def encode(self, message: Message, context: str) -> tuple[bytes, int]:
        return self._encoder.encode(
            message, "" if self.pace.is_local else context, thorough=self.pace.is_slow
        )

    def _tell(self, message: Message) -> None:
        self.send_ahead(Frame(Kind.MESSAGE, 0, self.encode(message, "")[0]))

    def _offer_room(self) -> None:
        unpaid, self._unpaid = self._unpaid, {}
        for stream in unpaid.values():
            self.schedule(stream, False)
        if unpaid or self._ahead or self._to_repeat:
            self.wake()

    def _tabs_in_use(self) -> set[Tab]:
        return {tab for stream in self.streams.values() for tab in stream.tabs}

    def _next_frame(self, room: int, unwritten_bytes: int, with_bulk: bool) -> Frame | None:
        while not self._ahead and (stream := self._next_stream(with_bulk)):
            is_free = stream.has_only_its_end
            paid_bytes = room if is_free else self._account.room_for(stream.tabs, unwritten_bytes)
            if paid_bytes > 0:
                return self._frame_of(stream, max(int(min(room, paid_bytes)), _MIN_DATA_BYTES))
            self._unpaid[stream.id] = self._ready[stream.priority].pop(stream.id)
        return self._ahead.popleft() if self._ahead else None

    def _next_stream(self, with_bulk: bool) -> Stream | None:
        turns = next(filter(None, self._ready), None)
        if not turns or self._unacknowledged_bytes > _MAX_UNACKNOWLEDGED_BYTES:
            return None
        stream = turns[min(turns) if turns is self._ready[Priority.BACKGROUND] else next(iter(turns))]
        return stream if with_bulk or stream.priority < Priority.BULK else None

    def _frame_of(self, stream: Stream, room: int) -> Frame:
        is_opening = stream.id and not stream.has_started
        charge = self._account.charge_for(stream.tabs) if is_opening else None
        if charge:
            return Frame(Kind.MESSAGE, 0, self.encode(charge, "")[0])
        frame = stream.next_frame(room if self.pace.is_local else min(room, _MAX_DATA_BYTES))
        self._on_stream_bytes(stream, len(frame.payload))
        if stream.id and frame.kind in _PAID_KINDS:
            self._account.count_sent(stream.tabs, len(frame.payload))
        # A turn ends with data, so a head and the start of its body stay together.
        if frame.kind is not Kind.MESSAGE or not stream.can_send:
            self._ready[stream.priority].pop(stream.id, None)
            self.schedule(stream, False)
        if stream.is_finished:
            self.discard(stream)
        return frame

    def _dispatch(self, frame: Frame, stream: Stream | None) -> None:
        if frame.kind is Kind.MESSAGE:
            # Decoded even for a stream that is gone, to keep the header context in step.
            message, weight = self._decoder.decode(frame.payload)
            if isinstance(message, Grant | Drawn | Charge | Close):
                self._account.take(message)
            elif stream:
                stream.take(message, weight)
            elif frame.stream_id % 2 != self._next_id % 2 and message.opens_stream:
                self._accept(frame.stream_id, message, weight)
        elif not stream:
            return
        elif frame.kind in (Kind.DATA, Kind.MORE):
            stream.take(frame.payload, max(1, len(frame.payload)))
        elif frame.kind is Kind.CREDIT:
            stream.take_credit(read_varint(frame.payload)[0])
        elif frame.kind is Kind.RESET:
            stream.on_peer_reset()
            stream.lose()
        else:
            stream.take_end()
            if stream.is_finished:
                self.discard(stream)

    def _accept(self, stream_id: int, message: Message, weight: int) -> None:
        if len(self.streams) >= MAX_STREAMS:
            self.send_ahead(Frame(Kind.RESET, stream_id))
            return
        stream = self.streams[stream_id] = Stream(self, stream_id, Priority.EMBED, "")
        stream.tabs = self._account.charged
        stream.take_opening(message, weight)
        self._on_stream(stream, message)

    def _take_ack(self, count: int) -> None:
        if not self._acknowledged <= count <= self.sent:
            raise ProtocolError(f"{count} frames were acknowledged, but {self.sent} were sent")
        was_blocked = self._unacknowledged_bytes > _MAX_UNACKNOWLEDGED_BYTES
        for _ in range(count - self._acknowledged):
            size = len(self._unacknowledged.popleft())
            self._unacknowledged_bytes -= size
            self.delivered_bytes += size
        self._acknowledged = count
        if was_blocked:
            self.wake()
