"""The laptop's jobs. Each change is on the disk before it returns, and reaches an SSI when there is a link.

A job is changed, deleted or given a status only under one lock, and is read again there. So nothing brings a
deleted job back, and no status outlives the version that it was about.
"""

import asyncio
import json
import secrets
import time
from collections.abc import AsyncGenerator, Callable
from typing import Any

import msgspec

from artour_core.jobs.job import Status
from artour_core.storage.database import Database, Statement
from csi.caveats import INCOMPLETE
from csi.costs.policy import CostPolicy
from csi.errors import UserError
from csi.events import Event, Events
from csi.jobs.records import ENDED, JobRecord, Receiver
from csi.link.link import Link
from csi.link.links import Links
from csi.queue.entries import Details, Entry, State
from csi.queue.queue import Queue
from csi.queue.states import Deleted, Reported, apply
from csi.queue.states import Event as EntryEvent
from csi.queue.store import EventFor, Store
from csi.settings import OWN_HOST
from wire_protocol.messages import MAX_SPEC_BYTES

# A job that is hidden from the start, and is there only so that its SSI is told to drop it.
_BURYING = """INSERT INTO jobs (number, id, kind, name, spec, version, is_local, is_standing, is_deleted, created_at)
    VALUES (?, ?, ?, '', x'', ?, ?, 0, 1, 0)"""


