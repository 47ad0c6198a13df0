"""One side of the link, as a place to run programs."""

import socket
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench.link.network import Namespace


class Failed(Exception):
    """A contender did not do the work, so the trial has no figures."""


@dataclass(frozen=True)
class Machine:
    namespace: Namespace
    folder: Path

    def output(self, *words: object) -> str:
        done = subprocess.run(self.namespace.command(*words), capture_output=True, text=True)
        if done.returncode:
            raise Failed(f"{words[0]} {words[1]}: {_last_line(done.stderr)}")
        return done.stdout

    def start(self, name: str, *words: object, listens: tuple[str, int]) -> int:
        """Starts a server, which runs until the namespace goes. Gives its process id once it listens."""
        log = self.folder / f"{name}.log"
        with log.open("w") as output:
            process = subprocess.Popen(self.namespace.command(*words), stdout=output, stderr=output)

        def listening() -> bool:
            # A daemon's first process ends with 0.
            if process.poll():
                raise Failed(f"{name} did not start: {_last_line(log.read_text())}")
            with self.namespace.entered(), socket.socket() as probe:
                return probe.connect_ex(listens) == 0

        wait_until(listening, f"{name} to listen")
        return process.pid


def wait_until(condition: Callable[[], bool], what: str, timeout_s: float = 180) -> None:
    deadline = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline:
            raise Failed(f"waited {timeout_s} s for {what}")
        time.sleep(0.2)


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]
