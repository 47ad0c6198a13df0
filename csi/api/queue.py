"""Calls about the queue. Those that change entries take None for all, and return how many they changed."""

from typing import TYPE_CHECKING

import msgspec

from csi.api.addresses import web_url
from csi.api.calls import Download
from csi.errors import UserError
from csi.queue.entries import HELD_AT_START, OUTSTANDING, TROUBLED, Attributes, QueueName
from csi.queue.listing import Order, Record, Show, find_ids, grouped, record_of
from csi.queue.outcomes import file_name_of
from csi.settings import OWN_HOST

if TYPE_CHECKING:
    from csi.interceptor import Csi


class QueueApi:
    def __init__(self, csi: "Csi") -> None:
        self._csi, self._queue = csi, csi.queue

    async def add(
        self, urls: list[str], attributes: Attributes | None = None, hold: bool = False
    ) -> list[Record]:
        requests = [self._queue.browser.navigation_to(web_url(url)) for url in urls]
        entries = [self._queue.new_entry(request, "main", attributes) for request in requests]
        for entry in entries if hold else ():
            entry.state = "held"
        return [record_of(self._csi, entry) for entry in await self._queue.add(entries)]

    async def find(
        self, queue: QueueName = "main", show: Show = "all", search: str = "", order: Order = "line"
    ) -> list[int]:
        return await find_ids(self._csi, queue, show, search, order)

    async def entries(self, queue: QueueName = "main", show: Show = "all", search: str = "") -> list[Record]:
        return await self.describe(await self.find(queue, show, search))

    async def describe(self, ids: list[int]) -> list[Record]:
        """Leaves out those that are gone."""
        return [record_of(self._csi, entry) for entry in self._queue.entries.with_ids(ids)]

    async def show(self, id: int) -> Record:
        return record_of(self._csi, self._queue.get(id))

    async def summary(self, queue: QueueName = "main") -> Record:
        db, counts = self._csi.db, self._queue.entries.counts(queue)
        unread = db.value("SELECT count(*) FROM entries WHERE is_unread AND queue = ?", queue)
        at_start = db.value("SELECT count(*) FROM entries WHERE state = 'held' AND note = ?", HELD_AT_START)
        return {
            "counts": {"all": sum(counts.values()), "unread": unread, **grouped(counts)},
            "held_at_start": at_start,
            "holds_new": self._queue.holds_new,
            "holds_forms": self._queue.holds_forms,
            "attributes": msgspec.to_builtins(self._queue.attributes_of(queue)),
        }

    async def result(self, id: int) -> Download:
        """The page or file itself, without its embeds."""
        page = self._csi.snapshots.page_of(self._queue.get(id))
        if not page or not (body := await self._csi.bodies.open(page.name)):
            raise UserError(f"Entry {id} has no result to save.")
        return Download(file_name_of(page) or ("index.html" if page.headers.is_html else ""), body, page.size)

    async def hold(self, ids: list[int] | None) -> int:
        return await self._queue.hold(self._chosen(ids))

    async def release(self, ids: list[int] | None) -> int:
        return await self._queue.release(self._chosen(ids))

    async def release_held_at_start(self) -> int:
        return await self._queue.release_held_at_start()

    async def front(self, ids: list[int] | None) -> int:
        return await self._queue.move_to_front(self._chosen(ids))

    async def retry(self, ids: list[int] | None) -> int:
        """Never repeats a form that has been sent: that is decided one form at a time."""
        entries = self._queue.get_all(self._chosen(ids))
        waiting = [entry for entry in entries if entry.state in OUTSTANDING]
        troubled = [entry for entry in entries if entry.state in TROUBLED]
        again = [entry.id for entry in troubled if not entry.is_unsafe and not entry.is_job]
        if troubled and not again and not waiting:
            first = troubled[0]
            place = first.url if first.is_job else f"http://{OWN_HOST}/HTEP/form/{first.id}"
            raise UserError(f"Entry {first.id} is not repeated unseen. Decide on it at {place}.")
        count = await self._queue.send_again(again)
        self._csi.dispatcher.try_now()
        return count + len(waiting)

    async def set_aside(self, ids: list[int]) -> int:
        return await self._queue.set_aside(ids)

    async def mark_read(self, ids: list[int] | None) -> int:
        return await self._queue.mark_read(*(entry.id for entry in self._queue.get_all(self._chosen(ids))))

    async def delete(self, ids: list[int] | None) -> int:
        chosen = self._chosen(ids)
        await self._queue.delete(chosen)
        return len(set(chosen))

    async def set_attributes(self, ids: list[int], attributes: Attributes) -> int:
        return await self._queue.change_attributes(ids, attributes)

    async def configure(
        self,
        queue: QueueName = "main",
        attributes: Attributes | None = None,
        holds_new: bool | None = None,
        holds_forms: bool | None = None,
    ) -> None:
        """None leaves each as it is."""
        if attributes is not None:
            await self._queue.set_attributes(queue, attributes)
        await self._queue.set_holds(
            new=self._queue.holds_new if holds_new is None else holds_new,
            forms=self._queue.holds_forms if holds_forms is None else holds_forms,
        )

    def _chosen(self, ids: list[int] | None) -> list[int]:
        return [row[0] for row in self._csi.db.rows("SELECT id FROM entries")] if ids is None else ids


CALLS = QueueApi
