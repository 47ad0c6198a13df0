"""Stores an edit: in its entry's place, or beside it if it came too late."""

import asyncio
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec import structs

from artour_core.browsing.form_checks import check_for, digest
from artour_core.hypertext.forms.passwords import has_password
from artour_core.hypertext.forms.revising import revise
from artour_core.hypertext.forms.submissions import Submission
from artour_core.storage.bodies import drop_refs
from artour_core.storage.database import Statement
from artour_core.storage.drafts import Draft
from artour_core.storage.spool import too_large
from csi.errors import UserError
from csi.forms.reopening import Reopened
from csi.forms.stored import Copy, stored_form
from csi.queue.entries import PENDING, Details, Entry, keeping_page
from wire_protocol.forms import FormCheck
from wire_protocol.messages import MAX_UPLOAD_BYTES

if TYPE_CHECKING:
    from csi.interceptor import Csi

_TOO_LATE = (
    "This edit came too late: entry {} had been sent or changed since you opened it. "
    "Your changes are kept here, and go nowhere unless you send them."
)
_COPIED = "It is a copy of entry {}, which has been delivered."


class PasswordTyped(UserError):
    pass


def version_of(entry: Entry) -> str:
    return digest(entry.url, entry.details.body_name.hex(), str(entry.finished_at)).hex()


class Revisions:
    def __init__(self, csi: "Csi") -> None:
        self._csi, self._queue = csi, csi.queue

    async def save(self, entry_id: int, role: str, version: str, edit: Submission) -> Entry:
        """The entry that now holds the edit. `role` names the page that it was made in."""
        if not (entry := self._queue.entries.get(entry_id)):
            raise UserError(f"Entry {entry_id} has been deleted from the queue.")
        async with stored_form(self._csi, entry) as stored:
            copy = (stored.fresh if role == "result" else None) or (
                stored.original if role != "list" else None
            )
            revised, body = await asyncio.to_thread(self._revise, Reopened(stored, copy), edit)
            check = await asyncio.to_thread(self._check_for, entry, copy, revised)
        is_held = entry.state == "held" or (entry.state not in PENDING and self._queue.holds_forms)
        try:
            if entry.state in ("sending", "partial") and version_of(entry) == version:
                # Its lock ran out. Unless the server gives it back, the edit is too late.
                with suppress(UserError):
                    await self._queue.hold([entry_id])
            async with self._queue.turn:
                now = self._queue.get(entry_id)
                if version_of(now) != version or now.state in ("sending", "partial"):
                    if body.name == now.details.body_name if now.is_unsafe else revised.url == now.url:
                        # As after a second click on Save: the entry says all this already.
                        return now
                    twin, statements = self._beside(now)
                    twin.state, twin.note = "failed", _TOO_LATE.format(now.id)
                    twin.finished_at, twin.is_unread = time.time(), True
                    return await self._store(twin, revised, body, statements)
                return await self._store(now, revised, body, self._renew(now, copy, check, is_held))
        finally:
            body.discard()

    async def copy(self, entry: Entry) -> Entry:
        """A draft with the same values, for when the site took a form and did not do what it asked."""
        async with stored_form(self._csi, entry) as stored:
            body = await asyncio.to_thread(self._draft_of, stored.submission)
        try:
            async with self._queue.turn:
                twin, statements = self._beside(self._queue.get(entry.id))
                twin.state, twin.is_in_line, twin.note = "held", twin.is_unsafe, _COPIED.format(entry.id)
                return await self._store(twin, stored.submission, body, statements)
        finally:
            body.discard()

    def _revise(self, reopened: Reopened, edit: Submission) -> tuple[Submission, Draft]:
        layout = reopened.layout()
        revised = revise(layout, edit)
        if has_password(revised, layout.form):
            raise PasswordTyped("It now has a password in it, and a password is never stored.")
        if revised.length > MAX_UPLOAD_BYTES:
            raise too_large()
        return revised, self._draft_of(revised)

    def _draft_of(self, submission: Submission) -> Draft:
        body = self._csi.bodies.draft()
        for chunk in submission.chunks() if submission.kind != "query" else ():
            body.write(chunk)
        return body

    def _check_for(self, entry: Entry, copy: Copy | None, revised: Submission) -> FormCheck | None:
        """After an edit on the form as it is now, that is what the site's later changes are judged against."""
        if not (old := entry.details.check):
            return None
        new = None
        if copy and _is_refetched(entry, copy):
            new = check_for(copy.page, entry.method, entry.url, revised, "", self._csi.settings.token_names)
        return structs.replace(
            new or old,
            sign_in=old.sign_in,
            signed_in_again=old.signed_in_again,
            despite_conflict=False,
            only_fetches=False,
        )

    def _renew(
        self, entry: Entry, copy: Copy | None, check: FormCheck | None, is_held: bool
    ) -> list[Statement]:
        statements: list[Statement] = []
        if copy and _is_refetched(entry, copy):
            entry.details.form_url = copy.saved.url
            parts = {part.url: part for part in self._queue.entries.parts(entry.id, "result")}
            statements += [
                drop_refs(entry.owner("page")),
                ("DELETE FROM parts WHERE entry_id = ? AND role = 'page'", (entry.id,)),
            ]
            statements += keeping_page(entry, parts)
        self._queue.renew(entry)
        entry.state, entry.details.check = "held" if is_held else "queued", check
        return statements

    def _beside(self, entry: Entry) -> tuple[Entry, list[Statement]]:
        """A new entry with the same page. What the user waived for the old one is not waived for it."""
        old, new_id = entry.details, self._queue.entries.new_id()
        waivers = dict.fromkeys(
            ("signed_in_again", "other_sign_in", "despite_conflict", "only_fetches"), False
        )
        check = old.check and structs.replace(old.check, **waivers)
        details = Details(old.fields, old.attributes, form_url=old.form_url, check=check)
        twin = Entry(entry.method, entry.url, details, id=new_id, position=new_id, title=entry.title)
        twin.created_at = entry.created_at
        page = {part.url: part for part in self._queue.entries.parts(entry.id, "page")}
        return twin, keeping_page(twin, page)

    async def _store(
        self, entry: Entry, revised: Submission, body: Draft, statements: list[Statement]
    ) -> Entry:
        replaced, entry.url = entry.details.body_name, revised.url
        if entry.is_unsafe:
            entry.details.fields = list(entry.request.headers.with_value("Content-Length", str(body.size)))
            await self._queue.add_with_body(entry, body, *statements)
            await self._csi.bodies.drop_unused([replaced] if replaced else [])
        else:
            await self._queue.entries.save([entry], *statements)
        return entry


def _is_refetched(entry: Entry, copy: Copy) -> bool:
    """Whether the copy is the reply to a new GET of the form's page, and not to the form itself."""
    return copy.role == "result" and entry.details.verdict is not None and not entry.details.verdict.sent
