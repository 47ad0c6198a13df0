"""Takes jobs from a device, and sends it what they have for it."""

import asyncio
import io
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from artour_core.browsing.sites import foreign_initiator, site_of
from artour_core.http_cache.stored_response import StoredResponse
from artour_core.jobs.crawler import Bounds, Crawler
from artour_core.jobs.host import Offline
from artour_core.jobs.outbox import Item
from artour_core.jobs.scheduler import Scheduler
from artour_core.storage.bodies import read_file
from artour_core.storage.database import StoreError
from ssi.errands.quota import disk_full
from ssi.replies import Reply, send_body
from ssi.session import Session
from ssi.stored_responses import send_stored
from wire_protocol.coding.coders import MAX_SEGMENT_BYTES
from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError, Headers, Request, host_of, read_body
from wire_protocol.messages import MAX_SPEC_BYTES, Collect, Collected, Hosts, Job, Lane, Mail, name_of
from wire_protocol.streams import Priority, Stream
from wire_protocol.transfer import BodyWriter, receive_body

_JSON = Headers([("content-type", "application/json")])
_REFETCH_S = 120


class _Report(NamedTuple):
    serial: int
    key: str | None


@dataclass(frozen=True)
class _EarlierSpec:
    """The one base that a job's new spec may be coded against."""

    spec: bytes

    def find(self, ref: bytes) -> bytes | None:
        return self.spec if name_of(self.spec).startswith(ref) else None

    async def open(self, name: bytes) -> None:
        return None


async def serve_job(scheduler: Scheduler, owner: int, stream: Stream, job: Job) -> None:
    try:
        if not job.kind:
            return await scheduler.delete(owner, job.id)
        earlier = _EarlierSpec(scheduler.spec_of(owner, job.id))
        if (spec := await read_body(receive_body(stream, earlier), MAX_SPEC_BYTES)) is None:
            raise ValueError(f"It is over the limit of {MAX_SPEC_BYTES >> 20} MiB.")
        await scheduler.put(owner, job.id, job.kind, job.version, spec, job.is_paused)
    except ValueError as error:
        raise FetchError(FailureKind.HTTP_REQUEST_DENIED, str(error)) from None
    except StoreError:
        raise disk_full() from None


class Mailer:
    """Serves one lane for as long as the device keeps the stream open."""

    def __init__(self, session: Session, stream: Stream, collect: Collect) -> None:
        self._session, self._stream, self._collect = session, stream, collect
        self._scheduler, self._owner = session.services.scheduler, session.device.id
        self._answers: asyncio.Queue[Hosts] = asyncio.Queue()
        self._unconfirmed: dict[bytes, _Report] = {}
        """Each job's last report, until the device says that it has it."""

    async def serve(self) -> None:
        lane, serial, outbox = self._collect.lane, self._collect.after, self._scheduler.outbox
        self._stream.priority = Priority.EMBED if lane is Lane.ANSWERS else Priority.BACKGROUND
        outbox.collected(self._owner, lane, serial)
        await outbox.unpark(self._owner, lane, paused := set(self._collect.paused))
        listening = asyncio.create_task(self._listen())
        try:
            while True:
                item = await outbox.next_item(self._owner, lane, serial)
                if item.job_id in paused:
                    await outbox.park(self._owner, lane, item)
                    continue
                # What stays in the outbox can still be replaced, so it waits there while nobody is listening.
                if not self._session.connected.is_set():
                    await self._session.connected.wait()
                    continue
                if item.key and (last := self._unconfirmed.get(item.job_id)) and last.key == item.key:
                    # The link may have gone silent. An empty question shows whether it has.
                    self._stream.send(Hosts([]))
                    await self._answers.get()
                    self._unconfirmed.clear()
                    continue
                if not isinstance(item.content, StoredResponse):
                    self._unconfirmed[item.job_id] = _Report(item.serial, item.key)
                await self._send(item)
                serial = item.serial
        finally:
            listening.cancel()

    async def _listen(self) -> None:
        finished_ids: list[bytes] = []
        while message := await self._stream.receive():
            if isinstance(message, Hosts):
                self._answers.put_nowait(message)
            elif isinstance(message, Collected):
                self._scheduler.outbox.collected(self._owner, self._collect.lane, message.serial)
                self._unconfirmed = {
                    job: each for job, each in self._unconfirmed.items() if each.serial > message.serial
                }
                finished_ids += message.finished
                # Those that a full disk holds up are tried again with the next receipt.
                with suppress(StoreError):
                    while finished_ids:
                        await self._scheduler.delete(self._owner, finished_ids[-1])
                        finished_ids.pop()

    async def _send(self, item: Item) -> None:
        session, stream, content = self._session, self._stream, item.content
        if not isinstance(content, StoredResponse):
            stream.send(Mail(item.job_id, item.version, item.serial), context="", hurry=False)
            if len(content) > MAX_SEGMENT_BYTES:
                return await BodyWriter(stream).write_all(read_file(io.BytesIO(content)))
            # Under a name of its own, a job's report is coded against its earlier ones and nothing else.
            request = Request("GET", f"http://{item.job_id.hex()}.invalid/")
            await send_body(stream, session.ledger, Reply(request, 200, _JSON, content))
        elif await self._is_allowed(content):
            stream.send(Mail(item.job_id, item.version, item.serial, is_page=True), context="", hurry=False)
            send = partial(
                send_stored, stream, session.services.bodies, session.ledger, begun=self._collect.partial
            )
            if not await send(content) and (again := await self._fetched_again(content)):
                await send(again)

    async def _fetched_again(self, lost: StoredResponse) -> StoredResponse | None:
        """Its job takes it for sent, so nothing else would make up for a body that the disk has lost."""
        host = self._scheduler.host
        with suppress(FetchError, Offline, StoreError):
            crawler = Crawler(await host.fetcher_from(lost.url), host.politeness, Bounds(seconds=_REFETCH_S))
            got = await crawler.get(lost.url, is_robot=False, follow="nothing")
            if got.status == lost.status:
                await host.bodies.save(draft := host.bodies.draft(got.body), site_of(lost.url))
                return StoredResponse.of(
                    got.request, got.status, got.headers, draft.name, draft.size, lost.is_embed
                )
        return None

    async def _is_allowed(self, stored: StoredResponse) -> bool:
        """A package names what it lacks. A recipe's download or a watch's page would be missed in silence."""
        if not stored.is_embed and self._collect.lane is not Lane.BULK:
            return True
        session, host = self._session, host_of(stored.url)
        site = foreign_initiator(Request("GET", stored.url, stored.asked)) or ""
        if session.vetting.allows(host, site) is None:
            self._stream.send(Hosts([host], site))
            session.vetting.note(host, site, is_allowed=host in (await self._answers.get()).hosts)
        return bool(session.vetting.allows(host, site))
