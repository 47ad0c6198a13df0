"""The user's block lists.

Each file is read once, into a sorted array of its hosts' digests that is kept on the disk. So start-up parses
nothing, a host takes eight bytes of memory, and a look-up is a binary search.
"""

import asyncio
import hashlib
import logging
import os
from array import array
from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from artour_core.storage.key_files import write_private
from csi.costs.hosts_files import hosts_in
from csi.errors import UserError
from csi.settings import CsiSettings, is_listed

log = logging.getLogger(__name__)

MAX_LIST_BYTES = 100_000_000


class BlockList:
    def __init__(self, name: str, data: Path) -> None:
        """A relative `name` starts from the data directory."""
        self.name, self.problem = name, ""
        self._file = data.parent / os.path.expanduser(name)
        self.file_name = self._file.name
        self.index = data / "block-lists" / f"{_digest(name):016x}"
        self._stamp, self._digests = 0, array("Q")
        with suppress(OSError, ValueError, IndexError):
            self._digests.frombytes(self.index.read_bytes())
            self._stamp = self._digests.pop()

    def __len__(self) -> int:
        return len(self._digests)

    def has(self, digest: int) -> bool:
        at = bisect_left(self._digests, digest)
        return at < len(self._digests) and self._digests[at] == digest

    async def refresh(self) -> bool:
        """Whether it changed. While the file cannot be read, its hosts of before stay blocked."""
        try:
            facts = self._file.stat()
            if (stamp := _digest(f"{facts.st_mtime_ns} {facts.st_size}")) == self._stamp:
                self.problem = "" if self.problem.startswith("Cannot read") else self.problem
                return False
            if facts.st_size > MAX_LIST_BYTES or not self._file.is_file():
                raise UserError(f"{self._file} is not a file of at most {MAX_LIST_BYTES // 10**6} MB.")
            self._digests, self.problem = await asyncio.to_thread(self._read, stamp), ""
            self._stamp = stamp
            return True
        except OSError as error:
            self._stamp, problem = 0, f"Cannot read {self._file}: {error.strerror}."
        except UserError as error:
            self._stamp, problem = stamp, str(error)
        if problem != self.problem:
            log.warning("%s", problem)
        self.problem = problem
        return False

    def _read(self, stamp: int) -> "array[int]":
        with self._file.open(encoding="utf-8-sig", errors="replace") as lines:
            digests = array("Q", sorted({_digest(host) for host in hosts_in(lines)}))
        if not digests:
            raise UserError(
                f"{self._file} names no host. It must be UTF-8 text, with lines like "
                "`0.0.0.0 ads.example` or `ads.example`."
            )
        # Without its index, as on a full disk, the list is only parsed again at the next start.
        with suppress(OSError):
            self.index.parent.mkdir(parents=True, exist_ok=True)
            write_private(self.index, digests.tobytes() + array("Q", [stamp]).tobytes())
        return digests


class BlockLists:
    def __init__(self, settings: CsiSettings, data: Path, on_change: Callable[[bool], object]) -> None:
        """`on_change` is told whether anything is blocked."""
        self.lists = [BlockList(name, data) for name in settings.block_lists]
        self._settings, self._data, self._on_change = settings, data, on_change
        self._exceptions = tuple(settings.never_block)
        self._lock = asyncio.Lock()
        on_change(any(self.lists))

    def list_with(self, host: str) -> BlockList | None:
        """A listed name covers its subdomains."""
        if not self.lists:
            return None
        labels = host.lower().rstrip(".").split(".")
        digests = [_digest(".".join(labels[at:])) for at in range(len(labels) - 1)]
        found = next((each for each in self.lists if any(map(each.has, digests))), None)
        return None if found is None or is_listed(host, self._exceptions) else found

    async def check(self, name: str) -> int:
        """How many hosts it names. Raises UserError if it is no block list."""
        candidate = BlockList(name, self._data)
        await candidate.refresh()
        if candidate.problem:
            raise UserError(candidate.problem)
        return len(candidate)

    async def refresh(self) -> None:
        """Follows the settings and the files."""
        async with self._lock:
            old, names = {each.name: each for each in self.lists}, self._settings.block_lists
            exceptions = tuple(self._settings.never_block)
            changes = [list(old) != list(dict.fromkeys(names)), exceptions != self._exceptions]
            self.lists = [
                old.pop(name) if name in old else BlockList(name, self._data) for name in dict.fromkeys(names)
            ]
            self._exceptions = exceptions
            for removed in old.values():
                removed.index.unlink(missing_ok=True)
            changes += [await each.refresh() for each in self.lists]
            if any(changes):
                self._on_change(any(self.lists))


def _digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest())
