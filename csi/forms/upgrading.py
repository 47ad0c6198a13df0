"""Gives the forms that release 0.1.0 stored what the queue lists and searches a form by."""

import asyncio
from contextlib import suppress

from artour_core.storage.database import Database
from csi.errors import UserError
from csi.forms.stored import StoredForms
from csi.queue.entries import Entry
from csi.queue.states import Amended
from csi.queue.store import Store

_IS_DONE = "has_noted_typed_text"


async def note_typed_text(db: Database, store: Store, forms: StoredForms) -> None:
    """Runs to its end once. A migration cannot do this, since it needs each form's body and page."""
    if db.state(_IS_DONE, bool, False):
        return
    for entry in store.writes_without_text():
        if not entry.details.typed:
            # A damaged body is reported when the form is opened or sent.
            with suppress(UserError):
                await _note(entry, store, forms)
    await db.set_state(_IS_DONE, True)


async def _note(entry: Entry, store: Store, forms: StoredForms) -> None:
    async with forms.open(entry) as stored:
        if stored.editable.kind == "opaque":
            return
        typed = await asyncio.to_thread(stored.labels.typed_in, stored.editable)
    # An edit that was saved meanwhile has noted newer text.
    await store.apply([entry.id], lambda now: None if now.details.typed else Amended(typed=typed))
