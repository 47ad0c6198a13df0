"""What the user can do to the queue. Every change is on the disk, synced, before it returns."""

import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec.structs import replace

from artour_core.http_cache import rules
from artour_core.http_cache.responses import Saved, dropping_no_store
from artour_core.storage.bodies import Bodies, drop_refs, retain
from artour_core.storage.database import Database, Statement, StoreError, state_statement
from artour_core.storage.deleting import delete
from artour_core.storage.drafts import Draft
from csi.errors import UserError
from csi.events import Events
from csi.link.links import Links
from csi.queue.activity import Editing, Flights
from csi.queue.browser import BrowserFields
from csi.queue.entries import PENDING, Attributes, Details, Entry, Kind, QueueName
from csi.queue.states import (
    Amended,
    Answered,
    Deleted,
    Event,
    Held,
    Released,
    Resent,
    SetAside,
    Withdrawn,
    apply,
    next_phase,
)
from csi.queue.store import SITES_WITH_ENTRIES, Also, EventFor, Store, keeping_snapshot
from csi.queue.withdrawal import raise_refusals, withdraw
from csi.requests import ClientRequest
from csi.sign_ins.credentials import stripped
from csi.sign_ins.registry import SignIns
from wire_protocol.http import SAFE_METHODS, Request, normal_url
from wire_protocol.messages import Release

_NOT_FOR_LATER = (*rules.CONDITIONALS, "range", "if-range", "cache-control", "pragma")


