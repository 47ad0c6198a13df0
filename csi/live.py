"""Sends a request that the browser is waiting for, with all that can make it cheaper."""

import secrets
from collections.abc import Callable
from functools import partial

from artour_core.browsing.sites import destination_of, foreign_initiator, is_navigation, site_of
from artour_core.http_cache import rules
from csi.cookies import CookieMirror
from csi.link.exchanges import exchange
from csi.link.link import Link
from csi.link.links import Links
from csi.link.resuming import resumable
from csi.private_cache import PrivateCache
from wire_protocol.http import SAFE_METHODS, Request, Response
from wire_protocol.messages import REF_BYTES, Fetch, Images
from wire_protocol.transfer import Base, BeforeEnd

TIMEOUT_S = 90
"""How long something that cannot simply be asked for again outlasts a link that is down."""


class Live:
    def __init__(self, links: Links, cache: PrivateCache, cookies: CookieMirror) -> None:
        self._links, self._cache, self._cookies = links, cache, cookies
        self.max_bytes_for: Callable[[Request, Link], int] = lambda request, link: 0

    def images_for(self, request: Request, link: Link) -> Images:
        """Only an image that is shown inside a page may be changed."""
        headers = request.headers
        is_shown = destination_of(request) == "image" and headers.get("sec-fetch-mode") in ("", "no-cors")
        is_wanted_whole = rules.is_hard_reload(headers) or "no-transform" in rules.directives(headers)
        return self._links.images_on(link) if is_shown and not is_wanted_whole else "original"

    async def send(
        self, request: Request, link: Link, form_id: bytes = b"", before_end: BeforeEnd | None = None
    ) -> Response:
        fetch = Fetch(request.method, request.url, request.headers, self.images_for(request, link))
        fetch.max_bytes = self.max_bytes_for(request, link)
        may_push = self._links.profile.push and not link.is_embedded
        if may_push and is_navigation(request) and not rules.is_hard_reload(request.headers):
            fetch.push, fetch.follow = True, self._cookies.is_same_everywhere(request.url)
            fetch.images = self._links.images_on(link)
        is_unsafe = request.method not in SAFE_METHODS
        if is_unsafe:
            fetch.once_id, fetch.is_form = form_id or secrets.token_bytes(8), bool(form_id)
            self._links.pushes.withdraw_site(site_of(request.url))
        timeout_s = TIMEOUT_S if is_unsafe and not form_id else 0
        bases = self._bases_for(request, link) if request.body and not link.is_embedded else []
        response = await exchange(link, fetch, request.body, self._cache.bodies, bases, timeout_s, before_end)
        self._cookies.observe_response(request.url, response.headers)
        self.make_resumable(request, response, link)
        return response

    def make_resumable(self, request: Request, response: Response, link: Link) -> None:
        if not link.is_embedded:
            response.body = resumable(request, response, partial(self._fetch_rest, link))

    async def _fetch_rest(self, link: Link, request: Request) -> Response:
        fetch = Fetch(request.method, request.url, request.headers)
        response = await exchange(link, fetch, None, self._cache.bodies, timeout_s=TIMEOUT_S)
        # The SSI takes all that it sends to be held here, and may code the next version against it.
        return self._cache.record(request, response, as_base_only=True)

    def _bases_for(self, request: Request, link: Link) -> list[Base]:
        """The last upload to this URL, and the page that it comes from, which often holds the text being edited."""
        if foreign_initiator(request) is not None or (request.headers.content_length or 1000) < 200:
            return []
        bases = [last] if (last := link.uploads.last_to(request.url)) else []
        page = self._cache.shown(request.headers.get("referer") or request.url)
        if page and (data := self._cache.bodies.find(page.saved.name)):
            bases.append(Base(page.saved.name[:REF_BYTES], data))
        return bases