class Jobs:
    """The table `jobs`, and the entry that shows each job in the queue."""

    def __init__(
        self,
        db: Database,
        receivers: dict[str, Receiver],
        store: Store,
        queue: Queue,
        links: Links,
        policy: CostPolicy,
        events: Events,
    ) -> None:
        self.receivers = receivers
        self._db, self._store, self._queue = db, store, queue
        self._links, self._policy, self._events = links, policy, events
        self._lock = asyncio.Lock()
        self._last_number: int = db.value("SELECT seq FROM sqlite_sequence WHERE name = 'jobs'") or 0

    def where(self, condition: str, *values: Any) -> list[JobRecord]:
        return [JobRecord(*row) for row in self._db.rows(f"SELECT * FROM jobs WHERE {condition}", *values)]

    def of_kind(self, kind: str) -> list[JobRecord]:
        return self.where("kind = ? AND NOT is_deleted ORDER BY number", kind)

    def get(self, kind: str, number: int) -> JobRecord:
        for job in self.where("number = ? AND kind = ? AND NOT is_deleted", number, kind):
            return job
        raise UserError(f"There is no {kind} {number}. `artour {kind} list` shows them.")

    def link_of(self, job: JobRecord) -> Link:
        return self._links.embedded if job.is_local else self._links.main

    async def add(
        self,
        kind: str,
        name: str,
        spec: object,
        *,
        page: str = "",
        is_local: bool = False,
        is_standing: bool = False,
        also: Callable[[int], list[Statement]] = lambda number: [],
    ) -> JobRecord:
        """With a `page`, a path of ours in which {} stands for its number, the job has an entry in the queue.

        What `also` gives for its number is committed with it.
        """
        self._last_number += 1
        number, encoded = self._last_number, encoded_spec(spec)
        entry = self._queue.as_configured(self._new_entry(name, page.format(number))) if page else None
        sql = """INSERT INTO jobs (number, id, kind, name, spec, version, is_local, is_standing, entry_id, created_at)
            VALUES (?, ?, ?, ?, ?, 1, ?, ?, ?, ?)"""
        facts = is_local, is_standing, entry and entry.id, time.time()
        statements = (sql, (number, secrets.token_bytes(8), kind, name, encoded, *facts)), *also(number)
        await (self._store.add(entry, *statements) if entry else self._db.write(*statements, durable=True))
        self._events.publish("job", job_kind=kind, number=number, state="queued")
        return self.get(kind, number)

    async def update(self, job: JobRecord, spec: object, *statements: Statement) -> JobRecord:
        """Runs it afresh, with this spec and the state that it had. Raises UserError if it has been deleted."""
        sql = "UPDATE jobs SET spec = ?, version = version + 1, placed_with = x'' WHERE number = ?"
        changing = sql, (encoded_spec(spec), job.number)
        async with self._lock:
            await self._save(self.get(job.kind, job.number), None, changing, *statements)
            return self.get(job.kind, job.number)

    async def replace(
        self,
        job: JobRecord,
        name: str,
        spec: object,
        *statements: Statement,
        is_local: bool,
        is_standing: bool,
    ) -> JobRecord:
        """Like `update`, but to an SSI it is another job, so nothing that it remembers or has posted carries over."""
        self._last_number += 1
        burying = _BURYING, (self._last_number, job.id, job.kind, job.version, job.is_local)
        sql = """UPDATE jobs SET id = ?, name = ?, is_local = ?, is_standing = ?, is_paused = is_paused AND ?,
            placed_spec = x'' WHERE number = ?"""
        renewing = sql, (secrets.token_bytes(8), name, is_local, is_standing, is_standing, job.number)
        return await self.update(job, spec, renewing, burying, *statements)

    async def set_paused(self, job: JobRecord, is_paused: bool) -> None:
        sql = "UPDATE jobs SET is_paused = ?1, placed_with = x'' WHERE number = ?2 AND is_paused != ?1"
        async with self._lock:
            await self._db.write((sql, (is_paused, job.number)), durable=True)
        self._events.publish(
            "job", job_kind=job.kind, number=job.number, state="paused" if is_paused else "resumed"
        )

    async def delete(self, job: JobRecord) -> None:
        """Cancels it. The record stays, hidden, until the SSI has been told."""
        sql = """UPDATE jobs SET is_deleted = 1, spec = x'', placed_spec = x'', name = '', placed_with = x''
            WHERE number = ?"""
        async with self._lock:
            # In one commit, since nothing would ever end an entry whose job is gone.
            had_entry = await self._commit(
                job, Deleted(), (sql, (job.number,)), *self.receivers[job.kind].deleting(job)
            )
        self._events.publish("job", job_kind=job.kind, number=job.number, state="deleted")
        if had_entry:
            await self._db.empty_log()

    async def follow_deletion(self, entry_ids: list[int]) -> None:
        """Deletes the jobs of entries that are deleted. One that outlives its entry only lets go of it."""
        among = "entry_id IN (SELECT value FROM json_each(?)) AND NOT is_deleted"
        for job in self.where(among, json.dumps(entry_ids)):
            if self.receivers[job.kind].outlives_entry(job):
                await self._db.write(("UPDATE jobs SET entry_id = NULL WHERE number = ?", (job.number,)))
            else:
                await self.delete(job)

    async def put_back(self, jobs: list[JobRecord], entry_ids: list[int], *statements: Statement) -> None:
        """Commits statements that restore deleted jobs and entries.

        An SSI may have dropped such a job already, so it is given it as a new one, if it has any more to do.
        """
        renewing = """UPDATE jobs SET id = ?, placed_spec = x'', placed_with = iif(?, x'', placed_with)
            WHERE number = ?"""
        async with self._lock:
            gone = {
                job.number: job for job in jobs if not self.where("number = ? AND NOT is_deleted", job.number)
            }
            clearing: Statement = "DELETE FROM jobs WHERE number = ?", [(number,) for number in gone]
            after: list[Statement] = []
            for job in gone.values():
                self._last_number += 1
                after += [
                    (renewing, (secrets.token_bytes(8), self.has_more_to_do(job), job.number)),
                    (_BURYING, (self._last_number, job.id, job.kind, job.version, job.is_local)),
                ]
            await self._store.put_back(entry_ids, clearing, *statements, *after)
        for job in gone.values():
            self._events.publish("job", job_kind=job.kind, number=job.number, state=job.state)

    def has_more_to_do(self, job: JobRecord) -> bool:
        """Whether an SSI that does not have it should be given it unasked."""
        goes_on = not job.has_ended or (job.is_standing and self.receivers[job.kind].goes_on(job))
        return bool(goes_on and not job.is_paused)

    async def cancel_for_another(self, jobs: list[JobRecord]) -> None:
        """Sees that the SSI is told to drop these jobs of a person who is being removed."""
        first, self._last_number = self._last_number + 1, self._last_number + len(jobs)
        rows = [
            (number, job.id, job.kind, job.version, job.is_local) for number, job in enumerate(jobs, first)
        ]
        await self._db.write((_BURYING, rows), durable=True)
        self._events.publish("retry")

    async def set_status(
        self, number: int, version: int, status: Status, *statements: Statement, only_if_queued: bool = False
    ) -> bool:
        """Whether the job still had this version, and so took it. The statements are committed in any case."""
        async with self._lock:
            for job in self.where("number = ? AND version = ? AND NOT is_deleted", number, version):
                if job.state == "queued" or not only_if_queued:
                    await self._save(job, status, *statements)
                    return True
            await self._db.write(*statements, durable=True)
            return False

    async def follow(self, kind: str, number: int) -> AsyncGenerator[JobRecord]:
        """The job now and after each change, until it has ended or cannot go on for want of a link."""
        with self._events.subscribe() as events:
            while True:
                yield (job := self.get(kind, number))
                if job.has_ended or self.hold_on(job) or not self.can_run(job):
                    return
                while not _bears_on(await events.get(), job):
                    pass

    def hold_on(self, job: JobRecord) -> dict[str, Any] | None:
        """For a job whose entry is held before it has run, the entry's id and why it is held."""
        entry = self._store.get(job.entry_id) if job.entry_id and job.state == "queued" else None
        return {"entry_id": entry.id, "why": entry.explanation} if entry and entry.state == "held" else None

    def facts_of(self, job: JobRecord) -> dict[str, Any]:
        """What the API tells of any job."""
        facts = {key: getattr(job, key) for key in ("name", "state", "note", "created_at", "entry_id")}
        return {"id": job.number, **facts, "hold": self.hold_on(job), "is_paused": bool(job.is_paused)}

    def can_run(self, job: JobRecord) -> bool:
        return self.can_use(self.link_of(job), is_local=job.is_local)

    def can_use(self, link: Link, *, is_local: bool) -> bool:
        is_allowed = is_local or (self._links.mode != "offline" and self._policy.may_run_jobs(link))
        return self._links.is_started and link.state != "down" and is_allowed

    def _new_entry(self, title: str, path: str) -> Entry:
        return self._store.new_entry("job", "JOB", f"http://{OWN_HOST}{path}", Details([]), title)

    async def _commit(self, job: JobRecord, event: EntryEvent | EventFor, *statements: Statement) -> bool:
        """Commits the statements, together with the event if the job has an entry. Returns whether it has."""
        ids = self._db.rows("SELECT entry_id FROM jobs WHERE number = ? AND entry_id NOT NULL", job.number)
        if await self._store.apply([row[0] for row in ids], event, *statements):
            return True
        await self._db.write(*statements, durable=True)
        return False

    async def _save(self, job: JobRecord, status: Status | None, *statements: Statement) -> None:
        """Stores a job's status and shows it in the job's entry. With no status, the job is queued."""
        state: State = status.state if status else "queued"
        note, done, total = (status.note, status.done, status.total) if status else ("", 0, 0)
        sql = "UPDATE jobs SET state = ?, note = ?, done = ?, total = ? WHERE number = ?"
        statements = (sql, (state, note, done, total, job.number)), *statements
        path = self.receivers[job.kind].entry_path
        reported = Reported(state, f"{INCOMPLETE}. {note}" if status and status.is_incomplete else note)

        def event_for(entry: Entry) -> EntryEvent:
            is_new_run = state == "queued" and entry.state not in ("queued", "held")
            return Reported("held", reason="new") if is_new_run and self._queue.holds_new else reported

        if path and state in ENDED and job.entry_id is None:
            entry = apply(self._new_entry(job.name, path.format(job.number)), reported, time.time())
            linking = "UPDATE jobs SET entry_id = ? WHERE number = ?", (entry.id, job.number)
            await self._store.add(entry, linking, *statements)
        else:
            await self._commit(job, event_for, *statements)
        self._events.publish("job", job_kind=job.kind, number=job.number, state=state)


def _bears_on(event: Event, job: JobRecord) -> bool:
    if event["kind"] == "entry":
        return bool(event["id"] == job.entry_id and event["state"] == "held")
    return event["kind"] in ("link", "overflow") or event.get("number") == job.number


def encoded_spec(spec: object) -> bytes:
    if len(encoded := msgspec.json.encode(spec)) > MAX_SPEC_BYTES:
        raise UserError(f"This is over the limit of {MAX_SPEC_BYTES >> 20} MiB for one job. Split it.")
    return encoded
