"""Runs a step's queries in a process of their own.

An XPath, a selector or a pattern can be written to take for ever, in native code that nothing interrupts. There it
costs its own recipe that page, and no other user of the SSI waits.
"""

import asyncio
import faulthandler
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import IO

import msgspec

from hypertext.tree.source import Source
from jobs.recipe.steps import Harvest, Step, harvest

PATIENCE_S = 30
_MEMORY_BYTES = 2 * 1024**3
_IDLE_S = 60
_THREADS = ThreadPoolExecutor(4, "recipe")
_TOO_HARD = f"Its queries took over {PATIENCE_S} seconds or {_MEMORY_BYTES >> 30} GiB of memory."

type _Task = tuple[Step, str, bytes, str]


class _Worker:
    """It ends by itself when it is stuck, idle or orphaned."""

    def __init__(self) -> None:
        command = [sys.executable, "-P", "-m", __name__]
        # In a session of its own, it does not get the Ctrl-C that is meant for the server.
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
        )
        self.used_at = time.monotonic()

    def ask(self, task: _Task) -> Harvest | None:
        assert self.process.stdin and self.process.stdout
        with suppress(OSError):
            _write(self.process.stdin, task)
            if reply := _read(self.process.stdout):
                self.used_at = time.monotonic()
                return msgspec.msgpack.decode(reply, type=Harvest)
        return None

    def close(self) -> None:
        with suppress(OSError), self.process:
            self.process.kill()


_idle: list[_Worker] = []
_idle_turn = threading.Lock()


def _take_worker() -> _Worker:
    with _idle_turn:
        while _idle:
            worker = _idle.pop()
            if time.monotonic() - worker.used_at < _IDLE_S / 2 and worker.process.poll() is None:
                return worker
            worker.close()
    return _Worker()


class Harvester:
    """For one run, which has one page worked on at a time, so that it cannot keep others out."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        # It starts while the first page is being fetched.
        _idle.append(_take_worker())

    async def harvest(self, step: Step, url: str, body: bytes, content_type: str) -> Harvest:
        busy: list[_Worker] = []
        is_cancelled = threading.Event()

        def work() -> Harvest:
            busy.append(worker := _take_worker())
            if is_cancelled.is_set() or (taken := worker.ask((step, url, body, content_type))) is None:
                worker.close()
                return Harvest(failure=_TOO_HARD)
            with _idle_turn:
                _idle.append(busy.pop())
            return taken

        try:
            async with self._turn:
                return await asyncio.get_running_loop().run_in_executor(_THREADS, work)
        except asyncio.CancelledError:
            is_cancelled.set()
            with _idle_turn:
                for worker in busy:
                    worker.process.kill()
            raise


def _write(pipe: IO[bytes], value: object) -> None:
    data = msgspec.msgpack.encode(value)
    pipe.write(len(data).to_bytes(4) + data)
    pipe.flush()


def _read(pipe: IO[bytes]) -> bytes:
    """Nothing if the other end has gone."""
    data = pipe.read(size := int.from_bytes(pipe.read(4)))
    return data if len(data) == size else b""


def _serve() -> None:
    if sys.platform == "linux":
        import resource

        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
    nowhere = os.open(os.devnull, os.O_WRONLY)
    while True:
        # This timer needs no interpreter lock to go off.
        faulthandler.dump_traceback_later(_IDLE_S, exit=True, file=nowhere)
        if not (data := _read(sys.stdin.buffer)):
            return
        faulthandler.dump_traceback_later(PATIENCE_S, exit=True, file=nowhere)
        step, url, body, content_type = msgspec.msgpack.decode(data, type=_Task)
        try:
            taken = harvest(step, Source(url, body, content_type))
        except (ValueError, RecursionError) as error:
            taken = Harvest(failure=str(error)[:300])
        except MemoryError:
            return
        _write(sys.stdout.buffer, taken)


if __name__ == "__main__":
    with suppress(BrokenPipeError):
        _serve()
    os._exit(0)
