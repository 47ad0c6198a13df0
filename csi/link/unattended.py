"""What open tabs and programs spend by themselves, while nobody opens a page of their site or sends it a form."""

import time
from collections import Counter, deque
from dataclasses import dataclass, field

from cachetools import LRUCache

from artour_core.browsing.sites import is_navigation
from artour_core.http_cache import rules
from wire_protocol.http import Request
from wire_protocol.messages import Fetch, Push, Tunnel
from wire_protocol.streams import Stream

ATTENDED_S = 60
WINDOW_MINUTES = 10
_SITES = 1000


@dataclass
class _Minute:
    """What the link spent, and the weights by which its streams share that."""

    number: int
    link_bytes: int = 0
    weight: int = 0
    unattended: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By person and site."""

    def spent_bytes(self, person: str, site: str) -> float:
        return self.link_bytes * self.unattended[person, site] / self.weight


class Unattended:
    """Counts the last minutes' live traffic for sites that have had no navigation for a while. It stays in memory.

    Most of what a heartbeat costs is packets and acknowledgements, so a site is given its share of the link's bytes.
    """

    def __init__(self) -> None:
        self._visited_at: LRUCache[tuple[str, str], float] = LRUCache(_SITES)
        self._minutes: deque[_Minute] = deque(maxlen=WINDOW_MINUTES)

    def count_link(self, size: int) -> None:
        self._this_minute().link_bytes += size

    def count(self, stream: Stream, person: str, site: str, weight: int) -> None:
        """For each frame of each stream."""
        opening, now, minute = stream.opening, time.monotonic(), self._this_minute()
        minute.weight += weight
        if not site or not isinstance(opening, Fetch | Push | Tunnel):
            return
        page_site = stream.context.partition(" ")[2].strip("?") or site
        if isinstance(opening, Fetch) and _is_visit(opening.request()):
            self._visited_at[person, site] = now
        elif now - self._visited_at.get((person, page_site), -ATTENDED_S) >= ATTENDED_S:
            minute.unattended[person, page_site] += weight

    def by_site(self, person: str) -> list[tuple[str, float]]:
        """Bytes a minute, dearest first, of the sites that have spent in more than one of the last minutes."""
        now = time.monotonic() / 60
        recent = [minute for minute in self._minutes if now - minute.number < WINDOW_MINUTES]
        rates = {}
        for site in {site for minute in recent for who, site in minute.unattended if who == person}:
            spent = [minute for minute in recent if minute.unattended[person, site]]
            if len(spent) > 1:
                rates[site] = sum(each.spent_bytes(person, site) for each in spent) / (now - spent[0].number)
        return sorted(rates.items(), key=lambda pair: -pair[1])

    def forget(self, person: str, site: str | None) -> None:
        for minute in self._minutes:
            for key in [key for key in minute.unattended if key[0] == person and site in (None, key[1])]:
                del minute.unattended[key]

    def _this_minute(self) -> _Minute:
        number = int(time.monotonic() // 60)
        if not self._minutes or self._minutes[-1].number != number:
            self._minutes.append(_Minute(number))
        return self._minutes[-1]


def _is_visit(request: Request) -> bool:
    """A page that reloads itself makes none. Over plain http, a reload by hand looks the same."""
    is_reload = request.method == "GET" and rules.demands_revalidation(request.headers)
    return is_navigation(request) and (not is_reload or "sec-fetch-user" in request.headers)
