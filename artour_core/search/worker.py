"""Does the heavy part of indexing where it cannot hold up browsing.

A thread is not enough for much of it: while one computes, the event loop waits for the interpreter's lock after each
system call. So beyond a page or two, the work goes to a process.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from artour_core.runtime.workers import TooHard, Workers
from artour_core.storage.database import StoreError

_THREAD_BYTES = 300_000
_LULL_S = 5
_TIMEOUT_S = 120


class WorkFailed(StoreError):
    """The work raised an error, took too long or crashed."""


class _Indexer:
    """Runs a little indexing in a thread, and more than that in a process."""

    def __init__(self) -> None:
        self._workers = Workers(1, idle_s=2 * _LULL_S)
        self._bytes_since_lull = 0
        self._used_at = 0.0

    async def run[*Arguments, Result](
        self, size: int, work: Callable[[*Arguments], Result], *arguments: *Arguments
    ) -> Result:
        """`work` is a pure function at a module's top level, and `size` about how many bytes it will read."""
        if time.monotonic() - self._used_at > _LULL_S:
            self._bytes_since_lull = 0
        self._bytes_since_lull += size
        self._used_at = time.monotonic()
        try:
            if self._bytes_since_lull <= _THREAD_BYTES:
                return await asyncio.to_thread(work, *arguments)
            # The process may have been killed for a cause that is not this work.
            with suppress(TooHard):
                return await self._workers.run(work, *arguments, timeout_s=_TIMEOUT_S)
            return await self._workers.run(work, *arguments, timeout_s=_TIMEOUT_S)
        except TooHard:
            raise WorkFailed("Indexing it crashed, or took too much time or memory.") from None
        except Exception as error:
            raise WorkFailed(f"Indexing it failed ({type(error).__name__}).") from None
        finally:
            self._used_at = time.monotonic()


in_worker = _Indexer().run
