"""Lets a form that is sent again after a correction take its files from the attempt before."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from wire_protocol.http import Body
from wire_protocol.transfer import Holdings

type Source = Callable[[str, bytes], Awaitable[Body | None]]
"""Opens one of a device's uploads, by the site that it was for and its name."""


@dataclass(frozen=True)
class WithUploads:
    """What a device has been sent from one site, and what it has itself sent there."""

    sent: Holdings
    site: str
    sources: tuple[Source, ...]

    def find(self, ref: bytes) -> bytes | None:
        return self.sent.find(ref)

    async def open(self, name: bytes) -> Body | None:
        for source in self.sources:
            if body := await source(self.site, name):
                return body
        return await self.sent.open(name)