class Queue:
    """Adds requests, and holds, releases and deletes them. The dispatcher is what sends them."""

    def __init__(
        self,
        db: Database,
        bodies: Bodies,
        store: Store,
        sign_ins: SignIns,
        links: Links,
        events: Events,
        flights: Flights,
        editing: Editing,
    ) -> None:
        self._db, self._bodies, self._store, self._sign_ins = db, bodies, store, sign_ins
        self._links, self._events, self._flights, self._editing = links, events, flights, editing
        self.browser = BrowserFields(db)
        self.holds_new = db.state("holds_new", bool, False)
        self.holds_forms = db.state("holds_forms", bool, False)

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
        entries = self._store.with_ids(ids)
        if missing := set(ids) - {entry.id for entry in entries}:
            raise UserError(f"There is no entry {min(missing)}. `artour queue list` shows them.")
        return entries

    # Adding

    def new_entry(
        self,
        request: Request,
        *,
        is_refresh: bool = False,
        title: str = "",
        author: str | None = None,
        **details: Any,
    ) -> Entry:
        """An entry that is not stored yet. The other keyword arguments are fields of its details.

        A request that no browser made, and that is given no `author`, goes under the person's latest sign-in.
        """
        headers, url = stripped(request.headers), request.url
        asked = ClientRequest.of(request)
        author = next((each for each in (author, asked.chosen or asked.author) if each is not None), None)
        author = self._sign_ins.latest(asked.site) if author is None else author
        kind: Kind = "write"
        if request.method in SAFE_METHODS:
            kind = "refresh" if is_refresh else "page"
            headers, url = headers.without(*_NOT_FOR_LATER), normal_url(url)
        else:
            author = self._sign_ins.for_write(author)
        return self._store.new_entry(
            kind, request.method, url, replace(Details(list(headers), author=author), **details), title
        )

    def trial_entry(self, request: ClientRequest, **details: Any) -> Entry:
        """What a write would be in the queue, for comparing with those that are there. It uses up no id."""
        own = Details(
            list(stripped(request.headers)), author=request.chosen or request.author or "", **details
        )
        return Entry(0, "write", request.method, request.url, own, 0, time.time(), is_in_line=True)

    def as_configured(self, entry: Entry) -> Entry:
        """A new entry, held if the queue is set to hold those of its kind."""
        if entry.state == "held":
            return entry
        if self.holds_forms and entry.is_form:
            return apply(entry, Held("forms"), time.time())
        return apply(entry, Held("new"), time.time()) if self.holds_new and entry.kind != "refresh" else entry

    async def add(self, entries: list[Entry], page: dict[str, Saved] | None = None) -> list[Entry]:
        """Queues GETs, with the page whose form made them. One that is pending is returned in its twin's place."""
        unsaved = {(entry.site, entry.details.author) for entry in entries}

        def also(entry: Entry) -> Iterable[Statement]:
            if (author := (entry.site, entry.details.author)) in unsaved:
                unsaved.remove(author)
                yield from self._saving_author(entry)
            if page:
                yield from keeping_snapshot(entry, "page", page)

        return await self._store.add_unless_pending(list(map(self.as_configured, entries)), also)

    async def add_write(self, entry: Entry, body: Draft, page: dict[str, Saved]) -> None:
        """Stores an entry just as it is, with its body and the page that it came from."""
        statements = [
            retain(entry.owner("request"), *entry.body_names),
            *keeping_snapshot(entry, "page", page),
        ]
        commit = partial(self._bodies.save, body, entry.site)
        await self._store.add(entry, *self._saving_author(entry), *statements, commit=commit)

    async def replace_write(
        self, old: Entry, event: EventFor, body: Draft, *statements: Statement
    ) -> Entry | None:
        """Gives a write a new body, if `event` revises it. Its attachments stay."""
        names = body.name, *old.body_names[1:]
        keeping = drop_refs(old.owner("request")), retain(old.owner("request"), *names)
        commit = partial(self._bodies.save, body, old.site)
        saved = await self._store.apply([old.id], event, *keeping, *statements, commit=commit)
        if saved:
            await self._bodies.drop_unused([old.details.body_name])
        return next(iter(saved), None)

    # Changing. Each of these returns how many entries it changed.

    async def hold(self, ids: list[int]) -> int:
        """Holds those that it can, and then raises UserError if a form could not be taken back."""
        held, refusals = await self._take_back(ids, Held(), self._interrupting)
        raise_refusals(refusals, len(held), "held")
        return len(held)

    async def hold_outstanding(self) -> None:
        """Holds, at start-up, all that has not been handed over."""
        await self._store.apply(self._store.outstanding_ids(), Held("start"))

    async def release(self, ids: list[int]) -> int:
        return await self._apply(ids, Released())

    async def release_held_at_start(self) -> int:
        def release(entry: Entry) -> Event | None:
            return Released() if entry.hold_reason == "start" else None

        return len(await self._store.apply(self._store.held_at_start(), release))

    async def move_to_front(self, ids: list[int]) -> int:
        """A write keeps its place among its site's, and is only hurried."""
        first = self._store.first_position()
        positions = {entry_id: at for at, entry_id in enumerate(ids, first - len(ids))}

        def promote(entry: Entry) -> Event | None:
            if entry.state not in PENDING:
                return None
            if entry.kind == "write":
                return Amended(is_urgent=True)
            self._flights.interrupt(entry.id)
            return Amended(is_urgent=True, position=positions[entry.id])

        return await self._apply(ids, promote)

    async def send_again(self, ids: list[int], **waivers: bool) -> int:
        """Queues troubled entries anew. For a write, this is the user's own decision to repeat it."""

        def move_on(entry: Entry) -> Event | None:
            is_stopped = entry.kind != "write" and entry.state == "needs-sign-in"
            return Amended(author=self._present_author(entry)) if is_stopped else None

        def resend(entry: Entry) -> Event:
            check = entry.details.check and replace(entry.details.check, **waivers)
            return Resent(check, waivers.get("despite_conflict", False))

        await self._store.apply(ids, move_on, also=self._saving_author)
        return await self._apply(ids, resend)

    async def confirm_sign_in(self, ids: list[int], **waivers: bool) -> None:
        """Lets these forms go under the present sign-in, and queues those that had stopped to ask."""

        def confirm(entry: Entry) -> Event | None:
            check = entry.details.check and replace(entry.details.check, **waivers)
            event = Amended(check=check, sign_in_confirmed_at=time.time(), author=self._present_author(entry))
            return None if entry.is_handed_over else event

        await self._store.apply(ids, confirm, also=self._saving_author)
        await self._store.apply(ids, lambda entry: Resent() if entry.state == "needs-sign-in" else None)

    async def set_aside(self, ids: list[int]) -> int:
        return await self._apply(ids, SetAside())

    async def change_attributes(self, ids: list[int], attributes: Attributes, only: list[str] | None) -> int:
        def amend(entry: Entry) -> Event | None:
            changed = entry.details.attributes.taking(attributes, only)
            return None if entry.state == "done" else Amended(attributes=changed)

        return await self._apply(ids, amend)

    async def mark_read(self, *ids: int) -> int:
        def read(entry: Entry) -> Event | None:
            return Amended(is_unread=False) if entry.is_unread else None

        # A full disk must not keep a result from being opened.
        with suppress(StoreError):
            return len(await self._store.apply(ids, read, durable=False))
        return 0

    async def delete(self, ids: list[int]) -> None:
        """Deletes those that it can, and then raises UserError if a form could not be taken back."""
        names: set[bytes] = set()
        deleted, refusals = await self._take_back(
            ids, Deleted(), partial(self._erasing, names), self._tidying()
        )
        for entry in deleted:
            if entry.state in ("sending", "partial") and entry.kind in ("page", "write"):
                self._links.to(entry.url).notify(Release(entry.details.errand_id))
        await self.scrub(deleted, names)
        raise_refusals(refusals, len(deleted), "deleted")

    async def drop_answered(self, entry: Entry) -> set[bytes]:
        """Removes a form whose reply the browser has had. Returns the names of its bodies, for `scrub`."""
        names: set[bytes] = set()
        await self._store.apply([entry.id], Answered(), self._tidying(), also=partial(self._erasing, names))
        return names

    async def scrub(self, deleted: list[Entry], names: set[bytes]) -> None:
        """Takes what deleted entries held off the disk."""
        for entry in deleted:
            delete(self._bodies.partial_path(str(entry.id)))
        await self._bodies.drop_unused(list(names))
        if any(entry.kind != "refresh" for entry in deleted):
            await self._db.empty_log()

    async def _apply(self, ids: list[int], event: Event | EventFor) -> int:
        # An entry that is deleted after this check is no fault of the caller's, and is passed over.
        self.get_all(ids)
        return len(await self._store.apply(ids, event))

    async def _take_back(
        self, ids: list[int], event: Event, also: Also, *statements: Statement
    ) -> tuple[list[Entry], list[str]]:
        """Applies an event that stops entries, first asking the SSI for those that have been handed over.

        Returns the entries that took it, and a sentence on each that the SSI did not give back. None is offered anew
        meanwhile, but an upload may reach its end at any moment, so this goes round until nothing is left.
        """
        left = [entry.id for entry in self.get_all(ids)]
        taken: list[Entry] = []
        refusals: dict[int, str] = {}
        try:
            with self._editing.taking_back(ids):
                while left:
                    taken += await self._store.apply(left, event, *statements, also=also)
                    rest = self._store.with_ids(list(set(left) - {entry.id for entry in taken}))
                    for entry in sorted(rest, key=lambda each: each.position):
                        if entry.is_handed_over and (refusal := await self._withdraw(entry)):
                            refusals[entry.id] = refusal
                    left = [
                        e.id
                        for e in rest
                        if e.id not in refusals and (e.is_handed_over or next_phase(e, event))
                    ]
        finally:
            self._events.publish("retry")
        return taken, list(refusals.values())

    async def _withdraw(self, entry: Entry) -> str:
        """Returns why the SSI did not give it back, if it did not."""
        try:
            await withdraw(self._links.to(entry.url), entry)
        except UserError as error:
            return str(error)
        self._flights.interrupt(entry.id)
        await self._store.report([entry], Withdrawn())
        return ""

    def _interrupting(self, entry: Entry) -> list[Statement]:
        self._flights.interrupt(entry.id)
        return []

    def _erasing(self, names: set[bytes], entry: Entry) -> list[Statement]:
        """Lets go of an entry's bodies, and adds their names to `names`."""
        self._flights.interrupt(entry.id)
        owners = entry.owner("result"), entry.owner("page"), entry.owner("request"), entry.owner("original")
        names.update(
            row[0] for row in self._db.rows("SELECT name FROM body_refs WHERE owner IN (?, ?, ?, ?)", *owners)
        )
        return [*map(drop_refs, owners), dropping_no_store(self._store.parts(entry.id, "result").values())]

    def _present_author(self, entry: Entry) -> str:
        return self._sign_ins.latest(entry.site, entry.details.author) or entry.details.author

    def _saving_author(self, entry: Entry) -> list[Statement]:
        authors = entry.details.author, entry.details.page_author
        return [
            each
            for author in authors
            for each in self._sign_ins.store.saving(entry.site, author, with_cookies=True)
        ]

    def _tidying(self) -> Statement:
        return self._sign_ins.store.tidying(SITES_WITH_ENTRIES)
