"""The laptop's jobs. Each change is on the disk before it returns, and reaches an SSI when there is a link.

A job is changed, deleted or given a status only in the queue's turn, and is read again there. So nothing brings a
deleted job back, and no status outlives the version that it was about.
"""

import secrets
import time
from collections.abc import AsyncGenerator, Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgspec

from artour_core.jobs.host import Offline
from artour_core.jobs.job import Status
from artour_core.storage.database import Statement
from csi.discovery import modules_with
from csi.errors import UserError
from csi.events import Event
from csi.jobs.records import ENDED, JobRecord, Receiver
from csi.link.link import Link
from csi.queue.entries import Details, Entry, State
from csi.settings import OWN_HOST
from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError, Request, Response
from wire_protocol.messages import MAX_SPEC_BYTES

if TYPE_CHECKING:
    from csi.interceptor import Csi


class Jobs:
    def __init__(self, csi: "Csi") -> None:
        self._csi, self._db = csi, csi.db
        self._last_number: int = self._db.value("SELECT seq FROM sqlite_sequence WHERE name = 'jobs'") or 0

    @cached_property
    def receivers(self) -> dict[str, Receiver]:
        return {
            kind: module.RECEIVER(self._csi)
            for kind, module in modules_with("csi.jobs.kinds", "RECEIVER").items()
        }

    def where(self, condition: str, *values: Any) -> list[JobRecord]:
        return [JobRecord(*row) for row in self._db.rows(f"SELECT * FROM jobs WHERE {condition}", *values)]

    def of_kind(self, kind: str) -> list[JobRecord]:
        return self.where("kind = ? AND NOT is_deleted ORDER BY number", kind)

    def get(self, kind: str, number: int) -> JobRecord:
        for job in self.where("number = ? AND kind = ? AND NOT is_deleted", number, kind):
            return job
        raise UserError(f"There is no {kind} {number}. `artour {kind} list` shows them.")

    def link_of(self, job: JobRecord) -> Link:
        return self._csi.links.embedded if job.is_local else self._csi.links.main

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
        """With a `page`, a path of ours in which {} stands for its number, the job has a line in the queue.

        What `also` gives for its number is committed with it.
        """
        self._last_number += 1
        number, encoded = self._last_number, encoded_spec(spec)
        entries = [self._new_entry(name, page.format(number))] if page else []
        sql = """INSERT INTO jobs (number, id, kind, name, spec, version, is_local, is_standing, entry_id, created_at)
            VALUES (?, ?, ?, ?, ?, 1, ?, ?, ?, ?)"""
        facts = is_local, is_standing, entries[0].id if entries else None, time.time()
        await self._csi.queue.entries.save(
            entries, (sql, (number, secrets.token_bytes(8), kind, name, encoded, *facts)), *also(number)
        )
        self._csi.events.publish("job", job_kind=kind, number=number, state="queued")
        return self.get(kind, number)

    async def update(self, job: JobRecord, spec: object, *statements: Statement) -> JobRecord:
        """Runs it afresh, with this spec and the state that it had. Raises UserError if it has been deleted."""
        sql = "UPDATE jobs SET spec = ?, version = version + 1, placed_with = x'' WHERE number = ?"
        changing = sql, (encoded_spec(spec), job.number)
        async with self._csi.queue.turn:
            await self._save(self.get(job.kind, job.number), None, changing, *statements)
            return self.get(job.kind, job.number)

    async def delete(self, job: JobRecord) -> None:
        """Cancels it. The record stays, hidden, until the SSI has been told."""
        sql = """UPDATE jobs SET is_deleted = 1, spec = x'', placed_spec = x'', name = '', placed_with = x''
            WHERE number = ?"""
        async with self._csi.queue.turn:
            lines = self._lines_of(job)
            await self._db.write(
                (sql, (job.number,)),
                # In the same commit, since nothing would ever end a line whose job is gone.
                ("DELETE FROM entries WHERE id = ?", [(line.id,) for line in lines]),
                *self.receivers[job.kind].deleting(job),
                durable=True,
            )
        self._csi.queue.entries.announce(lines, "deleted")
        self._csi.events.publish("job", job_kind=job.kind, number=job.number, state="deleted")
        if lines:
            await self._db.empty_log()

    async def set_status(
        self, number: int, version: int, status: Status, *statements: Statement, only_if_queued: bool = False
    ) -> bool:
        """Whether the job still had this version, and so took it. The statements are committed in any case."""
        async with self._csi.queue.turn:
            for job in self.where("number = ? AND version = ? AND NOT is_deleted", number, version):
                if job.state == "queued" or not only_if_queued:
                    await self._save(job, status, *statements)
                    return True
            await self._db.write(*statements, durable=True)
            return False

    async def follow(self, kind: str, number: int) -> AsyncGenerator[JobRecord]:
        """The job now and after each change, until it has ended or cannot go on for want of a link."""
        with self._csi.events.subscribe() as events:
            while True:
                yield (job := self.get(kind, number))
                is_held = any(line.state == "held" for line in self._lines_of(job))
                if job.has_ended or is_held or not self.can_run(job):
                    return
                while not _bears_on(await events.get(), job):
                    pass

    def can_run(self, job: JobRecord) -> bool:
        return self.can_use(self.link_of(job), is_local=job.is_local)

    def can_use(self, link: Link, *, is_local: bool) -> bool:
        is_allowed = is_local or (self._csi.links.mode != "offline" and self._csi.dispatcher.may_use(link))
        return bool(self._csi.address) and link.state != "down" and is_allowed

    # The SSI inside this CSI calls the next two.

    async def fetch_saved(self, request: Request) -> Response:
        saved = self._csi.cache.offline_copy(request)
        if saved and (response := await self._csi.cache.answer(request, saved)):
            return response
        raise FetchError(FailureKind.DESTINATION_UNAVAILABLE, "It is not saved on this laptop.", sent=False)

    def check_online(self, url: str) -> None:
        if self._csi.links.mode == "offline" and self._csi.links.to(url) is self._csi.links.main:
            raise Offline

    def _new_entry(self, title: str, path: str) -> Entry:
        entry = Entry("JOB", f"http://{OWN_HOST}{path}", Details([]), title=title)
        entry.id = entry.position = self._csi.queue.entries.new_id()
        entry.state = "held" if self._csi.queue.holds_new else "queued"
        return entry

    def _lines_of(self, job: JobRecord) -> list[Entry]:
        """One at most."""
        return self._csi.queue.entries.where("id = (SELECT entry_id FROM jobs WHERE number = ?)", job.number)

    async def _save(self, job: JobRecord, status: Status | None, *statements: Statement) -> None:
        """With no status, it is queued."""
        state: State = status.state if status else "queued"
        note, done, total = (status.note, status.done, status.total) if status else ("", 0, 0)
        lines, path = self._lines_of(job), self.receivers[job.kind].line_path
        if path and state in ENDED and job.entry_id is None:
            lines = [self._new_entry(job.name, path.format(job.number))]
            statements += (("UPDATE jobs SET entry_id = ? WHERE number = ?", (lines[0].id, job.number)),)
        for line in lines:
            is_new_hold = state == "queued" and self._csi.queue.holds_new and line.state != "held"
            line.state, line.note = "held" if is_new_hold else state, note
            line.is_unread = state in ENDED
            line.finished_at = time.time() if state in ("done", "failed") else None
        sql = "UPDATE jobs SET state = ?, note = ?, done = ?, total = ? WHERE number = ?"
        await self._csi.queue.entries.save(lines, (sql, (state, note, done, total, job.number)), *statements)
        self._csi.events.publish("job", job_kind=job.kind, number=job.number, state=state)


def _bears_on(event: Event, job: JobRecord) -> bool:
    if event["kind"] == "entry":
        return bool(event["id"] == job.entry_id and event["state"] == "held")
    return event["kind"] in ("link", "overflow") or event.get("number") == job.number


def encoded_spec(spec: object) -> bytes:
    if len(encoded := msgspec.json.encode(spec)) > MAX_SPEC_BYTES:
        raise UserError(f"This is over the limit of {MAX_SPEC_BYTES >> 20} MiB for one job. Split it.")
    return encoded
