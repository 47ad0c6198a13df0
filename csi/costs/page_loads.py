"""Holds all that one click brings, the page and what it goes on to load, to the size above which artour asks.

A load ends when it has brought nothing for ten seconds, so an application that stays open is not stopped by the sum
of its day.
"""

import math
import time

from cachetools import LRUCache

from csi.costs.consent import Consent
from csi.link.link import Link
from csi.requests import ClientRequest
from csi.wording import size_text
from wire_protocol.grants import Purse
from wire_protocol.http import SAFE_METHODS, origin_of

_QUIET_S = 10
_ORIGINS = 50
# A purse counts each frame with its packet's headers, and a download of just the limit must still fit in it.
_OVERHEAD = 1.125
_HEADS_BYTES = 2000


def room_in(purse: Purse, limit_bytes: int) -> float:
    """What is left in the purse of a page that may bring this much. Zero is no limit."""
    return limit_bytes * _OVERHEAD + _HEADS_BYTES - purse.drawn_bytes if limit_bytes else math.inf


class _Load:
    def __init__(self, url: str, link: Link, consent: Consent) -> None:
        self.url, self._consent = url, consent
        self._active_at = time.monotonic()
        self.purse: Purse = Purse(
            lambda: room_in(self.purse, consent.limit_for(self.url, link)),
            is_two_way=False,
            on_drawn=self._note_activity,
            on_empty=self._ask,
        )

    @property
    def is_going(self) -> bool:
        return time.monotonic() - self._active_at < _QUIET_S and self.purse.room() > 0

    @property
    def is_asking(self) -> bool:
        return self.url in self._consent.questions and self.purse.room() <= 0

    def _note_activity(self) -> None:
        self._active_at = time.monotonic()

    def _ask(self) -> None:
        text = f"{origin_of(self.url)} has brought {size_text(self.purse.drawn_bytes)} for one page, and has more."
        self._consent.ask(self.url, f"{text} The rest waits for your word.")


class PageLoads:
    """Tells which page's load each live read is part of.

    A load is over once it has brought nothing for a while, so an application that stays open is not stopped by the sum
    of its day. One that has reached its limit waits, with all that its page asks for meanwhile.
    """

    def __init__(self, consent: Consent) -> None:
        self._consent = consent
        self._by_origin: LRUCache[str, _Load] = LRUCache(_ORIGINS)
        self._latest: _Load | None = None

    def note_navigation(self, request: ClientRequest, *, is_pushed: bool) -> None:
        """A pushed page is where the last one redirected to, and so part of its load."""
        if is_pushed and self._latest:
            self._latest.url = request.url
        else:
            self._by_origin.pop(origin_of(request.url), None)

    def purses_for(self, request: ClientRequest, link: Link) -> list[Purse]:
        is_for_page = request.is_navigation or not request.is_users_own or request.purpose == "frame"
        # A script's save must hear its answer even while its page waits. A form begins a load of its own.
        is_read = request.method in SAFE_METHODS or (request.call and request.call.intent == "read")
        if not (is_read or request.is_navigation) or not is_for_page or link.is_embedded:
            return []
        referrer = request.headers.get("referer")
        page_url = request.url if request.is_navigation or not referrer.startswith("http") else referrer
        origin = origin_of(page_url)
        load = None if request.is_navigation else self._by_origin.get(origin)
        if not request.is_navigation and not (load and (load.is_going or load.is_asking)):
            # What a frame or a stylesheet asks for does not name the page, nor does a page that hides its address.
            is_foreign = not load and self._latest and self._latest.is_going
            load = self._latest if is_foreign else None
        if not load:
            if not self._consent.limit_for(page_url, link) and not self._consent.has("any size", page_url):
                return []
            load = self._latest = _Load(page_url, link, self._consent)
        self._by_origin[origin] = load
        return [load.purse]
