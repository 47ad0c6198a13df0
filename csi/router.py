"""Decides what happens to each of the browser's requests."""

from contextlib import suppress
from typing import TYPE_CHECKING

from artour_core.browsing.sites import (
    context_of,
    destination_of,
    foreign_initiator,
    is_marked_download,
    is_navigation,
    site_of,
    site_of_host,
)
from artour_core.http_cache import rules
from artour_core.http_cache.responses import Saved
from artour_core.storage.database import StoreError
from csi.link.exchanges import is_outage, open_duplex, response_body
from csi.link.link import Link, LinkDown
from csi.live import TIMEOUT_S
from csi.proxy.handler import Reset
from csi.queue.entries import Entry
from csi.reloads import Reloads
from csi.settings import OWN_HOST, is_listed
from csi.upgrades import Upgrades
from wire_protocol.failures import FailureKind
from wire_protocol.http import (
    SAFE_METHODS,
    Body,
    ClosingBody,
    FetchError,
    Headers,
    Request,
    Response,
    close_body,
    host_of,
)
from wire_protocol.messages import IMAGES_FIELD, Fetch, Tunnel
from wire_protocol.streams import Stream, StreamLost

if TYPE_CHECKING:
    from csi.interceptor import Csi

_SET_OFFLINE = "artour is set to stay offline."


