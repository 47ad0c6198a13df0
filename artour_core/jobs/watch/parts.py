"""A logical resource is watched through its parts: a package through its pages, and a page through its embeds."""

import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import msgspec
from msgspec import Struct

from artour_core.browsing.redirects import PERMANENT, chain_from, target_of
from artour_core.browsing.sites import site_of
from artour_core.http_cache.replies import new_notice
from artour_core.http_cache.stored_response import StoredResponse, pack
from artour_core.hypertext.embeds import Kind
from artour_core.hypertext.text import Readable
from artour_core.jobs.crawler import PAGE_ACCEPT, Bounds, Crawler
from artour_core.jobs.embeds import EmbedWalk
from artour_core.jobs.job import Run
from artour_core.jobs.package.fetch_cache import FetchCache
from artour_core.jobs.watch.filter import Unreadable
from artour_core.jobs.watch.links import LASTING_FAILURES
from artour_core.jobs.watch.reading import TooSlow
from artour_core.jobs.watch.spec import MAX_PAGES, Spec
from wire_protocol.http import Headers, Request
from wire_protocol.messages import name_of

type Reader = Callable[[bytes, str, str], Awaitable[Readable]]
"""From a body, its type and its URL to what is watched of it."""

_AS_PAGE = Headers([("accept", PAGE_ACCEPT)])
_BOUNDS = Bounds(MAX_PAGES + 1, 1000, 3600)


class Parts(Struct):
    responses: dict[str, StoredResponse] = msgspec.field(default={}, name="pieces")
    marks: dict[str, bytes] = {}
    """What counts of each part: a page's text, an embed's bytes, and for a redirect what it leads to."""
    digest: bytes = b""
    """Changes when a part does. One that only comes or goes, as advertisements do, is no change."""
    changed: list[str] = []
    """The parts that last made it change, each with the page that it belongs to."""
    failures: dict[str, int] = {}
    """How many looks in a row have failed, for parts that could once be had."""

    @property
    def problem(self) -> str:
        """So that a package does not pass for unchanged while a page of it cannot be had."""
        lasting = [url for url, count in self.failures.items() if count >= LASTING_FAILURES]
        pages = [url for url in lasting if not self.responses[url].is_embed]
        more = f" So do {len(pages) - 1:,} more pages." * (len(pages) > 1)
        return f"{pages[0]} keeps failing.{more}" if pages else ""

    @property
    def moved(self) -> set[str]:
        return {
            url
            for url, stored in self.responses.items()
            if stored.status in PERMANENT and not stored.is_embed
        }


@dataclass
class _Found:
    responses: dict[str, StoredResponse] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    page_of: dict[str, str] = field(default_factory=dict)
    unheeded: set[str] = field(default_factory=set)
    """Other sites' scripts. They count visitors and sell space, and may differ at every request."""

    def end_of(self, url: str) -> str:
        return chain_from(url, self.responses.get)[-1]


async def observe_parts(run: Run[Spec], parts: Parts, read: Reader) -> list[str]:
    """Gives a sentence for each part whose failure has just proved to be lasting."""
    found, marks = await _fetch(run, parts.responses), dict[str, bytes]()
    for url, stored in found.responses.items():
        earlier, marks[url] = parts.responses.get(url), parts.marks.get(url, b"")
        try:
            if not earlier or (earlier.name, earlier.status) != (stored.name, stored.status):
                marks[url] = await _mark_of(run, stored, earlier, read)
        except TooSlow:
            raise
        except Unreadable as error:
            if earlier and marks[url]:
                found.responses[url], found.problems[url] = earlier, str(error)
    ends = {url: found.end_of(url) for url in sorted(found.responses)}
    marks = {url: marks.get(end) or parts.marks.get(url, b"") for url, end in ends.items()}
    # The watched page speaks for itself.
    heeded = found.responses.keys() - found.unheeded - {run.spec.url, found.end_of(run.spec.url)}
    changed = [
        f"{url}, a part of {found.page_of[url]}," if url in found.page_of else url
        for url, end in ends.items()
        if url in heeded and parts.marks.get(url, marks[url]) != marks[url]
        if end == url or end not in parts.marks
    ]
    parts.responses, parts.marks = found.responses, marks
    if changed:
        parts.changed, parts.digest = changed, name_of(pack(marks))[:8]
    failing = sorted(heeded & found.problems.keys())
    parts.failures = {url: min(parts.failures.get(url, 0) + 1, LASTING_FAILURES + 1) for url in failing}
    return [
        f"{url} keeps failing. {found.problems[url]}"
        for url, count in parts.failures.items()
        if count == LASTING_FAILURES
    ]


async def _fetch(run: Run[Spec], earlier: dict[str, StoredResponse]) -> _Found:
    fetch, found = await run.host.fetcher_from(run.spec.url), _Found()
    crawler = Crawler(fetch, run.host.politeness, _BOUNDS)
    fetch_cache = FetchCache(run, crawler, earlier, math.inf)

    async def visit(url: str) -> list[str]:
        _, page = await fetch_cache.follow(Request("GET", url, _AS_PAGE), fetch, is_page=True)
        if page:
            walk = EmbedWalk(run.host.bodies, lambda request, embed, frames: fetch_cache.get(request, fetch))
            await walk.walk(Request("GET", page.url, _AS_PAGE), page)
            found.page_of.update(dict.fromkeys(walk.found, page.url))
            scripts = [each.url for each in walk.found.values() if each.kind is Kind.SCRIPT]
            found.unheeded.update(each for each in scripts if site_of(each) != site_of(page.url))
        return []

    try:
        await crawler.walk([run.spec.url, *run.spec.pages], visit)
    finally:
        await fetch_cache.close()
    found.responses, found.problems = (
        (earlier if crawler.cut_short else {}) | fetch_cache.responses,
        fetch_cache.problems,
    )
    return found


async def _mark_of(
    run: Run[Spec], stored: StoredResponse, earlier: StoredResponse | None, read: Reader
) -> bytes:
    """Raises Unreadable for what must not take the place of a good copy."""
    if target := target_of(stored):
        if stored.status not in PERMANENT and earlier and earlier.status == 200 and earlier.headers.is_html:
            raise Unreadable(f"It redirects to {target} for the time being.")
        return b""
    if not stored.size:
        raise Unreadable("The site's reply was empty.")
    if not stored.headers.is_html or not (body := run.host.bodies.find(stored.name)):
        return stored.name[:8]
    found = await read(body, stored.headers.get("content-type"), stored.url)
    if earlier and (notice := await new_notice(run.host.bodies, earlier, stored)):
        raise Unreadable(f"It {notice}.")
    return name_of(found.text.encode())[:8]
