"""Answers one device's wishes. It stands between the rest of the SSI and the shared cache, which sees none."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import replace
from functools import partial

import msgspec
from cachetools import TTLCache

from artour_core.browsing.sites import destination_of, site_of
from artour_core.http_cache import rules
from artour_core.http_cache.cache import Fetcher
from artour_core.http_cache.responses import ORDERS
from artour_core.hypertext.forms.accounts import is_sign_in_page, is_sign_in_step
from artour_core.hypertext.forms.pages import Page, parse_page
from artour_core.hypertext.text import text_in
from artour_core.rendering.renderer import Drawing, Order, Renderer, RenderFailed
from ssi.pages.embeds import fit_picture, leave_out_text_font
from ssi.pages.loads import Loads, Vet
from ssi.pages.making import Making, order_for
from ssi.replies import Reply
from wire_protocol.coding.worker import Worker
from wire_protocol.http import Headers, Request, Response, body_of, normal_url
from wire_protocol.messages import name_of
from wire_protocol.pages import PAGE_FIELD, Label, Wish, split_fit, wish_in, with_field

_LULL_S = 10
_WAIT_S = 90
"""The longest that a page may wait for its turn and be rendered, when somebody is waiting for it."""
# A page that says "not found" is as heavy as any other. One that refuses may hold a challenge for a script.
_RENDERED_STATUSES = (200, 404, 410)
_MAX_SIGN_IN_CHARS = 3000

type HeldReplies = TTLCache[tuple[Hashable, str, str], Reply]
"""The replies that lighter forms were made from, by device, URL and name. They are in memory only."""


def held_replies() -> HeldReplies:
    return TTLCache(128 * 2**20, 24 * 3600, getsizeof=lambda reply: len(reply.start) + 2000)


class Pages:
    """Turns a site's reply into what the request's wish asks for, and passes any other reply on untouched."""

    def __init__(
        self, owner: Hashable, renderer: Renderer, held: HeldReplies, worker: Worker, vet: Vet
    ) -> None:
        self._owner, self._renderer, self._held = owner, renderer, held
        self._worker, self._vet = worker, vet

    async def respond(
        self, request: Request, fetch: Fetcher, fetcher_from: Callable[[str], Awaitable[Fetcher]]
    ) -> Response:
        """`fetcher_from` gives the fetcher for what a page leads to."""
        wish, (url, fit) = wish_in(request.headers), split_fit(request.url)
        if not fit and PAGE_FIELD not in request.headers:
            return _unlabelled(await fetch(request))
        request = replace(request, url=url, headers=request.headers.without(PAGE_FIELD))
        destination = destination_of(request) if wish and request.method == "GET" else ""
        if wish and wish.held and (held := self._held.get((self._owner, normal_url(url), wish.held))):
            return Response(held.status, held.headers.without(*ORDERS), body_of(held.start))
        is_lightened = wish and wish.form != "full" and destination in ("document", "empty")
        if is_lightened:
            request.headers = request.headers.without(*rules.CONDITIONALS)
        response = _unlabelled(await fetch(request))
        if fit:
            return await fit_picture(request, response, fit, self._worker)
        if destination == "font":
            return await leave_out_text_font(request, response, self._worker)
        if wish and is_lightened and _is_page(response):
            return await self._lightened(request, response, wish, await fetcher_from(url))
        return response

    async def run_scripts(self, page: Request, headers: Headers, body: bytes, fetch: Fetcher) -> Drawing:
        """Loads a page that has been fetched, so that `fetch` sees what it asks for. Raises RenderFailed."""
        wish = msgspec.structs.replace(wish_in(page.headers) or Wish("full"), form="full")
        return await self._render(
            order_for(page, headers, body, wish), Loads(page, fetch, self._vet).fetch, is_queued=True
        )

    def forget(self, is_chosen: Callable[[str], bool]) -> None:
        """Lets go of the replies that are held of these sites."""
        for key in [key for key in self._held if key[0] == self._owner and is_chosen(site_of(key[1]))]:
            self._held.pop(key, None)

    async def _render(self, order: Order, fetch: Fetcher, *, is_queued: bool) -> Drawing:
        # Work that nobody waits for has a line of its own, so that a package does not hold up its owner's browsing.
        if is_queued:
            return await self._renderer.render(order, fetch, f"{self._owner} later")
        try:
            return await asyncio.wait_for(self._renderer.render(order, fetch, str(self._owner)), _WAIT_S)
        except TimeoutError:
            raise RenderFailed("the server is too busy to draw it") from None

    async def _lightened(self, request: Request, response: Response, wish: Wish, fetch: Fetcher) -> Response:
        if any("no-transform" in rules.directives(each.headers) for each in (request, response)):
            return _as_served(response, "")
        served = await Reply.gather(request, response, _LULL_S)
        if served.rest:
            return _as_served(served.as_response(), "it is very long, or the site sends it slowly")
        content_type = served.headers.get("content-type")
        page = await self._worker.run(partial(parse_page, served.start, content_type, request.url))
        if is_sign_in_step(request.url) or await self._worker.run(partial(_is_for_signing_in, page)):
            return _as_served(served.as_response(), "")
        # Two sign-ins may be given the same body under different headers.
        asker = f"{request.headers.get('cookie')} {request.headers.get('authorization')}"
        name = name_of(served.start + asker.encode(errors="replace"))[:6].hex()
        making = Making(served, page, wish, Loads(request, fetch, self._vet), self._worker)
        try:
            made = await making.respond(partial(self._render, is_queued=wish.is_queued), name)
        except RenderFailed as error:
            return _as_served(served.as_response(), str(error))
        self._held[self._owner, normal_url(request.url), name] = replace(served, request=Request("GET", ""))
        return made


def _unlabelled(response: Response) -> Response:
    """A site must not put words in the SSI's mouth."""
    response.headers = response.headers.without(PAGE_FIELD)
    return response


def _is_for_signing_in(page: Page) -> bool:
    """A front page or an article may have "Log in" in its title, or as the heading of its box."""
    return is_sign_in_page(page) and len(text_in(page.document, with_navigation=False)) < _MAX_SIGN_IN_CHARS


def _is_page(response: Response) -> bool:
    return (
        response.status in _RENDERED_STATUSES
        and response.headers.is_html
        and not response.headers.is_attachment
    )


def _as_served(response: Response, why: str) -> Response:
    response.headers = with_field(response.headers, Label("full", why=why))
    return response
