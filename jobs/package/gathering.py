"""Finds a package's pages and all that they need. No request made here has a cookie."""

import asyncio
import zlib
from contextlib import suppress
from dataclasses import dataclass, field

import webencodings

from hypertext.document import charset_of, parse
from hypertext.links import links_for_robots, listed_in
from hypertext.urls import Base
from jobs.crawler import MAX_DOCUMENT_BYTES, Crawler
from jobs.embeds import EmbedWalk
from jobs.job import Run
from jobs.package.scripts import Scripts
from jobs.package.shelf import Shelf
from jobs.package.spec import Listing, Spec
from web_cache.cache import Fetcher
from web_cache.pieces import Piece
from web_cache.sites import site_of
from wire_protocol.http import Headers, Request, origin_of

# With no AVIF in it, the images that come suit every browser.
_PAGE_HEADERS = Headers([("accept", "text/html,application/xhtml+xml,*/*;q=0.8")])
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
    def __init__(
        self, run: Run[Spec], crawler: Crawler, shelf: Shelf, scripts: Scripts, *, shows_progress: bool
    ) -> None:
        self.listings: dict[str, Listing] = {}
        self._run, self._crawler, self._shelf, self._scripts = run, crawler, shelf, scripts
        self._rules, self._shows_progress = run.spec.rules, shows_progress
        self._fetchers: dict[str, Fetcher] = {}

    async def gather(self) -> None:
        await self._crawler.walk((_Step(url, url) for url in self._run.spec.urls), self._visit)

    async def _visit(self, step: _Step) -> list[_Step]:
        if (origin := origin_of(step.named)) not in self._fetchers:
            self._fetchers[origin] = await self._run.host.fetcher_from(step.named)
        fetch, request = self._fetchers[origin], Request("GET", step.url, _PAGE_HEADERS)
        urls, page = await self._shelf.follow(request, fetch, is_page=True, is_robot=step.url != step.named)
        listing = Listing({}, urls[1:], self._shelf.problems.get(urls[-1], ""))
        if page and page.headers.is_html:
            await self._add_embeds(listing, page, fetch)
        self.listings[step.url] = listing
        if self._shows_progress:
            await self._run.progress(f"The server has read {len(self.listings):,} pages.")
        return await self._steps_from(step, page) if page else []

    async def _add_embeds(self, listing: Listing, page: Piece, fetch: Fetcher) -> None:
        walk = EmbedWalk(
            self._run.host.bodies, lambda request, embed, frames: self._shelf.get(request, fetch)
        )
        await walk.walk(Request("GET", page.url, _PAGE_HEADERS), page)
        for url in sorted({*walk.found, *await self._scripts.fetched_by(page, walk.found, fetch)}):
            embed, is_foreign = walk.found.get(url), site_of(url) != site_of(page.url)
            if url in self._shelf.pieces:
                listing.parts[url] = ""
            elif embed and not embed.is_optional(is_foreign):
                listing.parts[url] = self._shelf.problems.get(url, "")

    async def _steps_from(self, step: _Step, page: Piece) -> list[_Step]:
        is_html, start = page.headers.is_html, step.start or page.url
        may_crawl = step.links_away < self._rules.depth and (
            not step.start or self._rules.covers(page.url, start)
        )
        may_list = not step.start and step.lists_away < _MAX_LIST_DEPTH and _may_be_list(page)
        if not (may_crawl if is_html else may_list) or not (
            file := await self._run.host.bodies.open_file(page.name)
        ):
            return []
        with file:
            urls = await asyncio.to_thread(_links if is_html else _entries, page, file.read())
        if is_html:
            return [
                _Step(url, step.named, start, step.links_away + 1)
                for url in urls
                if self._rules.covers(url, start)
            ]
        return [
            _Step(url, step.named, lists_away=step.lists_away + 1)
            for url in urls
            if self._rules.matches(url) or url.endswith((".xml", ".xml.gz"))
        ]


def _may_be_list(page: Piece) -> bool:
    return "xml" in page.headers.media_type or page.url.endswith((".xml", ".xml.gz", ".rss", ".atom"))


def _links(page: Piece, data: bytes) -> list[str]:
    return links_for_robots(parse(data, page.headers.get("content-type")), page.url)


def _entries(page: Piece, data: bytes) -> list[str]:
    with suppress(zlib.error):
        data = zlib.decompressobj(wbits=31).decompress(data, MAX_DOCUMENT_BYTES)
    text = webencodings.decode(data, charset_of(page.headers.get("content-type")) or "utf-8")[0]
    return [url for url in map(Base(page.url).resolve, listed_in(text) or ()) if url]
