"""The stylesheets that a watched page links to or imports, which say what of it is hidden.

Whenever the page's bytes change, up to 20 of those on its own site are read. A package's other pages go by their
own styles alone.
"""

import asyncio
import math
import re
from functools import reduce

from artour_core.browsing.sites import site_of
from artour_core.http_cache.stored_response import StoredResponse
from artour_core.hypertext.document import decoded, parse
from artour_core.hypertext.embeds import Embed, Kind
from artour_core.hypertext.hidden import SheetFile, named_sheets
from artour_core.hypertext.mentions import Mention
from artour_core.hypertext.referrers import policy_among
from artour_core.jobs.crawler import Bounds, Crawler
from artour_core.jobs.embed_requests import EmbedRequests
from artour_core.jobs.job import Run
from artour_core.jobs.package.fetch_cache import FetchCache
from artour_core.jobs.watch.spec import Spec
from wire_protocol.http import Headers, Request

_MAX_SHEETS = 20
_NAMES_SHEET = re.compile(rb"stylesheet|@import", re.IGNORECASE)
_BOUNDS = Bounds(megabytes=5, seconds=30)


async def sheets_of(
    run: Run[Spec], body: bytes, headers: Headers, url: str, earlier: dict[str, StoredResponse]
) -> tuple[dict[str, SheetFile], dict[str, StoredResponse]]:
    """Its own site's sheets, and the responses to pass as `earlier` next time.

    One that fails stays as it was, since otherwise all that it hides would seem to appear.
    """
    if not _NAMES_SHEET.search(body):
        return {}, {}
    document = await asyncio.to_thread(parse, body, headers.get("content-type"))
    fetch = await run.host.fetcher_from(run.spec.url)
    fetch_cache = FetchCache(run, Crawler(fetch, run.host.politeness, _BOUNDS), earlier, math.inf)
    sheets: dict[str, SheetFile] = {}
    asked: set[str] = set()

    requests = EmbedRequests(Request("GET", url), headers)
    by_page = reduce(Mention.after, document.select("meta"), Mention())

    async def take(named: str, importer: str) -> None:
        stated = fetch_cache.responses[importer].headers.tokens("referrer-policy") if importer else ()
        mention = by_page.through(importer, policy_among(stated) or by_page.referrer_policy)
        _, sheet = await fetch_cache.follow(
            requests.request_for(Embed(named, Kind.STYLE, mention=mention)), fetch
        )
        if sheet:
            data = await run.host.bodies.start_of(sheet.name)
            sheets[named] = SheetFile(sheet.url, decoded(data, sheet.headers.get("content-type")))

    try:
        while True:
            named = await asyncio.to_thread(named_sheets, document, url, sheets)
            fresh = [each for each in named if each not in asked and site_of(each) == site_of(url)]
            if not (fresh := fresh[: _MAX_SHEETS - len(asked)]):
                return sheets, fetch_cache.responses
            asked.update(fresh)
            await asyncio.gather(*(take(each, named[each]) for each in fresh))
    finally:
        await fetch_cache.close()
