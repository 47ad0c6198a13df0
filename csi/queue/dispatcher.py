"""Sends entries on their way, and decides what becomes of those that could not go."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from artour_core.runtime.tasks import Tasks
from artour_core.storage.database import StoreError
from artour_core.storage.drafts import has_room
from csi.cache.catalog import Catalog
from csi.cache.names import title_for
from csi.cache.private_cache import PrivateCache
from csi.costs.policy import CostPolicy
from csi.events import Events, next_batch
from csi.link.link import Link
from csi.link.links import Links
from csi.queue.activity import FULL_DISK_RETRY_S, Flight, Flights, Retries
from csi.queue.choosing import Chooser
from csi.queue.entries import Attributes, Entry, QueueName
from csi.queue.offer import BodyLost, NeverLeft, Offer, ServerIsFull
from csi.queue.portal import PortalCheck
from csi.queue.states import Concluded, Event, NotSent, Offered, Postponed, Released, Result
from csi.queue.store import Store, keeping_snapshot
from csi.sign_ins.registry import SignIns
from wire_protocol.forms import NEW_COOKIES, Verdict
from wire_protocol.http import FetchError, host_of
from wire_protocol.streams import StreamLost

log = logging.getLogger(__name__)

_ROOM_CHECK_S = 2
_SPARE_BYTES = 1024 * 1024
_PORTAL = (
    "This network may be showing a sign-in page in the site's place. Sign in to it, or choose to try now."
)
_BODY_LOST = Verdict("failed", "Its stored body is damaged, so it was not sent.")
_SIGNED_OUT = (
    "Not fetched: your sign-in has changed since you asked for it. Retry fetches it under the present one."
)
_OUR_FAULT = "artour failed on this entry. Its log has the details."


class Dispatcher:
    """The loop that offers to an SSI whatever the chooser picks, each time that something has changed."""

    def __init__(
        self,
        store: Store,
        chooser: Chooser,
        flights: Flights,
        retries: Retries,
        new_offer: Callable[[list[Entry], Link], Offer],
        attributes_of: Callable[[QueueName], Attributes],
        links: Links,
        policy: CostPolicy,
        cache: PrivateCache,
        catalog: Catalog,
        sign_ins: SignIns,
        events: Events,
    ) -> None:
        self._store, self._chooser, self._flights, self._retries = store, chooser, flights, retries
        self._attributes_of, self._links, self._policy = attributes_of, links, policy
        self._cache, self._catalog, self._sign_ins, self._events = cache, catalog, sign_ins, events
        self._new_offer = new_offer
        self._portal = PortalCheck(links, cache.bodies)
        self._tasks = Tasks()
        self._was_metered = True
        self._offers: dict[Offer, Flight] = {}

    def try_now(self) -> None:
        self._retries.clear()
        self._portal.clear()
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
                        await self._call_back()
                        await self._release_if_unmetered()
                        await self._dispatch()
                    self._chooser.note(await next_batch(events, self._chooser.next_look_s(began_at)))
        finally:
            await self._tasks.cancel()

    async def _call_back(self) -> None:
        """Stops what may no longer use its link. On a link that is spent it is left to go on from its last byte."""
        for offer, flight in list(self._offers.items()):
            is_barred = self._policy.is_barred_by_profile(host_of(offer.entries[0].url))
            if is_barred or not (self._policy.may_use(offer.link) or self._policy.is_spent_on(offer.link)):
                flight.interrupt()
                await self._store.report(offer.entries, Postponed())

    async def _release_if_unmetered(self) -> None:
        def release(entry: Entry) -> Event | None:
            return Released(is_by_user=False) if entry.hold_reason == "metered" else None

        is_metered = self._links.profile.metered
        if self._was_metered and not is_metered:
            await self._store.apply(self._store.held_for_cost(), release)
        self._was_metered = is_metered

    async def _dispatch(self) -> None:
        if not (batches := self._chooser.batches()):
            return
        chosen = [entry for batch in batches for entry in batch]
        offered = {entry.id: entry for entry in await self._store.report(chosen, Offered(), durable=False)}
        for batch in batches:
            if entries := [offered[entry.id] for entry in batch if entry.id in offered]:
                link = self._links.to(entries[0].url)
                offer = self._new_offer(entries, link)
                task = self._tasks.start(self._run(offer))
                self._flights.add(flight := Flight(entries, task.cancel, offer.progress))
                self._offers[offer] = flight
                task.add_done_callback(partial(self._finished, offer))

    async def _run(self, offer: Offer) -> None:
        origin = offer.entries[0].origin
        try:
            await self._send(offer)
        except NeverLeft as error:
            self._portal.suspect()
            await self._put_off(offer, NotSent(str(error)))
        except BodyLost:
            await self._put_off(offer, Concluded.by(_BODY_LOST))
        except StreamLost:
            if offer.stream and not offer.stream.conversation.is_over:
                await self._put_off(offer, Postponed("The server broke it off. It will be tried again."))
        except ServerIsFull as error:
            await self._put_off(offer, NotSent(str(error)), self._retries.backoff_for_room_s(origin))
        except StoreError as error:
            self._tasks.start(self._go_on_with_room(offer, self._retries.backoff_for_room_s(origin)))
            # Each attempt brings the result across the link again.
            note = f"{error} {error.remedy}, and it will go on."
            await self._put_off(offer, Postponed(note), FULL_DISK_RETRY_S)
        except (FetchError, OSError) as error:
            await self._put_off(offer, Postponed(str(error)))
        except Exception:
            log.exception("An entry failed")
            # Trying a read again would only hold back its origin's others, but a write's outcome must be collected.
            if offer.entries[0].kind == "write":
                await self._put_off(offer, Postponed(_OUR_FAULT))
            else:
                await self._store.report(offer.entries, Concluded("failed", _OUR_FAULT))

    async def _send(self, offer: Offer) -> None:
        first, link = offer.entries[0], offer.link
        attributes = first.details.attributes.over(self._attributes_of(first.queue))
        attributes = attributes.over(Attributes(images=self._links.images_on(link)))
        if self._cannot_go_as_author(first):
            stop = (
                Concluded.by(NEW_COOKIES)
                if first.kind == "write"
                else Concluded("needs-sign-in", _SIGNED_OUT)
            )
            await self._store.report(offer.entries, stop)
            return
        if await self._use_saved_copies(offer, attributes):
            return
        if link.is_embedded and not first.is_handed_over:
            await self._rule_out_portal(first.url)
        conversation = await link.ready()
        is_any_size = first.details.is_any_size or first.kind == "write"
        await offer.run(conversation, attributes, 0 if is_any_size else self._policy.max_bytes_on(link))
        self._retries.note_success(first.origin)

    async def _put_off(self, offer: Offer, event: Event, least_s: float = 0) -> None:
        """Backs off from the origin. If the event cannot be stored, the entries are simply offered again."""
        self._retries.note_failure(offer.entries[0].origin, least_s)
        with suppress(StoreError):
            await self._store.report(offer.entries, event)

    async def _go_on_with_room(self, offer: Offer, backoff_s: float) -> None:
        origin = offer.entries[0].origin
        size = max(offer.progress()) + _SPARE_BYTES
        await asyncio.sleep(backoff_s)
        while origin in self._retries.backing_off(time.monotonic()):
            if has_room(self._cache.db.path.parent, size):
                self._retries.end_backoff(origin)
                self._events.publish("retry")
            await asyncio.sleep(_ROOM_CHECK_S)

    def _cannot_go_as_author(self, entry: Entry) -> bool:
        details = entry.details
        if entry.is_handed_over:
            return False
        # For a write with no page to check, the cookies are all that there is to go by.
        is_blind = entry.kind == "write" and not details.check and not details.sign_in_confirmed_at
        return self._sign_ins.has_ended(entry.site, details.author) or (
            is_blind and self._sign_ins.has_lost_cookie(details.author, entry.request)
        )

    async def _rule_out_portal(self, url: str) -> None:
        try:
            is_ruled_out = await self._portal.is_ruled_out(url)
        except FetchError as error:
            raise NeverLeft(str(error)) from None
        if not is_ruled_out:
            raise NeverLeft(_PORTAL)

    async def _use_saved_copies(self, offer: Offer, attributes: Attributes) -> bool:
        """Finishes entries whose saved copies are young enough, and whole. The rest of a batch then goes afresh."""
        if not attributes.coherency_s or offer.entries[0].kind == "write":
            return False
        is_any = False
        await self._catalog.settle()
        for entry in offer.entries:
            request = self._sign_ins.as_from(entry.details.author, entry.request)
            copy = self._cache.offline_copy(request)
            if not copy or copy.status != 200 or time.time() - copy.received_at >= attributes.coherency_s:
                continue
            if attributes.embeds is False or not self._catalog.lacks_embeds(copy.url):
                title = await title_for(self._cache.bodies, copy)
                parts = self._cache.with_embeds(copy, request.sign_in)
                result = Result(copy.url, copy.status, sum(part.size for part in parts.values()), title)
                statements = keeping_snapshot(entry, "result", parts) if entry.kind == "page" else []
                await self._store.report([entry], Concluded("done", result=result), *statements)
                is_any = True
        return is_any

    def _finished(self, offer: Offer, _: object) -> None:
        self._flights.remove(self._offers.pop(offer))
        if not self._flights.all() and offer.link.conversation:
            # What tells the SSI to let go of results has been waiting for other traffic.
            offer.link.conversation.wake()
        self._events.publish("retry")
