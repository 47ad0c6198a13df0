"""Keeps each SSI's jobs in step with the laptop's."""

import asyncio
import json
import logging
from contextlib import suppress
from functools import partial
from itertools import batched

from artour_core.jobs.job import Status
from artour_core.runtime.tasks import Tasks
from artour_core.storage.database import Database, StoreError
from csi.costs.policy import CostPolicy
from csi.errors import UserError
from csi.events import Events, next_batch
from csi.jobs.jobs import Jobs
from csi.jobs.records import JobRecord
from csi.link.link import Link
from csi.link.links import Links
from csi.queue.store import Store
from wire_protocol.failures import FailureKind
from wire_protocol.greetings import PAUSES
from wire_protocol.http import FetchError
from wire_protocol.messages import REF_BYTES, Failure, Job, name_of
from wire_protocol.streams import Priority
from wire_protocol.transfer import Base, BodyWriter

log = logging.getLogger(__name__)

_PLACINGS_AT_ONCE = 64
_RETRY_S = 5
_LOOK_EVERY_S = 30


class JobSync:
    """The loop that places new, changed and deleted jobs with their SSI whenever the link allows."""

    def __init__(
        self,
        jobs: Jobs,
        store: Store,
        links: Links,
        policy: CostPolicy,
        db: Database,
        events: Events,
        shared_events: Events,
    ) -> None:
        self._jobs, self._store, self._links = jobs, store, links
        self._policy, self._db = policy, db
        self._events = events
        self._shared_events = shared_events
        self._placing: set[int] = set()
        self._journals: dict[bool, bytes] = {}
        self._tasks = Tasks()

    async def run(self) -> None:
        # The queue may have been changed by a command while the CSI was stopped.
        changed: list[int] | None = None
        try:
            with self._events.subscribe() as events:
                while True:
                    with suppress(StoreError, FetchError):
                        await self._follow_entries(changed)
                        changed = []
                        await self._step()
                    heard = await next_batch(events, _LOOK_EVERY_S)
                    if changed is None or any(event["kind"] == "overflow" for event in heard):
                        changed = None
                    else:
                        changed += [event["id"] for event in heard if event["kind"] == "entry"]
        finally:
            await self._tasks.cancel()

    async def _follow_entries(self, ids: list[int] | None) -> None:
        """What the user does to a job's entry in the queue is done to the job. None looks at all entries."""
        if ids is None:
            jobs = self._jobs.where("entry_id > 0 AND NOT is_deleted")
        else:
            jobs = self._jobs.where(
                "entry_id IN (SELECT value FROM json_each(?)) AND NOT is_deleted", json.dumps(ids)
            )
        for job in jobs:
            entry, receiver = self._store.get(job.entry_id or 0), self._jobs.receivers[job.kind]
            if not entry:
                await self._jobs.follow_deletion([job.entry_id or 0])
            elif entry.state == "queued" and self._jobs.where(
                "number = ? AND state IN ('failed', 'held')", job.number
            ):
                # It may have been deleted meanwhile.
                with suppress(UserError):
                    await self._jobs.update(job, receiver.spec_to_go_on(job))

    async def _move_to(self, link: Link, is_local: bool) -> None:
        """Another SSI, or one that has lost its data, has none of the jobs."""
        elsewhere = "is_local = ? AND placed_with NOT IN (?, x'') AND NOT is_deleted"
        moving = [
            (job.number,)
            for job in self._jobs.where(elsewhere, is_local, link.journal_id)
            if self._jobs.has_more_to_do(job)
        ]
        if not link.is_embedded:
            await self._withdraw_from_embedded()
        await self._db.write(
            ("UPDATE jobs SET placed_with = x'', placed_spec = x'' WHERE number = ?", [*moving])
        )

    async def _withdraw_from_embedded(self) -> None:
        """They would go on using the laptop's own connection. One that was changed no longer says where it was."""
        embedded = self._links.embedded
        may_be_there = """NOT is_local AND (is_standing OR state != 'done')
            AND (placed_with = ? OR (placed_with = x'' AND (version > 1 OR is_deleted)))"""
        for batch in batched(self._jobs.where(may_be_there, embedded.journal_id), _PLACINGS_AT_ONCE):
            await asyncio.gather(*(_send(job, embedded, is_withdrawn=True) for job in batch))

    async def _step(self) -> None:
        links = self._links
        for is_local, link in ((True, links.embedded), (False, links.main)):
            is_allowed = link.is_embedded or self._policy.may_run_jobs(link)
            if link.state == "up" and is_allowed and self._journals.get(is_local) != link.journal_id:
                journal_id = link.journal_id
                await self._move_to(link, is_local)
                self._journals[is_local] = journal_id
            waiting = self._waiting(is_local) if is_allowed else []
            if waiting and link.state == "idle":
                link.want()
            if link.state == "up" and is_allowed:
                for job in waiting:
                    self._placing.add(job.number)
                    task = self._tasks.start(self._place(job, link))
                    task.add_done_callback(partial(self._placed, job.number))

    def _waiting(self, is_local: bool) -> list[JobRecord]:
        found = self._jobs.where(
            """placed_with = x'' AND is_local = ?
            AND (is_deleted OR coalesce(entry_id, 0) NOT IN (SELECT value FROM json_each(?))) LIMIT ?""",
            is_local,
            json.dumps(self._store.held_jobs()),
            _PLACINGS_AT_ONCE,
        )
        return [job for job in found if job.number not in self._placing]

    def _placed(self, number: int, _: object) -> None:
        self._placing.remove(number)
        # The whole box hears it, since a mailbox may now be wanted.
        self._shared_events.publish("retry")

    async def _place(self, job: JobRecord, link: Link) -> None:
        try:
            await self._offer(job, link)
        except Exception as error:
            if not isinstance(error, FetchError | StoreError):
                log.exception("A %s could not be placed", job.kind)
            await asyncio.sleep(_RETRY_S if link.state == "up" else 0)

    async def _offer(self, job: JobRecord, link: Link) -> None:
        await link.ready()
        journal_id = link.journal_id
        # An open mailbox must keep to this person's allowance before the job can bring anything.
        self._policy.apply_limits()
        refusal = await _send(job, link, is_withdrawn=job.is_deleted)
        if job.is_deleted:
            return await self._db.write(("DELETE FROM jobs WHERE number = ? AND is_deleted", (job.number,)))
        sql = """UPDATE jobs SET placed_with = ?, placed_spec = spec
            WHERE number = ? AND version = ? AND is_paused = ? AND NOT is_deleted"""
        placed = sql, (journal_id, job.number, job.version, job.is_paused)
        status = Status("failed", refusal.message) if refusal else Status("sending")
        # Its first report may have come already.
        await self._jobs.set_status(job.number, job.version, status, placed, only_if_queued=not refusal)


