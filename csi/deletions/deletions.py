"""Keeps what was deleted on a page for a few minutes, so that it can be put back, and then erases it.

The deletion itself is real and immediate: nothing lists, serves or sends what is kept here. A command or a program
that deletes keeps nothing.
"""

import asyncio
import json
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from artour_core.http_cache.responses import Saved, dropping_no_store
from artour_core.storage.bodies import drop_refs
from artour_core.storage.database import Statement, StoreError
from csi.cache.index import SavedIndex
from csi.cache.private_cache import PrivateCache
from csi.deletions import rows
from csi.errors import UserError
from csi.events import Events
from csi.jobs.jobs import Jobs
from csi.jobs.records import JobRecord
from csi.packages.records import packages_where
from csi.queue.store import SITES_WITH_ENTRIES
from csi.sign_ins.registry import SignIns

UNDO_S = 600
_LOOK_EVERY_S = 5
_LAYOUT = "(SELECT count(*) FROM migrations)"
# The clock may have been set back.
_IS_OPEN = f"abs(? - deleted_at) < {UNDO_S} AND layout = {_LAYOUT}"

type Call = tuple[str, dict[str, Any]]


@dataclass
class Deletion:
    """All that one press of a button deleted."""

    id: str = field(default_factory=lambda: secrets.token_hex(8))
    deleted_at: float = field(default_factory=time.time)
    title: str = ""
    """Empty while it has deleted nothing."""
    calls: list[Call] = field(default_factory=list)

    @property
    def erased_at(self) -> float:
        return self.deleted_at + UNDO_S


_under_way: ContextVar[Deletion | None] = ContextVar("deletion", default=None)


class Deletions:
    """Records one person's deletions, puts one back when they undo it, and erases those that have expired."""

    def __init__(
        self, cache: PrivateCache, index: SavedIndex, sign_ins: SignIns, jobs: Jobs, events: Events
    ) -> None:
        self._db, self._bodies, self._index = cache.db, cache.bodies, index
        self._sign_ins, self._jobs, self._events = sign_ins, jobs, events
        self._lock = asyncio.Lock()
        self._added = asyncio.Event()

    @asynccontextmanager
    async def recording(self, deletion: Deletion) -> AsyncIterator[None]:
        """Adds to `deletion` what the body deletes, even if that then fails."""
        adding = f"INSERT OR IGNORE INTO deletions (id, deleted_at, layout) VALUES (?, ?, {_LAYOUT})"
        before, after = rows.copying(self._db, deletion.id)
        token = _under_way.set(deletion)
        try:
            with self._db.bracketing([(adding, (deletion.id, deletion.deleted_at)), *before], after):
                yield
        finally:
            _under_way.reset(token)
            self._added.set()
            deletion.title = deletion.title or rows.title_of(self._db, deletion.id)
            naming = "UPDATE deletions SET title = ?, calls = ? WHERE id = ?"
            with suppress(StoreError):
                await self._db.write(
                    (adding, (deletion.id, deletion.deleted_at)),
                    (naming, (deletion.title, json.dumps(deletion.calls), deletion.id)),
                )
            self._events.publish("deletion")

    def name(self, title: str) -> None:
        """For a deletion under way whose rows would not name it well."""
        if deletion := _under_way.get():
            deletion.title = title

    def undone_by(self, title: str, call: str, /, **arguments: Any) -> None:
        """For what is deleted outside the database, such as a setting: names the call that puts it back."""
        if deletion := _under_way.get():
            deletion.title = title
            deletion.calls.append((call, arguments))

    def all(self) -> list[Deletion]:
        """Those that can be undone, newest first."""
        sql = f"SELECT id, deleted_at, title, calls FROM deletions WHERE title != '' AND {_IS_OPEN} ORDER BY 2 DESC"
        return [
            Deletion(id, at, title, json.loads(calls))
            for id, at, title, calls in self._db.rows(sql, time.time())
        ]

    def get(self, deletion_id: str) -> Deletion:
        for deletion in self.all():
            if deletion.id == deletion_id:
                return deletion
        raise UserError("That cannot be undone now. It has been put back already, or erased for good.")

    async def put_back(self, deletion_id: str) -> None:
        """Its rows, in one commit. Making its `calls` is up to the caller."""
        async with self._lock:
            db, _ = self._db, self.get(deletion_id)
            for package in rows.deleted_from(db, deletion_id, "packages"):
                if packages_where(db, "name = ? AND id != ?", package["name"], package["id"]):
                    raise UserError(
                        f"There is a new package named {package['name']}. Delete that one, then undo this."
                    )
            jobs = [JobRecord(**row) for row in rows.deleted_from(db, deletion_id, "jobs")]
            entry_ids = [row["id"] for row in rows.deleted_from(db, deletion_id, "entries")]
            sites = {row["site"] for row in rows.deleted_from(db, deletion_id, "sign_ins")}
            recording = json.dumps([package.id for package in packages_where(db, "is_recording")])
            not_recording = "UPDATE packages SET is_recording = id IN (SELECT value FROM json_each(?))"
            await self._jobs.put_back(
                jobs,
                entry_ids,
                *rows.putting_back(db, deletion_id),
                (not_recording, (recording,)),
                *_dropping(deletion_id),
            )
            for site in sites:
                self._sign_ins.store.read_again(site)
        for kind in ("saved", "package", "deletion"):
            self._events.publish(kind)
        await self._index.catch_up(0)

    async def erase_all(self) -> None:
        """Does nothing as part of a deletion that can itself be undone."""
        if not _under_way.get():
            await self._erase("1")

    async def run(self) -> None:
        while True:
            self._added.clear()
            with suppress(StoreError):
                await self._erase(f"NOT ({_IS_OPEN})", time.time())
            if not self._db.value("SELECT 1 FROM deletions LIMIT 1"):
                await self._added.wait()
            # One long sleep would not count the time for which the laptop was shut.
            await asyncio.sleep(_LOOK_EVERY_S)

    async def _erase(self, condition: str, *values: Any) -> None:
        async with self._lock:
            db = self._db
            if not (
                ids := [row[0] for row in db.rows(f"SELECT id FROM deletions WHERE {condition}", *values)]
            ):
                return
            owners = json.dumps(list(map(rows.owner_of, ids)))
            held = "SELECT DISTINCT name FROM body_refs WHERE owner IN (SELECT value FROM json_each(?))"
            names = [name for (name,) in await db.scan(held, owners)]
            # A no-store reply may have outlasted its last reason to be here, because these bodies were spared.
            copies = map(
                Saved.from_row, await db.scan(f"SELECT * FROM responses WHERE name IN ({held})", owners)
            )
            await db.write(
                *(statement for each in ids for statement in _dropping(each)),
                dropping_no_store(copies),
                self._sign_ins.store.tidying(SITES_WITH_ENTRIES),
                durable=True,
            )
            await self._bodies.drop_unused(names)
            await db.empty_log()
        self._events.publish("deletion")


def _dropping(deletion_id: str) -> list[Statement]:
    return [("DELETE FROM deletions WHERE id = ?", (deletion_id,)), drop_refs(rows.owner_of(deletion_id))]
