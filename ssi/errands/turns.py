"""Shares a device's queued work among sites, so that one which trickles holds up no other."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

from artour_core.browsing.sites import site_of
from wire_protocol.messages import Errand

MAX_FETCHING_PER_SITE = 8
MAX_FETCHING = 24
# Each holds a body in memory.
_SENDING = 4


class Turns:
    """Errands fetch in the order of their offering. An urgent one never waits, nor does a site's only one."""

    def __init__(self) -> None:
        self._running: Counter[str] = Counter()
        self._waiting: dict[bytes, tuple[str, asyncio.Event]] = {}
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._sending = asyncio.Semaphore(_SENDING)

    @asynccontextmanager
    async def sending(self, site: str) -> AsyncIterator[None]:
        """A site's results go one at a time, so that each can be coded against those before it."""
        async with self._locks.setdefault(site, asyncio.Lock()), self._sending:
            yield

    @asynccontextmanager
    async def fetching(self, errand: Errand) -> AsyncIterator[None]:
        site, may_start = site_of(errand.wanted[0].url), asyncio.Event()
        self._waiting[errand.id] = site, may_start
        try:
            if errand.is_urgent:
                self.hurry(errand.id)
            self._start_next()
            await may_start.wait()
            yield
        finally:
            if may_start.is_set():
                self._running -= Counter([site])
                self._start_next()
            elif self._waiting.get(errand.id) == (site, may_start):
                del self._waiting[errand.id]

    def hurry(self, errand_id: bytes) -> None:
        """Starts this errand now, if it is waiting."""
        if waiting := self._waiting.pop(errand_id, None):
            self._running[waiting[0]] += 1
            waiting[1].set()

    def _start_next(self) -> None:
        for errand_id, (site, _) in list(self._waiting.items()):
            if not self._running[site] or (
                self._running[site] < MAX_FETCHING_PER_SITE and self._running.total() < MAX_FETCHING
            ):
                self.hurry(errand_id)
