"""Shares the SSI's CPU time among the devices that are using it.

Each has an equal share for its parsing and coding. One that has spent its share gets quicker coding, which costs it
bytes and costs the others nothing. One that has spent far more waits in a line with its like, which pauses for the
rest. A device that has the SSI to itself meets neither limit.
"""

import asyncio
import math
import os
import time
from collections import OrderedDict
from collections.abc import Callable

from wire_protocol.coding.worker import Worker

MEMORY_S = 30
"""A device counts as active for this long after its last work, and what it spent fades by e in this time."""
# Most of the work holds the interpreter's lock, and the event loop needs the rest of that one core.
_SHARED_CORES = 0.5
_GREEDY_FROM_S = 1.5
# With this many others active, the greedy pause for as long as they worked.
_CROWD = 100
_CORES = os.cpu_count() or 1
_JOBS_PER_DEVICE = 4


class Workshop:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.clock = clock
        self.jobs = 0
        self.slow_turn = asyncio.Semaphore(_CORES)
        self.greedy_turn = asyncio.Lock()
        self._active_at: OrderedDict[Share, float] = OrderedDict()

    def others_beside(self, share: "Share") -> int:
        """Notes that this device is active, and counts the others that are."""
        now = self._active_at[share] = self.clock()
        self._active_at.move_to_end(share)
        while next(iter(self._active_at.values())) < now - MEMORY_S:
            self._active_at.popitem(last=False)
        return len(self._active_at) - 1


class Share(Worker):
    """One device's part in the workshop."""

    def __init__(self, workshop: Workshop) -> None:
        self._workshop = workshop
        self._turn, self._slow_turn = asyncio.Semaphore(_JOBS_PER_DEVICE), asyncio.Semaphore(_CORES)
        self._jobs = 0
        self._others = 0
        self._spent = 0.0, workshop.clock()

    @property
    def spare_s(self) -> float:
        # Shares follow a sudden crowd too slowly, but its jobs show at once.
        is_crowded = self._workshop.jobs - self._jobs >= 2
        return 0 if is_crowded else self._share_s - self._spent_s

    async def run[T](self, work: Callable[[], T], *, is_slow: bool = False) -> T:
        workshop = self._workshop
        async with self._slow_turn if is_slow else self._turn:
            self._others = workshop.others_beside(self)
            if self._spent_s > max(self._share_s, _GREEDY_FROM_S):
                async with workshop.greedy_turn:
                    started_at = workshop.clock()
                    result = await self._run_counted(work)
                    await asyncio.sleep((workshop.clock() - started_at) * min(self._others / _CROWD, 3))
                    return result
            if is_slow:
                async with workshop.slow_turn:
                    return await self._run_counted(work)
            return await self._run_counted(work)

    @property
    def _share_s(self) -> float:
        return _SHARED_CORES * MEMORY_S / self._others if self._others else math.inf

    @property
    def _spent_s(self) -> float:
        spent_s, at = self._spent
        return spent_s * math.exp((at - self._workshop.clock()) / MEMORY_S)

    async def _run_counted[T](self, work: Callable[[], T]) -> T:
        def counted() -> T:
            # Counted in its thread, since giving a job up does not stop it.
            before_s = time.thread_time()
            try:
                return work()
            finally:
                self._spent = self._spent_s + time.thread_time() - before_s, self._workshop.clock()

        self._jobs += 1
        self._workshop.jobs += 1
        try:
            return await asyncio.to_thread(counted)
        finally:
            self._jobs -= 1
            self._workshop.jobs -= 1
