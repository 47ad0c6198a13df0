"""Keeps the list of saved pages, with their titles and embeds, without ever delaying a request.

Embeds are known two ways. Reading the page finds what it names, even if the browser took that from its own
cache. Watching the browser finds what scripts load.
"""

import asyncio
import json
import logging
import time
from collections import deque
from contextlib import suppress

from cachetools import LRUCache

from artour_core.http_cache import rules
from artour_core.http_cache.responses import Saved, pack_headers
from artour_core.storage.database import Statement, StoreError
from csi.cache.private_cache import PrivateCache, has_password_in
from csi.cache.reading import Reading, read
from csi.events import Events
from csi.requests import ClientRequest
from csi.sign_ins.credentials import stripped
from wire_protocol.http import Request, normal_url, origin_of

log = logging.getLogger(__name__)

COUNT_MISSING = (
    "SELECT count(*) FROM json_each(needs) WHERE NOT EXISTS (SELECT 1 FROM responses WHERE url = value)"
)
"""A subquery for a row of `pages`: how many of the embeds that it needs are not saved."""

LACKS_DATA = "coalesce(iif(unsaved_bytes IS NULL, text_chars < 20, unsaved_bytes > text_chars), 0)"
"""For a row of `pages`: whether most of what it shows comes from reads that are not saved, or were never made."""

_OPENING_S = 20
_QUIET_S = 0.5
_MAX_DELAYS = 20
_RECENT_PAGES = 200
_MAX_SEEN = 2000
_ORPHANS = """DELETE FROM embeds WHERE page_url IN (
    SELECT page_url FROM embeds EXCEPT SELECT url FROM responses EXCEPT SELECT url FROM url_pins)"""


