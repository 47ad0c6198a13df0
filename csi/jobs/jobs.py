"""The laptop's jobs. Each change is on the disk before it returns, and reaches an SSI when there is a link."""

import secrets
import time
from collections.abc import AsyncGenerator, Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgspec

from csi.discovery import modules_with
from csi.errors import UserError
from csi.jobs.records import JobRecord, Receiver
from csi.link.link import Link
from csi.queue.entries import Details, Entry, State
from csi.settings import OWN_HOST
from jobs.host import Offline
from jobs.job import Status
from web_cache.database import Statement
from wire_protocol.http import FetchError, Request, Response
from wire_protocol.messages import MAX_SPEC_BYTES

if TYPE_CHECKING:
    from csi.interceptor import Csi

_ENDED = ("done", "failed", "held")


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
        number, encoded = self._last_number, _encoded(spec)
        entries = [self._new_entry(name, page.format(number))] if page else []
        sql = """INSERT INTO jobs (number, id, kind, name, spec, version, is_local, is_standing, entry_id, created_at)
            VALUES (?, ?, ?, ?, ?, 1, ?, ?, ?, ?)"""
        facts = is_local, is_standing, entries[0].id if entries else None, time.time()
        await self._csi.queue.entries.save(
            entries, (sql, (number, secrets.token_bytes(8), kind, name, encoded, *facts)), *also(number)
        )
        return self._announced(number)

    async def update(self, job: JobRecord, spec: object, *statements: Statement) -> JobRecord:
        """Runs it afresh, with this spec and the state that it had."""
        sql = "UPDATE jobs SET spec = ?, version = version + 1, placed_with = x'' WHERE number = ?"
        await self.set_status(job, "queued", "", (sql, (_encoded(spec), job.number)), *statements)
        return self._announced(job.number)

    async def delete(self, job: JobRecord) -> None:
        """Cancels it. The record stays, hidden, until the SSI has been told."""
        sql = """UPDATE jobs SET is_deleted = 1, spec = x'', placed_spec = x'', name = '', placed_with = x''
            WHERE number = ?"""
        await self._db.write((sql, (job.number,)), *self.receivers[job.kind].deleting(job), durable=True)
        if job.entry_id and self._csi.queue.entries.get(job.entry_id):
            await self._csi.queue.delete([job.entry_id])
        self._csi.events.publish("job", job_kind=job.kind, number=job.number, state="deleted")

    async def set_status(
        self,
        job: JobRecord,
        state: str,
        note: str,
        *statements: Statement,
        progress: Status | None = None,
        only_from: str = "",
    ) -> None:
        done, total = (progress.done, progress.total) if progress else (0, 0)
        sql = "UPDATE jobs SET state = ?, note = ?, done = ?, total = ? WHERE number = ?"
        async with self._csi.queue.turn:
            if (
                only_from
                and self._db.value("SELECT state FROM jobs WHERE number = ?", job.number) != only_from
            ):
                return await self._db.write(*statements)
            entries = self._csi.queue.entries.where(
                "id = (SELECT entry_id FROM jobs WHERE number = ?)", job.number
            )
            path = self.receivers[job.kind].line_path
            if (
                path
                and state in _ENDED
                and self.where("number = ? AND entry_id IS NULL AND NOT is_deleted", job.number)
            ):
                entries = [self._new_entry(job.name, path.format(job.number))]
                statements += (
                    ("UPDATE jobs SET entry_id = ? WHERE number = ?", (entries[0].id, job.number)),
                )
            for entry in entries:
                is_new_hold = state == "queued" and self._csi.queue.holds_new and entry.state != "held"
                entry.state, entry.note = (
                    msgspec.convert("held" if is_new_hold else state, State.__value__),
                    note,
                )
                entry.is_unread = state in _ENDED
                entry.finished_at = time.time() if state in ("done", "failed") else None
            await self._csi.queue.entries.save(
                entries, (sql, (state, note, done, total, job.number)), *statements
            )
        self._csi.events.publish("job", job_kind=job.kind, number=job.number, state=state)

    async def follow(self, kind: str, number: int) -> AsyncGenerator[JobRecord]:
        """The job now and after each change, until it has ended or cannot go on for want of a link."""
        with self._csi.events.subscribe() as events:
            while True:
                yield (job := self.get(kind, number))
                entry = self._csi.queue.entries.get(job.entry_id or 0)
                if job.state in _ENDED or (entry and entry.state == "held") or not self.can_run(job):
                    return
                while (event := await events.get())["kind"] not in ("link", "overflow") and event.get(
                    "number"
                ) != number:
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
        raise FetchError("destination_unavailable", "It is not saved on this laptop.", sent=False)

    def check_online(self, url: str) -> None:
        if self._csi.links.mode == "offline" and self._csi.links.to(url) is self._csi.links.main:
            raise Offline

    def _new_entry(self, title: str, path: str) -> Entry:
        entry = Entry("JOB", f"http://{OWN_HOST}{path}", Details([]), title=title)
        entry.id = entry.position = self._csi.queue.entries.new_id()
        entry.state = "held" if self._csi.queue.holds_new else "queued"
        return entry

    def _announced(self, number: int) -> JobRecord:
        job = self.where("number = ?", number)[0]
        self._csi.events.publish("job", job_kind=job.kind, number=number, state=job.state)
        return job


def _encoded(spec: object) -> bytes:
    if len(encoded := msgspec.json.encode(spec)) > MAX_SPEC_BYTES:
        raise UserError(f"This is over the limit of {MAX_SPEC_BYTES >> 20} MiB for one job. Split it.")
    return encoded
