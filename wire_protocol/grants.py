"""Limits on what a conversation may cost, which hold at both of its ends.

The client has *purses*: the link's budget, a person's allowance, what one click may bring. Each stream draws on some of
them, and all draw on the link's. The server may send only as much as the client has *granted* it from each, so nothing
is in flight that cannot be paid for, however long and fast the path is. A stream whose purse is empty waits, and loses
nothing.

Where both directions draw on one purse, the server is granted half of what is left, and the client may send the other
half. A grant that has become too large is taken back, and counts as outstanding until the server has confirmed that.

The halving stops when 16 KiB is left.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

from wire_protocol.frames import ProtocolError
from wire_protocol.messages import Charge, Close, Drawn, Grant, Message

LAST_BYTES = 16 * 1024
"""With no more than this left, each end may spend it all. So this is about the most by which a limit is passed."""

_LINK = 0
_IDLE_TABS = 64
_MAX_TABS = 8192
_FRAME_COST_BYTES = 112


def cost_of(payload_bytes: int) -> int:
    """What a frame draws: a little more than it takes with its TLS, TCP and IP, even in a packet of its own."""
    return payload_bytes + payload_bytes // 16 + _FRAME_COST_BYTES


class Purse:
    """Something at the client that limits spending, and outlives conversations."""

    def __init__(
        self,
        room: Callable[[], float] = lambda: math.inf,
        *,
        is_two_way: bool = True,
        on_drawn: Callable[[], object] = lambda: None,
        on_empty: Callable[[], object] = lambda: None,
    ) -> None:
        self.room = room
        """Tells how many bytes are left."""
        self.is_two_way = is_two_way
        """False if only what the server sends draws on it."""
        self.drawn_bytes = 0
        """The cost of all that the server has sent from it."""
        self.on_drawn = on_drawn
        self.on_empty = on_empty
        """Hears that nothing is left, and that the server has more to send."""


@dataclass(eq=False, slots=True)
class Tab:
    """A purse's account in one conversation. Both ends keep one, and count the server's frames on it."""

    number: int
    purse: Purse | None = None
    """None at the server."""
    drawn_bytes: int = 0
    limit_bytes: float = math.inf
    risk_bytes: float = 0
    """The highest limit that the server may still be going by."""
    is_exhausted: bool = False
    """The server has reached the limit with more to send, and has said so."""


type Tabs = tuple[Tab, ...]


class Account:
    """One end's tabs. This is the server's, which obeys grants. A client's is a `Payer`."""

    def __init__(self, tell: Callable[[Message], object], on_room: Callable[[], object]) -> None:
        """`tell` sends a message ahead of all streams, and `on_room` hears that waiting streams may go on."""
        self._tell, self._on_room = tell, on_room
        self._link = Tab(_LINK)
        self._tabs = {_LINK: self._link}
        self._told: Tabs = ()
        self.charged: Tabs = ()
        """What the streams that the other end now opens draw on."""

    @property
    def is_shut(self) -> bool:
        """True if not even an acknowledgement may be sent."""
        return False

    def room_for(self, tabs: Tabs, unwritten_bytes: int) -> float:
        """How much a stream may send now, when this much has been pulled and is not yet on the wire."""
        room = math.inf
        for tab in (self._link, *tabs):
            room = min(room, left := tab.limit_bytes - tab.drawn_bytes)
            if left <= 0 and not tab.is_exhausted:
                tab.is_exhausted = True
                self._tell(Drawn(tab.number, tab.drawn_bytes, int(tab.limit_bytes), is_exhausted=True))
        return room

    def charge_for(self, tabs: Tabs) -> Charge | None:
        """What must go just before the first frame of a stream with these tabs, if anything."""
        if tabs == self._told:
            return None
        self._told = tabs
        return Charge([tab.number for tab in tabs])

    def count_sent(self, tabs: Tabs, payload_bytes: int) -> None:
        for tab in (self._link, *tabs):
            tab.drawn_bytes += cost_of(payload_bytes)

    def count_received(self, tabs: Tabs, payload_bytes: int) -> None:
        """Only the client counts what it receives."""

    def take(self, message: Charge | Grant | Drawn | Close) -> None:
        match message:
            case Charge():
                self.charged = tuple(map(self._numbered, message.tabs))
            case Grant():
                tab = self._numbered(message.tab)
                tab.limit_bytes = math.inf if message.limit_bytes is None else message.limit_bytes
                tab.is_exhausted = False
                if message.asks_count and message.limit_bytes is not None:
                    self._tell(Drawn(tab.number, tab.drawn_bytes, message.limit_bytes))
                self._on_room()
            case Close() if message.tab != _LINK:
                self._tabs.pop(message.tab, None)

    def _numbered(self, number: int) -> Tab:
        if number not in self._tabs and len(self._tabs) >= _MAX_TABS:
            raise ProtocolError(f"over {_MAX_TABS} tabs are open")
        return self._tabs.setdefault(number, Tab(number))


