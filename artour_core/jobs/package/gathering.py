"""Finds a package's pages and all that they need. No request made here has a cookie."""

import asyncio
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from artour_core.browsing.sites import site_of
from artour_core.http_cache.cache import Fetcher
from artour_core.http_cache.stored_response import StoredResponse
from artour_core.hypertext.document import decoded, parse
from artour_core.hypertext.links import links_for_robots, listed_in
from artour_core.hypertext.urls import Base
from artour_core.jobs.crawler import MAX_DOCUMENT_BYTES, PAGE_ACCEPT, Crawler
from artour_core.jobs.embeds import EmbedWalk
from artour_core.jobs.job import Run
from artour_core.jobs.package.fetch_cache import FetchCache
from artour_core.jobs.package.scripts import Scripts
from artour_core.jobs.package.spec import Listing, Spec
from wire_protocol.http import Headers, Request, origin_of

_PAGE_HEADERS = Headers([("accept", PAGE_ACCEPT)])
_MAX_LIST_DEPTH = 3


@dataclass(frozen=True)
class _Step:
    url: str
    named: str = field(compare=False)
    """The user's URL that led here, which decides the addresses that may be reached."""
    start: str = field(default="", compare=False)
    """The page that sets the scope, unless this is one."""
    links_away: int = field(default=0, compare=False)
    lists_away: int = field(default=0, compare=False)


class Gathering:
    """Crawls a package's pages, and fetches the embeds of each."""

    def __init__(
        self,
        run: Run[Spec],
        crawler: Crawler,
        fetch_cache: FetchCache,
        scripts: Scripts,
        *,
        shows_progress: bool,
    ) -> None:
        self.listings: dict[str, Listing] = {}
        self._run, self._crawler, self._fetch_cache, self._scripts = run, crawler, fetch_cache, scripts
        self._rules, self._shows_progress = run.spec.rules, shows_progress
        self._fetchers: dict[str, Fetcher] = {}

    async def gather(self) -> None:
        await self._crawler.walk((_Step(url, url) for url in self._run.spec.urls), self._visit)

    async def _visit(self, step: _Step) -> list[_Step]:
        if (origin := origin_of(step.named)) not in self._fetchers:
            self._fetchers[origin] = await self._run.host.fetcher_from(step.named)
        fetch, request = self._fetchers[origin], Request("GET", step.url, _PAGE_HEADERS)
        urls, page = await self._fetch_cache.follow(
            request, fetch, is_page=True, is_robot=step.url != step.named
        )
        listing = Listing({}, urls[1:], self._fetch_cache.problems.get(urls[-1], ""))
        if page and page.headers.is_html:
            await self._add_embeds(listing, page, fetch)
        self.listings[step.url] = listing
        if self._shows_progress:
            await self._run.progress(f"The server has read {len(self.listings):,} pages.")
        if not page:
            return []
        return await (self._linked_from if page.headers.is_html else self._listed_in)(step, page)

    async def _add_embeds(self, listing: Listing, page: StoredResponse, fetch: Fetcher) -> None:
        walk = EmbedWalk(
            self._run.host.bodies, lambda request, embed, frames: self._fetch_cache.get(request, fetch)
        )
        await walk.walk(Request("GET", page.url, _PAGE_HEADERS), page)
        for url in sorted({*walk.found, *await self._scripts.fetched_by(page, walk.found, fetch)}):
            embed, is_foreign = walk.found.get(url), site_of(url) != site_of(page.url)
            if url in self._fetch_cache.responses:
                listing.parts[url] = ""
            elif embed and not embed.is_optional(is_foreign):
                listing.parts[url] = self._fetch_cache.problems.get(url, "")

    async def _linked_from(self, step: _Step, page: StoredResponse) -> list[_Step]:
        start = step.start or page.url
        # A redirect may have led out of the scope.
        if step.links_away >= self._rules.depth or (step.start and not self._rules.covers(page.url, start)):
            return []
        return [
            _Step(url, step.named, start, step.links_away + 1)
            for url in await self._urls_in(page, _links)
            if self._rules.covers(url, start)
        ]

    async def _listed_in(self, step: _Step, page: StoredResponse) -> list[_Step]:
        if step.start or step.lists_away >= _MAX_LIST_DEPTH or not _may_be_list(page):
            return []
        return [
            _Step(url, step.named, lists_away=step.lists_away + 1)
            for url in await self._urls_in(page, _entries)
            if self._rules.matches(url) or url.endswith((".xml", ".xml.gz"))
        ]

    async def _urls_in(
        self, page: StoredResponse, read: Callable[[StoredResponse, bytes], list[str]]
    ) -> list[str]:
        if not (file := await self._run.host.bodies.open_file(page.name)):
            return []
        with file:
            return await asyncio.to_thread(read, page, file.read())


def _may_be_list(page: StoredResponse) -> bool:
    return "xml" in page.headers.media_type or page.url.endswith((".xml", ".xml.gz", ".rss", ".atom"))


def _links(page: StoredResponse, data: bytes) -> list[str]:
    return links_for_robots(parse(data, page.headers.get("content-type")), page.url)


def _entries(page: StoredResponse, data: bytes) -> list[str]:
    with suppress(zlib.error):
        data = zlib.decompressobj(wbits=31).decompress(data, MAX_DOCUMENT_BYTES)
    text = decoded(data, page.headers.get("content-type"))
    return [url for url in map(Base(page.url).resolve, listed_in(text) or ()) if url]
