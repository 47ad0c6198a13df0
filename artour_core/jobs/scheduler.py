"""The one scheduler. A job runs when it is due, whether or not its owner can be reached."""

import asyncio
import logging
import math
import sqlite3
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec

from artour_core.jobs.host import Host, Offline
from artour_core.jobs.job import Kind, Run, Status, refs_owner_of
from artour_core.jobs.outbox import Outbox
from artour_core.runtime.backoff import Backoff
from artour_core.runtime.tasks import Tasks
from artour_core.storage.bodies import drop_refs
from artour_core.storage.database import StoreError
from wire_protocol.http import FetchError
from wire_protocol.messages import Lane

log = logging.getLogger(__name__)

MAX_RUNNING = 256
MAX_RUNNING_PER_OWNER = 64
_RETRY_S = 300
_OFFLINE_RETRY_S = 5
_MAX_SLEEP_S = 30


class Scheduler:
    """Stores every device's jobs, and runs each when it is due, with a fair share for each device."""

    def __init__(self, host: Host, kind_named: Callable[[str], Kind[Any]]) -> None:
        """`kind_named` raises ValueError for a name that it does not know."""
        self._kind_named = kind_named
        self.host = host
        self.outbox = Outbox(host.db)
        self._db = host.db
        self._running: dict[tuple[int, bytes], asyncio.Task[None]] = {}
        self._store_failures: Counter[tuple[int, bytes]] = Counter()
        self._held: frozenset[int] = frozenset()
        self._tasks = Tasks()
        self._changed = asyncio.Event()

    async def put(
        self, owner: int, job_id: bytes, kind_name: str, version: int, spec: bytes, is_paused: bool = False
    ) -> None:
        """Adds a job, or gives one a new spec and runs it afresh. Raises ValueError with the reason for a refusal."""
        known = self._db.value("SELECT version FROM jobs WHERE owner = ? AND id = ?", owner, job_id)
        if known is not None and known >= version:
            return await self._set_paused(owner, job_id, is_paused) if known == version else None
        kind, limit = self._kind_named(kind_name), self.host.settings.jobs_per_device
        decoded = self.checked(kind_name, spec, owner)
        # Counted as it is written, so that the additions and deletions that came just before it count.
        sql = """INSERT INTO jobs SELECT :owner, :id, :kind, :version, :spec, NULL, :now, :priority, :now, :paused, 1
            WHERE (SELECT count(*) FROM jobs WHERE owner = :owner) < :limit
                OR EXISTS (SELECT 1 FROM jobs WHERE owner = :owner AND id = :id)
            ON CONFLICT (owner, id) DO UPDATE SET
                version = :version, spec = :spec, due_at = :now, priority = :priority, scheduled_at = :now,
                is_paused = :paused, is_asked = 1"""
        row = {"owner": owner, "id": job_id, "kind": kind_name, "version": version, "spec": spec}
        terms = {"now": time.time(), "priority": kind.priority(decoded), "limit": limit, "paused": is_paused}
        await self._db.write((sql, row | terms), durable=True)
        if not self.spec_of(owner, job_id):
            raise ValueError(f"The server allows a device {limit:,} jobs. Delete some first.")
        await self._stop(owner, job_id)
        self._changed.set()

    def checked(self, kind_name: str, spec: bytes, owner: int) -> Any:
        """The spec, decoded. Raises ValueError with the reason if this SSI will not run it."""
        kind = self._kind_named(kind_name)
        try:
            decoded = msgspec.json.decode(spec, type=kind.spec)
        except msgspec.DecodeError as error:
            raise ValueError(f"The server cannot read this {kind_name}: {error}.") from None
        kind.check(decoded, self.host, owner)
        return decoded

    async def hold(self, owners: frozenset[int]) -> None:
        """Stops the jobs of these owners and starts none, until a later call leaves them out."""
        if owners != self._held:
            self._held = owners
            for owner, job_id in [key for key in self._running if key[0] in owners]:
                await self._stop(owner, job_id)
            self.wake()

    def wake(self) -> None:
        """Jobs may have fallen due."""
        self._changed.set()

    async def _set_paused(self, owner: int, job_id: bytes, is_paused: bool) -> None:
        """A run that fell due during a pause begins when that ends."""
        row = self._db.rows("SELECT * FROM jobs WHERE owner = ? AND id = ?", owner, job_id)[0]
        if row["is_paused"] != is_paused:
            sql = "UPDATE jobs SET is_paused = ? WHERE owner = ? AND id = ?"
            await self._db.write((sql, (is_paused, owner, job_id)), durable=True)
            if is_paused and not row["is_asked"]:
                await self._stop(owner, job_id)
                await self._let_rest(row["kind"], owner, job_id)
            self._changed.set()

    async def _let_rest(self, kind_name: str, owner: int, job_id: bytes) -> None:
        if on_rest := self._kind_named(kind_name).on_rest:
            await on_rest(self.host, owner, job_id)

    def spec_of(self, owner: int, job_id: bytes) -> bytes:
        return self._db.value("SELECT spec FROM jobs WHERE owner = ? AND id = ?", owner, job_id) or b""

    async def delete(self, owner: int, job_id: bytes) -> None:
        kind_name = self._db.value("SELECT kind FROM jobs WHERE owner = ? AND id = ?", owner, job_id)
        await self._db.write(("DELETE FROM jobs WHERE owner = ? AND id = ?", (owner, job_id)), durable=True)
        await self._stop(owner, job_id)
        await self._db.write(drop_refs(refs_owner_of(owner, job_id)))
        if kind_name:
            await self._let_rest(kind_name, owner, job_id)

    async def delete_all(self, owner: int) -> None:
        for (job_id,) in self._db.rows("SELECT id FROM jobs WHERE owner = ?", owner):
            await self.delete(owner, job_id)

    async def run(self) -> None:
        now = math.inf
        try:
            while True:
                self._changed.clear()
                before, now = now, time.time()
                if now < before:
                    await self._follow_clock_back(now)
                self._start_due(now)
                next_at = self._db.value("SELECT min(due_at) FROM jobs WHERE due_at > ?", now)
                with suppress(TimeoutError):
                    await asyncio.wait_for(
                        self._changed.wait(), min(_MAX_SLEEP_S, (next_at or 2 * now) - now)
                    )
        finally:
            await self._tasks.cancel()

    def _start_due(self, now: float) -> None:
        load = Counter(owner for owner, _ in self._running)
        full = {owner for owner, count in load.items() if count >= MAX_RUNNING_PER_OWNER}
        barred = ",".join(map(str, full | self._held))
        # With the priorities listed, the index leads straight to what is due, past thousands that are not.
        sql = f"""WITH RECURSIVE levels (level) AS (
                SELECT max(priority) FROM jobs WHERE due_at NOT NULL
                UNION ALL SELECT (SELECT max(priority) FROM jobs WHERE due_at NOT NULL AND priority < level)
                FROM levels WHERE level NOT NULL)
            SELECT owner, id FROM jobs WHERE priority IN levels AND due_at <= ? AND owner NOT IN ({barred})
                AND (is_asked OR NOT is_paused)
            ORDER BY priority DESC, due_at LIMIT ?"""
        for owner, job_id in self._db.rows(sql, now, len(self._running) + 16):
            has_room = len(self._running) < MAX_RUNNING and load[owner] < MAX_RUNNING_PER_OWNER
            if not has_room or (owner, job_id) in self._running:
                continue
            self._changed.set()
            # The writer's thread may have deleted the job since it was listed.
            for row in self._db.rows("SELECT * FROM jobs WHERE owner = ? AND id = ?", owner, job_id):
                task = self._running[owner, job_id] = self._tasks.start(self._run_once(row))
                task.add_done_callback(partial(self._finished, owner, job_id))
                load[owner] += 1

    async def _follow_clock_back(self, now: float) -> None:
        """A job that was scheduled by a clock that ran ahead waits no longer than it asked to."""
        sql = "UPDATE jobs SET due_at = ?1 + due_at - scheduled_at, scheduled_at = ?1 WHERE scheduled_at > ?1"
        with suppress(StoreError):
            await self._db.write((sql, (now,)))

    async def _run_once(self, row: sqlite3.Row) -> None:
        key = row["owner"], row["id"]
        try:
            try:
                delay_s, is_asked = await self._run_kind(row), False
            except Offline:
                delay_s, is_asked = _OFFLINE_RETRY_S, row["is_asked"]
            sql = """UPDATE jobs SET due_at = ?1 + ?2, scheduled_at = ?1, is_asked = ?6
                WHERE owner = ?3 AND id = ?4 AND version = ?5"""
            await self._db.write(
                (sql, (time.time(), delay_s, row["owner"], row["id"], row["version"], is_asked))
            )
            if self._db.value("SELECT is_paused FROM jobs WHERE owner = ? AND id = ?", *key):
                await self._let_rest(row["kind"], *key)
        except StoreError:
            # It stays due, and its place stays taken for a while, in which the disk may get room again.
            self._store_failures[key] += 1
            await asyncio.sleep(Backoff(3, _RETRY_S, factor=3).delay_s(self._store_failures[key] - 1))
        else:
            self._store_failures.pop(key, None)

    async def _run_kind(self, row: sqlite3.Row) -> float | None:
        run = Run(
            self.host, self.outbox, Lane.ANSWERS, row["owner"], row["id"], row["version"], None, row["state"]
        )
        try:
            kind = self._kind_named(row["kind"])
            run.lane, run.spec = kind.lane, msgspec.json.decode(row["spec"], type=kind.spec)
            return await kind.run(run)
        except (Offline, StoreError):
            raise
        except FetchError as error:
            cause = str(error)
        except Exception:
            log.exception("A %s job failed", row["kind"])
            cause = "artour failed on this. The server's log has the details."
        await run.commit(status=Status("failed", cause))
        return None

    def _finished(self, owner: int, job_id: bytes, _: object) -> None:
        del self._running[owner, job_id]
        self._changed.set()

    async def _stop(self, owner: int, job_id: bytes) -> None:
        if task := self._running.get((owner, job_id)):
            task.cancel()
            await asyncio.wait([task])
