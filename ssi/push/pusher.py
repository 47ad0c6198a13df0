"""Sends, on a stream beside a page, what the browser will ask for once it has that page.

Every URL is promised before the browser can learn of it, and every promise ends in a Part or a Retraction.
"""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from artour_core.browsing.sites import context_of, site_of
from artour_core.http_cache import rules
from artour_core.http_cache.oversize import is_oversize
from artour_core.hypertext.embeds import Embed, Kind, Page
from artour_core.jobs.embed_requests import EmbedRequests
from artour_core.runtime.tasks import Tasks
from ssi.predictor import Visit
from ssi.push.redirects import request_after
from ssi.replies import Reply, send_body
from ssi.session import Session
from wire_protocol.http import FetchError, Headers, Request, host_of
from wire_protocol.messages import Fetch, Part, Promise, Push, Retraction, cookie_digest
from wire_protocol.pages import changed_form_of
from wire_protocol.streams import Priority, Stream

MAX_PUSHES = 150
_REDIRECTS_AHEAD = 5
"""The browser asks for any after these itself."""
_FETCHES_AT_ONCE = 32
_TIMEOUT_S = 10


@dataclass(eq=False)
class _Job:
    request: Request
    priority: Priority
    embed: Embed | None = None
    """None for the target of a redirect."""
    reply: Reply | None = None
    leads_to: list["_Job"] = field(default_factory=list)
    is_ready: bool = False
    started_at: float = 0


