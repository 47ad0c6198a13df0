"""What jobs have for their owners, kept in order until it is collected."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass

from artour_core.http_cache.stored_response import StoredResponse, pack, unpack
from artour_core.storage.database import Database, Statement
from wire_protocol.messages import Lane


@dataclass(frozen=True)
class Item:
    serial: int
    job_id: bytes
    version: int
    content: StoredResponse | bytes
    """A page, or a report as JSON."""
    key: str | None = None


class Outbox:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._arrived: defaultdict[tuple[int, Lane], asyncio.Event] = defaultdict(asyncio.Event)

    def adding(
        self,
        owner: int,
        job_id: bytes,
        version: int,
        lane: Lane,
        items: list[tuple[str | None, StoredResponse | bytes]],
    ) -> Statement:
        """Call `announce` once it is written. Nothing is added for a job that has been deleted."""
        sql = """REPLACE INTO outbox (owner, job_id, lane, key, item, version)
            SELECT owner, id, ?, ?, ?, ? FROM jobs WHERE owner = ? AND id = ?"""
        return sql, [(lane, key, pack(content), version, owner, job_id) for key, content in items]

    def announce(self, owner: int, lane: Lane) -> None:
        self._arrived[owner, lane].set()

    def peek(self, owner: int, lane: Lane, after: int) -> Item | None:
        sql = """SELECT serial, job_id, version, item, key FROM outbox WHERE owner = ? AND lane = ? AND serial > ?
            ORDER BY serial LIMIT 1"""
        for serial, job_id, version, item, key in self._db.rows(sql, owner, lane, after):
            return Item(serial, job_id, version, unpack(item, StoredResponse | bytes), key)
        return None

    async def next_item(self, owner: int, lane: Lane, after: int) -> Item:
        while not (item := self.peek(owner, lane, after)):
            self._arrived[owner, lane].clear()
            await self._arrived[owner, lane].wait()
        return item

    def collected(self, owner: int, lane: Lane, serial: int) -> None:
        self._db.write_later(
            ("DELETE FROM outbox WHERE owner = ? AND lane = ? AND serial <= ?", (owner, lane, serial))
        )
