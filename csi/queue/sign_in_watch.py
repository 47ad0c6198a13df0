"""Queues again the pages that stopped for a sign-in, once their user has signed in."""

import asyncio
from contextlib import suppress

from artour_core.http_cache.responses import Saved
from artour_core.runtime.tasks import Tasks
from artour_core.storage.database import StoreError
from csi.cache.lapses import asks_to_sign_in
from csi.cache.private_cache import PrivateCache
from csi.errors import UserError
from csi.queue.entries import Entry
from csi.queue.queue import Queue
from csi.queue.store import Store
from csi.requests import ClientRequest
from csi.sign_ins.registry import SignIns


class SignInWatch:
    """Takes a page or an answer from the site, under a sign-in that began after an entry was made, for the sign.

    Writes are not moved on: whether the new sign-in is the same user's is for the user to say.
    """

    def __init__(
        self, store: Store, queue: Queue, cache: PrivateCache, sign_ins: SignIns, tasks: Tasks
    ) -> None:
        self._store, self._queue, self._bodies = store, queue, cache.bodies
        self._sign_ins, self._tasks = sign_ins, tasks
        cache.on_shown.append(self._note)

    def _note(self, request: ClientRequest, saved: Saved) -> None:
        if (
            saved.status != 200
            or not request.author
            or not (request.is_navigation or request.method != "GET")
        ):
            return
        if stopped := [
            each for each in self._store.reads_needing_sign_in(request.site) if self._is_due(each, saved)
        ]:
            self._tasks.start(self._send_again(stopped, saved))

    def _is_due(self, entry: Entry, saved: Saved) -> bool:
        present = self._sign_ins.latest(entry.site, entry.details.author)
        is_new = (self._sign_ins.began_at(entry.site, present) or 0) > entry.created_at
        return is_new and present != entry.details.author and saved.received_at > (entry.finished_at or 0)

    async def _send_again(self, entries: list[Entry], saved: Saved) -> None:
        if not await asyncio.to_thread(asks_to_sign_in, saved, self._bodies.find(saved.name) or b""):
            with suppress(UserError, StoreError):
                await self._queue.send_again([each.id for each in entries])
