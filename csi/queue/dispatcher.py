"""Sends entries on their way, and decides what becomes of those that could not go."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from artour_core.runtime.tasks import Tasks
from artour_core.storage.bodies import retain
from artour_core.storage.database import StoreError
from artour_core.storage.drafts import has_room
from csi.cookies import CookieMirror
from csi.events import Events
from csi.link.link import Link
from csi.link.links import Links
from csi.private_cache import PrivateCache
from csi.queue.choosing import FULL_DISK_RETRY_S, Chooser, Retries
from csi.queue.entries import OUTSTANDING, Attributes, Entry, adding_parts
from csi.queue.errand import BodyLost, Offer, Postponed, ServerIsFull
from csi.queue.outcomes import title_for
from csi.queue.portal import PortalCheck
from csi.queue.queue import Queue
from csi.saved.listing import lacks_embeds
from wire_protocol.forms import NEW_COOKIES, Verdict
from wire_protocol.http import FetchError
from wire_protocol.streams import StreamLost

log = logging.getLogger(__name__)

_TICK_S = 0.5
_IDLE_TICK_S = 30
_ROOM_CHECK_S = 2
_SPARE_BYTES = 1024 * 1024
_PORTAL = (
    "This network may be showing a sign-in page in the site's place. Sign in to it, or choose to try now."
)


class Dispatcher:
    def __init__(
        self, queue: Queue, links: Links, cache: PrivateCache, cookies: CookieMirror, events: Events
    ) -> None:
        self.portal = PortalCheck(links, cache.bodies)
        self.is_blocked: Callable[[str], bool] = lambda host: False
        self.max_bytes_on: Callable[[Link], int] = lambda link: 0
        self.may_use: Callable[[Link], bool] = lambda link: True
        self.retries = Retries()
        self._queue, self._entries, self._links = queue, queue.entries, links
        self._cache, self._cookies, self._events = cache, cookies, events
        self._chooser = Chooser(
            queue, links, cache.db, cookies, self.retries, lambda link: self.may_use(link)
        )
        self._offers: dict[int, tuple[Offer, asyncio.Task[None]]] = {}
        self._tasks = Tasks()
        queue.interrupt = self._interrupt

    def progress_of(self, entry_id: int) -> tuple[int, int] | None:
        """Bytes so far, and in all if that is known, for an entry on its way."""
        offer = self._offers[entry_id][0] if entry_id in self._offers else None
        return (
            (offer.progress_bytes, offer.total_bytes) if offer and offer.entries[0].queue == "main" else None
        )

    def try_now(self) -> None:
        self.retries.by_origin.clear()
        self.portal.clear()
        if self._links.remote:
            self._links.remote.try_now()
        self._events.publish("retry")

    async def run(self) -> None:
        self._cache.db.write_later(("DELETE FROM body_refs WHERE owner LIKE 'refresh %'", ()))
        try:
            with self._events.subscribe() as events:
                # If this is a restart, events have been missed.
                self._chooser.note([{"kind": "overflow"}])
                while True:
                    began_at = time.monotonic()
                    with suppress(StoreError):
                        await self._dispatch()
                    batch = []
                    is_timed = self.retries.is_any_ahead(began_at) or any(
                        until > began_at for until in self._queue.editing.values()
                    )
                    with suppress(TimeoutError):
                        batch.append(
                            await asyncio.wait_for(events.get(), _TICK_S if is_timed else _IDLE_TICK_S)
                        )
                    self._chooser.note([*batch, *(events.get_nowait() for _ in range(events.qsize()))])
        finally:
            await self._tasks.cancel()

    async def _dispatch(self) -> None:
        async with self._queue.turn:
            batches = self._chooser.batches(
                [offer.entries for offer in {o for o, _ in self._offers.values()}]
            )
            entries = [entry for batch in batches for entry in batch]
            for entry in entries:
                entry.state = "partial" if entry.state == "partial" else "sending"
                entry.details.left_at = entry.details.left_at or time.time()
            if entries:
                await self._entries.save(entries, durable=False)
            for batch in batches:
                link = self._links.to(batch[0].url)
                offer = Offer(batch, link, self._queue, self._cache, self._cookies, self.is_blocked)
                task = self._tasks.start(self._run(offer))
                task.add_done_callback(partial(self._finished, offer))
                self._offers.update((entry.id, (offer, task)) for entry in batch)

    async def _run(self, offer: Offer) -> None:
        first, link = offer.entries[0], offer.link
        attributes = first.details.attributes.over(self._queue.attributes_of(first.queue))
        attributes = attributes.over(Attributes(images=self._links.images_on(link)))
        try:
            if self._would_go_as_another(first):
                return await self._finish(first, NEW_COOKIES)
            if await self._use_saved_copies(offer, attributes):
                return None
            if link.is_embedded and not first.details.is_in_doubt and not await self._is_clear(first.url):
                raise Postponed(_PORTAL)
            conversation = await link.ready()
            max_bytes = 0 if first.details.is_any_size or first.is_unsafe else self.max_bytes_on(link)
            await offer.run(conversation, attributes, max_bytes)
            self.retries.by_origin.pop(first.origin, None)
        except Postponed as error:
            self.portal.suspect()
            await self._postpone(offer, str(error), is_certain=True)
        except BodyLost:
            # It is offered again if the verdict cannot be stored.
            self.retries.note_failure(first.origin)
            with suppress(StoreError):
                await self._finish(
                    first, Verdict("failed", "Its stored body is damaged, so it was not sent.")
                )
        except StreamLost:
            if offer.stream and not offer.stream.conversation.is_over:
                await self._postpone(offer, "The server broke it off. It will be tried again.")
        except ServerIsFull as error:
            self.retries.note_failure(first.origin, self.retries.rest_for_room_s(first.origin))
            await self._postpone(offer, str(error), is_certain=True)
        except StoreError as error:
            self._tasks.start(self._go_on_with_room(offer, self.retries.rest_for_room_s(first.origin)))
            # Each attempt brings the result across the link again.
            self.retries.note_failure(first.origin, FULL_DISK_RETRY_S)
            await self._postpone(offer, f"{error} Make room on the disk, and it will go on.")
        except (FetchError, OSError) as error:
            await self._postpone(offer, str(error))
        except Exception:
            log.exception("An entry failed")
            await self._give_up(offer, "artour failed on this entry. Its log has the details.")

    async def _go_on_with_room(self, offer: Offer, rest_s: float) -> None:
        origin, size = offer.entries[0].origin, max(offer.total_bytes, offer.progress_bytes) + _SPARE_BYTES
        await asyncio.sleep(rest_s)
        while self.retries.is_resting(origin):
            if has_room(self._cache.db.path.parent, size):
                self.retries.by_origin[origin].at = 0
                self._events.publish("retry")
            await asyncio.sleep(_ROOM_CHECK_S)

    def _would_go_as_another(self, entry: Entry) -> bool:
        """With no page to check, the cookies are all that there is to go by."""
        details = entry.details
        if not entry.is_unsafe or details.check or details.is_in_doubt:
            return False
        return self._cookies.has_other_sign_in(
            entry.request, details.sign_in_confirmed_at or entry.created_at
        )

    async def _is_clear(self, url: str) -> bool:
        try:
            return await self.portal.is_ruled_out(url)
        except FetchError as error:
            raise Postponed(str(error)) from None

    async def _use_saved_copies(self, offer: Offer, attributes: Attributes) -> bool:
        """Finishes entries whose saved copies are young enough, and whole. The rest of a batch then goes afresh."""
        if not attributes.coherency_s or offer.entries[0].is_unsafe:
            return False
        is_any = False
        await self._cache.settle_embeds()
        for offered in offer.entries:
            copy = self._cache.offline_copy(offered.request)
            if not copy or copy.status != 200 or time.time() - copy.received_at >= attributes.coherency_s:
                continue
            if attributes.embeds is False or not lacks_embeds(self._cache.db, copy.url):
                title, parts = await title_for(self._cache.bodies, copy), self._cache.with_embeds(copy)
                async with self._queue.turn:
                    entry = self._queue.get(offered.id)
                    entry.state, entry.title, entry.finished_at = "done", title, time.time()
                    entry.is_unread, entry.details.result_url = entry.queue == "main", copy.url
                    entry.details.result_status = copy.status
                    entry.details.result_bytes = sum(part.size for part in parts.values())
                    kept = retain(entry.owner("result"), *(part.name for part in parts.values()))
                    statements = [adding_parts(entry, "result", parts), kept] if entry.queue == "main" else []
                    await self._entries.save([entry], *statements)
                is_any = True
        return is_any

    async def _finish(self, offered: Entry, verdict: Verdict) -> None:
        async with self._queue.turn:
            entry = self._queue.get(offered.id)
            entry.state, entry.note, entry.details.verdict = verdict.state, verdict.note, verdict
            entry.finished_at, entry.is_unread, entry.details.run_ids = time.time(), True, []
            await self._entries.save([entry])

    async def _postpone(self, offer: Offer, note: str, *, is_certain: bool = False) -> None:
        """`is_certain` that nothing was sent or will be. Otherwise an unsafe entry stays on its way."""
        self.retries.note_failure(offer.entries[0].origin)
        async with self._queue.turn:
            entries = self._still_outstanding(offer)
            for entry in entries:
                entry.note = note
                if is_certain:
                    entry.details.take_new_id()
                if not entry.details.is_in_doubt:
                    entry.state = "queued"
            with suppress(StoreError):
                await self._entries.save(entries)

    async def _give_up(self, offer: Offer, note: str) -> None:
        """Trying again would only hold back the origin's others. But a form's outcome must still be collected."""
        if offer.entries[0].is_unsafe:
            return await self._postpone(offer, note)
        async with self._queue.turn:
            entries = self._still_outstanding(offer)
            for entry in entries:
                entry.state, entry.note, entry.finished_at = "failed", note, time.time()
                entry.is_unread = entry.queue == "main"
            await self._entries.save(entries)

    def _still_outstanding(self, offer: Offer) -> list[Entry]:
        current = self._entries.with_ids([entry.id for entry in offer.entries])
        return [entry for entry in current if entry.state in OUTSTANDING]

    def _finished(self, offer: Offer, _: object) -> None:
        for entry in offer.entries:
            self._offers.pop(entry.id, None)
        if not self._offers and offer.link.conversation:
            # What tells the SSI to let go of results has been waiting for other traffic.
            offer.link.conversation.wake()
        self._events.publish("retry")

    def _interrupt(self, entry_id: int) -> None:
        if entry_id in self._offers:
            self._offers[entry_id][1].cancel()
