"""An errand's result: responses and outcomes in the order that they are to be sent. It grows while it is read."""

import asyncio
from typing import Any

import msgspec
from msgspec import Struct

from wire_protocol.http import Headers
from wire_protocol.messages import Outcome


class Piece(Struct, array_like=True, tag="piece"):
    url: str
    status: int
    headers: Headers
    name: bytes
    size: int
    asked: Headers
    """Enough of the request to tell whose the response is, with no cookie's value."""
    variant: bytes
    cookie_digest: bytes
    is_embed: bool


class Result:
    def __init__(self, items: list[Piece | Outcome] | None = None) -> None:
        self.items = items or []
        self.is_finished = items is not None
        self._grown = asyncio.Event()

    @classmethod
    def unpack(cls, packed: bytes) -> "Result":
        pairs = msgspec.msgpack.decode(
            packed, type=list[tuple[Piece | None, Outcome | None]], dec_hook=_headers
        )
        return cls([item for pair in pairs for item in pair if item is not None])

    def pack(self, *more: Outcome) -> bytes:
        pairs = [(item, None) if isinstance(item, Piece) else (None, item) for item in [*self.items, *more]]
        return msgspec.msgpack.encode(pairs, enc_hook=lambda headers: headers.fields)

    def add(self, item: Piece | Outcome) -> None:
        self.items.append(item)
        self._grown.set()

    def finish(self) -> None:
        self.is_finished = True
        self._grown.set()

    async def wait_beyond(self, count: int) -> None:
        while len(self.items) <= count and not self.is_finished:
            self._grown.clear()
            await self._grown.wait()


def _headers(_: type, fields: Any) -> Headers:
    return Headers(map(tuple, fields))
