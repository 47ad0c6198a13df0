"""Sends a request that the browser is waiting for, with all that can make it cheaper."""

import secrets
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from artour_core.http_cache import rules
from csi.cache.private_cache import PrivateCache, has_password_in
from csi.costs.consent import Consent
from csi.costs.page_loads import PageLoads
from csi.costs.polls import Polls
from csi.link.exchanges import exchange
from csi.link.link import Link
from csi.link.links import Links
from csi.link.pushes import Pushes
from csi.link.resuming import resumable
from csi.requests import ClientRequest
from csi.sign_ins.changes import BODY_START_BYTES
from csi.sign_ins.registry import SignIns
from wire_protocol.http import SAFE_METHODS, Body, Request, Response
from wire_protocol.messages import REF_BYTES, Fetch, Images
from wire_protocol.transfer import Base, BeforeEnd, HeldRun

TIMEOUT_S = 90
"""How long something that cannot simply be asked for again outlasts a link that is down."""


class Live:
    """Turns a request into a `Fetch`, asks for pushes and smaller pictures, and resumes a reply that is cut."""

    def __init__(
        self,
        links: Links,
        pushes: Pushes,
        consent: Consent,
        polls: Polls,
        cache: PrivateCache,
        sign_ins: SignIns,
    ) -> None:
        self._links, self._pushes, self._consent = links, pushes, consent
        self._cache, self._sign_ins = cache, sign_ins
        self._polls, self._loads = polls, PageLoads(consent)

    def note_request(self, request: ClientRequest) -> None:
        """For each read, even one that the cache answers."""
        if request.is_navigation:
            self._polls.note_user(request.site)
            self._loads.note_navigation(request, is_pushed=self._pushes.has_promised(request.url))

    async def paced(
        self, request: ClientRequest, link: Link, fetch: Callable[[], Awaitable[Response]]
    ) -> Response:
        """Calls `fetch`, but not at once if this is a page's read that keeps bringing the same answer."""
        is_poll = request.method in ("GET", "POST") and request.purpose in ("script", "picture")
        is_paid = self._links.is_metered(link) and not link.is_embedded and link.state == "up"
        return await (self._polls.fetch(request, fetch) if is_poll and is_paid else fetch())

    def images_for(self, request: ClientRequest, link: Link) -> Images:
        """Only an image that is shown inside a page may be changed."""
        headers = request.headers
        is_wanted_whole = rules.is_hard_reload(headers) or "no-transform" in rules.directives(headers)
        return (
            self._links.images_on(link)
            if request.purpose == "picture" and not is_wanted_whole
            else "original"
        )

    async def send(
        self,
        plain: Request,
        link: Link,
        form_id: bytes = b"",
        before_end: BeforeEnd | None = None,
        held: Sequence[HeldRun] = (),
    ) -> Response:
        request = ClientRequest.of(plain)
        self._consent.check_room(link)
        fetch = Fetch.of(request)
        fetch.images = self.images_for(request, link)
        if has_password_in(request.url):
            # The SSI would otherwise keep the address with its reply.
            fetch.headers = fetch.headers.plus(("Cache-Control", "no-store"))
        fetch.party = request.party
        fetch.max_bytes = self._consent.max_bytes_for(request, link)
        may_push = self._links.profile.push and not link.is_embedded
        if may_push and request.is_navigation and not rules.is_hard_reload(request.headers):
            fetch.push, fetch.follow = True, self._sign_ins.is_same_everywhere(request)
            fetch.images = self._links.images_on(link)
        is_unsafe = request.method not in SAFE_METHODS
        if is_unsafe:
            fetch.once_id, fetch.is_form = form_id or secrets.token_bytes(8), bool(form_id)
            self._pushes.withdraw_site(request.site)
            if not request.call or request.call.intent == "write":
                self._polls.note_user(request.site)
        timeout_s = TIMEOUT_S if is_unsafe and not form_id else 0
        bases = self._bases_for(request, link) if request.body and not link.is_embedded else []
        start = bytearray()
        body = request.body and _noting_start(request.body, start)
        purses = self._loads.purses_for(request, link)
        response = await exchange(
            link, fetch, body, self._cache.bodies, bases, timeout_s, before_end, purses, held
        )
        return self._received(request, response, link, bytes(start))

    async def claim_push(
        self, request: ClientRequest, link: Link, *, can_do_without: bool
    ) -> Response | None:
        """The response that the SSI has promised for this request, if it has promised one that will do."""
        if not self._pushes.has_promised(request.url):
            return None
        # Its page is on screen and its bytes are on their way, so it is worth outlasting a stall.
        async with link.outage_timeout(0 if can_do_without else TIMEOUT_S):
            pushed = await self._pushes.claim(request, self.images_for(request, link))
        return pushed and self._received(request, pushed, link)

    def _received(
        self, request: ClientRequest, response: Response, link: Link, body_start: bytes = b""
    ) -> Response:
        self._sign_ins.observe_response(request, response, body_start)
        if not link.is_embedded:
            response.body = resumable(request, response, partial(self._fetch_rest, link, request.party))
        return response

    async def _fetch_rest(self, link: Link, party: str, request: Request) -> Response:
        fetch = Fetch.of(request)
        fetch.party = party
        response = await exchange(link, fetch, None, self._cache.bodies, timeout_s=TIMEOUT_S)
        # The SSI takes all that it sends to be held here, and may code the next version against it.
        return self._cache.record(request, response, as_base_only=True)

    def _bases_for(self, request: ClientRequest, link: Link) -> list[Base]:
        """The last upload to this URL, and the page that it comes from, which often holds the text being edited."""
        if request.initiator is not None or (request.headers.content_length or 1000) < 200:
            return []
        bases = [last] if (last := link.uploads.last_to(request.url, request.party)) else []
        page = self._cache.shown(request.headers.get("referer") or request.url)
        if page and request.may_have(page.saved) and (data := self._cache.bodies.find(page.saved.name)):
            bases.append(Base(page.saved.name[:REF_BYTES], data))
        return bases


async def _noting_start(body: Body, start: bytearray) -> Body:
    """Passes a body on, and copies into `start` enough of it to tell whether it signs in."""
    async for chunk in body:
        start += chunk[: BODY_START_BYTES - len(start)]
        yield chunk
