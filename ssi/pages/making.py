"""Makes the lite or the text form of one page that has been fetched."""

import re
from functools import partial
from urllib.parse import parse_qsl

from artour_core.browsing.cookies import Cookie, cookie_pairs
from artour_core.http_cache import rules
from artour_core.hypertext.embeds import Embed, Kind
from artour_core.hypertext.forms.pages import Page
from artour_core.hypertext.text import text_in
from artour_core.jobs.embed_requests import EmbedRequests
from artour_core.rendering.renderer import Drawing, Order, Render, RenderFailed
from ssi.pages.lite import LitePage
from ssi.pages.loads import Loads
from ssi.pages.served_forms import note_of_served_forms
from ssi.pages.text import page_from, write_text
from ssi.replies import Reply
from wire_protocol.coding.worker import Worker
from wire_protocol.http import Headers, Request, Response, body_of, host_of
from wire_protocol.pages import Label, Wish, with_field

_EMPTY = "it came out empty"
_FEW_CHARS = 200
_CARRIED_OVER = frozenset(
    {"cache-control", "pragma", "expires", "date", "age", "vary", "set-cookie", "clear-site-data", "refresh"}
    | {"strict-transport-security", "referrer-policy", "x-frame-options", "content-language"}
)
_PROTECTING = re.compile(r"(?:^|[;,])\s*((?:frame-ancestors|form-action|sandbox|upgrade-insecure)[^;,]*)")


def order_for(page: Request, headers: Headers, body: bytes, wish: Wish) -> Order:
    """The order to render a page as the browser that asked for it would."""
    paths, is_secure = dict(parse_qsl(wish.paths)), page.url.startswith("https:")
    cookies = tuple(
        Cookie(name, value, host_of(page.url), paths.get(name, "/"), secure=is_secure)
        for name, value in cookie_pairs(page.headers.get("cookie"))
    )
    return Order(
        url=page.url,
        headers=headers,
        body=body,
        wants="styled" if wish.form == "lite" else "plain" if wish.form == "text" else "loads",
        width=wish.width,
        user_agent=page.headers.get("user-agent"),
        languages=page.headers.get("accept-language"),
        cookies=cookies,
    )


class Making:
    """One page on its way to a lighter form. `served` is the whole reply, and `page` is its HTML, parsed."""

    def __init__(self, served: Reply, page: Page, wish: Wish, loads: Loads, worker: Worker) -> None:
        self._served, self._page, self._wish, self._loads, self._worker = served, page, wish, loads, worker
        self._requests = EmbedRequests(served.request, served.headers)

    async def respond(self, render: Render, held: str) -> Response:
        """Raises RenderFailed if the page has to go as it was served."""
        served, wish, why, is_starved = self._served, self._wish, "", False
        try:
            order = order_for(served.request, served.headers, served.start, wish)
            drawing = await render(order, self._loads.fetch)
            html, is_starved = await self._from_drawing(drawing), drawing.is_starved
        except RenderFailed as error:
            if wish.form != "text" or self._page.document.select_one(
                "meta[http-equiv=refresh i][content*=url i]"
            ):
                raise
            html, chars = await write_text(
                self._page, self._loads, self._requests, self._worker, is_drawn=False
            )
            has_scripts = self._page.document.select_one("script") is not None
            if chars < (_FEW_CHARS if has_scripts else 1):
                raise
            why = str(error) if has_scripts else ""
        body = (html + await self._worker.run(partial(note_of_served_forms, self._page, html))).encode()
        full_bytes = await self._worker.run(partial(self._loads.full_bytes, served.start)) if not why else 0
        label = Label(wish.form, wish.width if wish.form == "lite" else 0, full_bytes, held, why, is_starved)
        return Response(served.status, with_field(self._headers(len(body)), label), body_of(body))

    async def _from_drawing(self, drawing: Drawing) -> str:
        if await self._is_empty(drawing):
            raise RenderFailed(_EMPTY)
        if self._wish.form == "lite":
            accept = self._requests.request_for(Embed(self._page.url, Kind.IMAGE)).headers.get("accept")
            return await LitePage(drawing, self._loads, self._wish.images, accept, self._worker).write()
        drawn = await self._worker.run(partial(page_from, drawing, self._page.url))
        return (await write_text(drawn, self._loads, self._requests, self._worker, is_drawn=True))[0]

    async def _is_empty(self, drawing: Drawing) -> bool:
        """Also if its scripts have broken down, and left a few words in the place of the many that were served."""
        if drawing.shown_chars >= _FEW_CHARS:
            return False
        if not drawing.shown_chars and not drawing.pictures:
            return True
        if drawing.is_starved:
            return True
        served_chars = len(await self._worker.run(partial(text_in, self._page.document)))
        return served_chars > 10 * _FEW_CHARS and len(drawing.html) < served_chars

    def _headers(self, size: int) -> Headers:
        """It has no validator, because the site's would vouch only for the HTML and not for what scripts added."""
        served, loads = self._served.headers, self._loads
        headers = Headers(pair for pair in served if pair[0].lower() in _CARRIED_OVER)
        if loads.has_read_data and "no-store" not in rules.directives(served):
            control = "no-store" if loads.has_read_secrets else "private, no-cache"
            headers = headers.without("expires").with_value("Cache-Control", control)
        policy = ["script-src 'none'", *_PROTECTING.findall(served.get("content-security-policy"))]
        return headers.plus(
            *(("Set-Cookie", line) for line in dict.fromkeys(loads.set_cookies)),
            ("Content-Security-Policy", "; ".join(policy)),
            ("Content-Type", "text/html; charset=utf-8"),
            ("Content-Length", str(size)),
        )
