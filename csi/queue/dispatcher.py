"""Decides which entries go next, and what becomes of those that could not."""

import asyncio
import json
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from csi.cookies import CookieMirror
from csi.events import Events
from csi.link.link import Link
from csi.link.links import Links
from csi.link.remote import MAX_RETRY_S
from csi.private_cache import PrivateCache
from csi.queue.entries import OUTSTANDING, Attributes, Entry, adding_parts
from csi.queue.errand import BodyLost, Offer, Postponed
from csi.queue.outcomes import title_for
from csi.queue.portal import PortalCheck
from csi.queue.queue import Queue
from web_cache.bodies import keep
from web_cache.database import StoreError
from web_cache.tasks import Tasks
from wire_protocol.forms import NEW_COOKIES, Verdict
from wire_protocol.http import FetchError
from wire_protocol.streams import StreamLost

log = logging.getLogger(__name__)

MAX_OFFERS = 100
REFRESHES_PER_ERRAND = 500
_REFRESH_BYTES_PER_ERRAND = 400_000
# Jobs are listed in the queue, but have a runner of their own.
_OURS = f"state IN {OUTSTANDING} AND method != 'JOB'"
_OTHER_JOURNAL = (
    "This was handed to a server that has since lost its records or been replaced, so it may have been sent. "
    "Look at the site before you send it again."
)
_PORTAL = (
    "This network may be showing a sign-in page in the site's place. Sign in to it, or choose to try now."
)


@dataclass
class _Retry:
    failures: int = 0
    at: float = 0


