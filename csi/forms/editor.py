"""Reopens a queued form in its own page, and keeps it from being sent meanwhile.

An editor's address names the entry and its version, and is signed with a key that is on the disk. So it still
saves after a restart, and never over anything but what it was opened on.
"""

import asyncio
from pathlib import Path

from artour_core.browsing.tokens import is_token_name
from artour_core.hypertext.forms.revising import EXTRA
from artour_core.hypertext.forms.submissions import parse_submission
from artour_core.storage.database import StoreError
from artour_core.storage.spool import Spool
from csi.errors import UserError
from csi.events import Events
from csi.forms.reopening import Reopened, with_own_fields
from csi.forms.revisions import Revisions, SecretTyped, version_of
from csi.forms.stored import StoredForms
from csi.queue.activity import EDITING_S, Editing
from csi.queue.entries import Entry
from csi.queue.queue import Queue
from csi.queue.store import Store
from csi.rendering import notice_page
from csi.saved.snapshots import Snapshots
from csi.settings import OWN_HOST
from csi.signer import Signer
from csi.tickets import RESERVED_PATH, Tickets
from wire_protocol.http import FetchError, Request, Response, body_of, origin_of, plain, split_url


class Editor:
    """Makes the addresses of editors, and answers what they post."""

    def __init__(
        self,
        store: Store,
        queue: Queue,
        editing: Editing,
        forms: StoredForms,
        revisions: Revisions,
        snapshots: Snapshots,
        tickets: Tickets,
        signer: Signer,
        events: Events,
        folder: Path,
    ) -> None:
        self._store, self._queue, self._editing = store, queue, editing
        self._forms, self._revisions, self._snapshots = forms, revisions, snapshots
        self._tickets, self._signer, self._events = tickets, signer, events
        self._folder = folder

    async def edit(self, entry_id: int, *, is_fresh: bool, is_reopened: bool = False) -> str:
        """Where to send the browser. `is_fresh` asks for the form as the site last showed it.

        With `is_reopened`, the user asked for the form's page and not for the entry, and the editor says so.
        """
        if (entry := self._queue.get(entry_id)).state == "done":
            raise UserError(f"It is too late: entry {entry_id} has been delivered. You can review it.")
        await self._editing.set(entry_id, EDITING_S)
        try:
            if entry.state != "held":
                # Holding takes it back from the server. From then on it is enough that it is being edited.
                await self._queue.hold([entry_id])
                await self._queue.release([entry_id])
            return await self._open(self._queue.get(entry_id), is_fresh, None, is_reopened)
        except UserError:
            await self.stop_editing(entry_id)
            raise

    async def review(self, entry_id: int) -> str:
        entry = self._queue.get(entry_id)
        return await self._open(
            entry, False, self._snapshots.address(entry) if self._store.page_of(entry) else ""
        )

    async def stop_editing(self, entry_id: int) -> None:
        await self._editing.set(entry_id, 0)
        self._events.publish("retry")

    async def _open(self, entry: Entry, is_fresh: bool, result: str | None, is_reopened: bool = False) -> str:
        async with self._forms.open(entry) as stored:
            if stored.editable.kind == "opaque":
                raise UserError(
                    f"Entry {entry.id} is made of neither form fields nor JSON. You can export it."
                )
            copy = (stored.fresh if is_fresh else None) or stored.original
            claim = f"{entry.id}-{copy.role if copy else 'list'}-{version_of(entry)}"
            origin = origin_of(copy.saved.url) if copy else f"http://{OWN_HOST}"
            signature = self._signer.sign(f"form {claim}") if result is None else ""
            address = f"{origin}{RESERVED_PATH}form/{claim}-{signature}"
            page, own = await asyncio.to_thread(Reopened(stored, copy).page, address, result, is_reopened)
        if copy:
            return self._snapshots.address(
                entry, copy.role, lambda _, saved: (page, with_own_fields(saved, own))
            )

        async def listing(request: Request, rest: str) -> Response:
            return Response(200, own, body_of(page))

        return self._tickets.issue(origin, listing)

    async def answer(self, request: Request, rest: str) -> Response:
        token, _, verb = rest.partition("?")
        claim, _, signature = token.rpartition("-")
        if request.method != "POST" or not self._signer.is_signed(f"form {claim}", signature):
            return plain(403, f"This is not an editor's address. Open the form from http://{OWN_HOST}/HTEP/.")
        number, role, version = claim.split("-")
        if verb in ("open", "closed"):
            await (
                self._editing.set(int(number), EDITING_S)
                if verb == "open"
                else self.stop_editing(int(number))
            )
            return Response(204)
        edit = None
        try:
            spool = await Spool.of(request.body or body_of(), self._folder)
            content_type = request.headers.get("content-type")
            edit = await asyncio.to_thread(
                parse_submission, "POST", request.url, content_type, spool.as_file()
            )
            saved = await self._revisions.save(int(number), role, version, edit)
            await self.stop_editing(int(number))
        except (UserError, ValueError, StoreError, FetchError) as error:
            shown = [field for field in edit.fields if not is_token_name(field.name)] if edit else []
            typed = [(field.name.removeprefix(EXTRA), field.value) for field in shown if field.value]
            if isinstance(error, SecretTyped):
                typed = list(error.secret.typed)
            return notice_page(409, "form_not_saved.html", url=request.url, cause=str(error), typed=typed)
        return plain(
            303,
            "The edit is kept.",
            ("Location", f"{split_url(request.url)[0]}://{OWN_HOST}/HTEP/form/{saved.id}"),
        )
