"""Opens an entry's snapshot as it was, and for a while answers for its embeds as they were."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from artour_core.browsing.sites import site_of
from artour_core.http_cache import rules
from artour_core.http_cache.responses import Saved, storable_fields
from artour_core.hypertext.splice import splice_into_head
from csi.cache.private_cache import PrivateCache
from csi.errors import UserError
from csi.queue.entries import Entry, Role
from csi.queue.queue import Queue
from csi.queue.store import Store
from csi.requests import ClientRequest
from csi.saved.snapshot_url import as_attachment, is_download, snapshot_url
from csi.saved.status_bar import StatusBar
from csi.sign_ins.registry import SignIns
from csi.tickets import Tickets
from wire_protocol.http import Headers, Request, Response, body_of, normal_url, plain

type Splice = Callable[[bytes, Headers], tuple[bytes, Headers]]
"""Is given a page and its header fields, and returns both as they are to be sent."""

_EMBEDS_BOUND_S = 300
_RELOAD_BOUND_S = 30
# Makes the history entry an ordinary GET, so that reloading asks no question and gives today's page.
_FORGET_THE_POST = '<script>history.replaceState(null,"")</script>'


@dataclass(frozen=True)
class _Snapshot:
    entry: Entry
    role: Role
    page: Saved
    splice: Splice | None = None

    @property
    def is_form_result(self) -> bool:
        return self.entry.kind == "write" and self.role == "result"

    @property
    def method(self) -> str:
        """That fetched the page. A form's result may be where it redirected, or its page if it was not sent."""
        verdict = self.entry.details.verdict
        is_reply = self.is_form_result and not (verdict and verdict.page_by_get)
        return self.entry.method if is_reply else "GET"


