"""Adds to a queued page what its scripts load, which no parser can find."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from artour_core.browsing.sites import destination_of
from artour_core.http_cache.stored_response import StoredResponse
from artour_core.hypertext.embeds import Embed, Kind
from artour_core.rendering.renderer import RenderFailed
from artour_core.storage.bodies import Bodies
from ssi.fetchers import Fetchers
from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError, Headers, Request, Response
from wire_protocol.pages import Wish, changed_form_of, wish_in, with_field

type GetEmbed = Callable[[Request, Embed, tuple[str, ...]], Awaitable[StoredResponse | None]]

_KINDS = {"style": Kind.STYLE, "image": Kind.IMAGE, "font": Kind.FONT}


async def loaded_by_scripts(
    fetchers: Fetchers,
    bodies: Bodies,
    request: Request,
    page: StoredResponse,
    set_cookies: Headers,
    get: GetEmbed,
) -> list[str]:
    """The URLs that were stored, by way of `get`, while the page ran. With no Chromium there are none."""
    is_full_page = page.status == 200 and page.headers.is_html and not changed_form_of(page.headers)
    data = bodies.find(page.name) if is_full_page else None
    if not data or b"<script" not in data.lower():
        return []
    urls: dict[str, None] = {}

    async def answer(asked: Request) -> Response:
        kind = _KINDS.get(destination_of(asked), Kind.SCRIPT)
        if (wish := wish_in(request.headers)) and kind in (Kind.IMAGE, Kind.FONT):
            asked.headers = with_field(asked.headers, Wish("full", wish.width))
        embed = Embed(asked.url, kind, cors="origin" in asked.headers)
        stored = await get(asked, embed, ()) if asked.method == "GET" else None
        if not stored or not (body := await bodies.open(stored.name)):
            raise FetchError(FailureKind.DESTINATION_UNAVAILABLE, "It could not be stored.")
        urls[asked.url] = None
        return Response(stored.status, stored.headers, body)

    # A page that crashes or never settles still gives what it asked for until then.
    with suppress(RenderFailed):
        await fetchers.run_scripts(request, page.headers.plus(*set_cookies), data, answer)
    return list(urls)
