"""Finds what a page's scripts add to it, in Chromium where that is worth its time, and remembers the answers."""

import asyncio
import re
import time
from collections import Counter
from functools import partial

from msgspec import Struct

from artour_core.browsing.calls import steady_address
from artour_core.browsing.sites import site_of
from artour_core.http_cache.cache import Fetcher
from artour_core.http_cache.stored_response import StoredResponse
from artour_core.hypertext.document import parse
from artour_core.hypertext.dom import Document
from artour_core.hypertext.embeds import Embed, Kind
from artour_core.hypertext.embeds.media import media_in
from artour_core.hypertext.filling import fetches_of, is_shell, later_fetches_of, may_run_code, shape_of
from artour_core.hypertext.links import links_for_readers, links_in_scripts, places_in_script
from artour_core.hypertext.mentions import Mention
from artour_core.jobs.embed_requests import EmbedRequests
from artour_core.jobs.embeds import EmbedWalk
from artour_core.jobs.host import Browsing
from artour_core.jobs.package.fetch_cache import FetchCache
from artour_core.rendering.renderer import Absent, Drawing, RenderFailed, Unavailable
from artour_core.storage.bodies import Bodies
from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError, Headers, Request, Response, normal_url, origin_of
from wire_protocol.messages import name_of

_PASSED_ON = ("accept", "origin", "referer")
# Loading takes seconds a page. When this many in a row of one make show nothing new, the rest are spared.
_QUIET_PAGES = 3
_MAX_WRITTEN_OUT = 50
_MAX_OWN_SCRIPT_BYTES = 20_000
_METHOD = b"2"
"""Part of each digest. Change it when pages must be looked at again, because more would be found."""
_TOKEN = re.compile(r""" "[^"\n]*" | '[^'\n]*' | \b[A-Za-z_]\w* """, re.VERBOSE)
_DOTTED = re.compile(r"[a-z][\w-]*(\.[\w-]+)+")
_UTF8 = "text/html; charset=utf-8"
_NOT_RUN = "Its scripts fetch data, and they were not run, because {}."
_LIVE = "Its scripts take live data, which cannot be saved."
_STARVED = "Its scripts ask for their data with a POST, which a package never sends."


class Additions(Struct, array_like=True, omit_defaults=True):
    """What a page's scripts add to what its markup names."""

    digest: bytes = b""
    """Of the page and its scripts."""
    urls: list[str] = []
    """What they fetch."""
    links: dict[str, bool] = {}
    """Each with whether a robot may follow it."""
    embeds: list[tuple[str, Kind]] = []
    """The frames and media that they put in, and the page that they go on to."""
    lack: str = ""
    """Why some of what they add may be missing."""
    is_shell: bool = False


type Fetched = dict[str, Additions]
"""By page."""


