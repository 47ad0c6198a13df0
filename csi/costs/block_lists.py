"""The user's block lists.

Each file is read once, into an index that is kept on the disk. So start-up parses nothing.

The index takes eight bytes a host. A changed file is noticed within two seconds.
"""

import asyncio
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from artour_core.storage.key_files import write_private
from csi.costs.filter_rules import Rules, Ruling, Use, digest_of, read_rules
from csi.errors import UserError
from csi.settings import CsiSettings, is_listed

log = logging.getLogger(__name__)

MAX_LIST_BYTES = 100_000_000


class BlockList:
    """One list, and the index of its file. For a list that is named by address, the file is the last copy fetched."""

    def __init__(self, name: str, data: Path) -> None:
        """A relative `name` starts from the data directory."""
        self.name, self.problem = name, ""
        self.is_address = name.lower().startswith(("http://", "https://"))
        self.fetch_problem = ""
        self._index = data / "block-lists" / f"{digest_of(name):016x}"
        self.file = (
            self._index.with_suffix(".txt") if self.is_address else data.parent / os.path.expanduser(name)
        )
        self.file_name = name.rpartition("/")[2] if self.is_address else self.file.name
        self._stamp, self.rules = 0, Rules()
        with suppress(OSError, msgspec.DecodeError):
            self._stamp, self.rules = msgspec.msgpack.decode(self._index.read_bytes(), type=tuple[int, Rules])

    async def refresh(self) -> bool:
        """Whether it changed. While the file cannot be read, its hosts of before stay blocked."""
        try:
            facts = self.file.stat()
            if (stamp := digest_of(f"{facts.st_mtime_ns} {facts.st_size}")) == self._stamp:
                self.problem = "" if self.problem.startswith("Cannot read") else self.problem
                return False
            if facts.st_size > MAX_LIST_BYTES or not self.file.is_file():
                raise UserError(f"{self.file} is not a file of at most {MAX_LIST_BYTES // 10**6} MB.")
            self.rules, self.problem = await asyncio.to_thread(self._read, stamp), ""
            self._stamp = stamp
            return True
        except OSError as error:
            self._stamp, problem = 0, f"Cannot read {self.file}: {error.strerror}."
            if self.is_address and isinstance(error, FileNotFoundError):
                problem = "It has not been fetched yet."
        except UserError as error:
            self._stamp, problem = stamp, str(error)
        if problem != self.problem:
            log.warning("%s", problem)
        self.problem = problem
        return False

    async def check(self, data: bytes) -> None:
        """Raises UserError if this is no block list."""
        await asyncio.to_thread(self._rules_in, data)

    def delete(self) -> None:
        """Deletes what artour itself has stored of it."""
        self._index.unlink(missing_ok=True)
        if self.is_address:
            self.file.unlink(missing_ok=True)

    def _read(self, stamp: int) -> Rules:
        rules = self._rules_in(self.file.read_bytes())
        # Without its index, as on a full disk, the list is only parsed again at the next start.
        with suppress(OSError):
            self._index.parent.mkdir(parents=True, exist_ok=True)
            write_private(self._index, msgspec.msgpack.encode((stamp, rules)))
        return rules

    def _rules_in(self, data: bytes) -> Rules:
        rules = read_rules(data.decode("utf-8-sig", errors="replace").splitlines())
        if not rules.digests and not rules.exceptions:
            raise UserError(
                f"{self.name if self.is_address else self.file} names no host. It must be UTF-8 text, with lines "
                "like `0.0.0.0 ads.example` or `ads.example`."
            )
        return rules


class BlockLists:
    def __init__(self, settings: CsiSettings, data: Path, on_change: Callable[[bool], object]) -> None:
        """`on_change` is told whether anything is blocked."""
        self.lists = [BlockList(name, data) for name in settings.block_lists]
        self.blocked_requests = 0
        self._settings, self._data, self._on_change = settings, data, on_change
        self._exceptions = tuple(settings.never_block)
        self._lock = asyncio.Lock()
        on_change(bool(self.lists))

    def list_against(self, use: Use) -> BlockList | None:
        """The list that blocks this, if one does. An exception in any list holds against the rules of all."""
        rulings = ((each.rules.ruling_on(use), each) for each in self.lists)
        ruling, found = max(rulings, key=lambda pair: pair[0], default=(Ruling.NONE, None))
        is_blocked = ruling in (Ruling.BLOCK, Ruling.INSIST) and not is_listed(use.host, self._exceptions)
        return found if is_blocked else None

    def candidate(self, name: str) -> BlockList:
        return BlockList(name, self._data)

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
                removed.delete()
            changes += [await each.refresh() for each in self.lists]
            if any(changes):
                self._on_change(bool(self.lists))
