"""A file as the result of a call."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from csi.cache.names import safe_file_name


@dataclass
class Download:
    """What a call returns in place of JSON for a file of any size."""

    name: str
    chunks: AsyncIterator[bytes]
    size: int | None = None

    @property
    def file_name(self) -> str:
        return safe_file_name(self.name)
