"""Reopens a queued form in its own page, and keeps it from being sent meanwhile.

An editor's address names the entry and its version, and is signed with a key that is on the disk. So it still
saves after a restart, and never over anything but what it was opened on.
"""

import asyncio
import time
from typing import TYPE_CHECKING

from artour_core.hypertext.forms.revising import EXTRA
from artour_core.hypertext.forms.submissions import parse_submission
from artour_core.storage.database import StoreError, state_statement
from artour_core.storage.spool import Spool
from csi.errors import UserError
from csi.forms.reopening import Reopened, with_own_fields
from csi.forms.revisions import PasswordTyped, Revisions, version_of
from csi.forms.stored import stored_form
from csi.queue.entries import Entry
from csi.settings import OWN_HOST
from csi.tickets import RESERVED_PATH
from wire_protocol.http import FetchError, Request, Response, body_of, origin_of, plain, split_url

if TYPE_CHECKING:
    from csi.interceptor import Csi

LOCK_S = 600
"""An open editor renews this, so it runs out only after a crash of the browser."""


class Editor:
    def __init__(self, csi: "Csi") -> None:
        self._csi, self._queue = csi, csi.queue
        self._revisions = Revisions(csi)
        csi.tickets.lasting["form"] = self._answer
        for entry_id, until in csi.db.state("editing", dict[int, float], {}).items():
            self._queue.editing[entry_id] = time.monotonic() + min(until - time.time(), LOCK_S)

    async def edit(self, entry_id: int, *, is_fresh: bool) -> str:
        """Where to send the browser. `is_fresh` asks for the form as the site last showed it."""
        if (entry := self._queue.get(entry_id)).state == "done":
            raise UserError(f"It is too late: entry {entry_id} has been delivered. You can review it.")
        await self._lock(entry_id, LOCK_S)
        try:
            if entry.state != "held":
                # Holding takes it back from the server. From then on the lock is enough.
                await self._queue.hold([entry_id])
                await self._queue.release([entry_id])
            return await self._open(self._queue.get(entry_id), is_fresh, None)
        except UserError:
            await self.unlock(entry_id)
            raise

    async def review(self, entry_id: int) -> str:
        entry, snapshots = self._queue.get(entry_id), self._csi.snapshots
        return await self._open(entry, False, snapshots.address(entry) if snapshots.page_of(entry) else "")

    async def unlock(self, entry_id: int) -> None:
        await self._lock(entry_id, 0)
        self._csi.events.publish("retry")

    async def _lock(self, entry_id: int, duration_s: float) -> None:
        editing, now = self._queue.editing, time.monotonic()
        editing[entry_id] = now + duration_s
        for over in [each for each, until in editing.items() if until <= now]:
            del editing[over]
        locks = {each: time.time() + until - now for each, until in editing.items()}
        await self._csi.db.write(state_statement("editing", locks))

    async def _open(self, entry: Entry, is_fresh: bool, result: str | None) -> str:
        async with stored_form(self._csi, entry) as stored:
            if stored.submission.kind == "opaque":
                raise UserError(f"Entry {entry.id} is not made of form fields. You can export it.")
            copy = (stored.fresh if is_fresh else None) or stored.original
            claim = f"{entry.id}-{copy.role if copy else 'list'}-{version_of(entry)}"
            origin = origin_of(copy.saved.url) if copy else f"http://{OWN_HOST}"
            signature = self._csi.site.signer.sign(f"form {claim}") if result is None else ""
            address = f"{origin}{RESERVED_PATH}form/{claim}-{signature}"
            page, own = await asyncio.to_thread(Reopened(stored, copy).page, address, result)
        if copy:
            return self._csi.snapshots.address(
                entry, copy.role, lambda _, saved: (page, with_own_fields(saved, own))
            )

        async def listing(request: Request, rest: str) -> Response:
            return Response(200, own, body_of(page))

        return self._csi.tickets.issue(origin, listing)

    async def _answer(self, request: Request, rest: str) -> Response:
        token, _, verb = rest.partition("?")
        claim, _, signature = token.rpartition("-")
        if request.method != "POST" or not self._csi.site.signer.is_signed(f"form {claim}", signature):
            return plain(403, f"This is not an editor's address. Open the form from http://{OWN_HOST}/HTEP/.")
        number, role, version = claim.split("-")
        if verb in ("open", "closed"):
            await (self._lock(int(number), LOCK_S) if verb == "open" else self.unlock(int(number)))
            return Response(204)
        edit = None
        try:
            spool = await Spool.of(request.body or body_of(), self._csi.folder)
            content_type = request.headers.get("content-type")
            edit = await asyncio.to_thread(
                parse_submission, "POST", request.url, content_type, spool.as_file()
            )
            saved = await self._revisions.save(int(number), role, version, edit)
            await self.unlock(int(number))
        except (UserError, ValueError, StoreError, FetchError) as error:
            shown = edit.fields if edit and not isinstance(error, PasswordTyped) else ()
            typed = [(field.name.removeprefix(EXTRA), field.value) for field in shown if field.value]
            return self._csi.notices.page(request, 409, "form_not_saved.html", cause=str(error), typed=typed)
        return plain(
            303,
            "The edit is kept.",
            ("Location", f"{split_url(request.url)[0]}://{OWN_HOST}/HTEP/form/{saved.id}"),
        )
