"""Runs functions in processes of their own.

Native code cannot be interrupted, and a stranger's document or a user's pattern can make it run for ever or crash.
In a worker that costs the one call. A worker ends by itself when it is stuck, idle or orphaned, and is killed when
its caller is cancelled.
"""

import asyncio
import faulthandler
import os
import pickle
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from typing import cast

from artour_core.runtime.children import APART

MEMORY_GIB = 2


class TooHard(Exception):
    """The function used up its time or its memory, or its process died."""


class Workers:
    """A pool of processes for work that may hang or use too much memory. Up to `count` calls run at once."""

    def __init__(self, count: int, *, idle_s: float) -> None:
        self._threads = ThreadPoolExecutor(count, "worker")
        self._idle_s = idle_s
        self._idle: list[_Worker] = []
        self._idle_lock = threading.Lock()

    def get_ready(self, function: Callable[..., object]) -> None:
        """Lets a process start while the caller is still fetching what it will work on."""
        self._idle.append(self._take(function.__module__))

    async def run[*Arguments, Result](
        self, function: Callable[[*Arguments], Result], *arguments: *Arguments, timeout_s: float
    ) -> Result:
        """Calls a module's top-level function in another process. Raises what it raises, or TooHard."""
        task = function, arguments, timeout_s
        busy: list[_Worker] = []
        is_cancelled = threading.Event()

        def work() -> object:
            busy.append(worker := self._take(function.__module__))
            try:
                reply = None if is_cancelled.is_set() else worker.ask(task)
                with self._idle_lock:
                    if not is_cancelled.is_set():
                        self._idle.append(busy.pop())
                return reply
            finally:
                for unwanted in busy:
                    unwanted.close()

        try:
            reply = await asyncio.get_running_loop().run_in_executor(self._threads, work)
        except asyncio.CancelledError:
            with self._idle_lock:
                is_cancelled.set()
                for worker in busy:
                    worker.process.kill()
            raise
        if isinstance(reply, MemoryError):
            raise TooHard
        if isinstance(reply, Exception):
            raise reply
        return cast(Result, reply)

    def _take(self, module: str) -> "_Worker":
        with self._idle_lock:
            while self._idle:
                worker = self._idle.pop()
                # One that has been idle for longer might end just as it is given work.
                if time.monotonic() - worker.used_at < self._idle_s / 2 and worker.process.poll() is None:
                    return worker
                worker.close()
        return _Worker(module, self._idle_s)


class _Worker:
    """One child process, which runs one call at a time."""

    def __init__(self, module: str, idle_s: float) -> None:
        command = [sys.executable, "-P", "-m", __name__, module, str(idle_s)]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **APART)
        self.used_at = time.monotonic()

    def ask(self, task: object) -> object:
        """Has the process run a task, and returns the function's result or the exception that it raised."""
        assert self.process.stdin and self.process.stdout
        try:
            pickle.dump(task, self.process.stdin)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            self.close()
            return TooHard()
        finally:
            self.used_at = time.monotonic()

    def close(self) -> None:
        with suppress(OSError), self.process:
            self.process.kill()


def _serve(module: str, idle_s: float) -> None:
    if sys.platform == "linux":
        import resource

        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_GIB << 30, MEMORY_GIB << 30))
    replies, nowhere = sys.stdout.buffer, os.open(os.devnull, os.O_WRONLY)
    sys.stdout = sys.stderr
    import_module(module)
    while True:
        # This timer needs no interpreter lock to go off.
        faulthandler.dump_traceback_later(idle_s, exit=True, file=nowhere)
        function, arguments, timeout_s = pickle.load(sys.stdin.buffer)
        faulthandler.dump_traceback_later(timeout_s, exit=True, file=nowhere)
        try:
            reply = function(*arguments)
        except Exception as error:
            # Pickling drops the traceback, which a log would need.
            error.add_note(traceback.format_exc())
            reply = error
        pickle.dump(reply, replies)
        replies.flush()
        del arguments, reply


if __name__ == "__main__":
    with suppress(BrokenPipeError, EOFError, MemoryError, pickle.UnpicklingError):
        _serve(sys.argv[1], float(sys.argv[2]))
    os._exit(0)
