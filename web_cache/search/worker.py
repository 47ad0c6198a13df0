"""Does the heavy part of indexing where it cannot hold up browsing.

A thread is not enough for much of it: while one computes, the event loop waits for the interpreter's lock after each
system call. So beyond a page or two, the work goes to a process, which ends itself once it is idle.
"""

import asyncio
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from web_cache.database import StoreError

_THREAD_BYTES = 300_000
_IDLE_S = 10


class WorkFailed(StoreError):
    """The work raised an error, or its process died of it."""


class _Worker:
    def __init__(self) -> None:
        self.turn = ThreadPoolExecutor(1, "indexing")
        self._process: subprocess.Popen[bytes] | None = None
        self._recent_bytes, self._used_at = 0, 0.0

    def do(self, size: int, work: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Any, str]:
        self._recent_bytes = size + self._recent_bytes * (time.monotonic() - self._used_at < _IDLE_S / 2)
        try:
            if self._recent_bytes <= _THREAD_BYTES:
                return _outcome(work, arguments)
            # The first try may meet a process that has just gone.
            return self._in_process(work, arguments) or self._in_process(work, arguments) or (None, "a crash")
        finally:
            self._used_at = time.monotonic()

    def _in_process(self, work: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Any, str] | None:
        try:
            self._process = self._process or subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,
            )
            assert self._process.stdin and self._process.stdout
            self._process.stdin.write(pickle.dumps((work, arguments)))
            self._process.stdin.flush()
            outcome: tuple[Any, str] = pickle.load(self._process.stdout)
            return outcome
        except (OSError, EOFError, pickle.UnpicklingError):
            if process := self._process:
                with suppress(OSError), process:
                    process.kill()
            self._process = None
            return None


_WORKER = _Worker()


async def in_worker[T](size: int, work: Callable[..., T], *arguments: Any) -> T:
    """`work` is a pure function at a module's top level, and `size` about how many bytes it will read."""
    result: T
    result, fault = await asyncio.wrap_future(_WORKER.turn.submit(_WORKER.do, size, work, arguments))
    if fault:
        raise WorkFailed(f"It could not be indexed, because of {fault}.")
    return result


def _outcome(work: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Any, str]:
    try:
        return work(*arguments), ""
    except Exception as error:
        return None, f"a fault ({type(error).__name__})"


def _serve() -> None:
    working, worked_at = threading.Lock(), time.monotonic()

    def end_when_idle() -> None:
        while True:
            time.sleep(1)
            with working:
                if time.monotonic() - worked_at > _IDLE_S:
                    os._exit(0)

    threading.Thread(target=end_when_idle, daemon=True).start()
    with suppress(EOFError, OSError, pickle.UnpicklingError), open(0, "rb") as tasks:
        while tasks.peek(1):
            with working:
                sys.stdout.buffer.write(pickle.dumps(_outcome(*pickle.load(tasks))))
                sys.stdout.buffer.flush()
                worked_at = time.monotonic()
    os._exit(0)


if __name__ == "__main__":
    _serve()
