"""Shrinks the photographs in a queued form at the user's word, and keeps the originals until the form is delivered."""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import BinaryIO

from artour_core.hypertext.forms.spans import Span
from artour_core.hypertext.forms.submissions import Field, Submission, parse_or_opaque
from artour_core.storage.bodies import Bodies, drop_refs, retain
from artour_core.storage.drafts import Draft
from csi.errors import UserError
from csi.link.sent_files import SentFile, is_jpeg, name_of_span
from csi.queue.entries import Entry
from csi.queue.queue import Queue
from csi.queue.states import Event, Resized, next_phase
from csi.queue.store import Store
from csi.queue.uploads import PHOTO_BYTES, SHRUNK_FROM_BYTES
from wire_protocol.messages import name_of

_MAX_PHOTO_BYTES = 100 * 2**20


class Shrinking:
    """Replaces an entry's body. `Details.originals` says, by each shrunk photograph's name, where its original lies."""

    def __init__(self, store: Store, queue: Queue, bodies: Bodies) -> None:
        self._store, self._queue, self._bodies = store, queue, bodies

    async def shrink(self, entry_id: int) -> Entry:
        # Pillow takes a while to load, and most runs of the CSI never need it.
        from csi.forms.photos import shrunk

        entry = self._changeable(entry_id)
        originals = list(entry.details.originals)

        def smaller(field: Field) -> Span | None:
            span = field.content
            if not SHRUNK_FROM_BYTES <= span.length <= _MAX_PHOTO_BYTES or not is_jpeg(span):
                return None
            if data := shrunk(span.read(span.length), PHOTO_BYTES):
                originals.append(SentFile(name_of(data), entry.details.body_name, span.offset, span.length))
            return Span.of(data) if data else None

        body = await self._rewritten(entry, smaller)
        if len(originals) == len(entry.details.originals):
            body.discard()
            raise UserError(f"Entry {entry_id} has no JPEG photograph that can be made smaller.")
        return await self._replace(entry, body, originals)

    async def restore(self, entry_id: int) -> Entry:
        """Puts the originals back, and keeps whatever has been edited since."""
        if not (entry := self._changeable(entry_id)).details.originals:
            raise UserError(f"Entry {entry_id} has no photograph that was shrunk.")
        with ExitStack() as files:
            spans = {
                each.name: Span(
                    files.enter_context(await self._open(entry, each.upload_name)), each.offset, each.size
                )
                for each in entry.details.originals
            }
            body = await self._rewritten(entry, lambda field: spans.get(name_of_span(field.content)))
        return await self._replace(entry, body, [])

    def _changeable(self, entry_id: int) -> Entry:
        entry = self._queue.get(entry_id)
        if not next_phase(entry, Resized(b"", 0, [])):
            raise UserError(
                f"Entry {entry_id} is no form that is waiting. If it is on its way, hold it first."
            )
        return entry

    async def _open(self, entry: Entry, name: bytes) -> BinaryIO:
        if not (file := await self._bodies.open_file(name)):
            raise UserError(f"The stored body of entry {entry.id} is damaged.")
        return file

    async def _rewritten(self, entry: Entry, new_content: Callable[[Field], Span | None]) -> Draft:
        def rewrite(submission: Submission) -> Draft:
            contents = (
                new_content(each) if each.filename is not None else None for each in submission.fields
            )
            pairs = zip(submission.fields, contents, strict=True)
            changed = submission.with_fields(
                replace(each, content=new or each.content) for each, new in pairs
            )
            body = self._bodies.draft()
            for chunk in changed.chunks():
                body.write(chunk)
            return body

        with await self._open(entry, entry.details.body_name) as file:
            parse = partial(
                parse_or_opaque, entry.method, entry.url, entry.request.headers.get("content-type"), file
            )
            return await asyncio.to_thread(lambda: rewrite(parse()))

    async def _replace(self, entry: Entry, body: Draft, originals: list[SentFile]) -> Entry:
        before = entry.details.body_name

        def resize(now: Entry) -> Event | None:
            hold_reason = None if now.hold_reason == "metered" else now.hold_reason
            return (
                Resized(body.name, body.size, originals, hold_reason)
                if now.details.body_name == before
                else None
            )

        statements = [
            drop_refs(entry.owner("request")),
            drop_refs(entry.owner("original")),
            *(retain(entry.owner("request"), name) for name in (body.name, *entry.body_names[1:])),
            *(retain(entry.owner("original"), name) for name in {each.upload_name for each in originals}),
        ]
        try:
            changed = await self._store.apply(
                [entry.id],
                resize,
                *statements,
                commit=partial(self._bodies.save, body, entry.site),
            )
        finally:
            body.discard()
        if not changed:
            raise UserError(
                f"Entry {entry.id} was sent or changed meanwhile, so its photographs are as they were."
            )
        await self._bodies.drop_unused([before])
        return changed[0]
