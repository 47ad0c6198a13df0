"""The connections that one owner has to one origin, and the requests that wait for them.

- HTTP/2 is spoken to sites that offer it. One that asks for HTTP/1.1, or breaks the rules, gets that for an hour.
- With HTTP/1.1 an owner has six connections, pages first. Event streams, downloads that wait for the link and
  exchanges older than 10 s do not count, since a device may serve a crew.
- Only a safe request with no body is sent again. Any other gets a new connection, so that its outcome never hangs
  on an idle one's.
- Each browser connection that signs in by NTLM or Negotiate keeps an HTTP/1.1 connection.
"""

import asyncio
import heapq
import itertools
import time
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field

from ssi.origins.exchange import Connection
from ssi.origins.http2 import Http2
from wire_protocol.http import FetchError

CONNECTIONS_PER_ORIGIN = 6
TURN_S = 10
"""How long one exchange counts against that limit. One device may serve a crew, each with a long poll open."""
KEEP_ALIVE_S = 50
MAX_IDLE_CONNECTIONS = 512
_LOOK_AGAIN_S = 0.1

type Dial = Callable[[], Awaitable[Connection]]


@dataclass(order=True)
class _Waiter:
    priority: int
    number: int
    may_reuse: bool = field(compare=False)
    turn: asyncio.Future[Connection | None] = field(compare=False)
    """Gives a connection, or None for leave to make one."""


class Pools:
    """Every pool of one client, and all of their idle connections, the oldest first."""

    def __init__(self) -> None:
        self._pools: dict[Hashable, Pool] = {}
        self._idle: dict[Connection, asyncio.TimerHandle] = {}

    def named(self, key: Hashable, *, may_be_http2: bool) -> "Pool":
        """It lasts only while it has a connection or a request, so use it at once."""
        if key not in self._pools:
            self._pools[key] = Pool(self, key, may_be_http2)
        return self._pools[key]

    def forget(self, key: Hashable, pool: "Pool") -> None:
        if self._pools.get(key) is pool:
            del self._pools[key]

    def note_idle(self, connection: Connection) -> None:
        if connection not in self._idle:
            self._idle[connection] = asyncio.get_running_loop().call_later(KEEP_ALIVE_S, _retire, connection)
        if len(self._idle) > MAX_IDLE_CONNECTIONS:
            _retire(next(iter(self._idle)))

    def note_not_idle(self, connection: Connection) -> None:
        if timer := self._idle.pop(connection, None):
            timer.cancel()

    def close_idle(self) -> None:
        for connection in list(self._idle):
            _retire(connection)

    def close(self) -> None:
        for pool in list(self._pools.values()):
            for connection in list(pool.connections):
                _retire(connection)


def _retire(connection: Connection) -> None:
    connection.close()
    connection.on_change()


class Pool:
    """Lends connections as a browser does: one for HTTP/2, and otherwise six, the most urgent request first."""

    def __init__(self, pools: Pools, key: Hashable, may_be_http2: bool) -> None:
        self.connections: dict[Connection, float] = {}
        """Each with the time at which its exchange stops counting against the limit."""
        self._pools, self._key = pools, key
        self._is_http2: bool | None = None if may_be_http2 else False
        self._waiting: list[_Waiter] = []
        self._numbers = itertools.count()
        self._dials = 0
        self._reserved: set[Connection] = set()
        """Those that were made for one request, and that no other may use until it has ended."""
        self._timer: asyncio.TimerHandle | None = None

    async def borrow(self, dial: Dial, priority: int, *, may_reuse: bool) -> Connection:
        waiter = _Waiter(priority, next(self._numbers), may_reuse, asyncio.get_running_loop().create_future())
        heapq.heappush(self._waiting, waiter)
        self._lend()
        try:
            connection = await waiter.turn
        except asyncio.CancelledError:
            self._take_back(waiter.turn)
            raise
        return connection or await self._dial(dial, may_reuse)

    def end_turn(self, connection: Connection) -> None:
        """For an exchange that will stay open, such as a stream of events."""
        if connection in self.connections:
            self.connections[connection] = 0
            self._lend()

    def give_away(self, connection: Connection) -> None:
        """For one that has switched to another protocol, and that its borrower will close."""
        del self.connections[connection]
        self._reserved.discard(connection)
        self._lend()

    def _take_back(self, turn: asyncio.Future[Connection | None]) -> None:
        if not turn.cancelled() and not turn.exception():
            if connection := turn.result():
                connection.give_back()
            else:
                self._dials -= 1
        self._lend()

    async def _dial(self, dial: Dial, may_reuse: bool) -> Connection:
        try:
            connection = await dial()
        except FetchError as error:
            if not self.connections:
                # Otherwise each request in turn would wait out the same time-out.
                for waiter in self._waiting:
                    if not waiter.turn.done():
                        waiter.turn.set_exception(error)
            raise
        else:
            self._is_http2 = isinstance(connection, Http2)
            connection.on_change = lambda: self._review(connection)
            self._hand_over(connection)
            if not may_reuse:
                self._reserved.add(connection)
            return connection
        finally:
            self._dials -= 1
            self._lend()

    def _hand_over(self, connection: Connection) -> None:
        connection.borrowers += 1
        self.connections[connection] = time.monotonic() + TURN_S
        self._pools.note_not_idle(connection)

    def _review(self, connection: Connection) -> None:
        if connection not in self.connections:
            return
        if not connection.borrowers:
            self._reserved.discard(connection)
            most = 1 if self._is_http2 else CONNECTIONS_PER_ORIGIN
            if connection.has_room and sum(map(self._is_free, self.connections)) <= most:
                self._pools.note_idle(connection)
            else:
                self._drop(connection)
        self._lend()

    def _drop(self, connection: Connection) -> None:
        connection.close()
        del self.connections[connection]
        self._pools.note_not_idle(connection)

    def _is_free(self, connection: Connection) -> bool:
        return connection.has_room and connection not in self._reserved

    def _lend(self) -> None:
        while self._waiting:
            waiter = self._waiting[0]
            if not waiter.turn.done():
                free = next(filter(self._is_free, self.connections), None)
                if free and waiter.may_reuse:
                    self._hand_over(free)
                    waiter.turn.set_result(free)
                elif self._may_dial(waiter):
                    self._dials += 1
                    waiter.turn.set_result(None)
                else:
                    break
            heapq.heappop(self._waiting)
        if self._waiting and not self._timer:
            self._timer = asyncio.get_running_loop().call_later(_LOOK_AGAIN_S, self._look_again)
        if not (self._waiting or self.connections or self._dials):
            if self._timer:
                self._timer.cancel()
            self._pools.forget(self._key, self)

    def _look_again(self) -> None:
        self._timer = None
        self._lend()

    def _may_dial(self, waiter: _Waiter) -> bool:
        if self._is_http2 and not waiter.may_reuse:
            # A browser would send any number of these at once.
            return True
        if self._is_http2 is not False and self._dials:
            # The connection that is being made may do for all.
            return False
        now = time.monotonic()
        # A download that waits for the slow link is no load on its origin, and must not hold up a page.
        busy = sum(
            bool(each.borrowers) and now < until and not each.duplex.is_stalled
            for each, until in self.connections.items()
            if not (self._is_http2 and each in self._reserved)
        )
        idle = [each for each in self.connections if not each.borrowers]
        if idle and busy + len(idle) + self._dials >= CONNECTIONS_PER_ORIGIN:
            self._drop(idle[0])
        return busy + self._dials < CONNECTIONS_PER_ORIGIN