class Catalog:
    """Fills the tables `pages` and `embeds` from what passes through the cache, when browsing is quiet."""

    def __init__(self, cache: PrivateCache, events: Events) -> None:
        self._db, self._cache = cache.db, cache
        self._events = events
        self._recent: deque[str] = deque(maxlen=_RECENT_PAGES)
        """The pages that were opened last, oldest first."""
        self._unread: dict[str, Saved] = {}
        self._seen: deque[tuple[str, str]] = deque(maxlen=_MAX_SEEN)
        """Pages, each with a URL that the browser asked for on its behalf and that may yet be saved."""
        self._script_at: LRUCache[str, float] = LRUCache(_RECENT_PAGES)
        """When each page last got a script. On a slow link its reads begin minutes after the page itself came."""
        self._stirred = asyncio.Event()
        self._lock = asyncio.Lock()
        cache.on_body.append(self._note_body)

    def add(self, request: Request, saved: Saved) -> None:
        """Lists a stored response as a page."""
        headers = stripped(request.headers).without(*rules.CONDITIONALS)
        if has_password_in(headers.get("referer")):
            headers = headers.without("referer")
        sql = """INSERT INTO pages (url, site, name, saved_at, fields)
            SELECT url, site, name, received_at, ? FROM responses WHERE url = ? AND name = ? LIMIT 1
            ON CONFLICT (url)
            DO UPDATE SET is_read = is_read AND name = excluded.name, name = excluded.name,
                saved_at = excluded.saved_at, fields = excluded.fields"""
        self._db.write_later((sql, (pack_headers(headers), saved.url, saved.name)))
        self._stirred.set()

    def note_request(self, request: ClientRequest) -> None:
        if request.method != "GET":
            return
        url = normal_url(request.url)
        if request.is_navigation:
            self._note_page(url)
        elif _may_be_embed(request) and (page := self._page_behind(request)):
            self._seen.append((page, url))
            self._stirred.set()

    def note_hit(self, request: ClientRequest, saved: Saved) -> None:
        """A page that was pushed after a redirect, or fetched by a script, is first opened from the cache."""
        if _is_page(request, saved):
            if not self._is_listed(saved.url):
                self.add(request, saved)
            self._note_opened(saved.url)

    def lacks_embeds(self, url: str) -> bool:
        return bool(self._db.value(f"SELECT ({COUNT_MISSING}) FROM pages WHERE pages.url = ?", url))

    async def run(self) -> None:
        self._db.write_later((_ORPHANS, ()))
        while True:
            with suppress(StoreError):
                await self.settle()
            await self._stirred.wait()
            for _ in range(_MAX_DELAYS):
                self._stirred.clear()
                await asyncio.sleep(_QUIET_S)
                if not self._stirred.is_set():
                    break

    async def settle(self) -> None:
        """Catches up with all that has been saved so far."""
        async with self._lock:
            # Writes go in order, so this waits for those that `add` began.
            await self._db.write()
            await self._write_seen()
            while self._unread:
                await self._read(self._unread.popitem()[1])
            is_changed = False
            for url, name in self._db.rows("SELECT url, name FROM pages WHERE NOT is_read"):
                if copy := next((s for s in self._cache.responses.of_url(url) if s.name == name), None):
                    await self._read(copy)
                    is_changed = True
            if is_changed:
                self._events.publish("saved")

    def _note_body(self, request: ClientRequest, saved: Saved, is_stored: bool) -> None:
        if has_password_in(saved.url):
            return
        if "script" in saved.headers.media_type and (page := self._page_behind(request)):
            self._script_at[page] = time.time()
        if _is_page(request, saved):
            self._note_page(saved.url)
            if request.method == "GET":
                self.add(request, saved)
                self._note_opened(saved.url)
            if saved.headers.is_html and rules.is_no_store(request.headers, saved.headers) and not is_stored:
                # It is in memory only, but a form that is filled in on it takes its embeds along.
                self._unread[saved.url] = saved
        elif request.is_call and self._is_unsaved_read(request, saved):
            self._note_unsaved(request, saved.size)
        elif is_stored and saved.status == 200 and self._is_listed(saved.url):
            # A script or a frame has fetched a newer version of a listed page.
            sql = "UPDATE pages SET is_read = is_read AND name = ?1, name = ?1, saved_at = ?2 WHERE url = ?3"
            self._db.write_later((sql, (saved.name, saved.received_at, saved.url)))
        elif is_stored and saved.headers.media_type == "text/css":
            sql = """UPDATE pages SET is_read = 0 WHERE url IN (SELECT page_url FROM embeds WHERE url = ?)
                AND url IN (SELECT value FROM json_each(?))"""
            self._db.write_later((sql, (saved.url, json.dumps(list(self._recent)[-5:]))))
        self._stirred.set()

    def _note_opened(self, url: str) -> None:
        """Begins the count of what its scripts read, unless it came through the queue and is not on screen."""
        if (
            self._is_opening(url, time.time())
            and self._db.value("SELECT unsaved_bytes FROM pages WHERE url = ?", url) != 0
        ):
            self._db.write_later(("UPDATE pages SET unsaved_bytes = 0 WHERE url = ?", (url,)))

    def _is_opening(self, url: str, at: float) -> bool:
        shown = self._cache.shown(url)
        return shown is not None and at - max(shown.shown_at, self._script_at.get(url, 0)) < _OPENING_S

    def _is_unsaved_read(self, request: ClientRequest, saved: Saved) -> bool:
        call = request.call
        if saved.status != 200 or request.initiator is not None or (call and call.intent != "read"):
            return False
        return (
            request.method != "GET"
            or bool(call and call.changes_with_time)
            or not self._cache.responses.of_url(saved.url)
        )

    def _note_unsaved(self, request: ClientRequest, size: int) -> None:
        page = self._page_behind(request)
        if page and self._is_opening(page, request.call.now if request.call else time.time()):
            sql = "UPDATE pages SET unsaved_bytes = max(coalesce(unsaved_bytes, 0), ?) WHERE url = ?"
            self._db.write_later((sql, (size, page)))

    def _is_listed(self, url: str) -> bool:
        return bool(self._db.value("SELECT 1 FROM pages WHERE url = ?", url))

    def _note_page(self, url: str) -> None:
        if url in self._recent:
            self._recent.remove(url)
        self._recent.append(url)

    def _page_behind(self, request: Request) -> str | None:
        referrer = request.headers.get("referer")
        if not referrer.startswith(("http://", "https://")):
            return None
        origin, page = origin_of(referrer), normal_url(referrer)
        if page in self._recent and (page != f"{origin}/" or origin == origin_of(request.url)):
            return page
        # The referrer is a stylesheet, or was cut to its origin, or changed by a script.
        return next((url for url in reversed(self._recent) if url.startswith(f"{origin}/")), None)

    async def _write_seen(self) -> None:
        seen = {(page, url) for page, url in self._seen if page != url and not has_password_in(page)}
        rows = {row for row in seen if self._db.value("SELECT 1 FROM responses WHERE url = ?", row[1])}
        self._seen = deque((row for row in self._seen if row not in rows), _MAX_SEEN)
        if rows:
            await self._db.write(("INSERT OR IGNORE INTO embeds VALUES (?, ?, NULL)", list(rows)))

    async def _read(self, saved: Saved) -> None:
        try:
            reading = await read(self._cache, saved)
        except Exception:
            # Left unread, it would fail every later `settle`, and queueing a form waits for one.
            log.exception("A saved page could not be read for its embeds")
            reading = Reading()
        rows = [
            (saved.url, url, other)
            for url, other in reading.embeds.items()
            if not has_password_in(url) and not has_password_in(other or "")
        ]
        needs = json.dumps(sorted(url for url in reading.needs if not has_password_in(url)))
        outdated = """DELETE FROM embeds WHERE page_url = ?1
            AND url IN (SELECT value FROM pages, json_each(needs) WHERE pages.url = ?1)"""
        update = (
            "UPDATE pages SET title = ?, needs = ?, text_chars = ?, is_read = 1 WHERE url = ? AND name = ?"
        )
        statements: list[Statement] = [
            (outdated, (saved.url,)),
            ("REPLACE INTO embeds VALUES (?, ?, ?)", list(rows)),
            (update, (reading.title, needs, reading.text_chars, saved.url, saved.name)),
        ]
        await self._db.write(*statements)


def _is_page(request: ClientRequest, saved: Saved) -> bool:
    return saved.status == 200 and request.is_navigation


def _may_be_embed(request: ClientRequest) -> bool:
    is_guess = "sec-purpose" in request.headers or "purpose" in request.headers
    return not is_guess and request.purpose != "report"
