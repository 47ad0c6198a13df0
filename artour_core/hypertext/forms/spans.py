"""Stretches of a file that may be far too large to hold in memory."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import BinaryIO

from artour_core.runtime.files import FileView

CHUNK_BYTES = 256 * 1024


@dataclass(frozen=True, slots=True)
class Span:
    source: BinaryIO
    offset: int
    length: int

    @classmethod
    def of(cls, source: BinaryIO | bytes) -> "Span":
        if isinstance(source, bytes):
            source = io.BytesIO(source)
        return cls(source, 0, source.seek(0, io.SEEK_END))

    def read(self, limit: int) -> bytes:
        """Its first bytes, up to `limit`."""
        self.source.seek(self.offset)
        return self.source.read(min(limit, self.length))

    def after(self, skipped: int) -> "Span":
        skipped = min(skipped, self.length)
        return Span(self.source, self.offset + skipped, self.length - skipped)

    def through(self, last: "Span") -> "Span":
        return Span(self.source, self.offset, last.offset + last.length - self.offset)

    def as_files(self, lengths: list[int]) -> list[BinaryIO]:
        """Cuts it into stretches of these lengths, each of which reads as a file of its own."""
        starts = accumulate(lengths, initial=0)
        return [
            replace(self.after(start), length=length)._as_file()
            for start, length in zip(starts, lengths, strict=False)
        ]

    def _as_file(self) -> BinaryIO:
        return io.BufferedReader(
            FileView(lambda offset, size: self.after(offset).read(size), lambda: self.length)
        )

    def chunks(self, overlap: int = 0) -> Iterator[bytes]:
        """With an `overlap`, each chunk also holds that much of the next, so that a search misses nothing."""
        for start in range(0, self.length, CHUNK_BYTES):
            yield self.after(start).read(CHUNK_BYTES + overlap)

    def split(self, separator: bytes) -> Iterator["Span"]:
        start = 0
        for index, chunk in enumerate(self.chunks(overlap=len(separator) - 1)):
            base = index * CHUNK_BYTES
            while (found := chunk.find(separator, max(start - base, 0))) >= 0:
                yield Span(self.source, self.offset + start, base + found - start)
                start = base + found + len(separator)
        yield self.after(start)
