"""Shares the SSI's CPU time among the devices that are using it.

Each has an equal share for its parsing and coding. One that has spent several shares gets quicker coding, which costs
it bytes and costs the others nothing. One that has spent far more waits in a line with its like, which pauses for the
rest. A device that has the SSI to itself meets neither limit.

While shares are small, a public body that several devices ask for is coded thoroughly once, for all that follow.

The devices that were active in the last 30 s share half a core. Quicker coding, which is zstd alone, begins at five
shares or with two others at work. The line is for one that has spent its share and over 1.5 s.
"""

import asyncio
import math
import os
import time
from collections import Counter, OrderedDict
from collections.abc import Callable, Sequence
from functools import partial

from artour_core.runtime.tasks import Tasks
from wire_protocol.coding.coders import Coded, Coder, encode, is_brief_to_code, link_bytes
from wire_protocol.coding.worker import Worker
from wire_protocol.pace import SLOW_BELOW_BYTES_PER_S

MEMORY_S = 30
"""A device counts as active for this long after its last work, and what it spent fades by e in this time."""
# Most of the work holds the interpreter's lock, and the event loop needs the rest of that one core.
_SHARED_CORES = 0.5
# Few devices use all of a share, so one with a heavy page may draw on several.
_BURST = 5
_GREEDY_FROM_S = 1.5
# The greedy pause for as long as they worked for each crowd of others, up to this many times as long.
_CROWD = 50
_LONGEST_PAUSE = 10
_CORES = os.cpu_count() or 1
_JOBS_PER_DEVICE = 4
# About what a request costs on the event loop, where no clock tells one device from another.
_REQUEST_S = 0.001
_AMPLE_S = 0.25
_SHARED_CODINGS = 4096
_SHARED_BYTES = 32 * 2**20


type _Key = tuple[bytes, frozenset[Coder]]


class CpuScheduler:
    """Tracks which devices are busy, and so how large each one's share of the processors is."""

    def __init__(self, tasks: Tasks, clock: Callable[[], float] = time.monotonic) -> None:
        self.clock = clock
        self.jobs: Counter[CpuShare] = Counter()
        """Those running, of the devices that have any."""
        self.slow_slots = asyncio.Semaphore(_CORES)
        self.greedy_lock, self.greedy_slow_lock = asyncio.Lock(), asyncio.Lock()
        self._active_at: OrderedDict[CpuShare, float] = OrderedDict()
        self._tasks = tasks
        self._own_share = CpuShare(self)
        self._is_coding = False
        # Each starts as the device that first asked for it.
        self._codings: OrderedDict[_Key, Coded | CpuShare] = OrderedDict()
        self._coded_bytes = 0

    def others_beside(self, share: "CpuShare") -> int:
        """Notes that this device is active, and counts the others that are."""
        now = self._active_at[share] = self.clock()
        self._active_at.move_to_end(share)
        while next(iter(self._active_at.values())) < now - MEMORY_S:
            self._active_at.popitem(last=False)
        return len(self._active_at) - 1

    def shared_coding(self, share: "CpuShare", key: _Key, data: bytes, bytes_per_s: float) -> Coded | None:
        found = self._codings.setdefault(key, share)
        self._codings.move_to_end(key)
        while len(self._codings) > _SHARED_CODINGS or self._coded_bytes > _SHARED_BYTES:
            if isinstance(oldest := self._codings.popitem(last=False)[1], Coded):
                self._coded_bytes -= len(oldest.payload)
        if isinstance(found, Coded):
            return found
        if found is not share and not self._is_coding:
            self._is_coding = True
            self._tasks.start(self._code_for_all(key, data, bytes_per_s))
        return None

    async def _code_for_all(self, key: _Key, data: bytes, bytes_per_s: float) -> None:
        try:
            coded = await self._own_share.run(
                partial(encode, data, (), bytes_per_s=bytes_per_s, coders=key[1])
            )
            self._codings[key] = coded
            self._coded_bytes += len(coded.payload)
        finally:
            self._is_coding = False


