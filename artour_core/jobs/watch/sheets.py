"""The stylesheets that a watched page links to, which say what of it is hidden."""

import asyncio
import math

from artour_core.browsing.sites import site_of
from artour_core.http_cache.stored_response import StoredResponse
from artour_core.hypertext.document import parse
from artour_core.hypertext.hidden import linked_sheets
from artour_core.jobs.crawler import Bounds, Crawler
from artour_core.jobs.job import Run
from artour_core.jobs.package.fetch_cache import FetchCache
from artour_core.jobs.watch.spec import Spec
from wire_protocol.http import Headers, Request

_MAX_SHEETS = 20
_BOUNDS = Bounds(megabytes=5, seconds=30)
_AS_SHEET = Headers([("accept", "text/css,*/*;q=0.1")])


async def sheets_of(
    run: Run[Spec], body: bytes, content_type: str, url: str, earlier: dict[str, StoredResponse]
) -> tuple[dict[str, str], dict[str, StoredResponse]]:
    """The texts of its own site's sheets by address, and the responses to pass as `earlier` next time.

    One that fails stays as it was, since otherwise all that it hides would seem to appear.
    """
    if b"stylesheet" not in body.lower():
        return {}, {}
    linked = linked_sheets(await asyncio.to_thread(parse, body, content_type), url)
    urls = [each for each in linked if site_of(each) == site_of(url)][:_MAX_SHEETS]
    fetch = await run.host.fetcher_from(run.spec.url)
    fetch_cache = FetchCache(run, Crawler(fetch, run.host.politeness, _BOUNDS), earlier, math.inf)
    try:
        ends = await asyncio.gather(
            *(fetch_cache.follow(Request("GET", each, _AS_SHEET), fetch) for each in urls)
        )
    finally:
        await fetch_cache.close()
    texts = {
        way[0]: (await run.host.bodies.start_of(sheet.name)).decode("utf-8-sig", "replace")
        for way, sheet in ends
        if sheet
    }
    return texts, fetch_cache.responses
