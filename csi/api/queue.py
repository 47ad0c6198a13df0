"""Calls about the queue. Those that change entries take None for all, and return how many they changed."""

import time

import msgspec

from csi.addresses import web_url
from csi.api.download import Download
from csi.api.undoable import undoable
from csi.cache.names import file_name_of
from csi.errors import UserError
from csi.interceptor import Csi
from csi.lists.text import typed_addresses
from csi.queue.entries import OUTSTANDING, TROUBLED, Attributes, QueueName
from csi.queue.listing import Record, Show
from csi.queue.states import Held, apply
from csi.queue.store import Order
from csi.settings import OWN_HOST


class QueueApi:
    def __init__(self, csi: Csi) -> None:
        self._csi, self._queue = csi, csi.queue
        self._store, self._listing = csi.store, csi.listing

    async def add(
        self, urls: list[str], attributes: Attributes | None = None, hold: bool = False
    ) -> list[Record]:
        """An address that is pending already is held or released as `hold` says, unless it was held for its size."""
        requests = [
            self._queue.browser.navigation_to(web_url(url)) for text in urls for url in typed_addresses(text)
        ]
        new = [self._queue.new_entry(request, attributes=attributes or Attributes()) for request in requests]
        entries = await self._queue.add([apply(entry, Held(), time.time()) for entry in new] if hold else new)
        earlier = [entry for entry, twin in zip(entries, new, strict=True) if entry.id != twin.id]
        if hold:
            await self._queue.hold([entry.id for entry in earlier])
        elif not self._queue.holds_new:
            await self._queue.release([entry.id for entry in earlier if entry.hold_reason != "size"])
        return [self._listing.record_of(self._store.get(entry.id) or entry) for entry in entries]

    async def find(
        self, queue: QueueName = "main", show: Show = "all", search: str = "", order: Order = "line"
    ) -> list[int]:
        return await self._listing.find_ids(queue, show, search, order)

    async def entries(self, queue: QueueName = "main", show: Show = "all", search: str = "") -> list[Record]:
        return await self.describe(await self.find(queue, show, search))

    async def describe(self, ids: list[int]) -> list[Record]:
        """Leaves out those that are gone."""
        return [self._listing.record_of(entry) for entry in self._store.with_ids(ids)]

    async def show(self, id: int) -> Record:
        return self._listing.record_of(self._queue.get(id))

    async def summary(self, queue: QueueName = "main") -> Record:
        counts = self._listing.counts(queue)
        unread = self._store.count_unread() if queue == "main" else 0
        forms = self._listing.counts_of_forms() if queue == "main" else dict.fromkeys(counts, 0)
        return {
            "counts": {"all": sum(counts.values()), "forms": sum(forms.values()), "unread": unread, **counts},
            "forms": forms,
            "held_at_start": len(self._store.held_at_start()),
            "holds_new": self._queue.holds_new,
            "holds_forms": self._queue.holds_forms,
            "attributes": msgspec.to_builtins(self._queue.attributes_of(queue)),
        }

    async def result(self, id: int) -> Download:
        """The page or file itself, without its embeds."""
        page = self._store.page_of(self._queue.get(id))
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
        again = [entry.id for entry in troubled if entry.kind in ("page", "refresh")]
        if troubled and not again and not waiting:
            first = troubled[0]
            place = first.url if first.kind == "job" else f"http://{OWN_HOST}/HTEP/form/{first.id}"
            raise UserError(f"Entry {first.id} is not repeated unseen. Decide on it at {place}.")
        count = await self._queue.send_again(again)
        self._csi.dispatcher.try_now()
        return count + len(waiting)

    async def set_aside(self, ids: list[int]) -> int:
        return await self._queue.set_aside(ids)

    async def mark_read(self, ids: list[int] | None) -> int:
        return await self._queue.mark_read(*(entry.id for entry in self._queue.get_all(self._chosen(ids))))

    @undoable
    async def delete(self, ids: list[int] | None) -> int:
        chosen = self._chosen(ids)
        if (entries := self._queue.get_all(chosen)) and entries[0].headline:
            more = f" and {len(entries) - 1:,} more" * (len(entries) > 1)
            self._csi.deletions.name(entries[0].headline + more)
        await self._csi.jobs.follow_deletion(chosen)
        await self._queue.delete([entry.id for entry in self._store.with_ids(chosen)])
        return len(set(chosen))

    async def set_attributes(
        self, ids: list[int], attributes: Attributes, only: list[str] | None = None
    ) -> int:
        """With `only`, the attributes that it does not name stay as they are."""
        return await self._queue.change_attributes(ids, attributes, only)

    async def configure(
        self,
        queue: QueueName = "main",
        attributes: Attributes | None = None,
        holds_new: bool | None = None,
        holds_forms: bool | None = None,
        only: list[str] | None = None,
    ) -> None:
        """None leaves each as it is, and so does `only` to the attributes that it does not name."""
        if attributes is not None:
            await self._queue.set_attributes(queue, self._queue.attributes_of(queue).taking(attributes, only))
        await self._queue.set_holds(
            new=self._queue.holds_new if holds_new is None else holds_new,
            forms=self._queue.holds_forms if holds_forms is None else holds_forms,
        )

    def _chosen(self, ids: list[int] | None) -> list[int]:
        return self._store.all_ids() if ids is None else ids