class Pusher:
    """Fetches and sends the embeds or redirect target of one live page before the browser asks for them."""

    def __init__(self, session: Session, fetch: Fetch) -> None:
        self._session, self._fetch = session, fetch
        self._jobs: list[_Job] = []
        self._seen: set[str] = set()
        self._redirects = 0
        self._page: tuple[Page, EmbedRequests, Visit] | None = None
        self._tasks = Tasks()
        self._changed = asyncio.Event()
        self._slots = asyncio.Semaphore(_FETCHES_AT_ONCE)

    async def begin(self, page_stream: Stream, reply: Reply) -> None:
        """Call before the page's body is sent, and before the head of one that has no body or is a redirect."""
        if jobs := await self._jobs_after_page(reply):
            message = Push(page_stream.id, [job.request.url for job in jobs])
            stream = page_stream.conversation.open(
                message, Priority.PAGE, page_stream.context, hurry=False, party=page_stream.party
            )
            stream.tabs = page_stream.tabs
            # A device that gave up the page before it heard of this stream would drop all that came on it.
            stream.when_sent(lambda: stream.reset() if page_stream.is_lost else None)
            self._jobs += jobs
            self._start(jobs)
            self._session.run(stream, self._send_all(stream))

    async def _jobs_after_page(self, reply: Reply) -> list[_Job]:
        if self._redirects < _REDIRECTS_AHEAD and (following := request_after(reply, self._fetch.follow)):
            self._redirects += 1
            is_allowed = self._is_allowed(following.url, reply.request.url, "")
            return [_Job(following, Priority.PAGE)] if is_allowed else []
        url, content_type, data = reply.request.url, reply.headers.get("content-type"), reply.start
        if (
            reply.status == 304
            and (held := self._session.ledger.newest(url, self._fetch.party))
            and held.kind == "html"
        ):
            data = self._session.services.bodies.find(held.name) or b""
        elif not reply.headers.is_html or 300 <= reply.status < 400:
            return []
        if reply.headers.is_attachment:
            return []
        page, embeds = await self._session.pace.worker.run(partial(_read_page, data, content_type, url))
        visit, learned = self._session.device.predictor_of(self._fetch.party).visit(url, embeds)
        self._page = (
            page,
            EmbedRequests(reply.request, reply.headers, self._session.device.image_accept),
            visit,
        )
        if changed_form_of(reply.headers):
            learned = []
        elif self._session.pace.is_metered:
            # That the reader scrolled to a picture last time is no reason to pay for it now.
            lazy = {embed.url for embed in embeds if embed.kind is Kind.IMAGE and not embed.eager}
            learned = [embed for embed in learned if embed.url not in lazy]
        mention = page.mention._replace(was_seen=True)
        return await self._jobs_for(embeds + [replace(each, mention=mention) for each in learned])

    async def _jobs_for(self, embeds: list[Embed]) -> list[_Job]:
        assert self._page
        _, requests, visit = self._page
        jobs = []
        for embed in requests.admitted(embeds):
            if not embed.eager or embed.kind is Kind.FRAME or embed.url in self._seen:
                continue
            self._seen.add(embed.url)
            visit.named.add(embed.url)
            held = self._session.ledger.newest(embed.url, self._fetch.party)
            if held and held.fresh_until > time.time():
                data = self._session.services.bodies.find(held.name) if embed.kind is Kind.STYLE else None
                jobs += await self._jobs_within(embed, data, Headers()) if data else []
            elif self._is_wanted(embed, visit):
                priority = Priority.IMAGE if embed.kind is Kind.IMAGE else Priority.EMBED
                jobs.append(
                    _Job(requests.request_for(embed), Priority.PAGE if embed.blocking else priority, embed)
                )
        return jobs

    def _is_wanted(self, embed: Embed, visit: Visit) -> bool:
        is_allowed = self._is_allowed(embed.url, visit.url, site_of(visit.url))
        return is_allowed and embed.url not in visit.unused and len(self._seen) <= MAX_PUSHES

    def _is_allowed(self, url: str, source_url: str, page_site: str) -> bool:
        """Asking about a host takes as long as the browser's own request would, so one in doubt is left to that."""
        return host_of(url) == host_of(source_url) or bool(
            self._session.vetting.allows(host_of(url), page_site)
        )

    async def _jobs_within(self, embed: Embed, data: bytes, headers: Headers) -> list[_Job]:
        assert self._page
        return await self._jobs_for(
            await self._session.pace.worker.run(partial(self._page[0].embeds_of, embed, data, headers))
        )

    def _start(self, jobs: list[_Job]) -> None:
        for job in sorted(jobs, key=lambda job: job.priority):
            job.started_at = time.monotonic()
            self._tasks.start(self._prepare(job))

    async def _prepare(self, job: _Job) -> None:
        try:
            if job.embed:
                await self._prepare_embed(job, job.embed)
            else:
                response = await self._session.device.fetchers.fetch_guarded(job.request)
                reply = await self._session.services.images.gather(
                    job.request, response, "original", self._session.pace, self._session.buffers
                )
                if is_oversize(reply.status, reply.headers, self._fetch.max_bytes):
                    return reply.close()
                job.reply = reply
                job.leads_to = [] if reply.rest else await self._jobs_after_page(reply)
            self._start(job.leads_to)
        except (FetchError, TimeoutError):
            pass
        finally:
            job.is_ready = True
            self._changed.set()

    async def _prepare_embed(self, job: _Job, embed: Embed) -> None:
        services, pace = self._session.services, self._session.pace
        images = self._fetch.images if embed.kind is Kind.IMAGE and not embed.cors else "original"
        async with self._slots, asyncio.timeout(_TIMEOUT_S):
            response = await self._session.device.fetchers.fetch_guarded(job.request)
        reply = await services.images.gather(
            job.request, response, images, pace, self._session.buffers, whole=True
        )
        # A refusal may be of something in which the push differs from the browser's own request.
        if reply.rest or reply.status >= 500 or reply.status in (401, 403):
            reply.close()
            return
        job.reply = reply
        if reply.status == 200 and embed.kind in (Kind.STYLE, Kind.SCRIPT):
            job.leads_to = await self._jobs_within(embed, reply.start, reply.headers)

    async def _send_all(self, stream: Stream) -> None:
        try:
            while self._jobs:
                await self._send(stream, await self._next_job())
            stream.end(hurry=True)
        finally:
            await self._tasks.cancel()
            for job in self._jobs:
                if job.reply:
                    job.reply.close()

    async def _next_job(self) -> _Job:
        """The most urgent one that is ready. A slow origin holds back less urgent ones only briefly."""
        timeout_s = self._session.pace.lull_s
        while True:
            self._changed.clear()
            now = time.monotonic()
            due = [job for job in self._jobs if job.is_ready or now - job.started_at < timeout_s]
            urgency = min((job.priority for job in due), default=None)
            if job := next((job for job in due if job.is_ready and job.priority == urgency), None):
                self._jobs.remove(job)
                return job
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), timeout_s if due else None)

    async def _send(self, stream: Stream, job: _Job) -> None:
        stream.when_sent(partial(setattr, stream, "priority", job.priority))
        if not job.reply:
            stream.send(Retraction(job.request.url))
            return
        if job.leads_to:
            self._jobs += job.leads_to
            stream.send(Promise([each.request.url for each in job.leads_to]), hurry=False)
        asked = job.request.headers
        part = Part(
            job.request.url, job.reply.head, rules.variant_of(asked, job.reply.headers), cookie_digest(asked)
        )
        part.is_streamed = job.reply.rest is not None
        stream.send(part, context=context_of(job.request), hurry=False)
        await send_body(stream, self._session.ledger, job.reply)


def _read_page(data: bytes, content_type: str, url: str) -> tuple[Page, list[Embed]]:
    page = Page(data, content_type, url)
    return page, page.embeds()
