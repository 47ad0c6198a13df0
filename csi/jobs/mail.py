"""Collects one lane of an SSI's outbox.

Each item takes effect exactly once, since it is committed together with its place in the lane. One that cannot be read
is passed over, or it would hold up all that follows and cross the link again and again.
"""

import asyncio
import logging
import time
from typing import NoReturn

import msgspec

from artour_core.browsing.sites import site_of
from artour_core.http_cache.cache import MIN_BASE_BYTES
from artour_core.http_cache.responses import Saved
from artour_core.jobs.job import Report, Status
from artour_core.runtime.backoff import Backoff
from artour_core.storage.bodies import Bodies
from artour_core.storage.database import Database, Statement, StoreError, state_statement
from csi.costs.policy import CostPolicy
from csi.jobs.jobs import Jobs
from csi.jobs.records import JobRecord
from csi.link.link import Link
from csi.queue.parts import receive_part
from wire_protocol.http import FetchError, read_body
from wire_protocol.messages import Collect, Collected, Hosts, Lane, Mail, Part
from wire_protocol.streams import Priority, Stream
from wire_protocol.transfer import receive_body

log = logging.getLogger(__name__)

_MAX_REPORT_BYTES = 256 * 1024 * 1024
_PAGES_PER_RECEIPT = 100
_BACKOFF = Backoff(5, 300)
_UNREADABLE = Status(
    "failed", "artour could not read the server's result. This laptop's log has the details."
)


class Mailbox:
    """Collects mail for as long as the conversation lasts that the link has now."""

    def __init__(
        self, link: Link, lane: Lane, jobs: Jobs, policy: CostPolicy, bodies: Bodies, db: Database
    ) -> None:
        assert link.conversation
        self._link, self._conversation, self._lane = link, link.conversation, lane
        self._jobs, self._policy, self._bodies, self._db = jobs, policy, bodies, db
        self._cursor = f"mail {link.journal_id.hex()} {lane.value}"
        self._unconfirmed = 0
        self._failures = 0

    async def collect(self) -> None:
        """Until the conversation is over."""
        while not self._conversation.is_over:
            after = self._db.state(self._cursor, int, 0)
            stream = self._conversation.open(Collect(self._lane, after), Priority.EMBED)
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

    async def _take_all(self, stream: Stream) -> NoReturn:
        mail = None
        while True:
            stream.is_open_ended = True
            message: Mail | Part | Hosts = await stream.expect(Mail, Part, Hosts)
            stream.is_open_ended = False
            if isinstance(message, Hosts):
                stream.send(Hosts([host for host in message.hosts if not self._policy.is_blocked(host)]))
            elif isinstance(message, Mail):
                mail = message
                if not mail.is_page:
                    await self._take_report(stream, mail)
            elif mail:
                await self._take_page(stream, mail, message)

    def _job(self, mail: Mail) -> JobRecord | None:
        return next(iter(self._jobs.where("id = ? AND NOT is_deleted", mail.job_id)), None)

    def _advancing(self, mail: Mail) -> Statement:
        return state_statement(self._cursor, mail.serial)

    async def _take_report(self, stream: Stream, mail: Mail) -> None:
        bodies, jobs = self._bodies, self._jobs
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
            await self._db.write(*statements, durable=True)
            is_over = not job
        self._confirm(stream, mail, is_over=is_over)
        if job:
            jobs.receivers[job.kind].committed(job, None)

    async def _read_report(self, job: JobRecord, data: bytes) -> tuple[Status | None, list[Statement]]:
        try:
            report = msgspec.json.decode(data, type=Report)
            if bytes(report.content) == b"null":
                return report.status, []
            return report.status, await self._jobs.receivers[job.kind].take_report(job, report.content)
        except StoreError:
            raise
        except Exception:
            log.exception("The report of a %s could not be read", job.kind)
            return _UNREADABLE, []

    async def _read_page(self, job: JobRecord, page: Saved) -> list[Statement]:
        try:
            return await self._jobs.receivers[job.kind].take_page(job, page)
        except StoreError:
            raise
        except Exception:
            log.exception("A page of a %s could not be taken in", job.kind)
            return []

    async def _take_page(self, stream: Stream, mail: Mail, part: Part) -> None:
        bodies = self._bodies
        draft = bodies.draft()
        page = await receive_part(stream, part, bodies, draft)
        job, statements = self._job(mail), [self._advancing(mail)]
        if job:
            statements += await self._read_page(job, page)
        self._unconfirmed += 1
        is_due = self._unconfirmed >= _PAGES_PER_RECEIPT
        await bodies.save(draft, site_of(page.url), *statements, durable=is_due)
        if job:
            self._jobs.receivers[job.kind].committed(job, page)
        if is_due:
            self._confirm(stream, mail, is_over=False)

    def _confirm(self, stream: Stream, mail: Mail, *, is_over: bool) -> None:
        """The SSI forgets what is confirmed, so a synced commit comes first."""
        self._unconfirmed = self._failures = 0
        stream.send(Collected(mail.serial, [mail.job_id] * is_over), hurry=self._link.is_embedded)
