"""A read-only file over bytes that are kept in some other way."""

import io
from collections.abc import Buffer, Callable


class FileView(io.RawIOBase):
    """Reads through `read_at`, which is given an offset and the most bytes to return."""

    def __init__(self, read_at: Callable[[int, int], bytes], size: Callable[[], int]) -> None:
        self._read_at, self._size, self._at = read_at, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._size())[whence]
        return self._at

    def readinto(self, buffer: Buffer) -> int:
        view = memoryview(buffer)
        data = self._read_at(self._at, len(view))
        view[: len(data)] = data
        self._at += len(data)
        return len(data)
