"""Runs a function in a process of its own.

An XPath, a selector or a pattern can be written to take for ever, in native code that nothing interrupts. There it
costs its own job that page, and no other user of the SSI waits.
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

MEMORY_GIB = 2
_IDLE_S = 60
_THREADS = ThreadPoolExecutor(4, "worker")


class TooHard(Exception):
    """The function used up its time or its memory."""


class _Worker:
    """It ends by itself when it is stuck, idle or orphaned."""

    def __init__(self, module: str) -> None:
        command = [sys.executable, "-P", "-m", __name__, module]
        # In a session of its own, it does not get the Ctrl-C that is meant for the server.
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
        )
        self.used_at = time.monotonic()

    def ask(self, *task: object) -> object:
        """The function's result, or what it raised."""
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


_idle: list[_Worker] = []
_idle_turn = threading.Lock()


def _take_worker(module: str) -> _Worker:
    with _idle_turn:
        while _idle:
            worker = _idle.pop()
            if time.monotonic() - worker.used_at < _IDLE_S / 2 and worker.process.poll() is None:
                return worker
            worker.close()
    return _Worker(module)


def get_ready(function: Callable[..., object]) -> None:
    """Lets a process start while the caller is still fetching what it will work on."""
    _idle.append(_take_worker(function.__module__))


async def isolated[*Arguments, Result](
    function: Callable[[*Arguments], Result], *arguments: *Arguments, patience_s: float
) -> Result:
    """Raises what the function does, or TooHard. Four run at once, so a caller should not take every turn."""
    busy: list[_Worker] = []
    is_cancelled = threading.Event()

    def work() -> object:
        busy.append(worker := _take_worker(function.__module__))
        reply = None if is_cancelled.is_set() else worker.ask(function, arguments, patience_s)
        with _idle_turn:
            if not is_cancelled.is_set():
                _idle.append(busy.pop())
        for unwanted in busy:
            unwanted.close()
        return reply

    try:
        reply = await asyncio.get_running_loop().run_in_executor(_THREADS, work)
    except asyncio.CancelledError:
        with _idle_turn:
            is_cancelled.set()
            for worker in busy:
                worker.process.kill()
        raise
    if isinstance(reply, MemoryError):
        raise TooHard
    if isinstance(reply, Exception):
        raise reply
    return cast(Result, reply)


def _serve(module: str) -> None:
    if sys.platform == "linux":
        import resource

        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_GIB << 30, MEMORY_GIB << 30))
    replies, nowhere = sys.stdout.buffer, os.open(os.devnull, os.O_WRONLY)
    sys.stdout = sys.stderr
    import_module(module)
    while True:
        # This timer needs no interpreter lock to go off.
        faulthandler.dump_traceback_later(_IDLE_S, exit=True, file=nowhere)
        function, arguments, patience_s = pickle.load(sys.stdin.buffer)
        faulthandler.dump_traceback_later(patience_s, exit=True, file=nowhere)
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
        _serve(sys.argv[1])
    os._exit(0)
