"""Brings the chunks that a kept site's scripts would load later, so that its other views open offline too.

They are found as webpack, Vite, Rollup and esbuild name them.
"""

import asyncio
from contextlib import suppress

from cachetools import LRUCache

from artour_core.browsing.sites import site_of
from artour_core.http_cache.responses import Saved, unpack_headers
from artour_core.hypertext.embeds.chunks import Outline, chunks_of, outline_of
from artour_core.storage.database import StoreError
from csi.cache.catalog import Catalog
from csi.cache.private_cache import PrivateCache
from csi.queue.queue import Queue
from csi.requests import ClientRequest
from wire_protocol.http import Headers, Request, normal_url

MAX_CHUNKS_PER_PAGE = 2000
_QUIET_S = 2
_UNSEARCHED = """
SELECT responses.*, pages.url AS page_url, pages.site AS page_site, pages.fields FROM sites
JOIN pages USING (site) JOIN embeds ON page_url = pages.url JOIN responses ON responses.url = embeds.url
WHERE is_kept AND status = 200 AND responses.url GLOB '*.*js*'
    AND NOT EXISTS (SELECT 1 FROM searched_scripts WHERE name = responses.name AND site = pages.site)
GROUP BY responses.name, pages.site"""
_SCRIPTS_OF_PAGE = """
SELECT responses.* FROM embeds JOIN responses USING (url) WHERE page_url = ? AND status = 200 AND url GLOB '*.*js*'"""


class Bundles:
    """Searches each script of a kept page once, and queues what it names as refreshes, which budgets govern."""

    def __init__(self, cache: PrivateCache, catalog: Catalog, queue: Queue) -> None:
        self._cache, self._db, self._catalog, self._queue = cache, cache.db, catalog, queue
        self._stirred = asyncio.Event()
        self._lock = asyncio.Lock()
        self._outlines: LRUCache[bytes, Outline] = LRUCache(2 * MAX_CHUNKS_PER_PAGE)
        cache.on_body.append(self._note)

    async def run(self) -> None:
        while True:
            with suppress(StoreError):
                await self.search()
            await self._stirred.wait()
            # What the browser is about to load by itself need not be queued.
            await asyncio.sleep(_QUIET_S)
            self._stirred.clear()

    async def search(self) -> None:
        async with self._lock:
            if self._cache.kept_sites:
                await self._catalog.settle()
                for row in await self._db.scan(_UNSEARCHED):
                    await self._search(Saved.from_row(row), row["page_url"], unpack_headers(row["fields"]))

    def _note(self, request: ClientRequest, saved: Saved, is_stored: bool) -> None:
        if (
            is_stored
            and self._cache.kept_sites
            and (saved.headers.is_html or "script" in saved.headers.media_type)
        ):
            self._stirred.set()

    async def _search(self, script: Saved, page_url: str, page_fields: Headers) -> None:
        site, source = site_of(page_url), await self._source_of(script)
        urls = await asyncio.to_thread(chunks_of, source, script.url, page_url)
        self._outlines[script.name] = outline = await asyncio.to_thread(outline_of, source)
        if outline.asked or outline.runtime:
            urls = list(dict.fromkeys([*urls, *await self._named_by_id(outline.bundle, page_url)]))
        room = MAX_CHUNKS_PER_PAGE - self._db.value(
            "SELECT count(*) FROM embeds WHERE page_url = ?", page_url
        )
        urls = [normal_url(url) for url in urls if site_of(url) == site_of(script.url)][: max(room, 0)]
        lacking = [url for url in urls if not self._cache.responses.of_url(url)]
        fields = [
            (name, page_fields.get(name)) for name in ("user-agent", "accept-language") if name in page_fields
        ]
        headers = Headers(
            [*fields, ("accept", "*/*"), ("accept-encoding", "gzip, br, zstd"), ("referer", page_url)]
        )
        if lacking:
            await self._queue.add(
                [self._queue.new_entry(Request("GET", url, headers), is_refresh=True) for url in lacking]
            )
        await self._db.write(
            ("INSERT OR IGNORE INTO embeds VALUES (?, ?, NULL)", [(page_url, url) for url in urls]),
            (
                "INSERT OR IGNORE INTO searched_scripts SELECT ?, name FROM bodies WHERE name = ?",
                (site, script.name),
            ),
        )

    async def _named_by_id(self, bundle: str, page_url: str) -> list[str]:
        """One script of a bundle may ask for a chunk, a second say what its name is, and a third be it."""
        outlines = {}
        for script in map(Saved.from_row, await self._db.scan(_SCRIPTS_OF_PAGE, page_url)):
            if not (outline := self._outlines.get(script.name)):
                outline = await asyncio.to_thread(outline_of, await self._source_of(script))
                self._outlines[script.name] = outline
            if outline.bundle == bundle:
                outlines[script.url] = outline
        held = {chunk for each in outlines.values() for chunk in each.held}
        lacking = sorted({chunk for each in outlines.values() for chunk in each.asked} - held)
        return [
            chunk
            for url, each in outlines.items()
            if each.runtime
            for chunk in chunks_of(each.runtime, url, page_url, lacking)
        ]

    async def _source_of(self, script: Saved) -> str:
        if "script" not in script.headers.media_type or not (
            file := await self._cache.bodies.open_file(script.name)
        ):
            return ""
        with file:
            return (await asyncio.to_thread(file.read)).decode("latin-1")