class Router:
    def __init__(self, csi: "Csi") -> None:
        self._csi = csi
        self._links, self._cache, self._notices = csi.links, csi.cache, csi.notices
        self._upgrades, self._reloads = Upgrades(csi.cache), Reloads(csi.cache)

    async def respond(self, request: Request) -> Response:
        self._csi.queue.browser.observe(request)
        self._upgrades.observe(request)
        self._reloads.mark(request)
        if ticketed := await self._csi.tickets.respond(request):
            return ticketed
        if is_own_host(host_of(request.url)):
            return await self._csi.site.respond(request)
        if refusal := self._csi.thrift.refusal_of(request):
            return refusal
        late_cookies = self._csi.cookies.observe_request(request)
        try:
            outcome = await self._decide(request)
        except FetchError as error:
            outcome = self._notices.failure(request, error)
        except StoreError as error:
            outcome = self._notices.not_stored(request, error)
        response = self._notices.queued(request, outcome) if isinstance(outcome, Entry) else outcome
        if IMAGES_FIELD in response.headers:
            # The browser's own cache must not pass this off as the original.
            response.headers = response.headers.without("etag", "last-modified", "expires")
            response.headers = response.headers.with_value("Cache-Control", "no-store")
        if late_cookies:
            lines = self._csi.cookies.hand_over(request.url, late_cookies)
            fields = [("Set-Cookie", line) for line in lines + response.headers.get_all("set-cookie")]
            response.headers = response.headers.without("set-cookie").plus(*fields)
        return response

    async def respond_unproxied(self, request: Request) -> Response:
        return await self._csi.site.respond_unproxied(request)

    def passes_through(self, host: str) -> bool:
        return not is_own_host(host) and is_listed(host, tuple(self._csi.settings.passthrough))

    async def tunnel(self, host: str, port: int) -> Response | Stream:
        try:
            return (await open_duplex(self._open_link(host), Tunnel(host, port), site_of_host(host)))[1]
        except FetchError as error:
            return self._notices.failure(Request("CONNECT", f"https://{host}/"), error)

    async def upgrade(self, request: Request) -> Response | tuple[Response, Stream]:
        try:
            link = self._open_link(host_of(request.url))
            head, stream = await open_duplex(
                link, Fetch("GET", request.url, request.headers), context_of(request)
            )
        except FetchError as error:
            return self._notices.failure(request, error)
        if head.status == 101:
            return Response(101, head.headers), stream
        return Response(head.status, head.headers, response_body(stream, head, self._cache.bodies))

    def _open_link(self, host: str) -> Link:
        link = self._links.to_host(host)
        if is_own_host(host):
            raise FetchError(FailureKind.HTTP_REQUEST_DENIED, f"{OWN_HOST} speaks only HTTP.", sent=False)
        if self._links.mode_of(link) == "offline":
            raise LinkDown(_SET_OFFLINE)
        self._csi.thrift.admit(host, link)
        return link

    async def _decide(self, request: Request) -> Response | Entry:
        if bound := await self._csi.snapshots.respond(request):
            return bound
        if request.method not in SAFE_METHODS:
            return await self._write(request)
        self._csi.catalog.note_request(request)
        link = self._links.to(request.url)
        images = self._csi.live.images_for(request, link)
        saved = self._cache.match(request, images)
        if (
            saved
            and self._cache.is_fresh(request, saved)
            and (hit := await self._cache.answer(request, saved))
        ):
            return self._served(request, saved, hit)
        if "only-if-cached" in rules.directives(request.headers):
            raise LinkDown("The request asked for a cached copy only, and there is no fresh one.")
        mode = self._links.mode_of(link)
        if mode == "offline":
            return await self._without_link(request, LinkDown(_SET_OFFLINE))
        if (
            mode == "async"
            and link.state != "down"
            and _is_queueable(request)
            and not await self._has_password(request)
        ):
            return await self._without_link(request, None)
        try:
            return await self._fetch(request, link, saved, images)
        except FetchError as error:
            if self._upgrades.should_fall_back(request, error):
                raise Reset from None
            if not is_outage(link, error) and not isinstance(error, StreamLost):
                raise
            return await self._without_link(request, error)

    def _served(self, request: Request, saved: Saved, hit: Response) -> Response:
        if self._links.pushes.has_promised(request.url):
            self._csi.thrift.count_alone(request, hit)
        self._links.pushes.note_cache_hit(request.url)
        self._cache.note_shown(request, saved)
        self._csi.catalog.note_hit(request, saved)
        return self._csi.copies.bar.on_live(request, hit)

    async def _fetch(self, request: Request, link: Link, saved: Saved | None, images: str) -> Response:
        if question := self._csi.thrift.ask_before(request, link):
            return question
        pushed = None
        if self._links.pushes.has_promised(request.url):
            # Its page is on screen and its bytes are on their way, so it is worth outlasting a stall.
            async with link.outage_timeout(0 if saved or is_navigation(request) else TIMEOUT_S):
                pushed = await self._links.pushes.claim(request, images)
        if pushed:
            self._csi.cookies.observe_response(request.url, pushed.headers)
            self._csi.live.make_resumable(request, pushed, link)
        response = pushed or await self._cache.forward(
            request, saved, lambda each: self._csi.live.send(each, link)
        )
        if question := await self._csi.thrift.ask_first(request, response, link):
            return question
        if is_navigation(request) and response.status < 500:
            self._csi.intake.shown.note_new_reply(request.url)
        is_wanted_later = _is_queueable(request) or is_marked_download(request)
        if is_wanted_later and response.status == 200 and not link.is_embedded:
            response.body = self._queued_if_cut(request, link, response.body)
        if is_navigation(request) and request.url.startswith("https:"):
            response.headers = self._uncovering(site_of(request.url), response.headers)
        return self._csi.copies.bar.on_live(request, response)

    def _uncovering(self, site: str, headers: Headers) -> Headers:
        """Has the browser empty its own cache of a site once, so that it asks for what is not saved here."""
        if site not in self._cache.hidden_sites:
            return headers
        self._cache.hidden_sites.discard(site)
        return headers.plus(("Clear-Site-Data", '"cache"'))

    def _queued_if_cut(self, request: Request, link: Link, body: Body) -> Body:
        """A page or download that the link broke off, or that the user gave up on while it was down."""
        is_whole = is_cut = False

        async def chunks() -> Body:
            nonlocal is_whole, is_cut
            try:
                async for chunk in body:
                    yield chunk
            except StreamLost:
                is_cut = True
                raise
            is_whole = True

        async def clean_up() -> None:
            await close_body(body)
            if not is_whole and (is_cut or link.state == "down"):
                self._csi.tasks.start(self._queue_quietly(request))

        return ClosingBody(chunks(), clean_up)

    async def _queue_quietly(self, request: Request) -> None:
        with suppress(FetchError, StoreError):
            await self._csi.intake.queue_navigation(request)

    async def _without_link(self, request: Request, cause: FetchError | None) -> Response | Entry:
        """`cause` is None in async mode, where the link is there but the user does not wait for it."""
        saved = self._cache.offline_copy(request)
        if saved and (response := await self._csi.copies.show(request, saved)):
            if _is_queueable(request) and (cause is None or rules.demands_revalidation(request.headers)):
                with suppress(StoreError):
                    await self._csi.queue.add([self._csi.queue.new_entry(request, "refresh")])
            return response
        if _is_queueable(request):
            if self._upgrades.has_plain_copy(request):
                raise Reset
            entry = await self._csi.intake.queue_navigation(request)
            return await self._csi.copies.show_form_again(request) or self._notices.queued(
                request, entry, cause
            )
        if is_marked_download(request):
            # The browser would save a stand-in as the file.
            await self._queue_quietly(request)
        raise LinkDown(str(cause))

    async def _write(self, request: Request) -> Response | Entry:
        if self._may_wait_in_queue(request):
            return await self._csi.intake.take(request)
        link = self._open_link(host_of(request.url))
        try:
            return await self._cache.forward(request, None, lambda each: self._csi.live.send(each, link))
        except FetchError as error:
            raise (LinkDown(str(error)) if is_outage(link, error) else error) from None

    def _may_wait_in_queue(self, request: Request) -> bool:
        """A page's form, a form in a frame of its own site, or a script's write where the user has opted in."""
        if is_navigation(request):
            return True
        if foreign_initiator(request) is not None:
            return False
        opted_in = "SELECT queues_scripts FROM sites WHERE site = ?"
        return destination_of(request) == "iframe" or bool(self._csi.db.value(opted_in, site_of(request.url)))

    async def _has_password(self, request: Request) -> bool:
        return (await self._csi.intake.source_of_navigation(request)).has_password


def is_own_host(host: str) -> bool:
    return f".{host.rstrip('.')}".endswith(f".{OWN_HOST}")


def _is_queueable(request: Request) -> bool:
    return request.method == "GET" and is_navigation(request)