class Dispatcher:
    def __init__(
        self, queue: Queue, links: Links, cache: PrivateCache, cookies: CookieMirror, events: Events
    ) -> None:
        self.portal = PortalCheck(links, cache.bodies)
        self.is_blocked: Callable[[str], bool] = lambda host: False
        self.max_bytes_on: Callable[[Link], int] = lambda link: 0
        self.may_use: Callable[[Link], bool] = lambda link: True
        self._queue, self._links, self._cache, self._cookies, self._events = (
            queue,
            links,
            cache,
            cookies,
            events,
        )
        self._entries = queue.entries
        self._offers: dict[int, tuple[Offer, asyncio.Task[None]]] = {}
        self._retries: dict[str, _Retry] = {}
        self._tasks = Tasks()
        queue.interrupt = self._interrupt

    def progress_of(self, entry_id: int) -> tuple[int, int] | None:
        """Bytes so far, and in all if that is known, for an entry on its way."""
        offer = self._offers[entry_id][0] if entry_id in self._offers else None
        return (
            (offer.progress_bytes, offer.total_bytes) if offer and offer.entries[0].queue == "main" else None
        )

    def next_attempt_at(self, site: str) -> float | None:
        retry = self._retries.get(site)
        return time.time() + max(0, retry.at - time.monotonic()) if retry else None

    def try_now(self) -> None:
        self._retries.clear()
        self.portal.clear()
        if self._links.remote:
            self._links.remote.try_now()
        self._events.publish("retry")

    async def run(self) -> None:
        self._cache.db.write_later(("DELETE FROM keeps WHERE owner LIKE 'refresh %'", ()))
        try:
            with self._events.subscribe() as events:
                while True:
                    with suppress(StoreError):
                        await self._dispatch()
                    with suppress(TimeoutError):
                        await asyncio.wait_for(
                            events.get(), 0.5 if self._retries or self._queue.editing else 30
                        )
                    while not events.empty():
                        events.get_nowait()
        finally:
            await self._tasks.cancel()

    async def _dispatch(self) -> None:
        async with self._queue.turn:
            batches = self._batches()
            entries = [entry for batch in batches for entry in batch]
            for entry in entries:
                entry.state = "partial" if entry.state == "partial" else "sending"
                entry.details.left_at = entry.details.left_at or time.time()
                if entry.is_unsafe and not entry.details.journal_id:
                    entry.details.journal_id = self._links.to(entry.url).journal_id
            if entries:
                await self._entries.save(entries, durable=any(entry.is_unsafe for entry in entries))
            for batch in batches:
                link = self._links.to(batch[0].url)
                offer = Offer(batch, link, self._queue, self._cache, self._cookies, self.is_blocked)
                task = self._tasks.start(self._run(offer))
                task.add_done_callback(partial(self._finished, offer))
                self._offers.update((entry.id, (offer, task)) for entry in batch)

    def _batches(self) -> list[list[Entry]]:
        busy = {offer.entries[0].site for offer, _ in self._offers.values()}
        room = MAX_OFFERS - len({id(offer) for offer, _ in self._offers.values()})
        batches: list[list[Entry]] = []
        filling: dict[tuple[str, Link, Attributes], tuple[list[Entry], int]] = {}
        for entry in self._candidates():
            link = self._links.to(entry.url)
            key, weight = (
                (entry.site, link, entry.details.attributes),
                len(str(entry.details.fields)) + len(entry.url),
            )
            batch, size = filling.get(key, ([], 0))
            if (
                entry.queue == "refresh"
                and 0 < len(batch) < REFRESHES_PER_ERRAND
                and size < _REFRESH_BYTES_PER_ERRAND
            ):
                filling[key] = batch, size + weight
                batch.append(entry)
            # A site that could not be reached is tried with one entry at a time.
            elif (len(batches) < room or entry.is_unsafe or entry.details.is_urgent) and not (
                entry.site in self._retries and entry.site in busy
            ):
                batches.append([entry])
                busy.add(entry.site)
                if entry.queue == "refresh":
                    filling[key] = batches[-1], weight
        return batches

    def _candidates(self) -> list[Entry]:
        """Outstanding entries that could go now, in order. Only the first in line of a site's unsafe ones can."""
        now, db = time.monotonic(), self._cache.db
        sql = f"SELECT site, min(url) FROM entries WHERE {_OURS} GROUP BY site"
        sites = [
            site
            for site, url in db.rows(sql)
            if self._retries.get(site, _Retry()).at <= now and self._is_open(url)
        ]
        found = [
            entry for entry in map(self._entries.first_in_line, sites) if entry and entry.state in OUTSTANDING
        ]
        for queue, limit in (("main", MAX_OFFERS), ("refresh", 4 * REFRESHES_PER_ERRAND)) if sites else ():
            found += self._entries.where(
                f"""{_OURS} AND queue = ? AND NOT is_in_line
                AND site IN (SELECT value FROM json_each(?)) AND id NOT IN (SELECT value FROM json_each(?))
                ORDER BY position LIMIT ?""",
                *(queue, json.dumps(sites), json.dumps(list(self._offers)), limit),
            )
        is_free = (e for e in found if e.id not in self._offers and not self._queue.is_being_edited(e.id))
        return [entry for entry in is_free if self._is_open(entry.url)]

    def _is_open(self, url: str) -> bool:
        link = self._links.to(url)
        if self._links.mode_of(link) == "offline" or not self.may_use(link):
            return False
        if link.state == "idle":
            link.want()
        return link.state == "up"

    async def _run(self, offer: Offer) -> None:
        first, link = offer.entries[0], offer.link
        attributes = first.details.attributes.over(self._queue.attributes_of(first.queue))
        attributes = attributes.over(Attributes(images=self._links.images_on(link)))
        try:
            if first.is_unsafe and first.details.journal_id != link.journal_id:
                return await self._finish(first, Verdict("unknown", _OTHER_JOURNAL, sent=True))
            if self._would_go_as_another(first):
                return await self._finish(first, NEW_COOKIES)
            if await self._use_saved_copies(offer, attributes.coherency_s or 0):
                return None
            if link.is_embedded and not first.details.is_in_doubt and not await self._is_clear(first.url):
                raise Postponed(_PORTAL)
            conversation = await link.ready()
            if first.is_unsafe and first.details.journal_id != link.journal_id:
                return None
            max_bytes = 0 if first.details.is_any_size or first.is_unsafe else self.max_bytes_on(link)
            await self._note_offered(first, link)
            await offer.run(conversation, attributes, max_bytes)
            self._retries.pop(first.site, None)
        except Postponed as error:
            self.portal.suspect()
            await self._postpone(offer, str(error), is_certain=True)
        except BodyLost:
            await self._finish(first, Verdict("failed", "Its stored body is damaged, so it was not sent."))
        except StreamLost:
            if offer.stream and not offer.stream.conversation.is_over:
                await self._postpone(offer, "The server broke it off. It will be tried again.")
        except (FetchError, StoreError, OSError) as error:
            await self._postpone(offer, str(error))
        except Exception:
            log.exception("An entry failed")
            await self._postpone(offer, "artour failed on this entry. Its log has the details.")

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

    async def _note_offered(self, offered: Entry, link: Link) -> None:
        if offered.is_unsafe and not offered.details.is_in_doubt:
            async with self._queue.turn:
                entry = self._queue.get(offered.id)
                entry.details.was_offered = entry.details.is_in_doubt = True
                await self._cache.db.write(self._entries.saving(entry), durable=True)

    async def _use_saved_copies(self, offer: Offer, coherency_s: int) -> bool:
        """Finishes entries whose saved copies are young enough. The rest of a batch then goes afresh."""
        is_any = False
        for offered in offer.entries if coherency_s and not offer.entries[0].is_unsafe else ():
            copy = self._cache.offline_copy(offered.request)
            if copy and copy.status == 200 and time.time() - copy.received_at < coherency_s:
                title, parts = await title_for(self._cache.bodies, copy), self._cache.with_embeds(copy)
                async with self._queue.turn:
                    entry = self._queue.get(offered.id)
                    entry.state, entry.title, entry.finished_at = "done", title, time.time()
                    entry.is_unread, entry.details.result_url = entry.queue == "main", copy.url
                    kept = keep(entry.owner("result"), *(part.name for part in parts.values()))
                    statements = [adding_parts(entry, "result", parts), kept] if entry.queue == "main" else []
                    await self._entries.save([entry], *statements)
                is_any = True
        return is_any

    async def _finish(self, offered: Entry, verdict: Verdict) -> None:
        async with self._queue.turn:
            entry = self._queue.get(offered.id)
            entry.state, entry.note, entry.details.verdict = verdict.state, verdict.note, verdict
            entry.finished_at, entry.is_unread, entry.details.journal_id = time.time(), True, b""
            await self._entries.save([entry])

    async def _postpone(self, offer: Offer, note: str, *, is_certain: bool = False) -> None:
        """`is_certain` that nothing was sent or will be. Otherwise an unsafe entry stays on its way."""
        retry = self._retries.setdefault(offer.entries[0].site, _Retry())
        if retry.at <= time.monotonic():
            retry.at = time.monotonic() + min(2 ** min(retry.failures, 10), MAX_RETRY_S)
            retry.failures += 1
        async with self._queue.turn:
            current = (self._entries.get(entry.id) for entry in offer.entries)
            entries = [entry for entry in current if entry and entry.state in OUTSTANDING]
            for entry in entries:
                entry.note = note
                if is_certain:
                    entry.details.take_new_id()
                if not entry.details.journal_id:
                    entry.state = "queued"
            with suppress(StoreError):
                await self._entries.save(entries)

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
