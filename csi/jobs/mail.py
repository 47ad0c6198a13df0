"""Collects one lane of an SSI's outbox. Each item takes effect exactly once."""

import asyncio
from typing import TYPE_CHECKING

import msgspec

from csi.jobs.records import JobRecord
from csi.link.link import Link
from csi.queue.parts import receive_part
from jobs.job import Report
from web_cache.cache import MIN_BASE_BYTES
from web_cache.database import Statement, StoreError, state_statement
from web_cache.sites import site_of
from wire_protocol.http import FetchError, read_body
from wire_protocol.messages import Collect, Collected, Hosts, Lane, Mail, Part
from wire_protocol.streams import Priority, Stream
from wire_protocol.transfer import receive_body

if TYPE_CHECKING:
    from csi.interceptor import Csi

_MAX_REPORT_BYTES = 256 * 1024 * 1024
_PAGES_PER_RECEIPT = 100
_RETRY_S = 5


class Mailbox:
    def __init__(self, csi: "Csi", link: Link, lane: Lane) -> None:
        self._csi, self._link, self._lane = csi, link, lane
        self._cursor = f"mail {link.journal_id.hex()} {lane.value}"
        self._unconfirmed = 0

    async def collect(self) -> None:
        assert self._link.conversation
        after = self._csi.db.state(self._cursor, int, 0)
        stream = self._link.conversation.open(Collect(self._lane, after), Priority.EMBED)
        try:
            mail = None
            while True:
                stream.is_open_ended = True
                message: Mail | Part | Hosts = await stream.expect(Mail, Part, Hosts)
                stream.is_open_ended = False
                if isinstance(message, Hosts):
                    stream.send(
                        Hosts([host for host in message.hosts if not self._csi.dispatcher.is_blocked(host)])
                    )
                elif isinstance(message, Mail):
                    mail = message
                    if not mail.is_page:
                        await self._take_report(stream, mail)
                elif mail:
                    await self._take_page(stream, mail, message)
        except (FetchError, StoreError):
            stream.reset()
            await asyncio.sleep(0 if stream.conversation.is_over else _RETRY_S)
        finally:
            stream.reset()

    def _job(self, mail: Mail) -> JobRecord | None:
        return next(iter(self._csi.jobs.where("id = ? AND NOT is_deleted", mail.job_id)), None)

    def _advancing(self, mail: Mail) -> Statement:
        return state_statement(self._cursor, mail.serial)

    async def _take_report(self, stream: Stream, mail: Mail) -> None:
        bodies, jobs = self._csi.bodies, self._csi.jobs
        data = await read_body(receive_body(stream, bodies), _MAX_REPORT_BYTES) or b"[]"
        job, report = self._job(mail), msgspec.json.decode(data, type=Report)
        statements = [self._advancing(mail)]
        if job and bytes(report.content) != b"null":
            statements += await jobs.receivers[job.kind].take_report(job, report.content)
        if not self._link.is_embedded and len(data) >= MIN_BASE_BYTES:
            # The next report is coded against this one.
            await bodies.save(bodies.draft(data), "")
        # A status from before the job was changed is no longer true of it.
        if job and report.status and mail.version == job.version:
            status = report.status
            await jobs.set_status(job, status.state, status.note, *statements, progress=status)
        else:
            await self._csi.db.write(*statements, durable=True)
        if job:
            jobs.receivers[job.kind].committed(job, None)
        is_over = not job or (
            not job.is_standing and report.status is not None and report.status.state == "done"
        )
        self._confirm(stream, mail, is_over=is_over and not (job and mail.version != job.version))

    async def _take_page(self, stream: Stream, mail: Mail, part: Part) -> None:
        bodies = self._csi.bodies
        draft = bodies.draft()
        page = await receive_part(stream, part, bodies, draft)
        job, statements = self._job(mail), [self._advancing(mail)]
        if job:
            statements += await self._csi.jobs.receivers[job.kind].take_page(job, page)
        self._unconfirmed += 1
        is_due = self._unconfirmed >= _PAGES_PER_RECEIPT
        await bodies.save(draft, site_of(page.url), *statements, durable=is_due)
        if job:
            self._csi.jobs.receivers[job.kind].committed(job, page)
        if is_due:
            self._confirm(stream, mail, is_over=False)

    def _confirm(self, stream: Stream, mail: Mail, *, is_over: bool) -> None:
        """The SSI forgets what is confirmed, so a synced commit comes first."""
        self._unconfirmed = 0
        stream.send(Collected(mail.serial, [mail.job_id] * is_over), hurry=self._link.is_embedded)