class Snapshots:
    """A snapshot is a page with its embeds that belongs to an entry, and never changes as the cache does."""

    def __init__(
        self,
        store: Store,
        queue: Queue,
        cache: PrivateCache,
        sign_ins: SignIns,
        tickets: Tickets,
        bar: StatusBar,
    ) -> None:
        self._store, self._queue, self._cache = store, queue, cache
        self._tickets, self._bar = tickets, bar
        self._sign_ins = sign_ins
        self._on_screen: dict[str, tuple[_Snapshot, float]] = {}
        """By site: whose embeds are being asked for, and until when."""
        self._reloading: dict[str, tuple[_Snapshot, float]] = {}

    def address(self, entry: Entry, role: Role = "result", splice: Splice | None = None) -> str:
        """Where to send the browser. Whoever has the address can open the snapshot."""
        return self._address(self._snapshot(entry, role, splice))

    def bind(self, entry: Entry) -> None:
        """Makes the next navigation to a queued GET's URL open its result, for its stand-in to reload into."""
        self._reloading[entry.url] = self._snapshot(entry, "result"), time.monotonic() + _RELOAD_BOUND_S

    async def respond(self, request: ClientRequest) -> Response | None:
        if request.method != "GET" or not (self._on_screen or self._reloading):
            return None
        url = normal_url(request.url)
        for bound in (self._on_screen, self._reloading):
            for key in [key for key, (_, until) in bound.items() if until < time.monotonic()]:
                del bound[key]
        if (
            request.is_navigation
            and url in self._reloading
            and self._is_author(self._reloading[url][0], request)
        ):
            snapshot = self._reloading.pop(url)[0]
            if snapshot.page.url == url and not is_download(snapshot.page):
                return await self._open(request, snapshot)
            return plain(303, "It has arrived.", ("Location", self._address(snapshot)))
        for snapshot, _ in reversed(self._on_screen.values()):
            if embed := self._embed_of(snapshot, request):
                return await self._answer(request, embed, "no-store")
        if request.is_navigation:
            self._on_screen.pop(request.site, None)
        return None

    def _snapshot(self, entry: Entry, role: Role, splice: Splice | None = None) -> _Snapshot:
        if page := self._store.page_of(entry, role):
            return _Snapshot(entry, role, page, splice)
        raise UserError(f"Entry {entry.id} has no saved {role} to open.")

    def _address(self, snapshot: _Snapshot) -> str:
        return snapshot_url(self._tickets, snapshot.page, lambda request: self._open(request, snapshot))

    async def _open(self, request: ClientRequest, snapshot: _Snapshot) -> Response | None:
        entry, page = snapshot.entry, snapshot.page
        # Going back to a posted page needs the browser's copy of it, which answers nothing else.
        caching = "private, no-cache" if request.method == "POST" else "no-store"
        response = self._store.get(entry.id) and await self._answer(request, page, caching)
        if not response:
            return None
        if snapshot.role == "result":
            await self._queue.mark_read(entry.id)
        if is_download(page):
            return as_attachment(response, page)
        self._on_screen.pop(site_of(page.url), None)
        self._on_screen[site_of(page.url)] = snapshot, time.monotonic() + _EMBEDS_BOUND_S
        if self._has_outdated_embeds(snapshot):
            # The browser would take the newer ones from its own cache without asking.
            response.headers = response.headers.plus(("Clear-Site-Data", '"cache"'))
        if page.headers.is_html and (data := self._cache.bodies.find(page.name)):
            self._cache.note_shown(replace(request, method=snapshot.method), page)
            data, headers = _spliced(snapshot, request, data, response.headers)
            response = Response(
                page.status, headers.with_value("Content-Length", str(len(data))), body_of(data)
            )
        return response if snapshot.splice else self._bar.on_copy(request, response, page)

    async def _answer(self, request: ClientRequest, part: Saved, caching: str) -> Response | None:
        unconditional = Request("GET", request.url, request.headers.without(*rules.CONDITIONALS))
        headers = storable_fields(part.headers).without("expires", "etag", "last-modified")
        part = replace(part, headers=headers.with_value("Cache-Control", caching))
        return await self._cache.answer(unconditional, part, "hit; detail=snapshot")

    def _embed_of(self, snapshot: _Snapshot, request: ClientRequest) -> Saved | None:
        page_url = snapshot.page.url
        if normal_url(request.url) in (page_url, normal_url(snapshot.entry.url)):
            return None
        if request.initiator not in (None, site_of(page_url)):
            return None
        referrer = request.headers.get("referer")
        is_its_own = referrer == page_url or (
            referrer and self._store.part(snapshot.entry.id, snapshot.role, referrer)
        )
        if request.site == site_of(page_url) and not is_its_own and not self._is_author(snapshot, request):
            return None
        embed = self._store.part(snapshot.entry.id, snapshot.role, request.url)
        if embed and embed.headers.media_type.startswith("image/") and not request.shows_image:
            # It may be reduced, or stand in for another size.
            return None
        if embed and request.is_navigation:
            # Over plain http a frame looks like a navigation.
            may_be_frame = (
                "sec-fetch-dest" not in request.headers and request.headers.get("referer") == page_url
            )
            return embed if may_be_frame and embed.status == 200 else None
        return embed

    def _is_author(self, snapshot: _Snapshot, request: ClientRequest) -> bool:
        """Whether the request is of the sign-in that the snapshot was fetched under, if it was under any."""
        entry = snapshot.entry
        return self._sign_ins.sign_in_of(entry.site, entry.details.author) in (
            "",
            request.sign_in,
            request.chosen,
        )

    def _has_outdated_embeds(self, snapshot: _Snapshot) -> bool:
        sql = """SELECT 1 FROM parts JOIN responses USING (url)
            WHERE entry_id = ? AND role = ? AND url != ? AND responses.name != parts.name LIMIT 1"""
        return bool(self._cache.db.value(sql, snapshot.entry.id, snapshot.role, snapshot.page.url))


def _spliced(
    snapshot: _Snapshot, request: ClientRequest, data: bytes, headers: Headers
) -> tuple[bytes, Headers]:
    if snapshot.splice:
        return snapshot.splice(data, headers)
    has_policy = any(name.lower().startswith("content-security-policy") for name, _ in headers)
    if request.method == "POST" and not snapshot.is_form_result and not has_policy:
        data = splice_into_head(data, headers.get("content-type"), _FORGET_THE_POST)
    return data, headers