class Scripts:
    """Works out each page's additions for one run of a package, and has what the scripts fetch put in its cache."""

    def __init__(
        self, mode: str, browsing: Browsing, bodies: Bodies, fetch_cache: FetchCache, earlier: Fetched
    ) -> None:
        self.fetched: Fetched = {}
        self.problem = ""
        self._mode, self._bodies, self._fetch_cache, self._earlier = mode, bodies, fetch_cache, earlier
        self._browsing = browsing
        self._why_not = "the package has scripts off" if mode == "off" else ""
        self._quiet: Counter[object] = Counter()
        self._usual: dict[object, set[str]] = {}
        """What every page of a make has asked for. Those that are spared lack what of it could not be had."""
        self._links: set[str] = set()
        self._places: dict[bytes, list[str]] = {}
        """By a script's name."""
        self._lock = asyncio.Lock()

    async def additions_to(self, page: StoredResponse, walk: EmbedWalk, fetch: Fetcher) -> Additions:
        embeds, mention = walk.found, walk.mentions.get(page.url, Mention())
        data = self._bodies.find(page.name) or b""
        if not page.headers.is_html or not may_run_code(data):
            return Additions()
        responses = self._fetch_cache.responses
        urls = sorted(url for url, embed in embeds.items() if embed.kind is Kind.SCRIPT)
        scripts = [responses[url] for url in urls if url in responses]
        digest = name_of(
            b"".join([_METHOD, self._mode.encode(), page.name, *sorted(each.name for each in scripts)])
        )
        if not (found := self._earlier.get(page.url)) or found.digest != digest:
            document = await asyncio.to_thread(parse, data, page.headers.get("content-type"))
            if found := await self._by_running(page, data, document, frozenset(urls), fetch):
                found.digest = digest
            else:
                found = await self._by_reading(page, document, scripts)
            found.links = links_in_scripts(document, page.url, self._places_in(page, scripts)) | found.links
            later, is_live = later_fetches_of(document, page.url)
            found.lack = found.lack or _LIVE * is_live
            found.urls = sorted({*found.urls, *later[:_MAX_WRITTEN_OUT]} - embeds.keys() - {page.url})
            found.embeds = [each for each in found.embeds if each[0] not in embeds]
        requests = EmbedRequests(Request("GET", page.url), page.headers)
        for url in found.urls:
            request = requests.request_for(Embed(url, Kind.FRAGMENT, mention=mention))
            await self._fetch_cache.follow(request, fetch)
        self.fetched[page.url] = found
        return found

    def _places_in(self, page: StoredResponse, scripts: list[StoredResponse]) -> list[str]:
        """Where the site's own small scripts send the browser. What a library names need not be on this site."""
        own = [
            e.name for e in scripts if e.size <= _MAX_OWN_SCRIPT_BYTES and site_of(e.url) == site_of(page.url)
        ]
        for name in own:
            if name not in self._places:
                self._places[name] = places_in_script(
                    (self._bodies.find(name) or b"").decode(errors="replace")
                )
        return [place for name in own for place in self._places[name]]

    async def _by_reading(
        self, page: StoredResponse, document: Document, scripts: list[StoredResponse]
    ) -> Additions:
        own = [each for each in scripts if site_of(each.url) == site_of(page.url) or is_shell(document)]
        texts = [(self._bodies.find(each.name) or b"").decode(errors="replace") for each in own]
        urls, has_others = await asyncio.to_thread(fetches_of, document, page.url, texts)
        lack = _NOT_RUN.format(self._why_not) if has_others or len(urls) > _MAX_WRITTEN_OUT else ""
        return Additions(urls=urls[:_MAX_WRITTEN_OUT], lack=lack)

    async def _by_running(
        self, page: StoredResponse, data: bytes, document: Document, urls: frozenset[str], fetch: Fetcher
    ) -> Additions | None:
        """None if there is no Chromium to ask."""
        if self._why_not:
            return None
        make = origin_of(page.url), urls, await asyncio.to_thread(_make_of, document)
        async with self._lock:
            if self._why_not:
                return None
            if self._mode == "auto" and self._quiet[make] >= _QUIET_PAGES:
                return Additions(urls=sorted(self._usual[make] & self._fetch_cache.problems.keys()))
            known = set(self._fetch_cache.responses)
            asked: set[str] = set()
            answer = partial(self._answer, asked, fetch)
            try:
                drawing = await self._browsing.run_scripts(
                    Request("GET", page.url), page.headers, data, answer
                )
                found = await asyncio.to_thread(_additions_in, drawing, document, page.url)
            except Unavailable as error:
                self._why_not = str(error)
                if self._mode == "all" or not isinstance(error, Absent):
                    self.problem = f"What scripts fetch is left out, because {error}."
                return None
            except RenderFailed as error:
                # A page that crashes or never settles still gives what it asked for until then.
                found = Additions(lack=f"Its scripts did not finish: {error}.")
            found.urls = list(asked)
            self._usual[make] = self._usual.get(make, asked) & asked
            has_news = any(url in self._fetch_cache.responses for url in asked - known)
            has_news |= bool(found.lack or found.embeds or found.links.keys() - self._links)
            self._links.update(found.links)
            self._quiet[make] = 0 if has_news else self._quiet[make] + 1
            return found

    async def _answer(self, asked: set[str], fetch: Fetcher, request: Request) -> Response:
        """Answers the browser from the fetch cache, and adds the URL to `asked`."""
        if request.method == "GET":
            if (url := normal_url(request.url)) not in self._fetch_cache.responses:
                # A time stamp may be the page's, or be new at each load. Then the laptop looks for it without.
                asked.add(steady_address(url, time.time()))
            asked.add(url)
            headers = Headers(pair for pair in request.headers if pair[0].lower() in _PASSED_ON)
            stored = await self._fetch_cache.get(Request("GET", url, headers), fetch)
            if stored and (body := await self._bodies.open(stored.name)):
                return Response(stored.status, stored.headers, body)
        raise FetchError(FailureKind.DESTINATION_UNAVAILABLE, "It is not in the package.")


def _additions_in(drawing: Drawing, served: Document, url: str) -> Additions:
    markup, known = drawing.html.encode(errors="replace"), links_for_readers(served, url)
    links = {
        link: may for link, may in links_for_readers(parse(markup, _UTF8), url).items() if link not in known
    }
    embeds = [(embed.url, embed.kind) for embed in media_in(markup, _UTF8, url, Mention())]
    if drawing.leaves_for:
        embeds.append((drawing.leaves_for, Kind.DOCUMENT))
        links[drawing.leaves_for] = True
    # Most pages that post something only count their visitors.
    has_no_text = is_shell(served)
    lack = _STARVED if drawing.is_starved and (has_no_text or fetches_of(served, url, ())[1]) else ""
    return Additions(links=links, embeds=embeds, lack=lack, is_shell=has_no_text)


def _make_of(document: Document) -> frozenset[str]:
    """Its shape, the identifiers in its own code, and the strings that name modules. Other data differs by page."""
    scripts = document.select("script:not([src], [type*=json i])")
    tokens = set(_TOKEN.findall("\n".join(script.text for script in scripts)))
    return shape_of(document) | {
        each for each in tokens if each[0] not in "\"'" or _DOTTED.fullmatch(each[1:-1])
    }
