"""The queue's records, and every change to them as an event."""

import json
import secrets
import sqlite3
import time
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from artour_core.browsing.sites import site_of
from artour_core.http_cache.responses import Saved, pack_headers
from artour_core.storage.bodies import retain
from artour_core.storage.database import Database, Statement
from csi.events import Events
from wire_protocol.errand_ids import next_id
from wire_protocol.forms import FormCheck, Verdict
from wire_protocol.http import SAFE_METHODS, Field, Headers, Request, normal_url, origin_of, port_of
from wire_protocol.messages import Images

type State = Literal[
    "queued",
    "held",
    "sending",
    "partial",
    "done",
    "failed",
    "refused",
    "needs-sign-in",
    "conflict",
    "unknown",
]
type QueueName = Literal["main", "refresh"]
type Role = Literal["result", "page"]

OUTSTANDING = ("queued", "sending", "partial")
PENDING = (*OUTSTANDING, "held")
TROUBLED = ("failed", "refused", "needs-sign-in", "conflict", "unknown")
HELD_AT_START = "Held when artour started."


class Attributes(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """How a request is handled. None leaves the choice to its queue, and then to the settings."""

    embeds: bool | None = None
    images: Images | None = None
    coherency_s: Annotated[int, Meta(ge=0, le=2**31)] | None = None
    """A saved copy younger than this will do, and nothing is fetched."""

    def over(self, other: "Attributes") -> "Attributes":
        pairs = zip(msgspec.structs.astuple(self), msgspec.structs.astuple(other), strict=True)
        return Attributes(*(theirs if ours is None else ours for ours, theirs in pairs))


class Details(Struct, omit_defaults=True):
    """What no query looks at."""

    fields: list[Field]
    """As `CookieMirror.stripped` leaves them."""
    attributes: Attributes = Attributes()
    body_name: bytes = b""
    body_size: int = 0
    form_url: str = ""
    """The page that a form was filled in on. Its copy is the entry's "page" snapshot."""
    check: FormCheck | None = None
    errand_id: bytes = msgspec.field(default_factory=lambda: secrets.token_bytes(8))
    run_ids: list[bytes] = []
    """The runs of an SSI that may have sent `errand_id`. Each is on the disk before it is given the body's end."""
    left_at: float = 0
    """When `errand_id` first left with the cookies of that moment."""
    sign_in_confirmed_at: float = 0
    """When the user last said that it may go under the present sign-in."""
    was_offered: bool = False
    """Under any id, so the SSI may hold some of the body."""
    is_urgent: bool = False
    is_any_size: bool = False
    """The user has seen its size, and wants it."""
    lacks_https: bool = False
    """Its last attempt failed as it would at a site that has only plain http."""
    partial_name: bytes = b""
    verdict: Verdict | None = None
    result_url: str = ""
    result_status: int = 0
    result_bytes: int = 0
    missing: list[str] = []
    """Embeds that could not be fetched."""

    @property
    def is_in_doubt(self) -> bool:
        """Only the SSI can say that it was not sent."""
        return bool(self.run_ids)

    def take_new_id(self) -> None:
        """Only once it is certain that the old one will never be sent, or the user has chosen to repeat it.

        The verdict must still be there: the new id tells the SSI whether the user knows that the form has gone.
        """
        self.errand_id, self.run_ids, self.left_at = self.next_errand_id(), [], 0

    def next_errand_id(self) -> bytes:
        return next_id(self.errand_id, may_have_gone=bool(self.verdict and self.verdict.sent))


@dataclass
class Entry:
    method: str
    url: str
    details: Details
    queue: QueueName = "main"
    state: State = "queued"
    id: int = 0
    position: int = 0
    title: str = ""
    note: str = ""
    created_at: float = field(default_factory=time.time)
    finished_at: float | None = None
    is_unread: bool = False
    is_in_line: bool = False

    @property
    def site(self) -> str:
        return site_of(self.origin)

    @property
    def origin(self) -> str:
        return origin_of(self.url)

    @property
    def plain_url(self) -> str | None:
        """To offer, never to use unasked: a browser's own attempt at https looks just like one that was meant."""
        is_plain_read = self.method == "GET" and not self.is_form and self.queue == "main"
        is_stuck = self.details.lacks_https and self.state in ("queued", "failed")
        is_upgraded = self.url.startswith("https:") and port_of(self.url) == 443
        return self.url.replace("https:", "http:", 1) if is_plain_read and is_stuck and is_upgraded else None

    @property
    def is_unsafe(self) -> bool:
        return self.method not in SAFE_METHODS and not self.is_job

    @property
    def is_job(self) -> bool:
        """It stands for work that `csi.jobs` runs, and its URL is that job's page."""
        return self.method == "JOB"

    @property
    def is_form(self) -> bool:
        return self.is_unsafe or bool(self.details.form_url)

    @property
    def request(self) -> Request:
        return Request(self.method, self.url, Headers(self.details.fields))

    def owner(self, role: Role | Literal["request"]) -> str:
        """Under which its bodies are kept."""
        return f"entry {self.id} {role}"


_FIELDS = [name for name in Entry.__dataclass_fields__ if name != "details"]
_COLUMNS = [*_FIELDS, "site", "origin"]
_SELECT = f"SELECT {', '.join(Entry.__dataclass_fields__)} FROM entries"
_SELECT_PARTS = """SELECT *, x'' AS variant, 0 AS is_personal, 0 AS is_doubted FROM parts
    WHERE entry_id = ? AND role = ?"""
_decode_details = msgspec.msgpack.Decoder(Details).decode
_columns_of = attrgetter(*_COLUMNS)


class Entries:
    def __init__(self, db: Database, events: Events) -> None:
        self._db, self._events = db, events
        self._last_id: int = db.value("SELECT seq FROM sqlite_sequence WHERE name = 'entries'") or 0

    def new_id(self) -> int:
        self._last_id += 1
        return self._last_id

    def get(self, entry_id: int) -> Entry | None:
        return next(iter(self.where("id = ?", entry_id)), None)

    def with_ids(self, ids: list[int]) -> list[Entry]:
        """Those that exist, once each and in the order given."""
        found = {e.id: e for e in self.where("id IN (SELECT value FROM json_each(?))", json.dumps(ids))}
        return [found[entry_id] for entry_id in dict.fromkeys(ids) if entry_id in found]

    def where(self, condition: str, *values: Any) -> list[Entry]:
        return self.select(f"WHERE {condition}", *values)

    def select(self, clauses: str, *values: Any) -> list[Entry]:
        return [_entry(row) for row in self._db.rows(f"{_SELECT} {clauses}", *values)]

    def first_in_line(self, site: str) -> Entry | None:
        return next(iter(self.where("is_in_line AND site = ? ORDER BY position LIMIT 1", site)), None)

    def counts(self, queue: QueueName = "main") -> dict[str, int]:
        rows = self._db.rows("SELECT state, count(*) FROM entries WHERE queue = ? GROUP BY state", queue)
        return dict(map(tuple, rows))

    def saving(self, *entries: Entry) -> Statement:
        columns = [*_COLUMNS, "details"]
        updates = ", ".join(f"{name} = excluded.{name}" for name in columns)
        sql = f"""INSERT INTO entries ({", ".join(columns)}) VALUES ({", ".join("?" * len(columns))})
            ON CONFLICT (id) DO UPDATE SET {updates}"""
        return sql, [(*_columns_of(e), msgspec.msgpack.encode(e.details)) for e in entries]

    async def save(self, entries: list[Entry], *statements: Statement, durable: bool = True) -> None:
        await self._db.write(self.saving(*entries), *statements, durable=durable)
        self.announce(entries)

    def announce(self, entries: list[Entry], state: str | None = None) -> None:
        for entry in entries:
            self._events.publish("entry", id=entry.id, queue=entry.queue, state=state or entry.state)

    def part(self, entry_id: int, role: Role, url: str) -> Saved | None:
        rows = self._db.rows(f"{_SELECT_PARTS} AND url = ?", entry_id, role, normal_url(url))
        return next(map(Saved.from_row, rows), None)

    def parts(self, entry_id: int, role: Role) -> list[Saved]:
        return [Saved.from_row(row) for row in self._db.rows(_SELECT_PARTS, entry_id, role)]


def adding_parts(entry: Entry, role: Role, parts: dict[str, Saved]) -> Statement:
    rows = [
        (entry.id, role, url, part.status, pack_headers(part.headers), part.name, part.size, part.received_at)
        for url, part in parts.items()
    ]
    return "REPLACE INTO parts SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8 FROM entries WHERE id = ?1", rows


def keeping_page(entry: Entry, page: dict[str, Saved]) -> list[Statement]:
    """Makes these, whose bodies are on the disk, the snapshot of the page that a form came from."""
    return [
        adding_parts(entry, "page", page),
        retain(entry.owner("page"), *(part.name for part in page.values())),
    ]


def _entry(row: sqlite3.Row) -> Entry:
    method, url, details, *rest = row
    entry = Entry(method, url, _decode_details(details), *rest)
    entry.is_unread, entry.is_in_line = bool(entry.is_unread), bool(entry.is_in_line)
    return entry
