"""Answers a read when the link may be used: from a fresh copy, from a push, or from the site."""

from contextlib import suppress

from artour_core.http_cache.responses import Saved
from artour_core.runtime.tasks import Tasks
from artour_core.storage.database import StoreError
from csi.answers.questions import Questions
from csi.cache.catalog import Catalog
from csi.cache.private_cache import PrivateCache
from csi.cache.shown_forms import ShownForms
from csi.costs.baseline import BaselineEstimator
from csi.forms.intake import Intake
from csi.link.link import Link
from csi.link.pushes import Pushes
from csi.live import Live
from csi.requests import ClientRequest
from csi.saved.status_bar import StatusBar
from wire_protocol.http import Body, ClosingBody, FetchError, Headers, Response, close_body
from wire_protocol.streams import StreamLost


class Online:
    """The reads that HTTP's caching rules govern."""

    def __init__(
        self,
        pushes: Pushes,
        baseline: BaselineEstimator,
        live: Live,
        cache: PrivateCache,
        catalog: Catalog,
        shown_forms: ShownForms,
        questions: Questions,
        intake: Intake,
        bar: StatusBar,
        tasks: Tasks,
    ) -> None:
        self._pushes, self._live, self._cache, self._catalog = pushes, live, cache, catalog
        self._shown_forms, self._questions, self._intake = shown_forms, questions, intake
        self._bar, self._tasks = bar, tasks
        self._baseline = baseline

    async def copy_for(self, request: ClientRequest, link: Link) -> Saved | None:
        """The saved response that suits the request, whether or not it is fresh."""
        self._catalog.note_request(request)
        images = self._live.images_for(request, link)
        saved = self._cache.match(request, images)
        if saved and self._cache.is_fresh(request, saved):
            return saved
        return (
            self._cache.match(request, images)
            if await self._cache.take_from_others(request, images)
            else saved
        )

    async def if_fresh(self, request: ClientRequest, saved: Saved) -> Response | None:
        if not self._cache.is_fresh(request, saved) or not (hit := await self._cache.answer(request, saved)):
            return None
        if self._pushes.has_promised(request.url):
            # This is the first use of a push that went into the cache. Other hits count for nothing.
            self._baseline.count(request, hit, was_pushed=True)
        self._pushes.note_cache_hit(request.url)
        self._cache.note_shown(request, saved)
        self._catalog.note_hit(request, saved)
        return self._bar.on_live(request, hit)

    async def fetch(self, request: ClientRequest, link: Link, saved: Saved | None) -> Response:
        """Fetches it, or revalidates `saved`. A question may come in its place."""
        if question := self._questions.check_request(request, link):
            return question
        pushed = await self._live.claim_push(
            request, link, can_do_without=bool(saved) or request.is_navigation
        )
        response = pushed or await self._cache.forward(
            request, saved, lambda each: self._live.send(each, link)
        )
        if question := await self._questions.check_response(request, response, link):
            return question
        if request.is_navigation and response.status < 500:
            self._shown_forms.note_new_reply(request.url)
        if not link.is_embedded:
            self._baseline.count(request, response, was_pushed=pushed is not None)
            if (request.is_page_visit or request.purpose == "download") and response.status == 200:
                response.body = self._queued_if_cut(request, link, response.body)
        if request.is_navigation and request.url.startswith("https:"):
            response.headers = self._uncovering(request.site, response.headers)
        return self._bar.on_live(request, response)

    def _uncovering(self, site: str, headers: Headers) -> Headers:
        """Has the browser empty its own cache of a site once, so that it asks for what is not saved here."""
        if site not in self._cache.hidden_sites:
            return headers
        self._cache.hidden_sites.discard(site)
        return headers.plus(("Clear-Site-Data", '"cache"'))

    def _queued_if_cut(self, request: ClientRequest, link: Link, body: Body) -> Body:
        """Queues a page or download that the link broke off, or that the user gave up on while it was down."""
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

        async def queue() -> None:
            with suppress(FetchError, StoreError):
                await self._intake.queue_navigation(request)

        async def clean_up() -> None:
            await close_body(body)
            if not is_whole and (is_cut or link.state == "down"):
                self._tasks.start(queue())

        return ClosingBody(chunks(), clean_up)
