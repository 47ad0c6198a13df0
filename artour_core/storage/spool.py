"""Room for bodies that must not be on the disk in the clear, however large."""

import asyncio
import io
import os
import tempfile
import weakref
from collections.abc import AsyncGenerator
from pathlib import Path
from typing import BinaryIO

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from artour_core.runtime.files import FileView
from wire_protocol.failures import FailureKind
from wire_protocol.http import Body, FetchError, close_body
from wire_protocol.messages import MAX_UPLOAD_BYTES

_MEMORY_BYTES = 2 * 1024 * 1024
_CHUNK_BYTES = 256 * 1024


class Spool:
    """A temporary file that only grows, encrypted with a key that never leaves this process."""

    def __init__(self, folder: Path) -> None:
        self.size = 0
        self._key = algorithms.AES(os.urandom(16))
        self._file = tempfile.SpooledTemporaryFile(_MEMORY_BYTES, dir=str(folder))  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    @classmethod
    async def of(cls, body: Body, folder: Path) -> "Spool":
        spool = cls(folder)
        async for chunk in body:
            spool.append(chunk)
        return spool

    def append(self, data: bytes) -> None:
        if self.size + len(data) > MAX_UPLOAD_BYTES:
            raise too_large()
        try:
            self._file.seek(self.size)
            self._file.write(self._crypt(data, self.size))
            self._file.flush()
        except OSError as error:
            message = f"There was no room to hold the body: {error.strerror}."
            raise FetchError(FailureKind.PROXY_INTERNAL_ERROR, message, sent=False) from None
        self.size += len(data)

    def read_at(self, offset: int, size: int) -> bytes:
        self._file.seek(offset)
        return self._crypt(self._file.read(size), offset)

    def as_file(self) -> BinaryIO:
        return io.BufferedReader(FileView(self.read_at, lambda: self.size))

    def _crypt(self, data: bytes, offset: int) -> bytes:
        block, skip = divmod(offset, 16)
        cipher = Cipher(self._key, modes.CTR(block.to_bytes(16))).encryptor()
        cipher.update(bytes(skip))
        return cipher.update(data)


class Replay:
    """A body that any number of readers can follow from its start while it arrives."""

    def __init__(self, folder: Path) -> None:
        self._spool = Spool(folder)
        self._end: FetchError | bool = False
        self._grown = asyncio.Event()

    @property
    def size(self) -> int:
        return self._spool.size

    async def record(self, body: Body) -> bool:
        """Reads the body to its end for the readers, and returns whether all of it came."""
        end: FetchError | bool = FetchError(FailureKind.CONNECTION_TERMINATED, "The transfer was broken off.")
        try:
            async for chunk in body:
                self._spool.append(chunk)
                self._grown.set()
            end = True
        except FetchError as error:
            end = error
        finally:
            self._end = end
            self._grown.set()
            await close_body(body)
        return end is True

    async def play(self) -> AsyncGenerator[bytes]:
        at = 0
        while at < self.size or self._end is not True:
            if at < self.size:
                chunk = self._spool.read_at(at, _CHUNK_BYTES)
                at += len(chunk)
                yield chunk
            elif isinstance(self._end, FetchError):
                raise self._end
            else:
                self._grown.clear()
                await self._grown.wait()


def too_large() -> FetchError:
    message = f"The body is over the limit of {MAX_UPLOAD_BYTES // 1024**3} GiB."
    return FetchError(FailureKind.HTTP_REQUEST_ERROR, message, sent=False)
