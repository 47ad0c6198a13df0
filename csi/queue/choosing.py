"""Chooses the entries that go next, in a time that does not grow with the queue."""

import json
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

from artour_core.storage.database import Database
from csi.cookies import CookieMirror
from csi.events import Event
from csi.link.link import Link
from csi.link.links import Links
from csi.link.remote import MAX_RETRY_S
from csi.queue.entries import OUTSTANDING, Attributes, Entry
from csi.queue.queue import Queue
from wire_protocol.http import host_of

MAX_OFFERS = 100
FULL_DISK_RETRY_S = 900
REFRESHES_PER_ERRAND = 500
_REFRESH_BYTES_PER_ERRAND = 400_000
_URGENT_PER_TURN = 8
# Jobs are listed in the queue, but have a runner of their own. The index entries_waiting has these very words.
_OURS = f"state IN {OUTSTANDING} AND method != 'JOB'"
_AMONG = "IN (SELECT value FROM json_each(?))"


@dataclass
class _Retry:
    failures: int = 0
    at: float = 0


class Retries:
    """The back-off of origins that could not be reached. One dead host must not hold back its site's others."""

    def __init__(self) -> None:
        self.by_origin: dict[str, _Retry] = {}

    def note_failure(self, origin: str, least_s: float = 0) -> None:
        retry, now = self.by_origin.setdefault(origin, _Retry()), time.monotonic()
        if retry.at <= now:
            retry.at = now + max(least_s, min(2 ** min(retry.failures, 10), MAX_RETRY_S))
            retry.failures += 1

    def rest_for_room_s(self, origin: str) -> float:
        """An attempt that finds no room has fetched for nothing, so this grows faster and further."""
        failures = self.by_origin.get(origin, _Retry()).failures
        return float(min(2 * 3 ** min(failures, 10), FULL_DISK_RETRY_S))

    def is_resting(self, origin: str) -> bool:
        return self.by_origin.get(origin, _Retry()).at > time.monotonic()

    def is_any_ahead(self, moment: float) -> bool:
        return any(retry.at > moment for retry in self.by_origin.values())

    def next_attempt_at(self, origin: str) -> float | None:
        retry = self.by_origin.get(origin)
        return time.time() + max(0, retry.at - time.monotonic()) if retry else None


class Chooser:
    def __init__(
        self,
        queue: Queue,
        links: Links,
        db: Database,
        cookies: CookieMirror,
        retries: Retries,
        may_use: Callable[[Link], bool],
    ) -> None:
        self._queue, self._links, self._db, self._may_use = queue, links, db, may_use
        self._cookies, self._retries = cookies, retries.by_origin
        self._direct_ids: set[int] | None = None
        """Outstanding entries that can go with the main link shut. None until they have been looked for."""

    def note(self, events: list[Event]) -> None:
        if any(event["kind"] in ("overflow", "settings") for event in events):
            self._direct_ids = None
        elif self._direct_ids is not None and (ids := [e["id"] for e in events if e["kind"] == "entry"]):
            self._direct_ids.difference_update(ids)
            self._direct_ids |= self._direct_among(
                f"NOT INDEXED WHERE id {_AMONG} AND {_OURS}", json.dumps(ids)
            )

    def batches(self, on_their_way: Collection[list[Entry]]) -> list[list[Entry]]:
        """Each is for one errand."""
        busy, room = {batch[0].origin for batch in on_their_way}, MAX_OFFERS - len(on_their_way)
        batches: list[list[Entry]] = []
        filling: dict[tuple[str, Link, Attributes], tuple[list[Entry], int]] = {}
        for entry in self._candidates([entry.id for batch in on_their_way for entry in batch], busy, room):
            key = entry.site, self._links.to(entry.url), entry.details.attributes
            # The stored fields lack the cookies' values, which each request of the errand will carry.
            weight = (
                len(str(entry.details.fields)) + len(entry.url) + len(self._cookies.header_for(entry.url))
            )
            batch, size = filling.get(key, ([], 0))
            is_open = 0 < len(batch) < REFRESHES_PER_ERRAND and size < _REFRESH_BYTES_PER_ERRAND
            has_turn = len(batches) < room or entry.is_unsafe or entry.details.is_urgent
            if entry.queue == "refresh" and is_open:
                filling[key] = batch, size + weight
                batch.append(entry)
            # An origin that could not be reached is tried with one errand at a time.
            elif has_turn and not (entry.origin in self._retries and entry.origin in busy):
                batches.append([entry])
                busy.add(entry.origin)
                if entry.queue == "refresh":
                    filling[key] = batches[-1], weight
        return batches

    def _candidates(self, offered: list[int], busy: set[str], room: int) -> list[Entry]:
        """Outstanding entries that could go now, in order. Only the first in line of a site's unsafe ones can."""
        now, select = time.monotonic(), self._queue.entries.select
        resting = [origin for origin, retry in self._retries.items() if retry.at > now or origin in busy]
        ours = f"{_OURS} AND id NOT {_AMONG} AND origin NOT {_AMONG}"
        values = [json.dumps(offered), json.dumps(resting)]
        if self._is_shut(self._links.main):
            if self._links.main.is_embedded or not (direct_ids := self._direct()):
                return []
            ours += f" AND +id {_AMONG}"
            values.append(json.dumps(list(direct_ids)))
        firsts = "SELECT id FROM (SELECT id, min(position) FROM entries WHERE is_in_line GROUP BY site)"
        found = select(f"NOT INDEXED WHERE id IN ({firsts}) AND {ours} ORDER BY position", *values)
        in_order = (
            f"INDEXED BY entries_waiting WHERE {ours} AND queue = ? AND NOT is_in_line ORDER BY position"
        )
        found += select(f"{in_order} LIMIT ?", *values, "main", max(room, 0) + _URGENT_PER_TURN)
        if room > 0:
            found += select(f"{in_order} LIMIT ?", *values, "refresh", 4 * REFRESHES_PER_ERRAND)
        return [e for e in found if not self._queue.is_being_edited(e.id) and self._is_up(e.url)]

    def _direct(self) -> set[int]:
        if self._direct_ids is None:
            self._direct_ids = self._direct_among(f"WHERE {_OURS}")
        return self._direct_ids

    def _direct_among(self, clauses: str, *values: str) -> set[int]:
        rows = self._db.rows(f"SELECT id, origin FROM entries {clauses}", *values)
        return {entry_id for entry_id, origin in rows if self._links.is_direct(host_of(origin))}

    def _is_shut(self, link: Link) -> bool:
        is_barred = self._links.mode_of(link) == "offline" or not self._may_use(link)
        return is_barred or link.state in ("down", "connecting")

    def _is_up(self, url: str) -> bool:
        link = self._links.to(url)
        if self._is_shut(link):
            return False
        if link.state == "idle":
            link.want()
        return link.state == "up"
