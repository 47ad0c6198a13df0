"""The completion notice: raised once, then quiet until the queue page is visited or all is read."""

import asyncio
import time
from collections.abc import Callable

from artour_core.http_cache.responses import Saved
from artour_core.runtime.tasks import Tasks
from artour_core.storage.database import state_statement
from csi.cache.private_cache import PrivateCache
from csi.events import Events
from csi.queue.desktop import notify
from csi.queue.entries import Entry
from csi.queue.queue import Queue
from csi.queue.store import Store
from csi.requests import ClientRequest
from csi.settings import OWN_HOST

# Whoever is looking at the queue page or a stand-in has seen the result by then, and needs no popup.
_GRACE_S = 2
_TITLE_CHARS = 120


class News:
    """Follows the queue, and tells the user of the first result that they have not seen."""

    def __init__(
        self,
        store: Store,
        queue: Queue,
        cache: PrivateCache,
        may_pop_up: Callable[[], bool],
        events: Events,
        tasks: Tasks,
    ) -> None:
        self._store, self._queue, self._db = store, queue, cache.db
        self._may_pop_up, self._events, self._tasks = may_pop_up, events, tasks
        self._seen_at = cache.db.state("queue_seen_at", float, 0.0)
        self._popup: asyncio.Task[None] | None = None
        self.is_raised = self._first_unseen() is not None
        """The notice has been raised, and the queue page not visited since."""
        cache.on_shown.append(self._note_shown)

    def mark_seen(self) -> None:
        self._seen_at = time.time()
        if self.is_raised:
            self.is_raised = False
            self._db.write_later(state_statement("queue_seen_at", self._seen_at))

    async def run(self) -> None:
        async for batch in self._events.batches():
            for warning in (event["text"] for event in batch if event["kind"] in ("budget", "announcement")):
                self._tasks.start(self._notify(warning))
            entry, had_news = self._first_unseen(), self.is_raised
            self.is_raised = entry is not None
            if entry and not had_news:
                self._events.publish("notice", id=entry.id)
                if self._popup:
                    self._popup.cancel()
                self._popup = self._tasks.start(self._pop_up())

    def _note_shown(self, request: ClientRequest, saved: Saved) -> None:
        """A result is also read by following the same link again."""
        if request.is_navigation and (ids := self._store.unread_with_result(saved)):
            self._tasks.start(self._queue.mark_read(*ids))

    def _first_unseen(self) -> Entry | None:
        return self._store.first_unread_since(self._seen_at)

    async def _pop_up(self) -> None:
        await asyncio.sleep(_GRACE_S)
        if entry := self._first_unseen():
            fate = "Ready" if entry.state == "done" else "Needs attention"
            await self._notify(f"{fate}: {(entry.title or entry.url)[:_TITLE_CHARS]}. See {OWN_HOST}/HTEP/")

    async def _notify(self, text: str) -> None:
        if self._may_pop_up():
            await notify(text)
