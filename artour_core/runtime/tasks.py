"""Background tasks that have an owner."""

import asyncio
import itertools
import logging
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from typing import Any

from artour_core.runtime.backoff import Backoff

log = logging.getLogger(__name__)

_RESTARTS = Backoff(first_s=1, longest_s=60)


class Tasks:
    """A set of background tasks that end with their owner.

    Unlike in a TaskGroup, a task that fails is logged and the others go on.
    """

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def __len__(self) -> int:
        return len(self._running)

    def start[T](self, work: Coroutine[Any, Any, T], *, quiet: bool = False) -> asyncio.Task[T]:
        """Runs the work in the background. A failure is logged or, if `quiet`, left to whoever awaits the task."""
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._running.discard if quiet else self._finished)
        return task

    def supervise(self, work: Callable[[], Awaitable[None]]) -> asyncio.Task[None]:
        """Runs a loop that must last as long as its owner, and calls it again after each failure."""
        return self.start(_until_it_returns(work))

    async def finish(self) -> None:
        while self._running:
            await asyncio.wait(self._running)

    async def cancel(self) -> None:
        while self._running:
            for task in self._running:
                task.cancel()
            await asyncio.wait(self._running)

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("A background task failed", exc_info=error)


async def run_all(works: Iterable[Coroutine[Any, Any, None]]) -> None:
    """Runs them at once. The first failure cancels the rest, and is raised as it is, not in a group."""
    tasks = [asyncio.create_task(work) for work in works]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


async def _until_it_returns(work: Callable[[], Awaitable[None]]) -> None:
    for failures in itertools.count():
        delay_s = _RESTARTS.delay_s(failures)
        try:
            return await work()
        except Exception:
            # A failure in its clean-up takes the place of the cancellation, and its owner would wait for ever.
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            log.exception("A background task failed, and starts again in %s s", delay_s)
        await asyncio.sleep(delay_s)
