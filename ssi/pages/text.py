"""Makes a text page, from a drawing or from the HTML that the site served."""

import asyncio
import html
from contextlib import suppress
from functools import partial

from artour_core.hypertext.embeds import Embed, Kind
from artour_core.hypertext.forms.pages import Page, parse_page
from artour_core.hypertext.text_form.page import TextPage
from artour_core.jobs.embed_requests import EmbedRequests
from artour_core.rendering.renderer import Drawing
from ssi.pages.loads import Loads
from wire_protocol.coding.worker import Worker
from wire_protocol.http import FetchError, close_body

_MAX_ASKED = 100
_ASKING_S = 2


def page_from(drawing: Drawing, url: str) -> Page:
    urls = {index: html.escape(picture.url) for index, picture in enumerate(drawing.pictures)}
    return parse_page(drawing.filled(urls, {}).encode(), "text/html; charset=utf-8", url)


async def write_text(
    page: Page, loads: Loads, requests: EmbedRequests, worker: Worker, *, is_drawn: bool
) -> tuple[str, int]:
    """The text page, and how many characters it shows."""
    text = await worker.run(partial(TextPage, page, is_drawn=is_drawn))
    sizes = {url: len(file.body) for url, file in loads.files.items()}

    async def ask(url: str) -> None:
        request = requests.request_for(Embed(url, Kind.IMAGE))
        request.method = "HEAD"
        with suppress(FetchError):
            response = await loads.fetch(request)
            await close_body(response.body)
            if response.status == 200 and response.headers.content_length:
                sizes[url] = response.headers.content_length

    unknown = [url for url in await worker.run(lambda: text.picture_urls) if url not in sizes]
    with suppress(TimeoutError):
        await asyncio.wait_for(asyncio.gather(*map(ask, unknown[:_MAX_ASKED])), _ASKING_S)
    return await worker.run(partial(text.write, sizes)), text.shown_chars
