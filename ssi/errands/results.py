"""An errand's result: responses and outcomes in the order that they are to be sent. It grows while it is read."""

import asyncio

from artour_core.http_cache.stored_response import StoredResponse, pack, unpack
from wire_protocol.messages import Outcome


class Result:
    def __init__(self, items: list[StoredResponse | Outcome] | None = None) -> None:
        self.items = items or []
        self.is_finished = items is not None
        self._grown = asyncio.Event()

    @classmethod
    def unpack(cls, packed: bytes) -> "Result":
        pairs = unpack(packed, list[tuple[StoredResponse | None, Outcome | None]])
        return cls([item for pair in pairs for item in pair if item is not None])

    @property
    def has_never_left(self) -> bool:
        return all(
            isinstance(item, Outcome) and item.failure and not item.failure.sent for item in self.items
        )

    def pack(self, *more: Outcome) -> bytes:
        pairs = [
            (item, None) if isinstance(item, StoredResponse) else (None, item)
            for item in [*self.items, *more]
        ]
        return pack(pairs)

    def add(self, item: StoredResponse | Outcome) -> None:
        self.items.append(item)
        self._grown.set()

    def finish(self) -> None:
        self.is_finished = True
        self._grown.set()

    async def wait_beyond(self, count: int) -> None:
        while len(self.items) <= count and not self.is_finished:
            self._grown.clear()
            await self._grown.wait()
