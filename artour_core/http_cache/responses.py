"""Saved responses: the records of the cache, and which of them suits a request."""

import sqlite3
import time
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import get_args

import msgspec

from artour_core.browsing.sites import site_of
from artour_core.http_cache import rules
from artour_core.storage.database import Database, Statement
from wire_protocol.http import REDIRECTS, Field, Headers, Request, normal_url
from wire_protocol.messages import IMAGES_FIELD, Images
from wire_protocol.pages import changed_form_of

_VARIANTS_PER_URL = 6
_COPIES_PER_URL = 24
_IMAGE_SETTINGS: tuple[str, ...] = get_args(Images.__value__)
ORDERS = ("set-cookie", "clear-site-data")
"""Fields that change the browser's state."""


@dataclass(frozen=True, slots=True)
class Saved:
    """A cached response: its status and header fields, and the name of its body."""

    url: str
    status: int
    headers: Headers
    name: bytes
    size: int
    received_at: float
    variant: bytes = b""
    is_personal: bool = False
    is_doubted: bool = False
    asker: str = ""
    """The sign-in that it was fetched under and, after a space, the other site that asked for it, if one did."""
    is_shareable: bool = False
    """Other people on the same box may be given it."""

    @classmethod
    def of(cls, request: Request, status: int, headers: Headers, name: bytes, size: int) -> "Saved":
        is_personal, stored = rules.is_personal_reply(request, headers), storable_fields(headers)
        if "clear-site-data" in headers and not is_personal and "max-age" in rules.directives(headers):
            # The origin has said that anyone may be given this again, as a cached sign-out page must be.
            stored = stored.with_value("Clear-Site-Data", headers.get("clear-site-data"))
        return cls(
            normal_url(request.url),
            status,
            stored,
            name,
            size,
            time.time(),
            rules.variant_of(request.headers, headers),
            is_personal,
        )

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> "Saved":
        return cls(
            row["url"],
            row["status"],
            unpack_headers(row["headers"]),
            row["name"],
            row["size"],
            row["received_at"],
            row["variant"].removesuffix(row["asker"].encode()),
            bool(row["is_personal"]),
            bool(row["is_doubted"]),
            row["asker"],
            bool(row["is_shareable"]),
        )

    @property
    def sign_in(self) -> str:
        """The sign-in that it belongs to, or "" if any sign-in may be given it."""
        return self.asker.partition(" ")[0] if self.is_personal else ""

    @property
    def images(self) -> str:
        return self.headers.get(IMAGES_FIELD).partition(";")[0] or "original"

    @property
    def is_no_store(self) -> bool:
        return "no-store" in rules.directives(self.headers)

    @property
    def is_good(self) -> bool:
        """Whether it is worth more offline than an error, or a passing redirect such as one to a sign-in page."""
        return self.status < 400 and self.status not in REDIRECTS - {301, 308}

    def suits(self, request: Request, images: Images) -> bool:
        """Whether this may answer the request online, freshness aside."""
        if self.images != "original":
            is_fine_enough = _IMAGE_SETTINGS.index(self.images) <= _IMAGE_SETTINGS.index(images)
            media_type = self.headers.media_type
            is_optional = media_type in ("image/avif", "image/webp")
            if not is_fine_enough or (is_optional and media_type not in request.headers.get("accept")):
                return False
        return self.variant == rules.variant_of(request.headers, self.headers)


def pack_headers(headers: Headers) -> bytes:
    return msgspec.msgpack.encode(headers.fields)


def unpack_headers(packed: bytes) -> Headers:
    return Headers(msgspec.msgpack.decode(packed, type=list[Field]))


def storable_fields(headers: Headers) -> Headers:
    """Returns the header fields without those that would do harm if they were replayed."""
    return headers.without(*ORDERS, "cache-status", "proxy-status")


class Responses:
    """Reads the table of cached responses, and makes the statements that change it."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def of_url(self, url: str) -> list[Saved]:
        """Returns every saved variant of a URL, newest first."""
        sql = "SELECT * FROM responses WHERE url = ? ORDER BY rowid DESC"
        return [Saved.from_row(row) for row in self._db.rows(sql, normal_url(url))]

    def storing(self, saved: Saved) -> list[Statement]:
        """The statements that store this, unless it would replace a good copy with a bad one."""
        if not saved.is_good and any(held.is_good for held in self.of_url(saved.url)):
            return [doubting(saved.url)]
        # Of one asker's copies that differ by cookie, only the newest matters.
        kept = 0 if "cookie" in saved.headers.tokens("vary") or not saved.variant else _VARIANTS_PER_URL - 1
        rivals = "url = :url AND images = :images AND (asker = :asker OR NOT (is_personal OR :is_personal))"
        prune = f"""DELETE FROM responses WHERE {rivals}
            AND rowid NOT IN (SELECT rowid FROM responses WHERE {rivals} ORDER BY rowid DESC LIMIT :kept)"""
        bound = f"""DELETE FROM responses WHERE rowid IN
            (SELECT rowid FROM responses WHERE url = :url ORDER BY rowid DESC LIMIT -1 OFFSET {_COPIES_PER_URL})"""
        # From `bodies`, so that nothing is stored if the body has been dropped meanwhile.
        insert = """REPLACE INTO responses SELECT :url, :variant, :images, :site, :status, :headers, name, :size,
            :received_at, :is_personal, :is_doubted, :asker, :is_shareable FROM bodies WHERE name = :name"""
        values = {field.name: getattr(saved, field.name) for field in fields(saved)}
        values.update(
            images=changed_form_of(saved.headers) or saved.images,
            site=site_of(saved.url),
            headers=pack_headers(saved.headers),
            kept=kept,
        )
        # The asker is part of the key, as what `Vary` names is.
        values["variant"] += saved.asker.encode()
        return [(prune, values), (insert, values), (bound, values)]


def doubting(url: str) -> Statement:
    return "UPDATE responses SET is_doubted = 1 WHERE url = ?", (normal_url(url),)


def dropping_no_store(copies: Iterable[Saved]) -> Statement:
    """Deletes those of these copies that are `no-store`, unless something still spares their bodies."""
    rows = [(copy.url, copy.name) for copy in copies if copy.is_no_store]
    return "DELETE FROM responses WHERE url = ? AND name = ? AND name NOT IN spared", rows
