"""Reads at a path that has been allowed, while others may be changing the folders on the way to it.

No symbolic link is followed. The way is walked one name at a time, each within the open folder before it, and
whatever is opened afterwards must be the very file or folder that was seen there. Windows cannot open a folder,
so there the way is taken on trust.
"""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

_OPENS_FOLDERS = sys.platform != "win32"
if sys.platform == "win32":
    _AS_FILE = _AS_FOLDER = 0
else:
    # Not blocking, since a file may have become a pipe.
    _AS_FILE = os.O_NOFOLLOW | os.O_NONBLOCK
    _AS_FOLDER = os.O_NOFOLLOW | os.O_DIRECTORY
# Passing through a folder needs no right to list it. Linux and macOS each have a word for that.
_TO_PASS_THROUGH = getattr(os, "O_PATH", 0) or getattr(os, "O_SEARCH", 0)


@dataclass(frozen=True)
class Place:
    """A name in an open folder, and what was there when it was reached."""

    path: Path
    status: os.stat_result
    _name: str
    _folder: int | None

    def allows(self, mode: int) -> bool:
        return os.access(self._name, mode, dir_fd=self._folder, follow_symlinks=not _OPENS_FOLDERS)

    def read(self, max_bytes: int) -> bytes:
        with open(
            self._name, "rb", opener=lambda name, mode: os.open(name, mode | _AS_FILE, dir_fd=self._folder)
        ) as file:
            _check_same(file.fileno(), self.status)
            return file.read(max_bytes)


@contextmanager
def place_of(path: Path) -> Iterator[Place]:
    """Raises OSError, also if a link is on the way."""
    if not _OPENS_FOLDERS:
        yield Place(path, path.lstat(), str(path), None)
        return
    flags = _TO_PASS_THROUGH | _AS_FOLDER
    folder, name = os.open(path.anchor, flags), path.name or "."
    try:
        for part in path.parts[1:-1]:
            outer, folder = folder, os.open(part, flags, dir_fd=folder)
            os.close(outer)
        yield Place(path, os.lstat(name, dir_fd=folder), name, folder)
    finally:
        os.close(folder)


def entries_of(path: Path, status: os.stat_result) -> Iterator[tuple[Path, os.stat_result]]:
    """What is in a folder whose `status` came from a Place or from here. Raises OSError."""
    folder = os.open(path, _AS_FOLDER) if _OPENS_FOLDERS else None
    try:
        if folder is not None:
            _check_same(folder, status)
        with os.scandir(path if folder is None else folder) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    yield path / entry.name, entry.stat(follow_symlinks=False)
    finally:
        if folder is not None:
            os.close(folder)


def _check_same(descriptor: int, seen: os.stat_result) -> None:
    opened = os.fstat(descriptor)
    if not os.path.samestat(opened, seen) or stat.S_IFMT(opened.st_mode) != stat.S_IFMT(seen.st_mode):
        raise FileNotFoundError(0, "It was replaced while it was being read")
