"""Calls about queued forms."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from artour_core.hypertext.forms.remarks import without_quote
from csi.addresses import site_named
from csi.api.download import Download
from csi.errors import UserError
from csi.forms.authors import accounts_of
from csi.forms.export import exported, field_record
from csi.forms.stored import StoredForm
from csi.forms.thumbnails import is_photo
from csi.interceptor import Csi
from csi.queue.entries import OUTSTANDING, PENDING, Entry

_SHOWN_BODY_BYTES = 20_000


class FormsApi:
    def __init__(self, csi: Csi) -> None:
        self._csi, self._queue = csi, csi.queue

    async def show(self, id: int) -> dict[str, Any]:
        if (entry := self._queue.get(id)).kind == "job":
            raise UserError(f"Entry {id} is not a form. `artour queue show {id}` shows it.")
        verdict, store = entry.details.verdict, self._csi.store
        blocker = store.blocker_of(entry)
        finding, site_said = without_quote(entry.explanation)
        held_back = [
            each.id for each in store.line_of(entry.site) if (by := store.blocker_of(each)) and by.id == id
        ]
        record = {
            name: getattr(entry, name)
            for name in (
                "id",
                "method",
                "url",
                "origin",
                "site",
                "title",
                "state",
                "hold_reason",
                "has_blank",
                "is_edit",
            )
        }
        record |= {
            "note": entry.explanation,
            "finding": finding,
            "site_said": site_said,
            "headline": entry.headline,
            "created_at": entry.created_at,
            "form_url": entry.details.form_url,
            "can_be_checked": bool(entry.details.check or entry.details.seen),
            "was_sent": bool(verdict and verdict.sent),
            "confirm": verdict and verdict.confirm,
            "has_reply": entry.state not in PENDING and self._csi.store.page_of(entry) is not None,
            "is_being_edited": id in self._csi.editing,
            "is_in_line": entry.is_in_line,
            "waits_for": blocker and blocker.id,
            "waits_for_user": bool(blocker and blocker.state not in OUTSTANDING),
            "upload": self._csi.listing.record_of(entry)["upload"],
            "holds_back": held_back,
            "attachments": [
                {"filenames": each.filenames, "size": each.body_size} for each in entry.details.attachments
            ],
        }
        if entry.state == "needs-sign-in":
            record["accounts"] = await accounts_of(
                entry, self._csi.store, self._csi.cache, self._csi.sign_ins
            )
        async with self._csi.stored_forms.open(entry) as stored:
            return record | _values(stored)

    async def export(self, id: int) -> Download:
        """The values as JSON, with the files in Base64."""
        entry = self._queue.get(id)

        async def chunks() -> AsyncIterator[bytes]:
            async with (
                self._csi.stored_forms.open(entry) as stored,
                self._csi.stored_forms.open_attachments(entry) as attachments,
            ):
                for piece in exported(stored, attachments):
                    yield piece
                    await asyncio.sleep(0)

        return Download(f"form-{id}.json", chunks())

    async def edit(self, id: int, fresh: bool = True) -> str:
        """The address of an editor, for the browser. Unless `fresh` is off, it uses the site's newest form."""
        return await self._csi.editor.edit(id, is_fresh=fresh)

    async def stop_editing(self, id: int) -> None:
        await self._csi.editor.stop_editing(id)

    async def review(self, id: int) -> str:
        """The address of the form as it was filled in, read-only."""
        return await self._csi.editor.review(id)

    async def blank(self, id: int) -> str:
        """The address of the form's page as it was before it was filled in, which needs no link."""
        entry = self._queue.get(id)
        if not entry.has_blank:
            raise UserError(f"Entry {id} has no blank form that can be filled in again.")
        return self._csi.snapshots.address(entry, "page")

    async def copy(self, id: int) -> int:
        """Makes a draft with a delivered form's values, and returns its id."""
        if (entry := self._queue.get(id)).state != "done" or entry.kind != "write":
            raise UserError(
                f"Entry {id} is not a delivered form that writes, so there is no need to copy it."
            )
        return (await self._csi.revisions.copy(entry)).id

    async def shrink(self, id: int) -> int:
        """Shrinks a waiting form's photographs, and lets it go if it was held for its cost. Returns its new size."""
        return (await self._csi.shrinking.shrink(id)).details.body_size

    async def unshrink(self, id: int) -> int:
        """Puts the original photographs back. Returns its new size."""
        return (await self._csi.shrinking.restore(id)).details.body_size

    async def send_again(self, id: int) -> None:
        await self._queue.send_again([self._needing_attention(id).id], only_fetches=False)

    async def send_anyway(self, id: int) -> None:
        """Sends a conflict over the other change."""
        await self._queue.send_again(
            [self._needing_attention(id, "conflict").id], despite_conflict=True, only_fetches=False
        )

    async def fetch_fresh(self, id: int) -> None:
        """Fetches the form as it is now, to edit on. Nothing is sent."""
        if not self._needing_attention(id, "refused").details.check:
            raise UserError(f"Entry {id} has no page that can be fetched again. Edit it as it is.")
        await self._queue.send_again([id], only_fetches=True)

    async def signed_in(self, id: int, whole_site: bool = False, as_anyone: bool = False) -> None:
        """Sends it under the present sign-in: the same user's, unless `as_anyone`."""
        entry = self._needing_attention(id, "needs-sign-in")
        waivers = {"signed_in_again": True} | ({"other_sign_in": True} if as_anyone else {})
        others = self._csi.store.line_of(entry.site) if whole_site else []
        await self._queue.confirm_sign_in(
            [id, *(each.id for each in others if each.has_author_of(entry))], **waivers
        )

    async def script_sites(self) -> list[str]:
        """The sites whose scripts' writes are queued."""
        return [
            site for (site,) in self._csi.db.rows("SELECT site FROM sites WHERE queues_scripts ORDER BY site")
        ]

    async def queue_scripts(self, site: str, on: bool) -> str:
        sql = """INSERT INTO sites (site, queues_scripts) VALUES (?1, ?2)
            ON CONFLICT (site) DO UPDATE SET queues_scripts = ?2"""
        await self._csi.db.write((sql, (site := site_named(site), on)), durable=True)
        return site

    def _needing_attention(self, entry_id: int, state: str | None = None) -> Entry:
        entry = self._queue.get(entry_id)
        if entry.state in (*PENDING, "done") or state not in (None, entry.state):
            raise UserError(f"Entry {entry_id} is {entry.state}, so this does not apply to it.")
        return entry


def _values(stored: StoredForm) -> dict[str, Any]:
    submission, verdict = stored.submission, stored.entry.details.verdict
    is_opaque = submission.kind == "opaque"
    yours = {name: [value] for name, value in stored.saved_values.items()} or submission.values
    return {
        "fields": [
            field_record(field)
            | {"label": stored.labels.label_of(field.name), "is_hidden": stored.labels.is_technical(field)}
            | {"shown": stored.labels.words_for(field.name, field.value or ""), "is_photo": is_photo(field)}
            for field in submission.fields
        ],
        "body": submission.opening.read(_SHOWN_BODY_BYTES).decode(errors="replace") if is_opaque else None,
        "texts": typed.values if is_opaque and (typed := stored.entry.details.typed) else [],
        "can_be_edited": stored.editable.kind != "opaque",
        "has_fresh_form": stored.fresh is not None,
        "conflicts": [
            {
                "label": stored.labels.label_of(name),
                "theirs": [stored.labels.words_for(name, value) for value in theirs],
                "yours": [stored.labels.words_for(name, value) for value in yours.get(name, [])],
            }
            for name, theirs in (verdict.theirs if verdict else ())
        ],
    }
