"""A watch's latest notice, which is an entry of the queue. Deleting that entry leaves the watch alone."""

import asyncio
import time

from artour_core.storage.database import Database
from csi.queue.entries import Details, Entry
from csi.queue.queue import Queue
from csi.queue.states import Reported, apply
from csi.queue.store import Store
from csi.settings import OWN_HOST


class WatchNotices:
    def __init__(self, db: Database, store: Store, queue: Queue) -> None:
        self._db, self._store, self._queue = db, store, queue
        # A notice must not appear for a watch whose deletion has already looked for one.
        self._lock = asyncio.Lock()

    async def tell(self, number: int, name: str, text: str) -> None:
        event = Reported("done", text, f"Watch: {name}")
        async with self._lock:
            if not self._db.value("SELECT 1 FROM watches WHERE number = ?", number):
                return
            if not await self._store.apply([entry.id for entry in self._entries_of(number)], event):
                entry = self._store.new_entry("job", "JOB", _page_of(number), Details([]))
                await self._store.add(apply(entry, event, time.time()))

    async def delete(self, number: int) -> None:
        """Call it once the watch itself has been deleted."""
        async with self._lock:
            if entries := self._entries_of(number):
                await self._queue.delete([entry.id for entry in entries])

    def _entries_of(self, number: int) -> list[Entry]:
        return self._store.with_urls("job", [_page_of(number)])


def _page_of(number: int) -> str:
    return f"http://{OWN_HOST}/watches/{number}"
