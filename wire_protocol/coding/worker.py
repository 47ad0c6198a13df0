"""Where a sender's heavy work runs, and how much of it there may be."""

import asyncio
import math
from collections.abc import Callable


class Worker:
    """For an end that serves nobody else."""

    @property
    def spare_s(self) -> float:
        """The CPU time that may go into making the next segment smaller."""
        return math.inf

    async def run[T](self, work: Callable[[], T], *, is_slow: bool = False) -> T:
        """Off the event loop. Other work never waits behind what `is_slow`."""
        return await asyncio.to_thread(work)
