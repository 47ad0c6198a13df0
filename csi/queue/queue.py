"""What can be done to the queue. Every change is on the disk, synced, before it returns."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Literal

from artour_core.http_cache import rules
from artour_core.http_cache.responses import Saved
from artour_core.storage.bodies import drop_refs, retain
from artour_core.storage.database import Statement, StoreError, state_statement
from artour_core.storage.drafts import Draft
from csi.cookies import CookieMirror
from csi.errors import UserError
from csi.events import Events
from csi.link.links import Links
from csi.private_cache import PrivateCache
from csi.queue.browser import BrowserFields
from csi.queue.entries import (
    HELD_AT_START,
    PENDING,
    TROUBLED,
    Attributes,
    Details,
    Entries,
    Entry,
    QueueName,
    Role,
    keeping_page,
)
from csi.queue.withdrawal import raise_refusals, withdraw
from wire_protocol.http import Request, normal_url
from wire_protocol.messages import Release

_NOT_FOR_LATER = (*rules.CONDITIONALS, "range", "if-range", "cache-control", "pragma")
_KEPT: tuple[Role | Literal["request"], ...] = ("result", "page", "request")


class Queue:
    def __init__(self, cache: PrivateCache, cookies: CookieMirror, links: Links, events: Events) -> None:
        self.entries = Entries(cache.db, events)
        self.browser = BrowserFields(cache.db)
        self.turn = asyncio.Lock()
        """Held from reading an entry to saving it, and never while waiting for the link."""
        self.interrupt: Callable[[int], object] = lambda entry_id: None
        """Set by the dispatcher: stops work on an entry."""
        self.holds_new = cache.db.state("holds_new", bool, False)
        self.holds_forms = cache.db.state("holds_forms", bool, False)
        self.has_news = False
        """The completion notice has been raised, and the queue page not visited since."""
        self._taking_back: list[set[int]] = []
        self.editing: dict[int, float] = {}
        """Entries that must not be sent, until these moments."""
        self._db, self._cache, self._cookies, self._links, self._events = (
            cache.db,
            cache,
            cookies,
            links,
            events,
        )

    def attributes_of(self, queue: QueueName) -> Attributes:
        return self._db.state(f"attributes {queue}", Attributes, Attributes())

    async def set_attributes(self, queue: QueueName, attributes: Attributes) -> None:
        await self._db.set_state(f"attributes {queue}", attributes)

    async def set_holds(self, *, new: bool, forms: bool) -> None:
        saving = state_statement("holds_new", new), state_statement("holds_forms", forms)
        await self._db.write(*saving, durable=True)
        self.holds_new, self.holds_forms = new, forms
        self._events.publish("holds", new=new, forms=forms)

    def get(self, entry_id: int) -> Entry:
        return self.get_all([entry_id])[0]

    def get_all(self, ids: list[int]) -> list[Entry]:
        entries = self.entries.with_ids(ids)
        if missing := set(ids) - {entry.id for entry in entries}:
            raise UserError(f"There is no entry {min(missing)}. `artour queue list` shows them.")
        return entries

    def new_entry(
        self, request: Request, queue: QueueName = "main", attributes: Attributes | None = None
    ) -> Entry:
        headers = self._cookies.stripped(request)
        if request.method == "GET":
            headers = headers.without(*_NOT_FOR_LATER)
        url = normal_url(request.url) if request.method == "GET" else request.url
        entry = Entry(request.method, url, Details(list(headers), attributes or Attributes()), queue)
        entry.id = entry.position = self.entries.new_id()
        entry.is_in_line = entry.is_unsafe
        if (self.holds_new and queue == "main") or (self.holds_forms and entry.is_unsafe):
            entry.state = "held"
        return entry

    async def add(self, entries: list[Entry], page: dict[str, Saved] | None = None) -> list[Entry]:
        """Queues requests that have no body. One that is pending already is returned in its new twin's place."""
        pending = f"url = ? AND queue = ? AND method = 'GET' AND state IN {PENDING} LIMIT 1"
        async with self.turn:
            by_url = {
                entry.url: (self.entries.where(pending, entry.url, entry.queue) or [entry])[0]
                for entry in entries
            }
            new = [entry for entry in entries if by_url[entry.url] is entry]
            statements = [self._cookies.saving(site) for site in {entry.site for entry in new}]
            stale = [(entry.url, entry.id) for entry in new if entry.queue == "refresh"]
            statements.append(
                ("DELETE FROM entries WHERE queue = 'refresh' AND url = ? AND id != ?", list(stale))
            )
            for entry in new if page else ():
                statements += keeping_page(entry, page or {})
            if new:
                await self.entries.save(new, *statements)
        return [by_url[entry.url] for entry in entries]

    async def add_with_body(self, entry: Entry, body: Draft, *statements: Statement) -> None:
        entry.details.body_name, entry.details.body_size = body.name, body.size
        kept = drop_refs(entry.owner("request")), retain(entry.owner("request"), body.name)
        saving = self.entries.saving(entry), *kept, self._cookies.saving(entry.site), *statements
        await self._cache.bodies.save(body, entry.site, *saving, durable=True)
        self.entries.announce([entry])

    async def hold(self, ids: list[int]) -> int:
        """Holds those that it can, and then raises UserError if a form could not be taken back."""
        async with self._taken_back(ids) as (free, refusals):
            entries = [entry for entry in free if entry.state in PENDING]
            for entry in entries:
                self.interrupt(entry.id)
                entry.state = "held"
            await self.entries.save(entries)
        raise_refusals(refusals, len(entries), "held")
        return len(entries)

    async def release(self, ids: list[int]) -> int:
        def release(entry: Entry) -> None:
            entry.state, entry.note = "queued", ""

        return await self._change(ids, ("held",), release)

    async def check_for_restore(self) -> None:
        """Runs at start. A form that is `unknown` already needs no second warning."""
        waiting = self.entries.where("state NOT IN ('done', 'unknown') AND method NOT IN ('GET', 'JOB')")
        await self._links.restores.check(entry.details.next_errand_id() for entry in waiting)

    async def hold_outstanding(self) -> None:
        """For start-up. A form that the SSI may have sent cannot be held without its word, so that goes on."""
        async with self.turn:
            waiting = self.entries.where("state IN ('queued', 'sending', 'partial')")
            held = [e for e in waiting if not e.details.is_in_doubt and (e.state == "queued" or not e.is_job)]
            for entry in held:
                entry.state, entry.note = "held", HELD_AT_START
            if held:
                await self.entries.save(held)

    async def release_held_at_start(self) -> int:
        """Leaves what the user held."""
        rows = self._db.rows("SELECT id FROM entries WHERE state = 'held' AND note = ?", HELD_AT_START)
        return await self.release([row[0] for row in rows])

    async def move_to_front(self, ids: list[int]) -> int:
        def promote(entry: Entry) -> None:
            entry.details.is_urgent = True
            if not entry.is_unsafe:
                entry.position = positions[entry.id]
                self.interrupt(entry.id)

        first = self._db.value("SELECT min(position) FROM entries") or 0
        positions = {entry_id: at for at, entry_id in enumerate(ids, first - len(ids))}
        return await self._change(ids, PENDING, promote)

    async def send_again(
        self, ids: list[int], prepare: Callable[[Entry], object] = lambda entry: None
    ) -> int:
        """Queues finished entries anew. For an unsafe one this is the user's own decision to repeat it."""

        def renew(entry: Entry) -> None:
            prepare(entry)
            self.renew(entry)

        return await self._change(ids, TROUBLED, renew)

    def renew(self, entry: Entry) -> None:
        entry.details.take_new_id()
        entry.state, entry.note, entry.finished_at, entry.is_unread = "queued", "", None, False
        entry.is_in_line, entry.details.verdict, entry.details.result_url = entry.is_unsafe, None, ""

    async def set_aside(self, ids: list[int]) -> int:
        """Keeps entries that need attention, but lets their sites' later ones go ahead."""

        def set_aside(entry: Entry) -> None:
            entry.is_in_line = False

        return await self._change(ids, TROUBLED, set_aside)

    async def change_attributes(self, ids: list[int], attributes: Attributes) -> int:
        def change(entry: Entry) -> None:
            entry.details.attributes = attributes

        return await self._change(ids, (*PENDING, *TROUBLED), change)

    async def mark_read(self, *ids: int) -> int:
        async with self.turn:
            entries = [entry for entry in self.entries.with_ids(list(ids)) if entry.is_unread]
            for entry in entries:
                entry.is_unread = False
            # A full disk must not keep a result from being opened.
            with suppress(StoreError):
                if entries:
                    await self.entries.save(entries, durable=False)
        return len(entries)

    async def delete(self, ids: list[int]) -> None:
        """Deletes those that it can, and then raises UserError if a form could not be taken back."""
        async with self._taken_back(ids) as (entries, refusals):
            owners = [entry.owner(role) for entry in entries for role in _KEPT]
            names = {
                row[0]
                for owner in owners
                for row in self._db.rows("SELECT name FROM body_refs WHERE owner = ?", owner)
            }
            secrets_kept = [
                (part.url, part.name)
                for entry in entries
                for part in self.entries.parts(entry.id, "result")
                if part.is_no_store
            ]
            for entry in entries:
                self._stop(entry)
            await self._db.write(
                ("DELETE FROM entries WHERE id = ?", [(entry.id,) for entry in entries]),
                ("DELETE FROM body_refs WHERE owner = ?", [(owner,) for owner in owners]),
                (
                    "DELETE FROM responses WHERE url = ? AND name = ? AND name NOT IN spared",
                    list(secrets_kept),
                ),
                self._cookies.tidying(),
                durable=True,
            )
            for entry in entries:
                self._cache.bodies.partial_path(str(entry.id)).unlink(missing_ok=True)
        self.entries.announce(entries, "deleted")
        await self._cache.bodies.drop_unused(list(names))
        if any(entry.queue == "main" for entry in entries):
            await self._db.empty_log()
        raise_refusals(refusals, len(entries), "deleted")

    def is_being_edited(self, entry_id: int) -> bool:
        is_leaving = any(entry_id in ids for ids in self._taking_back)
        return is_leaving or self.editing.get(entry_id, 0) > time.monotonic()

    @asynccontextmanager
    async def _taken_back(self, ids: list[int]) -> AsyncIterator[tuple[list[Entry], list[str]]]:
        """Holds the turn, and gives the entries that no SSI can send, and a sentence on each of the others.

        None is offered anew while the SSI is asked, but an upload may reach its end meanwhile.
        """
        self.get_all(ids)
        self._taking_back.append(chosen := set(ids))
        refusals: dict[int, str] = {}
        try:
            while True:
                async with self.turn:
                    entries = [entry for entry in self.entries.with_ids(ids) if entry.id not in refusals]
                    if not (in_doubt := [entry for entry in entries if entry.details.is_in_doubt]):
                        yield entries, list(refusals.values())
                        return
                for entry in in_doubt:
                    try:
                        await self._withdraw_and_hold(entry)
                    except UserError as error:
                        refusals[entry.id] = str(error)
        finally:
            self._taking_back.remove(chosen)
            self._events.publish("retry")

    async def _withdraw_and_hold(self, entry: Entry) -> None:
        await withdraw(self._links.to(entry.url), entry)
        async with self.turn:
            now = self.entries.get(entry.id)
            if now and now.details.errand_id == entry.details.errand_id:
                self.interrupt(entry.id)
                self.renew(now)
                now.state = "held"
                await self.entries.save([now])

    def _stop(self, entry: Entry) -> None:
        self.interrupt(entry.id)
        if entry.state in ("sending", "partial") and entry.queue == "main" and not entry.is_job:
            self._links.to(entry.url).notify(Release(entry.details.errand_id))

    async def _change(self, ids: list[int], states: tuple[str, ...], change: Callable[[Entry], None]) -> int:
        """Changes those that are in one of these states, and says how many they were."""
        self.get_all(ids)
        async with self.turn:
            # One that has been deleted while this waited is no fault of the caller's.
            entries = [entry for entry in self.entries.with_ids(ids) if entry.state in states]
            for entry in entries:
                change(entry)
            await self.entries.save(entries)
        return len(entries)
