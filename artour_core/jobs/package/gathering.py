"""Finds a package's pages and all that they need. No request made here has a cookie of the user's.

- A list is known by its content, whatever its type or name. One that is cut off brings its whole entries, and is
  partial.
- Of a film with several sources, one comes. So does what a page's attributes name for later: a fragment (`hx-get`,
  `<turbo-frame>`), or a picture or sound for a click or the pointer. Frames and fragments are followed eight deep.
- A page that forwards within 30 seconds, by a meta tag, a `Refresh` header or a script of one line, is followed as
  a redirect is.
- Links are followed from the page, its own frames, its shadow roots and what its scripts add. A button, a menu, a
  form with only hidden fields or a slower forward counts as a link where its address is written out.
- So does a search box that leads to a file. If that comes back the same for a search, its scripts do the searching,
  and it is marked as the answer to any query.
- Other sites' scripts and a tab's icon are not missed.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

from artour_core.browsing.redirects import ENDLESS, MAX_REDIRECTS, chain_from, target_of
from artour_core.browsing.sites import site_of
from artour_core.http_cache.cache import Fetcher
from artour_core.http_cache.stored_response import StoredResponse
from artour_core.hypertext.document import parse
from artour_core.hypertext.embeds import Embed, Kind
from artour_core.hypertext.feeds import Entries, entries_in
from artour_core.hypertext.filling import is_shell
from artour_core.hypertext.links import links_for_readers, searches_in
from artour_core.hypertext.outages import Reply, sign_of_absence
from artour_core.hypertext.refresh import forward_of
from artour_core.hypertext.urls import Base
from artour_core.jobs.crawler import PAGE_ACCEPT, Crawler
from artour_core.jobs.embeds import MAX_EMBEDS_PER_PAGE, EmbedWalk, Stored
from artour_core.jobs.job import Run
from artour_core.jobs.package.fetch_cache import FetchCache
from artour_core.jobs.package.losses import is_page_for_file
from artour_core.jobs.package.scripts import Additions, Scripts
from artour_core.jobs.package.spec import Listing, Spec
from wire_protocol.http import Headers, Request, origin_of
from wire_protocol.pages import Wish, with_field

MAX_NAMED_UNFETCHED = 1000
_PAGE_HEADERS = Headers([("accept", PAGE_ACCEPT)])
_MAX_LIST_DEPTH = 3
_NOFOLLOW = "The site asks robots not to follow the link to it."
_PLAYER = "It is another site's player, map or the like, which its scripts fill as it is used."
_TOO_MANY = f"The page has over {MAX_EMBEDS_PER_PAGE:,} parts, or this one lies too deep within others."
_NO_FILE = "The site gave a Web page in its place."


@dataclass(frozen=True)
class _Step:
    url: str
    named: str = field(compare=False)
    """The user's URL that led here, which decides the addresses that may be reached."""
    start: str = field(default="", compare=False)
    """The page that sets the scope, unless this is one."""
    links_away: int = field(default=0, compare=False)
    lists_away: int = field(default=0, compare=False)
    forwarded_by: tuple[str, ...] = field(default=(), compare=False)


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
        self._page_headers, self._fetcher_from = _PAGE_HEADERS, run.host.fetcher_from
        # Inside a laptop, drawing a page would cost the link more than the page itself.
        if self._rules.form != "full" and not run.host.laptop:
            self._page_headers = with_field(
                _PAGE_HEADERS, Wish(self._rules.form, images="lean", is_queued=True)
            )
            self._fetcher_from = run.host.browsing_for(run.owner).fetcher_from
        self._searches: dict[str, tuple[str, Fetcher]] = {}
        """For each page that a search box leads to, the address of one search."""
        self._unfetched: dict[str, bool] = {}
        """Each page within the scope that has been named, and whether a robot may go there."""

    async def gather(self) -> None:
        self._unfetched = dict.fromkeys(self._run.spec.urls, True)
        await self._crawler.walk((_Step(url, url) for url in self._run.spec.urls), self._visit)
        for url, (search, fetch) in self._searches.items():
            await self._fetch_cache.mark_if_query_is_ignored(url, search, fetch)

    def unfetched(self) -> tuple[dict[str, Listing], int]:
        """The nearest pages within the scope that were not asked for, each with the reason, and how many more."""
        left = [(url, may) for url, may in self._unfetched.items() if url not in self.listings]
        named = {
            url: Listing(problem=self._crawler.cut_short if may_follow else _NOFOLLOW)
            for url, may_follow in islice(left, MAX_NAMED_UNFETCHED)
        }
        return named, len(left) - len(named)

    async def _visit(self, step: _Step) -> list[_Step]:
        if (origin := origin_of(step.named)) not in self._fetchers:
            self._fetchers[origin] = await self._fetcher_from(step.named)
        fetch, request = self._fetchers[origin], Request("GET", step.url, self._page_headers)
        urls, page = await self._fetch_cache.follow(
            request, fetch, is_page=True, is_robot=step.url != step.named and not step.forwarded_by
        )
        listing = Listing({}, urls[1:], self._fetch_cache.problems.get(urls[-1], ""))
        steps = await self._take(step, listing, page, fetch) if page else []
        self.listings[step.url] = listing
        if self._shows_progress:
            await self._run.progress(f"The server has read {len(self.listings):,} pages.")
        return steps

    async def _take(self, step: _Step, listing: Listing, page: StoredResponse, fetch: Fetcher) -> list[_Step]:
        """Fetches what the page needs, and returns where it leads."""
        may_list = not step.start and step.lists_away < _MAX_LIST_DEPTH
        if may_list and (entries := await self._read(page, _entries)):
            if entries.is_damaged:
                listing.lacks(
                    page.url, "entries", "It is a list that is cut off or damaged, so entries may be missing."
                )
            return self._listed(step, page, entries)
        if lack := await self._read(page, partial(_why_no_content, step)):
            listing.lacks(page.url, "content", lack)
        steps: list[_Step] = []
        trail = *step.forwarded_by, step.url, page.url
        forward = (
            await self._read(page, _forward) if page.headers.is_html or "refresh" in page.headers else None
        )
        if forward and forward not in trail and len(step.forwarded_by) < 2 * MAX_REDIRECTS:
            # Like a redirect, it is no step away.
            steps = await self._visit(replace(step, url=forward, forwarded_by=trail))
        if forward or page.headers.is_html or page.headers.media_type.endswith("xml"):
            framed, added = await self._add_parts(listing, page, fetch)
            steps += await self._linked_from(
                step, page, [each for each in framed if each.url != forward], added
            )
        return steps

    async def _add_parts(
        self, listing: Listing, page: StoredResponse, fetch: Fetcher
    ) -> tuple[list[Stored], Additions]:
        """Returns the documents that are shown inside the page, and what its scripts add."""
        walk = EmbedWalk(
            self._run.host.bodies,
            lambda request, embed, frames: self._fetch_cache.get(request, fetch),
            reach="media",
        )
        await walk.walk(request := Request("GET", page.url, _PAGE_HEADERS), page)
        added = await self._scripts.additions_to(page, walk, fetch)
        if added.embeds:
            await walk.walk(request, page, added=[Embed(url, kind) for url, kind in added.embeds])
        self._list_parts(listing, page, walk.found, added)
        for url, embed in walk.found.items():
            is_file = embed.kind not in (Kind.FRAME, Kind.FRAGMENT, Kind.DOCUMENT)
            is_needed = is_file and not embed.is_optional(site_of(url) != site_of(page.url))
            if (
                is_needed
                and not embed.mention.earlier
                and await is_page_for_file(self._run.host.bodies, self._fetch_cache.end_of(url))
            ):
                listing.lacks(url, "content", _NO_FILE)
        listing.parts |= {url: _TOO_MANY for url in walk.left_out if url not in walk.found}
        for frame in (
            self._fetch_cache.responses[each.url] for each in walk.framed if each.url not in self.listings
        ):
            if site_of(frame.url) == site_of(page.url):
                self._list_parts(listing, frame, {}, await self._scripts.additions_to(frame, walk, fetch))
            elif frame.headers.is_html and await self._read(frame, _is_shell):
                self._list_parts(listing, frame, {}, Additions(lack=_PLAYER))
        return walk.framed, added

    def _list_parts(self, listing: Listing, page: Stored, embeds: dict[str, Embed], added: Additions) -> None:
        fetched = (hop for url in added.urls for hop in chain_from(url, self._fetch_cache.responses.get))
        for url in sorted({*embeds, *fetched}):
            embed, is_foreign = embeds.get(url), site_of(url) != site_of(page.url)
            if embed:
                is_missed = embed.kind is Kind.FRAME or not embed.is_optional(is_foreign)
            else:
                is_missed = (added.is_shell or not is_foreign) and not url.endswith("/favicon.ico")
            if url in self._fetch_cache.responses:
                listing.parts[url] = ""
                end = self._fetch_cache.end_of(url)
                if is_missed and end and target_of(end) and not (embed and embed.mention.earlier):
                    listing.lacks(url, "redirects", ENDLESS)
            elif is_missed:
                listing.parts[url] = self._fetch_cache.problems.get(url, "")
        if added.lack:
            listing.lacks(page.url, "scripts", added.lack)

    async def _linked_from(
        self, step: _Step, page: StoredResponse, framed: list[Stored], added: Additions
    ) -> list[_Step]:
        start = step.start or page.url
        # A redirect may have led out of the scope.
        if step.links_away >= self._rules.depth or (step.start and not self._rules.covers(page.url, start)):
            return []
        own = page, *(each for each in framed if origin_of(each.url) == origin_of(page.url))
        steps = []
        found = [await self._read(each, _links) or ({}, {}) for each in own]
        searches, fetch = found[0][1], self._fetchers[origin_of(step.named)]
        self._searches |= {url: (search, fetch) for url, search in searches.items()}
        for links in (*(links for links, _ in found), added.links, dict.fromkeys(searches, True)):
            for url, may_follow in links.items():
                if self._rules.covers(url, start):
                    self._unfetched[url] = may_follow or self._unfetched.get(url, False)
                    steps += [_Step(url, step.named, start, step.links_away + 1)] * may_follow
        return steps

    def _listed(self, step: _Step, page: StoredResponse, entries: Entries) -> list[_Step]:
        urls = filter(None, map(Base(page.url).resolve, entries.references))
        wanted = [url for url in urls if entries.are_lists or self._rules.matches(url)]
        self._unfetched |= dict.fromkeys(wanted, True)
        return [_Step(url, step.named, lists_away=step.lists_away + 1) for url in wanted]

    async def _read[T](self, page: Stored, read: Callable[[Stored, bytes], T]) -> T | None:
        if not (file := await self._run.host.bodies.open_file(page.name)):
            return None
        with file:
            return await asyncio.to_thread(read, page, file.read())


def _links(page: Stored, data: bytes) -> tuple[dict[str, bool], dict[str, str]]:
    """Its links, and its searches."""
    if not page.headers.is_html and page.headers.media_type != "image/svg+xml":
        return {}, {}
    document = parse(data, page.headers.get("content-type"))
    return links_for_readers(document, page.url), searches_in(document, page.url)


def _why_no_content(step: _Step, page: Stored, data: bytes) -> str:
    """Empty for a page that seems to be what was asked for."""
    reply = Reply(page.url, page.headers.get("content-type"), data)
    sign = sign_of_absence(step.url, reply, is_one_of_many=step.url != step.named)
    return (
        f"It {sign}, so it may not be the page that you want."
        if sign and "refresh" not in page.headers
        else ""
    )


def _is_shell(page: Stored, data: bytes) -> bool:
    return is_shell(parse(data, page.headers.get("content-type")))


def _entries(page: Stored, data: bytes) -> Entries | None:
    return entries_in(data, page.headers.get("content-type"), page.url)


def _forward(page: Stored, data: bytes) -> str | None:
    forward = forward_of(page.url, page.headers, data)
    return forward.url if forward else None