class Payer(Account):
    """The client's tabs. It keeps the server's grants in step with the purses, and limits what it sends itself."""

    def __init__(
        self,
        tell: Callable[[Message], object],
        on_room: Callable[[], object],
        tabs_in_use: Callable[[], set[Tab]],
        link: Purse,
        *,
        can_grant: bool,
    ) -> None:
        """A server that knows no grants is told nothing, and only what the client sends is limited."""
        super().__init__(tell, on_room)
        self._tabs_in_use, self._can_grant = tabs_in_use, can_grant
        self._link.purse = self._link_purse = link
        self._by_purse: dict[Purse, Tab] = {}
        self._numbers = count(_LINK + 1)
        self._due: set[Tab] = set()
        self._unmetered_bytes = 0
        self._review(self._link, is_new=True)

    @property
    def is_shut(self) -> bool:
        return self._link_purse.room() <= 0

    @property
    def is_overcommitted(self) -> bool:
        """True if the server could send far more than is left before it heard of a lower grant."""
        return self._outstanding(self._link) > max(self._link_purse.room(), 0) + LAST_BYTES

    def tabs_for(self, purses: list[Purse]) -> Tabs:
        for purse in purses:
            if purse not in self._by_purse:
                self._close_idle()
                tab = self._by_purse[purse] = Tab(next(self._numbers), purse)
                self._tabs[tab.number] = tab
                self._review(tab, is_new=True)
            else:
                self._review(self._by_purse[purse])
        return tuple(self._by_purse[purse] for purse in purses)

    def note_pulled(self, size: int) -> None:
        """A connection has taken this much, which the purses will know of only when it has been written."""
        self._unmetered_bytes = size

    def note_metered(self, written_bytes: int) -> None:
        """The purses now know of a read or a write."""
        self._unmetered_bytes = max(0, self._unmetered_bytes - written_bytes)
        while self._due:
            self._review(self._due.pop())
        self._review(self._link)
        self._on_room()

    def review(self) -> None:
        """Call when a purse's room may have changed for any reason but traffic."""
        for tab in self._tabs.values():
            self._review(tab)
        self._on_room()

    def room_for(self, tabs: Tabs, unwritten_bytes: int) -> float:
        room = math.inf
        for tab in (self._link, *tabs):
            if tab.purse and tab.purse.is_two_way and (left := tab.purse.room()) < math.inf:
                outstanding = self._outstanding(tab)
                left -= cost_of(unwritten_bytes) if unwritten_bytes and tab is self._link else 0
                room = min(room, left - outstanding if outstanding > LAST_BYTES else left)
        return room

    def charge_for(self, tabs: Tabs) -> Charge | None:
        return super().charge_for(tabs) if self._can_grant else None

    def count_sent(self, tabs: Tabs, payload_bytes: int) -> None:
        self._due.update(tabs)

    def count_received(self, tabs: Tabs, payload_bytes: int) -> None:
        for tab in (self._link, *tabs):
            self._draw(tab, cost_of(payload_bytes))

    def take(self, message: Charge | Grant | Drawn | Close) -> None:
        if isinstance(message, Charge):
            self.charged = tuple(self._tabs[number] for number in message.tabs if number in self._tabs)
        elif isinstance(message, Drawn) and (tab := self._tabs.get(message.tab)):
            # The server's count includes frames of streams that had been given up here.
            self._draw(tab, message.drawn_bytes - tab.drawn_bytes)
            if message.limit_bytes == tab.limit_bytes:
                tab.risk_bytes, tab.is_exhausted = tab.limit_bytes, message.is_exhausted
                if tab.is_exhausted and tab.purse and tab.purse.room() <= 0:
                    tab.purse.on_empty()
                self._on_room()

    def _draw(self, tab: Tab, cost_bytes: int) -> None:
        assert tab.purse
        tab.drawn_bytes += cost_bytes
        tab.purse.drawn_bytes += cost_bytes
        tab.purse.on_drawn()
        self._due.add(tab)

    def _outstanding(self, tab: Tab) -> float:
        return max(0, tab.risk_bytes - tab.drawn_bytes) if self._can_grant else 0

    def _review(self, tab: Tab, *, is_new: bool = False) -> None:
        """A new tab has no limit at the server, and nothing that could draw on it either."""
        assert tab.purse
        room, granted = tab.purse.room(), tab.limit_bytes - tab.drawn_bytes
        if room == math.inf or not tab.purse.is_two_way:
            share = room
        else:
            room = max(0, room - (self._unmetered_bytes if tab is self._link else 0))
            share = max(room / 2, min(room, LAST_BYTES))
            is_too_much = granted > max(LAST_BYTES, room * 3 / 4)
            if not is_too_much and (granted >= share / 2 or not share):
                return
        limit = share if share == math.inf else max(0, tab.drawn_bytes + math.ceil(share))
        tab.risk_bytes = limit if is_new else max(tab.risk_bytes, limit)
        if limit != tab.limit_bytes and self._can_grant:
            asks_count = limit < tab.risk_bytes and tab.purse.is_two_way
            self._tell(Grant(tab.number, None if limit == math.inf else int(limit), asks_count))
            tab.is_exhausted = False
        tab.limit_bytes = limit

    def _close_idle(self) -> None:
        if len(self._by_purse) < _IDLE_TABS:
            return
        in_use = self._tabs_in_use() | {*self._told, *self.charged}
        for purse, tab in list(self._by_purse.items())[: _IDLE_TABS // 2]:
            if tab not in in_use:
                del self._by_purse[purse], self._tabs[tab.number]
                self._due.discard(tab)
                if self._can_grant:
                    self._tell(Close(tab.number))
