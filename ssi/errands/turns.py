"""Shares a device's queued work among its people and their sites, so that one which trickles holds up no other."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple, Self
from weakref import WeakValueDictionary

from artour_core.browsing.sites import site_of
from wire_protocol.messages import Errand
from wire_protocol.parties import person_in

MAX_FETCHING_PER_SITE = 8
MAX_FETCHING = 24
# Each holds a body in memory.
_SENDING_PER_PERSON = 4
_SENDING = 16


class _Lane(NamedTuple):
    """One person's work at one site."""

    person: str
    site: str

    @classmethod
    def of(cls, errand: Errand) -> Self:
        return cls(person_in(errand.party), site_of(errand.wanted[0].url))


class Turns:
    """Errands fetch in the order of their offering. An urgent one never waits, nor does a lane's only one."""

    def __init__(self) -> None:
        self._running: Counter[_Lane] = Counter()
        self._waiting: dict[bytes, tuple[_Lane, asyncio.Event]] = {}
        self._locks: WeakValueDictionary[_Lane, asyncio.Lock] = WeakValueDictionary()
        self._shares: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._sending = asyncio.Semaphore(_SENDING)

    @asynccontextmanager
    async def sending(self, errand: Errand) -> AsyncIterator[None]:
        """A lane's results go one at a time, so that each can be coded against those before it."""
        lane = _Lane.of(errand)
        share = self._shares.setdefault(lane.person, asyncio.Semaphore(_SENDING_PER_PERSON))
        async with self._locks.setdefault(lane, asyncio.Lock()), share, self._sending:
            yield

    @asynccontextmanager
    async def fetching(self, errand: Errand) -> AsyncIterator[None]:
        lane, may_start = _Lane.of(errand), asyncio.Event()
        self._waiting[errand.id] = lane, may_start
        try:
            if errand.is_urgent:
                self.hurry(errand.id)
            self._start_next()
            await may_start.wait()
            yield
        finally:
            if may_start.is_set():
                self._running -= Counter([lane])
                self._start_next()
            elif self._waiting.get(errand.id) == (lane, may_start):
                del self._waiting[errand.id]

    def hurry(self, errand_id: bytes) -> None:
        """Starts this errand now, if it is waiting."""
        if waiting := self._waiting.pop(errand_id, None):
            self._running[waiting[0]] += 1
            waiting[1].set()

    def _start_next(self) -> None:
        for errand_id, (lane, _) in list(self._waiting.items()):
            if not self._running[lane] or (
                self._running[lane] < MAX_FETCHING_PER_SITE and self._running.total() < MAX_FETCHING
            ):
                self.hurry(errand_id)
