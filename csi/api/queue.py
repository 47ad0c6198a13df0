"""Calls about the queue."""

from typing import TYPE_CHECKING, Any

from csi.errors import UserError
from csi.queue.entries import Attributes, Entry
from hypertext.urls import Base
from wire_protocol.http import Headers, Request

if TYPE_CHECKING:
    from csi.interceptor import Csi

type Record = dict[str, Any]

_NAVIGATION = Headers(
    [
        ("user-agent", "Mozilla/5.0 (compatible; artour)"),
        ("accept", "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8"),
        ("upgrade-insecure-requests", "1"),
        ("accept-encoding", "gzip, deflate, br, zstd"),
    ]
)


def web_url(text: str) -> str:
    """An address as a user types it, spelled as a browser would send it."""
    text = text.strip()
    url = Base("https://invalid").resolve(text if "://" in text else f"https://{text}") if text else None
    if not url:
        raise UserError(f"{text!r} is not a Web address. Write it like https://example.org/page.")
    return url


class QueueApi:
    def __init__(self, csi: "Csi") -> None:
        self._csi, self._queue = csi, csi.queue

    async def add(self, urls: list[str], attributes: Attributes | None = None) -> list[Record]:
        requests = [Request("GET", web_url(url), _NAVIGATION) for url in urls]
        entries = [self._queue.new_entry(request, "main", attributes) for request in requests]
        return [self._record(entry) for entry in await self._queue.add(entries)]

    async def entries(self) -> list[Record]:
        return [
            self._record(entry) for entry in self._queue.entries.where("queue = 'main' ORDER BY position")
        ]

    async def hold(self, ids: list[int] | None) -> None:
        await self._queue.hold(self._chosen(ids))

    async def release(self, ids: list[int] | None) -> None:
        await self._queue.release(self._chosen(ids))

    async def delete(self, ids: list[int] | None) -> None:
        await self._queue.delete(self._chosen(ids))

    def _chosen(self, ids: list[int] | None) -> list[int]:
        """None is all."""
        return [row[0] for row in self._csi.db.rows("SELECT id FROM entries")] if ids is None else ids

    def _record(self, entry: Entry) -> Record:
        return {name: getattr(entry, name) for name in ("id", "method", "url", "state", "title", "note")}


CALLS = QueueApi
