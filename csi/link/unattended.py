"""What open tabs and programs spend by themselves, while nobody opens a page of their site or sends it a form."""

import time
from collections import Counter, deque

from cachetools import LRUCache

from artour_core.browsing.sites import is_navigation
from wire_protocol.messages import Fetch, Tunnel
from wire_protocol.streams import Stream

ATTENDED_S = 60
WINDOW_MINUTES = 10
_SITES = 1000


class Unattended:
    """Counts the last minutes' live traffic for sites that have had no navigation for a while. It stays in memory."""

    def __init__(self) -> None:
        self._visited_at: LRUCache[tuple[str, str], float] = LRUCache(_SITES)
        self._minutes: deque[tuple[int, Counter[tuple[str, str]]]] = deque(maxlen=WINDOW_MINUTES)

    def count(self, stream: Stream, person: str, site: str, size: int) -> None:
        opening, now = stream.opening, time.monotonic()
        if not isinstance(opening, Fetch | Tunnel):
            return
        page_site = stream.context.partition(" ")[2].strip("?") or site
        if isinstance(opening, Fetch) and is_navigation(opening.request()):
            self._visited_at[person, site] = now
        elif now - self._visited_at.get((person, page_site), -ATTENDED_S) >= ATTENDED_S:
            if not self._minutes or self._minutes[-1][0] != now // 60:
                self._minutes.append((int(now // 60), Counter()))
            self._minutes[-1][1][person, page_site] += size

    def by_site(self, person: str) -> list[tuple[str, float]]:
        """Bytes a minute, dearest first, of the sites that have spent in more than one of the last minutes."""
        now = time.monotonic() / 60
        recent = [(minute, counts) for minute, counts in self._minutes if now - minute < WINDOW_MINUTES]
        rates = {}
        for site in {site for _, counts in recent for who, site in counts if who == person}:
            spent = [(minute, counts[person, site]) for minute, counts in recent if counts[person, site]]
            if len(spent) > 1:
                rates[site] = sum(size for _, size in spent) / (now - spent[0][0])
        return sorted(rates.items(), key=lambda pair: -pair[1])

    def forget(self, person: str, site: str | None) -> None:
        for _, counts in self._minutes:
            for key in [key for key in counts if key[0] == person and site in (None, key[1])]:
                del counts[key]
