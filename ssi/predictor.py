"""Learns what one device's browser really loads with a page: the files that scripts add, and those it skips."""

import hashlib
import re
import time
from collections import deque
from dataclasses import dataclass, field

from artour_core.browsing.sites import destination_of
from artour_core.http_cache import rules
from artour_core.hypertext.embeds import Embed, Kind
from artour_core.storage.database import Database
from wire_protocol.http import Headers, Request, origin_of

_VISITS = 16
_LOADING_S = 120
_MAX_LEARNED_PER_VISIT = 64
# Anything smaller is likelier to be a beacon than a picture, and a beacon must not be fired twice.
_MIN_IMAGE_BYTES = 200


@dataclass
class Visit:
    url: str
    page_key: bytes
    template_key: bytes
    """Shared by the pages of an origin that name the same scripts and styles."""
    named: set[str] = field(default_factory=set)
    unused: set[str] = field(default_factory=set)
    learned: int = 0
    started_at: float = field(default_factory=time.monotonic)


class PushPredictor:
    """Predicts which embeds are worth pushing with a page, from what one person used on earlier visits."""

    def __init__(self, db: Database, device_id: int, person: str = "") -> None:
        self._db, self._device_id, self._person = db, device_id, person
        self._visits: deque[Visit] = deque(maxlen=_VISITS)

    def visit(self, url: str, embeds: list[Embed]) -> tuple[Visit, list[Embed]]:
        """Starts a visit, and returns what earlier ones loaded that the page does not promise to."""
        code = sorted(re.sub(r"\d+", "", e.url) for e in embeds if e.kind in (Kind.SCRIPT, Kind.STYLE))
        visit = Visit(url, _key(self._person + url), _key(self._person + origin_of(url), *code))
        self._visits = deque([*(each for each in self._visits if each.url != url), visit], _VISITS)
        sql = """SELECT url, kind, is_cors FROM habits WHERE device_id = ? AND page_key IN (?, ?)
            ORDER BY rowid DESC LIMIT 200"""
        rows = self._db.rows(sql, self._device_id, visit.page_key, visit.template_key)[::-1]
        visit.unused = {row["url"] for row in rows if not row["kind"]}
        return visit, [
            Embed(url, Kind(kind), eager=True, cors=bool(cors)) for url, kind, cors in rows if kind
        ]

    def note_request(self, request: Request, status: int, headers: Headers) -> None:
        """Hears of each live request, which is one that no push answered."""
        kind = _kind_of(request, headers)
        if not kind or request.method != "GET" or status not in (200, 304):
            return
        visit = self._visit_behind(request)
        if (
            not visit
            or visit.learned >= _MAX_LEARNED_PER_VISIT
            or rules.is_no_store(request.headers, headers)
        ):
            return
        if kind is Kind.IMAGE and status == 200 and (headers.content_length or 0) < _MIN_IMAGE_BYTES:
            return
        path = request.url.partition("?")[0]
        if request.url not in visit.unused and any(url.startswith(f"{path}?") for url in visit.unused):
            # Its query is not the same from visit to visit.
            return
        visit.learned += 1
        is_cors = request.headers.get("sec-fetch-mode") == "cors" or "origin" in request.headers
        if request.url in visit.named:
            self._write(visit, request.url, [])
        else:
            key = visit.page_key if kind is Kind.IMAGE else visit.template_key
            self._write(visit, request.url, [(self._device_id, key, request.url, kind.value, is_cors)])
        visit.named.add(request.url)

    def note_unused(self, urls: list[str]) -> None:
        for url in urls:
            if visit := next((v for v in reversed(self._visits) if url in v.named), None):
                self._write(visit, url, [(self._device_id, visit.template_key, url, "", False)])

    def _write(self, visit: Visit, url: str, rows: list[tuple[object, ...]]) -> None:
        delete = "DELETE FROM habits WHERE device_id = ? AND page_key IN (?, ?) AND url = ?"
        self._db.write_later(
            (delete, (self._device_id, visit.page_key, visit.template_key, url)),
            ("INSERT INTO habits VALUES (?, ?, ?, ?, ?)", rows),
        )

    def _visit_behind(self, request: Request) -> Visit | None:
        referrer = request.headers.get("referer")
        loading = [v for v in reversed(self._visits) if time.monotonic() - v.started_at < _LOADING_S]
        exact = (visit for visit in loading if referrer == visit.url or referrer in visit.named)
        # Another origin is told only the page's origin.
        is_cut = bool(referrer) and referrer.rstrip("/") != origin_of(request.url)
        near = (visit for visit in loading if is_cut and referrer == f"{origin_of(visit.url)}/")
        return next(exact, None) or next(near, None)


def _kind_of(request: Request, headers: Headers) -> Kind | None:
    """Never a navigation or a script's own fetch."""
    destination = destination_of(request)
    if not destination and "x-requested-with" not in request.headers:
        media_type = headers.media_type
        destination = "script" if "javascript" in media_type else "font" if "font" in media_type else ""
    return Kind(destination) if destination in ("style", "script", "font", "image") else None


def _key(*texts: str) -> bytes:
    return hashlib.sha256("\n".join(texts).encode()).digest()[:8]
