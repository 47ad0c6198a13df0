"""The status bar on sites' own pages.

The site can read it, so it is plain HTML with only counts, the link's state and the page's URL.
"""

import re
import time
from collections.abc import AsyncGenerator
from functools import partial

from artour_core.http_cache import rules
from artour_core.http_cache.responses import Saved
from artour_core.hypertext.splice import body_offset, splice_into_body
from csi.cache.private_cache import PrivateCache
from csi.costs.policy import CostPolicy
from csi.link.links import Links
from csi.page_forms.switching import Switching
from csi.queue.listing import Listing
from csi.queue.news import News
from csi.rendering import render
from csi.requests import ClientRequest
from csi.saved.keep_offers import KeepOffers
from csi.saved.marks import marks_for
from csi.settings import CsiSettings
from csi.wording import span_text
from wire_protocol.http import Body, ClosingBody, Headers, Response, close_body
from wire_protocol.pages import PAGE_FIELD

_HELD_BYTES = 2048
_MAX_HEAD_BYTES = 1024 * 1024
_POLICY_FIELDS = ("content-security-policy", "content-security-policy-report-only")


class StatusBar:
    """Splices the bar into a page as the page passes."""

    def __init__(
        self,
        settings: CsiSettings,
        cache: PrivateCache,
        links: Links,
        policy: CostPolicy,
        listing: Listing,
        news: News,
        switching: Switching,
        keep_offers: KeepOffers,
    ) -> None:
        self._settings, self._cache, self._listing = settings, cache, listing
        self._news, self._switching = news, switching
        self._keep_offers, self._links, self._policy = keep_offers, links, policy

    def on_live(self, request: ClientRequest, response: Response) -> Response:
        """A page that is not as the user expects has the bar whatever the setting."""
        if not request.is_navigation:
            return response
        is_wanted = self._settings.status_bar or self._switching.offer_for(request, response.headers)
        if not (is_wanted or self._keep_offers.is_due(request)) or not self._suits(request, response):
            return response
        if "no-store" not in rules.directives(response.headers):
            # The browser's own cache would go on showing today's counts.
            response.headers = response.headers.without("expires").with_value("Cache-Control", "no-cache")
        return self._added(request, response, None)

    def on_copy(self, request: ClientRequest, response: Response, saved: Saved) -> Response:
        return self._added(request, response, saved) if self._suits(request, response) else response

    def _suits(self, request: ClientRequest, response: Response) -> bool:
        headers = response.headers
        is_page = response.status == 200 or PAGE_FIELD in headers
        if not request.is_navigation or request.method == "HEAD" or not is_page:
            return False
        if not headers.is_html or headers.is_attachment:
            return False
        return not self._cache.is_frame(request)

    def _added(self, request: ClientRequest, response: Response, saved: Saved | None) -> Response:
        headers = response.headers.without("content-length", "etag", "last-modified", "accept-ranges")
        chunks = self._spliced(request, response.body, response.headers, saved)
        return Response(response.status, headers, ClosingBody(chunks, partial(close_body, response.body)))

    async def _spliced(
        self, request: ClientRequest, body: Body, headers: Headers, saved: Saved | None
    ) -> AsyncGenerator[bytes]:
        """The head is passed on as it comes, so that the browser can ask for what it names."""
        content_type, start, sent, offset = headers.get("content-type"), b"", 0, None
        async for chunk in body:
            start += chunk
            if (offset := body_offset(start, content_type)) is not None or len(start) > _MAX_HEAD_BYTES:
                break
            if len(start) >= _HELD_BYTES:
                yield start[sent:]
                sent = len(start)
        is_styled = _may_be_styled(headers, start)
        marks = await marks_for(self._cache, saved) if saved and is_styled else ""
        markup = self._markup(request, headers, saved, is_styled) + marks
        spliced = splice_into_body(start, content_type, markup)
        if offset is not None and offset >= sent:
            yield spliced[sent:]
            late = b""
        elif not sent and len(start) <= _MAX_HEAD_BYTES:
            yield spliced
            late = b""
        else:
            # Its place has gone by, so it goes at the end, which browsers also take for the body.
            yield start[sent:]
            late = b"" if offset is None else spliced[offset : offset + len(spliced) - len(start)]
        async for chunk in body:
            yield chunk
        if late:
            yield late

    def _markup(self, request: ClientRequest, headers: Headers, saved: Saved | None, is_styled: bool) -> str:
        link = self._links.to(request.url)
        return render(
            "status_bar.html",
            age=span_text(time.time() - saved.received_at) if saved else "",
            is_offline=self._links.mode_of(link) == "offline",
            spent_limit=self._policy.spent_limit(link),
            down_since=link.down_since,
            counts=self._listing.counts(),
            watchable_url=request.url if request.method == "GET" else "",
            has_news=self._news.is_raised,
            offered_site=request.site if not saved and self._keep_offers.take_due(request) else "",
            is_styled=is_styled,
            offer=self._switching.offer_for(request, headers),
            shows_queue=bool(saved) or self._settings.status_bar,
        ).decode()


def _may_be_styled(headers: Headers, start: bytes) -> bool:
    """Whether a style element is sure to break no policy of the page's, nor to be reported to its site."""
    if b"content-security-policy" in start.lower().replace(b"\0", b""):
        return False
    for policy in ",".join(map(headers.get, _POLICY_FIELDS)).lower().split(","):
        sources = dict(reversed(re.findall(r"([\w-]+)([^;]*)", policy)))
        names = [name for name in ("style-src-elem", "style-src", "default-src") if name in sources]
        if names and (
            "'unsafe-inline'" not in sources[names[0]] or re.search("'(nonce|sha)", sources[names[0]])
        ):
            return False
    return True
