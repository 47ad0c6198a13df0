"""What one device holds, and so what a body can be coded against.

The ledger may be wrong in either direction, at the price of bytes or of a recall. A body counts as held once its
last byte has been handed to a connection, and before that only for what follows it on the same stream.
"""

import asyncio
import struct
import threading
import time
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from weakref import WeakSet

from cachetools import LRUCache, cached

from artour_core.browsing.sites import destination_of, foreign_initiator, site_of
from artour_core.browsing.uploads import RecentUploads
from artour_core.http_cache import rules
from artour_core.http_cache.cache import MIN_BASE_BYTES, is_secret
from artour_core.runtime.tasks import Tasks
from artour_core.storage.bodies import Bodies, name_range
from artour_core.storage.database import Database, StoreError
from ssi.carriers import Carriers
from wire_protocol.coding.coders import MAX_BASES
from wire_protocol.coding.similarity import SKETCH_BYTES, most_similar, sketch
from wire_protocol.http import Body, Headers, Request, normal_url
from wire_protocol.messages import NAME_BYTES, REF_BYTES
from wire_protocol.parties import person_in
from wire_protocol.streams import Stream
from wire_protocol.transfer import Base

_RECENT = 256
_CANDIDATES = 600
_SKETCHES = 4096
_VERSIONS_PER_URL = 3
_PLACES_PER_BODY = 50
_COLUMNS = "site, url, name, kind, sketch, is_personal, fresh_until, party"
_TEXT_KINDS = ("html", "css", "script", "json", "xml", "text")


@dataclass(slots=True)
class Held:
    site: str
    url: str
    name: bytes
    kind: str
    sketch: bytes
    is_personal: bool
    fresh_until: float
    party: str
    stream: Stream | None = None
    """The stream that it is still waiting on."""

    def is_for(self, party: str) -> bool:
        """A personal body serves its own sign-in, and one that was sent to no sign-in serves all of that person's."""
        return not self.is_personal or self.party in (party, person_in(party))


@dataclass(frozen=True, slots=True)
class Sent:
    name: bytes
    data: bytes | None = None
    """None if it is too large to be a base."""
    sketch: bytes = b""
    is_kept: bool = False
    """The user asked to keep it, so the device stores it whatever its headers say."""


def kind_of(headers: Headers) -> str:
    """Which bodies are worth comparing. Empty for those that are compressed already."""
    media_type = headers.media_type or "text"
    return "" if "content-encoding" in headers else next((k for k in _TEXT_KINDS if k in media_type), "")


def fresh_until(status: int, headers: Headers) -> float:
    now = time.time()
    return now + rules.lifetime_s(status, headers, now) - rules.age_s(headers, now, now)


def _is_personal(request: Request, headers: Headers) -> bool:
    """Whether a body may serve as a base only for its own sign-in, and only on its own site's pages.

    Sites mark a script `private` just to keep it out of shared caches. If another site's page was given it with
    nothing to say who asked, any page could load and run it, so it holds nobody's secret.
    """
    if request.method != "GET":
        return True
    is_embedded_script = destination_of(request) == "script" and foreign_initiator(request) is not None
    if is_embedded_script and rules.is_anonymous(request) and "set-cookie" not in headers:
        return False
    return rules.is_personal_reply(request, headers)


