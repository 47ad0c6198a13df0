"""Stores an edit: in its entry's place, or beside it if it came too late."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace

from cachetools import FIFOCache
from msgspec import structs

from artour_core.browsing.form_checks import check_for, digest
from artour_core.hypertext.forms.revising import REMOVE_FILE, Layout, revise
from artour_core.hypertext.forms.secrets import Secret, secret_in
from artour_core.hypertext.forms.spans import Span
from artour_core.hypertext.forms.submissions import Submission
from artour_core.storage.bodies import Bodies, drop_refs
from artour_core.storage.database import Statement
from artour_core.storage.drafts import Draft
from artour_core.storage.spool import too_large
from csi.errors import UserError
from csi.forms.merging import merge_edits
from csi.forms.reopening import Reopened
from csi.forms.stored import Copy, StoredForm, StoredForms
from csi.queue.entries import PENDING, Details, Entry, Typed
from csi.queue.queue import Queue
from csi.queue.states import CameLate, Event, Held, Revised, apply
from csi.queue.store import Store, keeping_snapshot
from csi.settings import CsiSettings
from csi.text_merging import CLASH_MARK
from wire_protocol.forms import FormCheck, Seen
from wire_protocol.messages import MAX_UPLOAD_BYTES

_TOO_LATE = (
    "This edit came too late: entry {} had been sent or changed since you opened it. "
    "Your changes are kept here, and go nowhere unless you send them, which may make a second record at the site."
)
_VERSIONS_REMEMBERED = 20
_UNSETTLED = "{} still has a marked clash. Go back, keep the words that you want, and delete the marks."
_COPIED = "It is a copy of entry {}, which has been delivered."


class SecretTyped(UserError):
    """An edit is refused because it puts a secret into a stored form."""

    def __init__(self, secret: Secret) -> None:
        super().__init__(f"It now has a {secret.noun} in it, and that is never stored.")
        self.secret = secret


def version_of(entry: Entry) -> str:
    return digest(entry.url, entry.details.body_name.hex(), str(entry.finished_at)).hex()


class Revisions:
    """An edit replaces only the version of the entry that its editor was opened on.

    If another editor has replaced that version, and the entry has not left, the two edits are merged.
    """

    def __init__(
        self,
        settings: CsiSettings,
        store: Store,
        queue: Queue,
        forms: StoredForms,
        bodies: Bodies,
    ) -> None:
        self._settings, self._store, self._queue = settings, store, queue
        self._forms, self._bodies = forms, bodies
        self._replaced: FIFOCache[tuple[int, str], dict[str, list[str]]] = FIFOCache(_VERSIONS_REMEMBERED)
        """The values that an editor showed, by the entry and the version that it has since replaced."""

    async def save(self, entry_id: int, role: str, version: str, edit: Submission) -> Entry:
        """The entry that now holds the edit. `role` names the page that it was made in."""
        if not (entry := self._store.get(entry_id)):
            raise UserError(f"Entry {entry_id} has been deleted from the queue.")
        async with self._forms.open(entry) as stored:
            copy = (stored.fresh if role == "result" else None) or (
                stored.original if role != "list" else None
            )
            reopened = Reopened(stored, copy)
            layout = await asyncio.to_thread(reopened.layout)
            revised = await asyncio.to_thread(revise, layout, edit)
            if merged := await self._merged(entry, version, layout.submission, revised, edit):
                revised, version = merged, version_of(entry)
            body = await asyncio.to_thread(self._checked_draft, reopened, layout, revised)
            check = await asyncio.to_thread(self._check_for, entry, copy, revised)
            typed = await asyncio.to_thread(stored.labels.typed_in, revised)
            seen = await asyncio.to_thread(_seen_in_editor, stored)
            entry = structs.replace(entry, details=structs.replace(entry.details, seen=seen))
        try:
            if entry.state in ("sending", "partial") and version_of(entry) == version:
                # The editor's time ran out. Unless the server gives it back, the edit is too late.
                with suppress(UserError):
                    await self._queue.hold([entry_id])
            if saved := await self._replace(
                _with_typed(entry, typed), version, copy, check, revised.url, body
            ):
                self._replaced[entry_id, version] = layout.submission.values
                return saved
            now = self._queue.get(entry_id)
            if body.name == now.details.body_name if now.kind == "write" else revised.url == now.url:
                # As after a second click on Save: the entry says all this already.
                return now
            return await self._add_beside(
                _with_typed(now, typed), revised.url, body, CameLate(_TOO_LATE.format(now.id))
            )
        finally:
            body.discard()

    async def copy(self, entry: Entry) -> Entry:
        """A draft with the same values, for when the site took a form and did not do what it asked."""
        async with self._forms.open(entry) as stored:
            body = await asyncio.to_thread(self._draft_of, stored.submission)
        try:
            return await self._add_beside(
                entry, stored.submission.url, body, Held("copy", _COPIED.format(entry.id))
            )
        finally:
            body.discard()

    async def _merged(
        self, entry: Entry, version: str, present: Submission, revised: Submission, edit: Submission
    ) -> Submission | None:
        """An edit of an earlier version together with the `present` one, if both can be had."""
        is_waiting = entry.state in ("queued", "held") and version_of(entry) != version
        # A file is removed by its place, which the other edit may have changed.
        if not is_waiting or REMOVE_FILE in edit.values or (entry.id, version) not in self._replaced:
            return None
        return await asyncio.to_thread(merge_edits, self._replaced[entry.id, version], revised, present)

    def _checked_draft(self, reopened: Reopened, layout: Layout, revised: Submission) -> Draft:
        # JSON is searched as it was when it was taken in.
        whole = reopened.stored.submission.kind == "opaque" and Span.of(b"".join(revised.chunks()))
        searched = replace(reopened.stored.submission, opening=whole) if whole else revised
        if secret := secret_in(searched, layout.form):
            raise SecretTyped(secret)
        for name in reopened.merge.clashes:
            if any(map(CLASH_MARK.search, revised.values.get(name, ()))):
                raise UserError(_UNSETTLED.format(reopened.stored.labels.label_of(name)))
        if revised.length > MAX_UPLOAD_BYTES:
            raise too_large()
        return self._draft_of(revised)

    def _draft_of(self, submission: Submission) -> Draft:
        body = self._bodies.draft()
        for chunk in submission.chunks() if submission.kind != "query" else ():
            body.write(chunk)
        return body

    def _check_for(self, entry: Entry, copy: Copy | None, revised: Submission) -> FormCheck | None:
        """After an edit on the form as it is now, that is what the site's later changes are judged against."""
        if not (old := entry.details.check):
            return None
        new = None
        if copy and _is_refetched(entry, copy):
            new = check_for(copy.page, entry.method, entry.url, revised, "", self._settings.token_names)
        return structs.replace(
            new or old,
            sign_in=old.sign_in,
            signed_in_again=old.signed_in_again,
            despite_conflict=False,
            only_fetches=False,
            lead_in=old.lead_in,
            lifted=old.lifted,
        )

    async def _replace(
        self, entry: Entry, version: str, copy: Copy | None, check: FormCheck | None, url: str, body: Draft
    ) -> Entry | None:
        """Puts the edit in the entry's place, unless the entry has been sent or changed since `version`."""
        details = structs.replace(_with_body(entry, body), check=check)
        statements: list[Statement] = []
        if copy and _is_refetched(entry, copy):
            details = structs.replace(details, form_url=copy.saved.url)
            statements += [
                drop_refs(entry.owner("page")),
                ("DELETE FROM parts WHERE entry_id = ? AND role = 'page'", (entry.id,)),
                *keeping_snapshot(entry, "page", self._store.parts(entry.id, "result")),
            ]
        is_new_hold = entry.state not in PENDING and self._queue.holds_forms
        event = Revised(url, details, "forms" if is_new_hold else entry.hold_reason)

        def if_unchanged(now: Entry) -> Event | None:
            return event if version_of(now) == version else None

        if entry.kind == "write":
            return await self._queue.replace_write(entry, if_unchanged, body, *statements)
        return next(iter(await self._store.apply([entry.id], if_unchanged, *statements)), None)

    async def _add_beside(self, entry: Entry, url: str, body: Draft, event: Event) -> Entry:
        """Adds a new entry with the same page. What the user waived for the old one is not waived for it."""
        old = _with_body(entry, body)
        waivers = dict.fromkeys(
            ("signed_in_again", "other_sign_in", "despite_conflict", "only_fetches"), False
        )
        check = old.check and structs.replace(old.check, **waivers)
        details = Details(old.fields, old.attributes, old.body_name, old.body_size, old.form_url, check)
        details = structs.replace(
            details, author=old.author, page_author=old.page_author, is_page_own=old.is_page_own
        )
        details = structs.replace(
            details, subject=old.subject, typed=old.typed, attachments=old.attachments, seen=old.seen
        )
        twin = self._store.new_entry(entry.kind, entry.method, url, details, entry.title)
        twin = apply(structs.replace(twin, created_at=entry.created_at), event, time.time())
        page = self._store.parts(entry.id, "page")
        if twin.kind == "write":
            await self._queue.add_write(twin, body, page)
        else:
            await self._store.add(twin, *keeping_snapshot(twin, "page", page))
        return twin


def _seen_in_editor(stored: StoredForm) -> Seen | None:
    """The record as its user now knows it. A colleague's value that the editor cannot take in stays a conflict."""
    seen, verdict = stored.entry.details.seen, stored.entry.details.verdict
    if not seen or not verdict:
        return seen
    shown = {name: digest(*values) for name, values in verdict.theirs if name in stored.editable.values}
    return structs.replace(
        seen, fields=tuple((name, at, shown.get(name, old)) for name, at, old in seen.fields)
    )


def _with_typed(entry: Entry, typed: Typed) -> Entry:
    return structs.replace(entry, details=structs.replace(entry.details, typed=typed))


def _with_body(entry: Entry, body: Draft) -> Details:
    if entry.kind != "write":
        return entry.details
    fields = list(entry.request.headers.with_value("Content-Length", str(body.size)))
    return structs.replace(entry.details, fields=fields, body_name=body.name, body_size=body.size)


def _is_refetched(entry: Entry, copy: Copy) -> bool:
    """Whether the copy is the reply to a new GET of the form's page, and not to the form itself."""
    return copy.role == "result" and entry.details.verdict is not None and not entry.details.verdict.sent
