"""Chooses the entries that go next."""

import time
from collections import Counter
from functools import partial

from csi.costs.policy import CostPolicy
from csi.events import Event
from csi.link.link import Link
from csi.link.links import Links
from csi.queue.activity import Editing, Flights, Retries
from csi.queue.entries import Attributes, Entry
from csi.queue.store import Store
from csi.sign_ins.registry import SignIns
from wire_protocol.http import host_of

MAX_OFFERS = 100
MAX_OFFERS_PER_SITE = 80
REFRESHES_PER_ERRAND = 500
_REFRESH_BYTES_PER_ERRAND = 400_000
_URGENT_AT_ONCE = 8
_TICK_S = 0.5
_IDLE_TICK_S = 30


class Chooser:
    """Knows which outstanding entries could go now, in what order, and which of them can share an errand."""

    def __init__(
        self,
        store: Store,
        links: Links,
        policy: CostPolicy,
        sign_ins: SignIns,
        flights: Flights,
        editing: Editing,
        retries: Retries,
    ) -> None:
        self._store, self._links, self._policy, self._sign_ins = store, links, policy, sign_ins
        self._flights, self._editing, self._retries = flights, editing, retries
        self._direct_ids: set[int] | None = None
        """Outstanding entries that can go with the main link shut. None until they have been looked for."""
        self._looked_past_at = 0.0

    def note(self, events: list[Event]) -> None:
        if any(event["kind"] in ("overflow", "settings") for event in events):
            self._direct_ids = None
        elif self._direct_ids is not None and (ids := [e["id"] for e in events if e["kind"] == "entry"]):
            self._direct_ids = self._direct_ids.difference(ids) | self._direct_among(ids)

    def next_look_s(self, last_look_at: float) -> float:
        """How soon to choose again if nothing happens, which is soon while a back-off or an editor may run out."""
        is_timed = self._retries.backing_off(last_look_at) or self._editing.is_any_ending_after(last_look_at)
        return _TICK_S if is_timed or last_look_at - self._looked_past_at < _TICK_S else _IDLE_TICK_S

    def batches(self) -> list[list[Entry]]:
        """The entries to offer now. Each list is for one errand."""
        flights = self._flights.all()
        busy = {flight.entries[0].origin for flight in flights}
        room = MAX_OFFERS - len(flights)
        by_site = Counter(flight.entries[0].site for flight in flights)
        full = {
            each.entries[0].origin for each in flights if by_site[each.entries[0].site] >= MAX_OFFERS_PER_SITE
        }
        offered = [entry.id for each in flights for entry in each.entries]
        batches: list[list[Entry]] = []
        filling: dict[tuple[str, str, Link, Attributes], tuple[list[Entry], int]] = {}
        for entry in self._candidates(offered, busy, full, room):
            key = entry.site, entry.details.author, self._links.to(entry.url), entry.details.attributes
            # The stored fields lack the cookies' values, which each request of the errand will carry.
            weight = (
                len(str(entry.details.fields))
                + len(entry.url)
                + len(self._sign_ins.header_for(entry.details.author, entry.url))
            )
            batch, size = filling.get(key, ([], 0))
            is_open = 0 < len(batch) < REFRESHES_PER_ERRAND and size < _REFRESH_BYTES_PER_ERRAND
            has_room = len(batches) < room and by_site[entry.site] < MAX_OFFERS_PER_SITE
            has_slot = has_room or entry.kind == "write" or entry.details.is_urgent
            if entry.kind == "refresh" and is_open:
                filling[key] = batch, size + weight
                batch.append(entry)
            # An origin that could not be reached is tried with one errand at a time.
            elif has_slot and not (entry.origin in self._retries and entry.origin in busy):
                batches.append([entry])
                busy.add(entry.origin)
                by_site[entry.site] += 1
                if entry.kind == "refresh":
                    filling[key] = batches[-1], weight
        return batches

    def _candidates(self, offered: list[int], busy: set[str], full: set[str], room: int) -> list[Entry]:
        among = None
        if self._is_shut(self._links.main):
            among = [] if self._links.main.is_embedded else list(self._direct())
            if not among:
                return []
        left_alone = [*self._retries.backing_off(time.monotonic()), *(o for o in busy if o in self._retries)]
        if self._links.profile.only_hosts:
            origins = set(self._store.outstanding_origins().values())
            left_alone += [each for each in origins if self._policy.is_barred_by_profile(host_of(each))]
        next_of = partial(self._store.next_of, not_ids=offered, not_origins=left_alone, among=among)
        found = next_of("write", -1) + next_of("page", _URGENT_AT_ONCE)
        # A site that has its share must not hide the others. Looking past all of its entries is slow, so it is rare.
        if room > 0 and (not full or time.monotonic() - self._looked_past_at >= _TICK_S):
            self._looked_past_at = time.monotonic() if full else self._looked_past_at
            not_full = partial(next_of, not_origins=[*left_alone, *full])
            found += not_full("page", room, not_ids=offered + [entry.id for entry in found])
            found += not_full("refresh", 4 * REFRESHES_PER_ERRAND)
        return [entry for entry in found if entry.id not in self._editing and self._is_up(entry.url)]

    def _direct(self) -> set[int]:
        if self._direct_ids is None:
            self._direct_ids = self._direct_among(None)
        return self._direct_ids

    def _direct_among(self, ids: list[int] | None) -> set[int]:
        origins = self._store.outstanding_origins(ids)
        return {entry_id for entry_id, origin in origins.items() if self._links.is_direct(host_of(origin))}

    def _is_shut(self, link: Link) -> bool:
        is_barred = self._links.mode_of(link) == "offline" or not self._policy.may_use(link)
        return is_barred or link.state in ("down", "connecting")

    def _is_up(self, url: str) -> bool:
        link = self._links.to(url)
        if self._is_shut(link):
            return False
        if link.state == "idle":
            link.want()
        return link.state == "up"
