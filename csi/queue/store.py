"""The queue on the disk. This is the only SQL on `entries`, and the only lock on them.

An entry changes only by an event of `csi.queue.states`. It is read again under the lock, so an event that has been
overtaken, such as the outcome of a page that the user has since held, finds no move in the table and changes nothing.
"""

import asyncio
import json
import sqlite3
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from operator import attrgetter
from typing import Any, Literal

import msgspec

from artour_core.http_cache.responses import Saved, pack_headers
from artour_core.storage.bodies import retain
from artour_core.storage.database import Database, Statement
from artour_core.storage.faults import flag_damage
from csi.events import Events
from csi.filtering import having_words
from csi.queue.entries import OUTSTANDING, PENDING, TROUBLED, Details, Entry, Kind, QueueName, Role, State
from csi.queue.lines import blockers_in
from csi.queue.states import Amended, Event, NotSent, apply, next_phase
from wire_protocol.http import normal_url

type EventFor = Callable[[Entry], Event | None]
"""Is given an entry as it is under the lock. None leaves it alone."""
type Also = Callable[[Entry], Iterable[Statement]]
"""Is given each entry that is being added or changed, and returns statements for the same commit."""
type Commit = Callable[..., Awaitable[None]]
"""Takes statements and `durable`, as `Database.write` does. `Bodies.save` can stand in, to store a body with them."""
type Only = Literal["unread", "forms"]
type Order = Literal["line", "news"]

SITES_WITH_ENTRIES = """SELECT site FROM entries WHERE kind != 'refresh' OR finished_at IS NULL
    UNION SELECT site FROM deleted_rows WHERE site NOT NULL"""
"""A subquery for the sites whose cookies an entry may yet need, even a deleted one that can be put back."""

_FIELDS = [name for name in Entry.__struct_fields__ if name not in ("details", "hold_reason")]
_COLUMNS = [*_FIELDS, "site", "origin", "typed", "hold_reason", "details"]
_SAVE = f"""INSERT INTO entries ({", ".join(_COLUMNS)}) VALUES ({", ".join("?" * len(_COLUMNS))})
    ON CONFLICT (id) DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in _COLUMNS)}"""
_SELECT = f"SELECT {', '.join(Entry.__struct_fields__)} FROM entries"
_SELECT_PARTS = """SELECT *, x'' AS variant, 0 AS is_personal, 0 AS is_doubted,
    '' AS asker, 0 AS is_shareable FROM parts
    WHERE entry_id = ? AND role = ?"""
_AMONG = "IN (SELECT value FROM json_each(?))"
_IN_QUEUE = {"main": "kind != 'refresh'", "refresh": "kind = 'refresh'"}
_ONLY = {None: "1", "unread": "is_unread", "forms": "typed NOT NULL"}
_SEARCHED = "title || ' ' || url || ' ' || coalesce(typed, '')"
_ORDERS = {
    "line": "position",
    "news": f"state NOT IN {TROUBLED}, state NOT IN {PENDING}, finished_at DESC, position",
}
_decode_details = msgspec.msgpack.Decoder(Details).decode
_UNREADABLE = msgspec.DecodeError, UnicodeDecodeError, TypeError
_plain_columns_of = attrgetter(*_FIELDS, "site", "origin", "typed_text")


