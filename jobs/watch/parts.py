"""A logical resource is watched through its parts: a package through its pages, and a page through its embeds."""

import math

from msgspec import Struct

from jobs.crawler import Bounds, Crawler
from jobs.embeds import EmbedWalk
from jobs.job import Run
from jobs.package.shelf import Shelf
from jobs.watch.links import LASTING_FAILURES
from jobs.watch.reading import TooSlow, Unreadable, read
from jobs.watch.spec import MAX_PAGES, Spec
from web_cache.pieces import Piece, pack
from wire_protocol.http import Headers, Request, Response
from wire_protocol.messages import name_of

_AS_PAGE = Headers([("accept", "text/html,application/xhtml+xml,*/*;q=0.8")])
_BOUNDS = Bounds(MAX_PAGES + 1, 1000, 3600)


class Parts(Struct):
    pieces: dict[str, Piece] = {}
    marks: dict[str, bytes] = {}
    """What counts of each part: a page's text, and an embed's bytes."""
    digest: bytes = b""
    """Changes when a part does. One that only comes or goes, as advertisements do, is no change."""
    changed: list[str] = []
    """The parts that last made it change, each with the page that it belongs to."""
    failures: dict[str, int] = {}
    """How many looks in a row have failed, for parts that could once be had."""


async def look_at_parts(run: Run[Spec], parts: Parts) -> list[str]:
    """Gives a sentence for each part whose failure has just proved to be lasting."""
    spec, bodies, page_of = run.spec, run.host.bodies, dict[str, str]()
    fetch = await run.host.fetcher_from(spec.url)

    async def fetch_afresh(request: Request) -> Response:
        return await fetch(Request("GET", request.url, request.headers.plus(("Cache-Control", "no-cache"))))

    crawler = Crawler(fetch_afresh, run.host.manners, _BOUNDS)
    shelf = Shelf(run, crawler, parts.pieces, math.inf)

    async def visit(url: str) -> list[str]:
        _, page = await shelf.follow(Request("GET", url, _AS_PAGE), fetch_afresh, is_page=True)
        if page:
            walk = EmbedWalk(bodies, lambda request, embed, frames: shelf.get(request, fetch_afresh))
            await walk.walk(Request("GET", page.url, _AS_PAGE), page)
            page_of.update(dict.fromkeys(walk.found, page.url))
        return []

    try:
        await crawler.walk([spec.url, *spec.pages], visit)
    finally:
        await shelf.close()
    pieces, marks, changed = (parts.pieces if crawler.cut_short else {}) | shelf.pieces, {}, []
    problems = {url: problem for url, problem in shelf.problems.items() if url in pieces}
    for url, piece in sorted(pieces.items()):
        earlier = parts.pieces.get(url)
        if earlier and (earlier.name == piece.name or not piece.size or piece.status != 200):
            pieces[url], marks[url] = earlier if piece.status == 200 else piece, parts.marks[url]
            continue
        marks[url] = await _mark_of(run, piece) or parts.marks.get(url, b"")
        if earlier and marks[url] != parts.marks[url] and url != spec.url:
            changed.append(f"{url}, a part of {page_of[url]}," if url in page_of else url)
    parts.pieces, parts.marks = pieces, marks
    if changed:
        parts.changed, parts.digest = changed, name_of(pack(marks))[:8]
    parts.failures = {url: min(parts.failures.get(url, 0) + 1, LASTING_FAILURES + 1) for url in problems}
    return [
        f"{url} keeps failing. {problems[url]}"
        for url, count in parts.failures.items()
        if count == LASTING_FAILURES
    ]


async def _mark_of(run: Run[Spec], piece: Piece) -> bytes:
    if not piece.headers.is_html or not (body := run.host.bodies.find(piece.name)):
        return piece.name[:8]
    try:
        _, text = await read(body, piece.headers.get("content-type"), piece.url, run.spec.terms.filter)
    except TooSlow:
        raise
    except Unreadable:
        return b""
    return name_of(text.encode())[:8]
