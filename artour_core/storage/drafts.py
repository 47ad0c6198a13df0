"""A body on its way into the store."""

import hashlib
import io
import os
import shutil
import tempfile
from pathlib import Path
from typing import BinaryIO

from artour_core.storage.database import StoreError
from artour_core.storage.deleting import delete, is_held_open, spare
from wire_protocol.messages import NAME_BYTES

INLINE_BYTES = 512 * 1024


class Draft:
    """A body being written: in memory, and at `path` once it is large. A resumable one appends to `path` at once."""

    def __init__(self, path: Path, *, is_resumable: bool = False) -> None:
        self.path = path
        self.size = 0
        self._data = bytearray()
        self._hash = hashlib.sha256()
        self._file: BinaryIO | None = None
        if is_resumable:
            spare(path)
            self._file = path.open("a+b", buffering=0)
            self._file.seek(0)
            while chunk := self._file.read(INLINE_BYTES):
                self._hash.update(chunk)
                self.size += len(chunk)

    @property
    def name(self) -> bytes:
        return self._hash.digest()[:NAME_BYTES]

    @property
    def is_large(self) -> bool:
        return self.size > INLINE_BYTES

    @property
    def data(self) -> bytes | None:
        """All of it, unless it has gone to a file."""
        return None if self._file else bytes(self._data)

    def write(self, chunk: bytes) -> None:
        self._hash.update(chunk)
        self.size += len(chunk)
        self._data += chunk
        try:
            if not self._file and self.is_large:
                self._file = self.path.open("wb", buffering=0)
            while self._file and self._data:
                del self._data[: self._file.write(self._data)]
        except OSError as error:
            raise StoreError(f"Could not write to {self.path.parent}: {error.strerror}.") from None

    def close(self) -> None:
        if self._file:
            self._file.close()

    def discard(self) -> None:
        if self._file:
            self.close()
            delete(self.path)

    def inline_data(self) -> bytes | None:
        if self.is_large:
            return None
        return self.path.read_bytes() if self._file else bytes(self._data)

    def move_to(self, path: Path, durable: bool) -> None:
        assert self._file
        # The file that this replaces may be a queued upload, which a power cut must not take.
        if durable or path.exists():
            os.fsync(self._file.fileno())
        self.close()
        spare(path)
        try:
            self.path.replace(path)
        except OSError as error:
            if not is_held_open(error):
                raise
            self._copy_over(path)
        if durable:
            sync_folder(path.parent)

    def _copy_over(self, path: Path) -> None:
        """Writes in place. A body's file is named for its bytes, so whoever is reading it sees no change."""
        path.touch()
        with self.path.open("rb") as source, path.open("r+b") as target:
            shutil.copyfileobj(source, target)
            target.truncate()
            os.fsync(target.fileno())


def name_of_file(file: io.BufferedReader) -> bytes:
    return hashlib.file_digest(file, "sha256").digest()[:NAME_BYTES]


def has_room(folder: Path, size: int) -> bool:
    """Whether a file of this size could be written now. Only its last byte is, so that the asking takes no room."""
    try:
        with tempfile.TemporaryFile(buffering=0, dir=folder) as file:
            if shutil.disk_usage(folder).free <= size:
                return False
            file.seek(size)
            return bool(file.write(b"\0"))
    except OSError:
        return False


def sync_folder(path: Path) -> None:
    """Syncs a folder, without which a file's new name may not outlast a power cut."""
    if os.name == "posix":
        folder = os.open(path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