async def _send(job: JobRecord, link: Link, *, is_withdrawn: bool) -> Failure | None:
    """Gives the SSI's refusal. Raises FetchError for what is worth trying again."""
    conversation = await link.ready()
    if job.is_paused and not (is_withdrawn or link.is_embedded or PAUSES in conversation.pace.features):
        # An SSI that cannot pause a job is told to drop it, and is given it afresh when it is resumed.
        await _send(job, link, is_withdrawn=True)
        refusal = FetchError(
            FailureKind.HTTP_REQUEST_DENIED, "This server cannot run a paused job. Resume it first."
        )
        return Failure.of(refusal) if job.state == "queued" else None
    message = Job(
        job.id, "" if is_withdrawn else job.kind, job.version, bool(job.is_paused) and not is_withdrawn
    )
    stream = conversation.open(message, Priority.EMBED, hurry=is_withdrawn)
    try:
        if not is_withdrawn:
            earlier = Base(name_of(job.placed_spec)[:REF_BYTES], job.placed_spec)
            await BodyWriter(stream, [earlier] if earlier.data else []).write(job.spec, last=True)
        stream.end(hurry=True)
        answer = await stream.receive()
    except BaseException:
        stream.reset()
        raise
    if not isinstance(answer, Failure):
        return None
    if answer.kind is not FailureKind.HTTP_REQUEST_DENIED:
        raise answer.as_error()
    return answer