class CpuShare(Worker):
    """Runs the parsing and coding for one device, and slows it when it has used more than its share."""

    def __init__(self, cpu: CpuScheduler) -> None:
        self._cpu = cpu
        self._slots, self._slow_slots = asyncio.Semaphore(_JOBS_PER_DEVICE), asyncio.Semaphore(_CORES)
        self._others = 0
        self._spent = 0.0, cpu.clock()

    @property
    def spare_s(self) -> float:
        """The CPU time that may go into making its next segment smaller."""
        # Shares follow a sudden crowd too slowly, but its jobs show at once.
        is_crowded = len(self._cpu.jobs) - (self in self._cpu.jobs) >= 2
        return 0 if is_crowded else _BURST * self._share_s - self._spent_s

    async def admit(self) -> None:
        """Call before serving a request, which may be one of a flood that needs no other work."""
        self._others = self._cpu.others_beside(self)
        self._spend(_REQUEST_S)
        if self._is_greedy:
            async with self._slots, self._cpu.greedy_lock:
                await self._pause_after(_REQUEST_S)

    async def run[T](self, work: Callable[[], T], *, is_slow: bool = False, is_brief: bool = False) -> T:
        cpu = self._cpu
        async with self._slow_slots if is_slow else self._slots:
            self._others = cpu.others_beside(self)
            if self._is_greedy:
                async with cpu.greedy_slow_lock if is_slow else cpu.greedy_lock:
                    started_at = cpu.clock()
                    result = await self._run_counted(work)
                    await self._pause_after(cpu.clock() - started_at)
                    return result
            if is_slow:
                async with cpu.slow_slots:
                    return await self._run_counted(work)
            return await self._run_counted(work, is_brief)

    async def encode(
        self,
        data: bytes,
        bases: Sequence[bytes],
        bytes_per_s: float,
        coders: frozenset[Coder],
        shared_as: bytes,
    ) -> Coded:
        code = partial(encode, data, bases, bytes_per_s=bytes_per_s, coders=coders)
        may_share = shared_as and bytes_per_s < SLOW_BELOW_BYTES_PER_S and self._share_s < _AMPLE_S
        if may_share and (shared := self._cpu.shared_coding(self, (shared_as, coders), data, bytes_per_s)):
            own = await self.run(partial(code, spare_s=0)) if bases else shared
            return min(shared, own, key=link_bytes)
        return await self.run(
            lambda: code(spare_s=self.spare_s), is_brief=is_brief_to_code(len(data), bytes_per_s)
        )

    @property
    def _share_s(self) -> float:
        return _SHARED_CORES * MEMORY_S / self._others if self._others else math.inf

    @property
    def _spent_s(self) -> float:
        spent_s, at = self._spent
        return spent_s * math.exp((at - self._cpu.clock()) / MEMORY_S)

    @property
    def _is_greedy(self) -> bool:
        return self._spent_s > max(self._share_s, _GREEDY_FROM_S)

    def _spend(self, cpu_s: float) -> None:
        self._spent = self._spent_s + cpu_s, self._cpu.clock()

    async def _pause_after(self, worked_s: float) -> None:
        await asyncio.sleep(worked_s * min(self._others / _CROWD, _LONGEST_PAUSE))

    async def _run_counted[T](self, work: Callable[[], T], is_brief: bool = False) -> T:
        def counted() -> T:
            # Counted in its thread, since giving a job up does not stop it.
            before_s = time.thread_time()
            try:
                return work()
            finally:
                self._spend(time.thread_time() - before_s)

        jobs = self._cpu.jobs
        jobs[self] += 1
        try:
            return await super().run(counted, is_brief=is_brief)
        finally:
            jobs[self] -= 1
            if not jobs[self]:
                del jobs[self]
