"""Collects the SSIs' outboxes, and gives each item to the person whose job it is from.

Each item takes effect exactly once, since it is committed together with its place in the lane. One that cannot be read
is passed over, or it would hold up all that follows and cross the link again and again.

A report that the CSI cannot read fails its job, and the lane goes on. While the laptop's disk is full, an item is
asked for again at growing intervals, of up to five minutes.
"""

import asyncio
import logging
import math
import time
from collections.abc import Collection
from functools import partial
from typing import NoReturn, Protocol

import msgspec

from artour_core.browsing.sites import site_of
from artour_core.http_cache.cache import MIN_BASE_BYTES
from artour_core.http_cache.responses import Saved
from artour_core.jobs.job import Report, Status
from artour_core.runtime.backoff import Backoff
from artour_core.runtime.tasks import Tasks
from artour_core.storage.bodies import Bodies
from artour_core.storage.database import Database, Statement, StoreError, state_statement
from artour_core.storage.deleting import delete
from csi.costs.policy import CostPolicy
from csi.events import Events, next_batch
from csi.jobs.jobs import Jobs
from csi.jobs.records import JobRecord
from csi.link.link import Link
from csi.link.links import Links
from csi.link.meter import REPORTS
from csi.people import Person
from csi.queue.parts import receive_part
from wire_protocol.grants import Purse
from wire_protocol.http import FetchError, read_body
from wire_protocol.messages import Collect, Collected, Hosts, Lane, Mail, Part
from wire_protocol.streams import Priority, Stream
from wire_protocol.transfer import receive_body

log = logging.getLogger(__name__)

_MAX_REPORT_BYTES = 256 * 1024 * 1024
_PAGES_PER_RECEIPT = 100
_LOOK_EVERY_S = 30
_MAY_REPORT = (
    "SELECT 1 FROM jobs WHERE is_local = ? AND (is_standing OR state NOT IN ('done', 'failed')) LIMIT 1"
)
# Less than this on its way would slow everybody's mail to a crawl.
_LEAST_ROOM_BYTES = 32 * 1024
_BACKOFF = Backoff(5, 300)
_UNREADABLE = Status(
    "failed", "artour could not read the server's result. This laptop's log has the details."
)


class Addressee(Protocol):
    """One person's jobs, and where their results are stored."""

    person: Person
    jobs: Jobs
    bodies: Bodies
    db: Database


class Post:
    """Keeps a mailbox open for each lane of each link on which anybody has a job that may report."""

    def __init__(
        self, addressees: Collection[Addressee], links: Links, policy: CostPolicy, events: Events
    ) -> None:
        self._addressees, self._links, self._policy, self._events = addressees, links, policy, events
        self._mailboxes: dict[tuple[Link, Lane], asyncio.Task[None]] = {}
        self._tasks = Tasks()
        self._spent: frozenset[str] = frozenset()

    async def run(self) -> None:
        try:
            with self._events.subscribe() as events:
                while True:
                    self._step()
                    await next_batch(events, _LOOK_EVERY_S)
        finally:
            await self._tasks.cancel()

    def _step(self) -> None:
        before, self._spent = self._spent, self._links.allowances.spent
        for is_local, link in ((True, self._links.embedded), (False, self._links.main)):
            spent = frozenset() if link.is_embedded else self._spent
            has_changed = self._spent != before and not link.is_embedded
            is_allowed = link.is_embedded or self._policy.may_run_jobs(link)
            for lane in Lane:
                if task := self._mailboxes.get((link, lane)):
                    if has_changed or (not is_allowed and not self._policy.is_spent_on(link)):
                        task.cancel()
                elif (
                    is_allowed
                    and link.state == "up"
                    and any(e.db.value(_MAY_REPORT, is_local) for e in self._addressees)
                ):
                    mailbox = Mailbox(link, lane, self._addressees, self._links, self._policy)
                    task = self._tasks.start(mailbox.collect(spent))
                    task.add_done_callback(partial(self._closed, link, lane))
                    self._mailboxes[link, lane] = task

    def _closed(self, link: Link, lane: Lane, _: object) -> None:
        del self._mailboxes[link, lane]
        self._events.publish("retry")