class Store:
    """Reads and changes entries. Each change is on the disk before it returns, and is published as an event."""

    def __init__(self, db: Database, events: Events) -> None:
        self._db = db
        self._events = events
        self._lock = asyncio.Lock()
        self._blockers: dict[str, dict[int, Entry]] = {}
        """A cache, by site, of which entry holds back each form. Any change to an entry empties it."""
        self._last_id: int = db.value("SELECT seq FROM sqlite_sequence WHERE name = 'entries'") or 0

    # Changing

    def new_entry(self, kind: Kind, method: str, url: str, details: Details, title: str = "") -> Entry:
        """A queued entry with the next id, at the end of the queue. It is not stored until it is added."""
        self._last_id += 1
        number = self._last_id
        return Entry(
            number, kind, method, url, details, number, time.time(), title, is_in_line=kind == "write"
        )

    async def add(self, entry: Entry, *statements: Statement, commit: Commit | None = None) -> None:
        await self._save([entry], [], statements, commit, durable=True)

    async def add_unless_pending(self, entries: list[Entry], also: Also) -> list[Entry]:
        """Adds GETs. Where the same author has the same one pending, that is returned in its new twin's place."""

        async def add() -> list[Entry]:
            by_url = {each.url: self._twin_of(each) or each for each in entries}
            if new := [each for each in entries if by_url[each.url] is each]:
                earlier = [(each.url,) for each in new if each.kind == "refresh"]
                statements: list[Statement] = [
                    (
                        "DELETE FROM entries WHERE url = ? AND +kind = 'refresh' AND finished_at NOT NULL",
                        [*earlier],
                    )
                ]
                await self._save(new, [], statements + [s for each in new for s in also(each)], None, True)
            return [by_url[each.url] for each in entries]

        return await self._locked(add)

    async def apply(
        self,
        ids: Iterable[int],
        event: Event | EventFor,
        *statements: Statement,
        also: Also = lambda entry: (),
        commit: Commit | None = None,
        durable: bool = True,
    ) -> list[Entry]:
        """Applies the event to those entries for which the table allows it, and returns them as they now are.

        The statements are committed with the change, and not at all if no entry changes.
        """

        async def change() -> list[Entry]:
            changed: list[Entry] = []
            deleted: list[Entry] = []
            for entry in self.with_ids(list(ids)):
                its_event = event if isinstance(event, Event) else event(entry)
                if its_event and (phase := next_phase(entry, its_event)):
                    (deleted if phase == "deleted" else changed).append(apply(entry, its_event, time.time()))
            if taken := changed + deleted:
                more = [statement for entry in taken for statement in also(entry)]
                await self._save(changed, deleted, [*more, *statements], commit, durable)
            return taken

        return await self._locked(change)

    async def report(
        self, offered: list[Entry], event: Event, *statements: Statement, durable: bool = True
    ) -> list[Entry]:
        """Like `apply`, for news of one attempt. It passes over entries that have since taken another errand id."""
        errand_ids = {entry.id: entry.details.errand_id for entry in offered}

        def if_same_attempt(entry: Entry) -> Event | None:
            return event if entry.details.errand_id == errand_ids[entry.id] else None

        return await self.apply(errand_ids, if_same_attempt, *statements, durable=durable)

    async def put_back(self, ids: list[int], *statements: Statement) -> None:
        """Commits statements that restore these deleted entries. One that was on its way starts again."""

        async def restore() -> None:
            await self._save([], [], statements, None, True)
            now = time.time()
            entries = [
                apply(entry, Amended(partial_name=b""), now) if entry.details.partial_name else entry
                for entry in self.with_ids(ids)
            ]
            # A write that has been handed over is never deleted, so none of these can have gone.
            entries = [apply(e, NotSent(), now) if next_phase(e, NotSent()) else e for e in entries]
            await self._save(entries, [], [], None, True)

        await self._locked(restore)

    async def _locked[T](self, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Cancelling does not stop a commit, so it must not free the lock before the commit can be read."""
        await self._lock.acquire()
        task = asyncio.create_task(work())
        task.add_done_callback(lambda _: self._lock.release())
        return await asyncio.shield(task)

    async def _save(
        self,
        changed: list[Entry],
        deleted: list[Entry],
        statements: Iterable[Statement],
        commit: Commit | None,
        durable: bool,
    ) -> None:
        rows = [
            (*_plain_columns_of(e), e.hold_reason or "", msgspec.msgpack.encode(e.details)) for e in changed
        ]
        deleting = "DELETE FROM entries WHERE id = ?", [(entry.id,) for entry in deleted]
        await (commit or self._db.write)((_SAVE, rows), deleting, *statements, durable=durable)
        self._blockers.clear()
        for entry in changed:
            self._events.publish("entry", id=entry.id, queue=entry.queue, state=entry.state)
        for entry in deleted:
            self._events.publish("entry", id=entry.id, queue=entry.queue, state="deleted")

    # Finding entries

    def get(self, entry_id: int) -> Entry | None:
        return self._first("id = ?", entry_id)

    def with_ids(self, ids: list[int]) -> list[Entry]:
        """Those that exist, once each and in the order given."""
        found = {entry.id: entry for entry in self._select(f"WHERE id {_AMONG}", json.dumps(ids))}
        return [found[entry_id] for entry_id in dict.fromkeys(ids) if entry_id in found]

    def with_urls(self, kind: Kind, urls: list[str]) -> list[Entry]:
        return self._select(
            f"INDEXED BY entries_by_url WHERE url {_AMONG} AND kind = ?", json.dumps(urls), kind
        )

    def pending_for(self, url: str, kind: Kind) -> Entry | None:
        return self._first(f"url = ? AND +kind = ? AND +state IN {PENDING}", url, kind)

    def pending_beside(self, entry: Entry, limit: int) -> list[Entry]:
        """Others of the main queue with the same origin."""
        same = f"site = ? AND origin = ? AND id != ? AND +kind != 'refresh' AND +state IN {PENDING}"
        return self._select(f"WHERE {same} LIMIT ?", entry.site, entry.origin, entry.id, limit)

    def line_of(self, site: str, limit: int = -1) -> list[Entry]:
        """A site's writes that have not been delivered or set aside, in the order in which they go."""
        return self._select("WHERE is_in_line AND site = ? ORDER BY position LIMIT ?", site, limit)

    def of_site(self, site: str) -> list[Entry]:
        """Returns a site's entries, other than refreshes."""
        return self._select("WHERE site = ? AND +kind != 'refresh'", site)

    def undelivered_writes(self) -> list[Entry]:
        return self._select("WHERE kind = 'write' AND state != 'done'")

    def writes_without_text(self) -> list[Entry]:
        return self._select("WHERE kind = 'write' AND typed = ''")

    def first_in_line(self, site: str) -> Entry | None:
        return next(iter(self.line_of(site, 1)), None)

    def blocker_of(self, entry: Entry) -> Entry | None:
        """The earlier write that a pending one waits for."""
        if not entry.is_in_line or entry.state not in PENDING:
            return None
        first = self.first_in_line(entry.site)
        if first and _is_moving(first):
            return None if first.id == entry.id else first
        return self._blockers_of(entry.site).get(entry.id)

    def writes_since(self, site: str, moment: float) -> list[Entry]:
        return self._select(
            "WHERE site = ? AND +kind = 'write' AND created_at >= ? ORDER BY position", site, moment
        )

    def delivered_since(self, site: str, moment: float) -> list[Entry]:
        """A site's writes, in the order in which they went."""
        where = "WHERE site = ? AND +kind = 'write' AND +state = 'done' AND finished_at >= ?"
        return self._select(f"{where} ORDER BY finished_at", site, moment)

    def reads_needing_sign_in(self, site: str) -> list[Entry]:
        return self._select(
            "WHERE state = 'needs-sign-in' AND +site = ? AND +kind IN ('page', 'refresh')", site
        )

    def first_unread_since(self, moment: float) -> Entry | None:
        return self._first("is_unread AND finished_at > ? ORDER BY finished_at", moment)

    def unread_with_result(self, page: Saved) -> list[int]:
        sql = """SELECT id FROM entries JOIN parts ON entry_id = id AND role = 'result' AND parts.url = ?1
            WHERE entries.url = ?1 AND is_unread AND kind = 'page' AND name = ?2"""
        return self._ids(sql, page.url, page.name)

    def all_ids(self) -> list[int]:
        return self._ids("SELECT id FROM entries")

    def outstanding_ids(self) -> list[int]:
        return self._ids(f"SELECT id FROM entries WHERE state IN {OUTSTANDING}")

    def held_at_start(self) -> list[int]:
        return self._ids("SELECT id FROM entries WHERE state = 'held' AND hold_reason = 'start'")

    def held_for_cost(self) -> list[int]:
        return self._ids("SELECT id FROM entries WHERE state = 'held' AND hold_reason = 'metered'")

    def held_jobs(self) -> list[int]:
        return self._ids("SELECT id FROM entries WHERE state = 'held' AND kind = 'job'")

    async def find_ids(
        self, queue: QueueName, states: tuple[State, ...], only: Only | None, search: str, order: Order
    ) -> list[int]:
        """Each word of `search` must be in the title, the URL or what was typed."""
        asked = [(f"state {_AMONG}", json.dumps(states)), *having_words(search, _SEARCHED)]
        where = " AND ".join([_IN_QUEUE[queue], _ONLY[only], *(sql for sql, _ in asked)])
        sql = f"SELECT id FROM entries WHERE {where} ORDER BY {_ORDERS[order]}"
        return [row[0] for row in await self._db.scan(sql, *(value for _, value in asked))]

    def first_position(self) -> int:
        return self._db.value("SELECT min(position) FROM entries") or 0

    def counts(self, queue: QueueName | None = "main") -> dict[str, int]:
        """By state. None counts both queues."""
        where = _IN_QUEUE[queue] if queue else "1"
        return dict(
            map(tuple, self._db.rows(f"SELECT state, count(*) FROM entries WHERE {where} GROUP BY state"))
        )

    def counts_of_forms(self) -> dict[str, int]:
        sql = (
            "SELECT state, count(*) FROM entries INDEXED BY entries_forms WHERE typed NOT NULL GROUP BY state"
        )
        return dict(map(tuple, self._db.rows(sql)))

    def count_unread(self) -> int:
        return int(self._db.value("SELECT count(*) FROM entries WHERE is_unread"))

    # Choosing what goes next, in a time that does not grow with the queue

    def next_of(
        self, kind: Kind, limit: int, *, not_ids: list[int], not_origins: list[str], among: list[int] | None
    ) -> list[Entry]:
        """Outstanding entries in their order. Of a site's writes, only the one that may go next is among them."""
        where = f"state IN {OUTSTANDING} AND kind = ? AND id NOT {_AMONG} AND origin NOT {_AMONG}"
        values = [kind, json.dumps(not_ids), json.dumps(not_origins)]
        if among is not None:
            where += f" AND +id {_AMONG}"
            values.append(json.dumps(among))
        start = "INDEXED BY entries_waiting WHERE"
        if kind == "write":
            start = f"NOT INDEXED WHERE id {_AMONG} AND"
            values.insert(0, json.dumps(self._next_writes()))
        return self._select(f"{start} {where} ORDER BY position LIMIT ?", *values, limit)

    def _next_writes(self) -> list[int]:
        firsts = "SELECT id FROM (SELECT id, min(position) FROM entries WHERE is_in_line GROUP BY site)"
        ids = []
        for first in self._select(f"NOT INDEXED WHERE id IN ({firsts})"):
            if _is_moving(first):
                ids.append(first.id)
            else:
                waiting = "SELECT id FROM entries WHERE is_in_line AND site = ? AND state != 'held'"
                ids += set(self._ids(waiting, first.site)) - self._blockers_of(first.site).keys()
        return ids

    def _blockers_of(self, site: str) -> dict[int, Entry]:
        if site not in self._blockers:
            self._blockers[site] = blockers_in(self.line_of(site))
        return self._blockers[site]

    def outstanding_origins(self, among: list[int] | None = None) -> dict[int, str]:
        """The origin of each outstanding request, by its entry's id."""
        start = "WHERE" if among is None else f"NOT INDEXED WHERE id {_AMONG} AND"
        sql = f"SELECT id, origin FROM entries {start} state IN {OUTSTANDING} AND kind != 'job'"
        return dict(map(tuple, self._db.rows(sql, *(() if among is None else (json.dumps(among),)))))

    # Snapshots

    def part(self, entry_id: int, role: Role, url: str) -> Saved | None:
        rows = self._db.rows(f"{_SELECT_PARTS} AND url = ?", entry_id, role, normal_url(url))
        return next(map(Saved.from_row, rows), None)

    def parts(self, entry_id: int, role: Role) -> dict[str, Saved]:
        """A page and its embeds, by URL."""
        return {row["url"]: Saved.from_row(row) for row in self._db.rows(_SELECT_PARTS, entry_id, role)}

    def page_of(self, entry: Entry, role: Role = "result") -> Saved | None:
        url = entry.details.result_url if role == "result" else entry.details.form_url
        return self.part(entry.id, role, url) if url else None

    def _twin_of(self, entry: Entry) -> Entry | None:
        pending = self._select(f"WHERE url = ? AND +kind = ? AND +state IN {PENDING}", entry.url, entry.kind)
        return next((each for each in pending if each.details.author == entry.details.author), None)

    def _ids(self, sql: str, *values: Any) -> list[int]:
        return [row[0] for row in self._db.rows(sql, *values)]

    def _first(self, condition: str, *values: Any) -> Entry | None:
        return next(iter(self._select(f"WHERE {condition} LIMIT 1", *values)), None)

    def _select(self, clauses: str, *values: Any) -> list[Entry]:
        try:
            return [_entry(row) for row in self._db.rows(f"{_SELECT} {clauses}", *values)]
        except _UNREADABLE:
            raise flag_damage(self._db.path) from None


def adding_parts(entry: Entry, role: Role, parts: dict[str, Saved]) -> Statement:
    """Lists responses in one of an entry's snapshots, unless the entry has been deleted meanwhile."""
    rows = [
        (entry.id, role, url, part.status, pack_headers(part.headers), part.name, part.size, part.received_at)
        for url, part in parts.items()
    ]
    return "REPLACE INTO parts SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8 FROM entries WHERE id = ?1", rows


def keeping_snapshot(entry: Entry, role: Role, parts: dict[str, Saved]) -> list[Statement]:
    """Makes these responses, whose bodies are on the disk, one of an entry's snapshots."""
    return [
        adding_parts(entry, role, parts),
        retain(entry.owner(role), *(part.name for part in parts.values())),
    ]


def unreadable_entries(connection: sqlite3.Connection) -> list[int]:
    """Returns the ids of entries that are damaged inside a row, where SQLite's own check does not look."""
    ids = []
    for entry_id, details in connection.execute("SELECT id, details FROM entries"):
        try:
            _decode_details(details)
        except _UNREADABLE:
            ids.append(entry_id)
    return ids


def drop_unreadable_entries(connection: sqlite3.Connection) -> bool:
    """Deletes them from a database that is being mended, and returns whether there were any."""
    ids = json.dumps(unreadable_entries(connection))
    return connection.execute(f"DELETE FROM entries WHERE id {_AMONG}", (ids,)).rowcount > 0


def _is_moving(first: Entry) -> bool:
    """Whether the first in a line will go by itself, so that all the others simply wait for it."""
    return first.state in PENDING and not first.stands_aside


def _entry(row: sqlite3.Row) -> Entry:
    number, kind, method, url, details, position, created_at, title, state, reason, *rest = row
    note, finished_at, is_unread, is_in_line = rest
    start = number, kind, method, url, _decode_details(details), position, created_at, title
    return Entry(*start, state, reason or None, note, finished_at, bool(is_unread), bool(is_in_line))
