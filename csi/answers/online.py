"""Answers a read when the link may be used: from a fresh copy, from a push, or from the site."""

from dataclasses import replace
from functools import partial

from artour_core.http_cache.responses import Saved
from csi.answers.cuts import Cuts, lingering
from csi.answers.questions import Questions
from csi.cache.catalog import Catalog
from csi.cache.private_cache import PrivateCache
from csi.cache.shown_forms import ShownForms
from csi.costs.baseline import BaselineEstimator
from csi.link.link import Link
from csi.link.pushes import Pushes
from csi.live import Live
from csi.requests import ClientRequest
from csi.saved.status_bar import StatusBar
from wire_protocol.http import Headers, Response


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
        cuts: Cuts,
        bar: StatusBar,
    ) -> None:
        self._pushes, self._live, self._cache, self._catalog = pushes, live, cache, catalog
        self._shown_forms, self._questions, self._cuts = shown_forms, questions, cuts
        self._bar = bar
        self._baseline = baseline

    async def copy_for(self, request: ClientRequest, link: Link) -> Saved | None:
        """The saved response that suits the request, whether or not it is fresh."""
        self._catalog.note_request(request)
        self._live.note_request(request)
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

    async def fetch(
        self, request: ClientRequest, link: Link, saved: Saved | None, filed: ClientRequest
    ) -> Response:
        """Fetches it, or revalidates `saved`, and saves the reply as that to `filed`. A question may come instead."""
        if question := self._questions.check_request(request, link):
            return question
        pushed = await self._live.claim_push(
            request, link, can_do_without=bool(saved) or request.is_navigation
        )
        forward = partial(
            self._cache.forward,
            filed,
            saved if filed is request else None,
            lambda each: self._live.send(
                each if filed is request else replace(request, headers=each.headers), link
            ),
        )
        response = pushed or await self._live.paced(request, link, forward)
        if question := await self._questions.check_response(request, response, link):
            return question
        if request.is_navigation and response.status < 500:
            self._shown_forms.note_new_reply(request.url)
        if not link.is_embedded:
            self._baseline.count(request, response, was_pushed=pushed is not None)
            if (request.is_page_visit or request.purpose == "download") and response.status == 200:
                response.body = self._cuts.watch(request, link, response)
        if request.wants_page and request.is_from_browser and response.headers.is_html:
            response.body = lingering(response.body)
        if request.is_navigation and request.url.startswith("https:"):
            response.headers = self._uncovering(request.site, response.headers)
        return self._bar.on_live(request, response)

    def _uncovering(self, site: str, headers: Headers) -> Headers:
        """Has the browser empty its own cache of a site once, so that it asks for what is not saved here."""
        if site not in self._cache.hidden_sites:
            return headers
        self._cache.hidden_sites.discard(site)
        return headers.plus(("Clear-Site-Data", '"cache"'))