class Mailbox:
    """Collects one lane for as long as the conversation lasts that the link has now.

    An item's place in the lane is committed to its addressee's database, so the lane has got to the highest of those.
    """

    def __init__(
        self, link: Link, lane: Lane, addressees: Collection[Addressee], links: Links, policy: CostPolicy
    ) -> None:
        assert link.conversation
        self._link, self._conversation, self._lane = link, link.conversation, lane
        self._addressees, self._links, self._policy = addressees, links, policy
        self._to = next(iter(addressees))
        """Whose the latest item is. The owner is given those of jobs that nobody has."""
        self._cursor = f"mail {link.journal_id.hex()} {lane.value}"
        self._partial = f"mail-{lane.value}"
        self._unconfirmed = 0
        self._failures = 0

    async def collect(self, spent: frozenset[str]) -> None:
        """Until the conversation is over. The mail of those whose allowance is `spent` stays with the SSI."""
        while not self._conversation.is_over:
            after = max(each.db.state(self._cursor, int, 0) for each in self._addressees)
            waiting = [each.jobs for each in self._addressees if each.person.key in spent]
            paused = [job.id for jobs in waiting for job in jobs.where("NOT is_local AND NOT is_deleted")]
            collect = Collect(
                self._lane, after, paused, None if self._link.is_embedded else self._begun(spent)
            )
            stream = self._conversation.open(collect, Priority.EMBED)
            self._conversation.charge(stream, Purse(partial(self._room_bytes, stream, spent)))
            try:
                await self._take_all(stream)
            except FetchError:
                backoff_s = _BACKOFF.first_s
            except Exception as error:
                if not isinstance(error, StoreError):
                    log.exception("A job's result could not be stored")
                # Each try costs the item's bytes again.
                backoff_s = _BACKOFF.delay_s(self._failures)
                self._failures += 1
            finally:
                stream.reset()
            until = time.monotonic() + backoff_s
            while time.monotonic() < until and not self._conversation.is_over:
                await asyncio.sleep(1)

    def _room_bytes(self, stream: Stream, spent: frozenset[str]) -> float:
        """What is on its way may be anybody's, so it is held to the least that anybody who expects mail has left."""
        allowances = self._links.allowances
        rooms = [
            allowances.room_bytes(key)
            for each in self._addressees
            if (key := each.person.key) not in spent
            and allowances.limit_bytes(key)
            and each.db.value(_MAY_REPORT, False)
        ]
        room = min(rooms, default=math.inf)
        return max(room, _LEAST_ROOM_BYTES) - stream.unread_bytes if room > 0 else 0

    def _begun(self, spent: frozenset[str]) -> tuple[bytes, int]:
        """The name of a large body that broke off, and how much of it is here."""
        for each in self._addressees:
            path = each.bodies.partial_path(self._partial)
            if each.person.key not in spent and path.exists():
                return each.db.state(self._partial, bytes, b""), path.stat().st_size
        return b"", 0

    async def _take_all(self, stream: Stream) -> NoReturn:
        mail = None
        while True:
            stream.is_open_ended = True
            message: Mail | Part | Hosts = await stream.expect(Mail, Part, Hosts)
            stream.is_open_ended = False
            if isinstance(message, Hosts):
                stream.send(self._policy.answer(message))
            elif isinstance(message, Mail):
                await self._address(stream, mail := message)
                if not mail.is_page:
                    await self._take_report(stream, mail)
            elif mail:
                await self._take_page(stream, mail, message)

    async def _address(self, stream: Stream, mail: Mail) -> None:
        found = (each for each in self._addressees if each.jobs.where("id = ?", mail.job_id))
        to = next(found, None) or next(iter(self._addressees))
        if to is not self._to and self._to in self._addressees:
            # A later item must not reach the disk without the earlier ones.
            await self._to.db.write(durable=True)
        self._to, stream.party = to, to.person.key

    def _count(self, site: str, size: int) -> None:
        """A lane is everybody's, so whose its bytes are is known only as they are read."""
        if not self._link.is_embedded:
            self._links.meter.count_share(self._to.person.key, site, size)
            self._links.allowances.announce()
            if self._conversation.payer:
                self._conversation.payer.review()

    def _job(self, mail: Mail) -> JobRecord | None:
        return next(iter(self._to.jobs.where("id = ? AND NOT is_deleted", mail.job_id)), None)

    def _advancing(self, mail: Mail) -> Statement:
        return state_statement(self._cursor, mail.serial)

    async def _take_report(self, stream: Stream, mail: Mail) -> None:
        bodies, jobs = self._to.bodies, self._to.jobs
        stream.on_data_read = partial(self._count, REPORTS)
        data = await read_body(receive_body(stream, bodies), _MAX_REPORT_BYTES) or b""
        job = self._job(mail)
        status, statements = await self._read_report(job, data) if job else (None, [])
        statements = [self._advancing(mail), *statements]
        if not self._link.is_embedded and len(data) >= MIN_BASE_BYTES:
            # The next report is coded against this one.
            await bodies.save(bodies.draft(data), "")
        if job and status:
            is_current = await jobs.set_status(job.number, mail.version, status, *statements)
            is_over = is_current and status.state == "done" and not job.is_standing
        else:
            await self._to.db.write(*statements, durable=True)
            is_over = not job
        self._confirm(stream, mail, is_over=is_over)
        if job:
            jobs.receivers[job.kind].committed(job, None)

    async def _read_report(self, job: JobRecord, data: bytes) -> tuple[Status | None, list[Statement]]:
        try:
            report = msgspec.json.decode(data, type=Report)
            if bytes(report.content) == b"null":
                return report.status, []
            return report.status, await self._to.jobs.receivers[job.kind].take_report(job, report.content)
        except StoreError:
            raise
        except Exception:
            log.exception("The report of a %s could not be read", job.kind)
            return _UNREADABLE, []

    async def _read_page(self, job: JobRecord, page: Saved, data: bytes | None) -> list[Statement]:
        try:
            return await self._to.jobs.receivers[job.kind].take_page(job, page, data)
        except StoreError:
            raise
        except Exception:
            log.exception("A page of a %s could not be taken in", job.kind)
            return []

    async def _take_page(self, stream: Stream, mail: Mail, part: Part) -> None:
        bodies = self._to.bodies
        stream.on_data_read = partial(self._count, site_of(part.url))
        if part.name and not part.offset:
            delete(bodies.partial_path(self._partial))
            await self._to.db.write(state_statement(self._partial, part.name))
        draft = await bodies.resume_draft(self._partial) if part.name else bodies.draft()
        page = await receive_part(stream, part, bodies, draft)
        job, statements = self._job(mail), [self._advancing(mail)]
        if job:
            statements += await self._read_page(job, page, draft.data)
        self._unconfirmed += 1
        is_due = self._unconfirmed >= _PAGES_PER_RECEIPT
        await bodies.save(draft, site_of(page.url), *statements, durable=is_due)
        if job:
            self._to.jobs.receivers[job.kind].committed(job, page)
        if is_due:
            self._confirm(stream, mail, is_over=False)

    def _confirm(self, stream: Stream, mail: Mail, *, is_over: bool) -> None:
        """The SSI forgets what is confirmed, so a synced commit comes first."""
        self._unconfirmed = self._failures = 0
        stream.send(Collected(mail.serial, [mail.job_id] * is_over), hurry=self._link.is_embedded)
