"""Decides which pages are worth loading in Chromium to see what their scripts fetch, and remembers the answers."""

import asyncio
import re
from collections import Counter
from functools import partial

from artour_core.http_cache.cache import Fetcher
from artour_core.http_cache.stored_response import StoredResponse
from artour_core.hypertext.document import parse
from artour_core.hypertext.embeds import Embed, Kind
from artour_core.jobs.host import Browsing
from artour_core.jobs.package.fetch_cache import FetchCache
from artour_core.rendering.renderer import Absent, RenderFailed, Unavailable
from artour_core.storage.bodies import Bodies
from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError, Headers, Request, Response, normal_url, origin_of
from wire_protocol.messages import name_of

type Fetched = dict[str, tuple[bytes, list[str]]]
"""By page: a digest of it and its scripts, and the URLs that they asked for."""

_PASSED_ON = ("accept", "origin", "referer")
# Loading takes seconds a page. When this many in a row with the same scripts show nothing new, the rest are spared.
_QUIET_PAGES = 3
_TOKEN = re.compile(r""" "[^"\n]*" | '[^'\n]*' | \b[A-Za-z_]\w* """, re.VERBOSE)
_DOTTED = re.compile(r"[a-z][\w-]*(\.[\w-]+)+")


class Scripts:
    def __init__(
        self, mode: str, browsing: Browsing, bodies: Bodies, fetch_cache: FetchCache, earlier: Fetched
    ) -> None:
        self.fetched: Fetched = {}
        self.problem = ""
        self._mode, self._bodies, self._fetch_cache, self._earlier = mode, bodies, fetch_cache, earlier
        self._browsing = browsing
        self._is_unavailable = False
        self._quiet: Counter[tuple[str, frozenset[str], frozenset[str]]] = Counter()
        self._lock = asyncio.Lock()

    async def fetched_by(self, page: StoredResponse, embeds: dict[str, Embed], fetch: Fetcher) -> list[str]:
        """What the page's scripts ask for beyond its embeds. It goes into the fetch cache."""
        data = self._bodies.find(page.name) or b""
        if self._mode == "off" or b"<script" not in data.lower():
            return []
        scripts = frozenset(url for url, embed in embeds.items() if embed.kind is Kind.SCRIPT)
        names = sorted(
            self._fetch_cache.responses[url].name for url in scripts & self._fetch_cache.responses.keys()
        )
        digest = name_of(b"".join([self._mode.encode(), page.name, *names]))
        earlier_digest, urls = self._earlier.get(page.url, (b"", []))
        if digest == earlier_digest:
            for url in urls:
                await self._fetch_cache.get(Request("GET", url, Headers([("accept", "*/*")])), fetch)
        elif (loaded := await self._load(page, data, scripts, fetch)) is not None:
            urls = sorted(loaded - embeds.keys() - {page.url})
        else:
            return []
        self.fetched[page.url] = digest, urls
        return urls

    async def _load(
        self, page: StoredResponse, data: bytes, urls: frozenset[str], fetch: Fetcher
    ) -> set[str] | None:
        """None if there is no Chromium to ask."""
        if self._is_unavailable:
            return None
        names = await asyncio.to_thread(_inline_names, data, page.headers.get("content-type"))
        scripts = origin_of(page.url), urls, names
        async with self._lock:
            if self._is_unavailable:
                return None
            if self._mode == "auto" and self._quiet[scripts] >= _QUIET_PAGES:
                return set()
            known = set(self._fetch_cache.responses)
            asked: set[str] = set()
            answer = partial(self._answer, asked, fetch)
            try:
                await self._browsing.run_scripts(Request("GET", page.url), page.headers, data, answer)
            except Unavailable as error:
                self._is_unavailable = True
                if self._mode == "all" or not isinstance(error, Absent):
                    self.problem = f"What scripts fetch is left out, because {error}."
                return None
            except RenderFailed:
                # A page that crashes or never settles still gives what it asked for until then.
                pass
            has_news = any(url in self._fetch_cache.responses for url in asked - known)
            self._quiet[scripts] = 0 if has_news else self._quiet[scripts] + 1
            return asked

    async def _answer(self, asked: set[str], fetch: Fetcher, request: Request) -> Response:
        """Answers the browser from the fetch cache, and adds the URL to `asked`."""
        if request.method == "GET":
            asked.add(url := normal_url(request.url))
            headers = Headers(pair for pair in request.headers if pair[0].lower() in _PASSED_ON)
            stored = await self._fetch_cache.get(Request("GET", url, headers), fetch)
            if stored and (body := await self._bodies.open(stored.name)):
                return Response(stored.status, stored.headers, body)
        raise FetchError(FailureKind.DESTINATION_UNAVAILABLE, "It is not in the package.")


def _inline_names(data: bytes, content_type: str) -> frozenset[str]:
    """The identifiers in a page's own code, and the strings that name modules. Other data differs on every page."""
    scripts = parse(data, content_type).select("script:not([src], [type*=json i])")
    tokens = set(_TOKEN.findall("\n".join(script.text for script in scripts)))
    return frozenset(token for token in tokens if token[0] not in "\"'" or _DOTTED.fullmatch(token[1:-1]))
