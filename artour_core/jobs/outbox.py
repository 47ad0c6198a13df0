"""What jobs have for their owners, kept in order until it is collected."""

import asyncio
from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass

from artour_core.http_cache.stored_response import StoredResponse, pack, unpack
from artour_core.storage.database import Database, Statement
from wire_protocol.messages import Lane

SERIAL = "coalesce(moved_serial, serial)"
"""An item's serial as its owner knows it, in SQL."""
_PARKED = len(Lane)
"""Added to the lane of an item that has been set aside."""


@dataclass(frozen=True)
class Item:
    serial: int
    job_id: bytes
    version: int
    content: StoredResponse | bytes
    """A page, or a report as JSON."""
    key: str | None = None


class Outbox:
    """The table of pages and reports that wait for each device, in lanes that are collected separately."""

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
        sql = f"""SELECT {SERIAL}, job_id, version, item, key FROM outbox
            WHERE owner = ? AND lane = ? AND {SERIAL} > ? ORDER BY 1 LIMIT 1"""
        for serial, job_id, version, item, key in self._db.rows(sql, owner, lane, after):
            return Item(serial, job_id, version, unpack(item, StoredResponse | bytes), key)
        return None

    async def next_item(self, owner: int, lane: Lane, after: int) -> Item:
        while not (item := self.peek(owner, lane, after)):
            self._arrived[owner, lane].clear()
            await self._arrived[owner, lane].wait()
        return item

    async def park(self, owner: int, lane: Lane, item: Item) -> None:
        """Sets an item aside, so that those behind it can be collected."""
        sql = f"UPDATE outbox SET lane = lane + ? WHERE owner = ? AND lane = ? AND {SERIAL} = ?"
        await self._db.write((sql, (_PARKED, owner, lane, item.serial)))

    async def unpark(self, owner: int, lane: Lane, but_not: Container[bytes]) -> None:
        """Puts the items of jobs that have some set aside at the end of the lane, in their order."""
        # An empty write, so that the read below sees what an earlier collector set aside.
        await self._db.write()
        sql = "SELECT DISTINCT job_id FROM outbox WHERE owner = ? AND lane = ?"
        parked_lane, chosen = lane + _PARKED, "owner = ?1 AND job_id = ?2 AND lane"
        jobs = [job for (job,) in self._db.rows(sql, owner, parked_lane) if job not in but_not]
        again = f"""REPLACE INTO outbox (owner, job_id, version, lane, key, item)
            SELECT owner, job_id, version, ?3, key, item FROM outbox WHERE {chosen} = ?4 ORDER BY serial"""
        if values := [(owner, job, lane, parked_lane) for job in jobs]:
            await self._db.write(
                (f"UPDATE outbox SET lane = ?4 WHERE {chosen} = ?3", [*values]),
                (again, [*values]),
                (f"DELETE FROM outbox WHERE {chosen} = ?3", [(owner, job, parked_lane) for job in jobs]),
            )

    def collected(self, owner: int, lane: Lane, serial: int) -> None:
        self._db.write_later(
            (f"DELETE FROM outbox WHERE owner = ? AND lane = ? AND {SERIAL} <= ?", (owner, lane, serial))
        )