class Ledger:
    """Records which bodies were sent to one device, so that later ones can cross as differences from them."""

    def __init__(self, db: Database, bodies: Bodies, tasks: Tasks, device_id: int) -> None:
        self._db, self._bodies, self._tasks, self._device_id = db, bodies, tasks, device_id
        # Secret bodies are listed only here, and so are those still on their way.
        self._recent: deque[Held] = deque(maxlen=_RECENT)
        self._commits: WeakSet[asyncio.Task[None]] = WeakSet()
        self._carriers = Carriers()
        self.uploads = RecentUploads()

    def newest(self, url: str, party: str) -> Held | None:
        url = normal_url(url)
        recent = [held for held in reversed(self._recent) if held.url == url and not held.stream]
        return next(
            (
                held
                for held in recent + self._stored("url = ?", url, limit=_PLACES_PER_BODY)
                if held.is_for(party)
            ),
            None,
        )

    @asynccontextmanager
    async def sending(self, request: Request, stream: Stream, name: bytes) -> AsyncIterator[bool]:
        """Goes around the sending of a body, and gives whether the device holds it, so that its name is enough.

        Any party's body will do: the site has just given this party the very same bytes.
        """
        site = site_of(request.url)
        await self._carriers.wait_for_others(site, name, stream)
        known = [held for held in self._recent if held.name == name]
        known += self._stored("name = ?", name, limit=_PLACES_PER_BODY)
        is_held = bool(self._reachable(request, stream, known))
        with nullcontext() if is_held else self._carriers.carrying(site, name, stream):
            yield is_held

    async def bases_for(
        self, request: Request, headers: Headers, stream: Stream, outline: bytes
    ) -> list[Base]:
        """The URL's previous version, then the site's bodies that best cover the one with this sketch."""
        url, kind = normal_url(request.url), kind_of(headers)
        versions = self._stored("url = ?", url, limit=_PLACES_PER_BODY)[::-1] + [
            held for held in self._recent if held.url == url
        ]
        chosen = [held.name for held in self._usable(request, stream, versions)[-1:]]
        if kind:
            recent = [held for held in self._usable(request, stream, list(self._recent)) if held.kind]
            alike = {held.name: held.sketch for held in recent if held.kind == kind}
            sketches = self._stored_sketches(request, stream.party, kind) | alike
            if not sketches:
                # The site's first body of a kind still shares words with those of other kinds.
                sketches = {held.name: held.sketch for held in recent}
            names = list(sketches)
            if len(names) > 1:
                compare = partial(most_similar, outline, list(sketches.values()))
                names = [names[i] for i in await stream.conversation.pace.worker.run(compare, is_brief=True)]
            chosen += names
        found = ((name, self._bodies.find(name)) for name in dict.fromkeys(chosen))
        return [Base(name[:REF_BYTES], data) for name, data in found if data][:MAX_BASES]

    def note(self, request: Request, status: int, headers: Headers, stream: Stream, body: Sent) -> None:
        """Records a body that has just been queued on `stream`."""
        is_cached = request.method == "GET" and status != 206
        entry = Held(
            site_of(request.url),
            normal_url(request.url),
            body.name,
            kind_of(headers) if body.sketch else "",
            body.sketch,
            _is_personal(request, headers),
            fresh_until(status, headers) if is_cached else 0,
            stream.party,
            stream,
        )
        is_durable = body.is_kept or not is_secret(request, headers)
        if body.data is not None:
            if len(body.data) < MIN_BASE_BYTES and not entry.fresh_until > time.time():
                return
            self._bodies.remember(body.data)
        self._recent.append(entry)

        def sent() -> None:
            entry.stream = None
            if is_durable:
                self._commits.add(self._tasks.start(self._commit(entry, body.data)))

        stream.when_sent(sent)

    def freshen(self, url: str, party: str, not_modified: Headers) -> None:
        if held := self.newest(url, party):
            held.fresh_until = fresh_until(200, not_modified)
            sql = "UPDATE ledger SET fresh_until = ? WHERE device_id = ? AND url = ? AND name = ?"
            self._db.write_later((sql, (held.fresh_until, self._device_id, held.url, held.name)))

    def forget(self, refs: list[bytes]) -> None:
        gone = set(refs)
        self._recent = deque((held for held in self._recent if held.name[:REF_BYTES] not in gone), _RECENT)
        sql = "DELETE FROM ledger WHERE device_id = ? AND name BETWEEN ? AND ?"
        self._db.write_later((sql, [(self._device_id, *name_range(ref)) for ref in gone]))

    async def forget_recent(self, is_chosen: Callable[[str], bool]) -> None:
        """Forgets what only memory lists of the chosen sites, and waits for the rest to be in the database."""
        self._recent = deque((held for held in self._recent if not is_chosen(held.site)), _RECENT)
        if self._commits:
            await asyncio.wait(list(self._commits))

    def holdings(self, site: str) -> "SiteHoldings":
        return SiteHoldings(self, self._bodies, site)

    def name_at(self, site: str, ref: bytes) -> bytes | None:
        """The name that starts with `ref`, of a body that the device was sent from this site."""
        # The plus keeps SQLite to the index of names.
        stored = self._stored("name BETWEEN ? AND ? AND +site = ?", *name_range(ref), site, limit=1)
        known = (held.name for held in [*self._recent, *stored] if held.site == site)
        return next((name for name in known if name.startswith(ref)), None)

    def _usable(self, request: Request, stream: Stream, known: list[Held]) -> list[Held]:
        return [held for held in self._reachable(request, stream, known) if held.is_for(stream.party)]

    def _reachable(self, request: Request, stream: Stream, known: list[Held]) -> list[Held]:
        # Another site could learn about a private body from how well it shortens one of its own choosing.
        site, is_foreign = site_of(request.url), foreign_initiator(request) is not None
        return [
            held
            for held in known
            if held.site == site and held.stream in (None, stream) and not (is_foreign and held.is_personal)
        ]

    def _stored(self, condition: str, *values: object, limit: int) -> list[Held]:
        sql = f"SELECT {_COLUMNS} FROM ledger WHERE device_id = ? AND {condition} ORDER BY rowid DESC LIMIT ?"
        return [Held(*row) for row in self._db.rows(sql, self._device_id, *values, limit)]

    def _stored_sketches(self, request: Request, party: str, kind: str) -> dict[bytes, bytes]:
        """By name, oldest first, of those that `_usable` would let through."""
        # As one value, because sqlite3 gives up the interpreter's lock for each row and may wait long to have it back.
        # In hex, because SQLite 3.34 ends a concatenation at its first zero byte.
        sql = """SELECT group_concat(hex(name) || hex(sketch), '') FROM (SELECT name, sketch FROM ledger
            WHERE device_id = ? AND site = ? AND kind = ? AND (NOT is_personal OR (? AND party IN (?, ?)))
            ORDER BY rowid DESC LIMIT ?)"""
        is_own = foreign_initiator(request) is None
        packed = self._db.value(
            sql, self._device_id, site_of(request.url), kind, is_own, party, person_in(party), _CANDIDATES
        )
        return dict(
            reversed(list(struct.iter_unpack(f"{NAME_BYTES}s{SKETCH_BYTES}s", bytes.fromhex(packed or ""))))
        )

    async def _commit(self, held: Held, data: bytes | None) -> None:
        row = held.site, held.url, held.name, held.kind, held.sketch, held.is_personal, held.fresh_until
        insert = "REPLACE INTO ledger VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", (self._device_id, *row, held.party)
        prune = """DELETE FROM ledger WHERE device_id = ?1 AND url = ?2 AND party = ?4 AND rowid NOT IN
            (SELECT rowid FROM ledger WHERE device_id = ?1 AND url = ?2 AND party = ?4 ORDER BY rowid DESC LIMIT ?3)"""
        statements = insert, (prune, (self._device_id, held.url, _VERSIONS_PER_URL, held.party))
        with suppress(StoreError):
            if data is None or self._bodies.size_of(held.name) is not None:
                await self._db.write(*statements)
            else:
                await self._bodies.save(self._bodies.draft(data), held.site, *statements, expendable=True)


async def sketch_of(name: bytes, data: bytes, headers: Headers, stream: Stream) -> bytes:
    if not kind_of(headers) or len(data) < MIN_BASE_BYTES:
        return b""
    return await stream.conversation.pace.worker.run(partial(_sketch_named, name, data), is_brief=True)


@cached(LRUCache(_SKETCHES), key=lambda name, data: name, lock=threading.Lock())
def _sketch_named(name: bytes, data: bytes) -> bytes:
    """Many devices are sent the same scripts and stylesheets."""
    return sketch(data)


class SiteHoldings:
    """The bodies that a device's uploads to one site may be coded against: those it was sent from there."""

    def __init__(self, ledger: Ledger, bodies: Bodies, site: str) -> None:
        self._ledger, self._bodies, self._site = ledger, bodies, site

    def find(self, ref: bytes) -> bytes | None:
        name = self._ledger.name_at(self._site, ref)
        return self._bodies.find(name) if name else self._ledger.uploads.find(self._site, ref)

    async def open(self, name: bytes) -> Body | None:
        # Only the whole name will do: the store would take a part of one for any device's body.
        return await self._bodies.open(name) if self._ledger.name_at(self._site, name) == name else None
