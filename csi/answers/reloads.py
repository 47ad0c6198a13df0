"""Tells when Firefox is reloading a page.

Other browsers say so with `Cache-Control: max-age=0`. Firefox only bypasses its own cache, so a reload would get
the same copy again from this one.
"""

import time

from artour_core.http_cache import rules
from csi.cache.private_cache import PrivateCache
from csi.requests import ClientRequest
from wire_protocol.http import Request


class Reloads:
    def __init__(self, cache: PrivateCache) -> None:
        self._cache = cache
        self._last_url = ""

    def mark(self, request: ClientRequest) -> None:
        """Gives a reload the field that Firefox left out. Its sign-in must be known by now."""
        headers = request.headers
        if not request.is_page_visit or "Firefox/" not in headers.get("user-agent"):
            return
        is_repeated, self._last_url = request.url == self._last_url, request.url
        if "cache-control" not in headers and (is_repeated or self._has_fresh_copy(request)):
            request.headers = headers.plus(("Cache-Control", "max-age=0"))

    def _has_fresh_copy(self, request: Request) -> bool:
        """Whether Firefox's own cache would have answered an ordinary visit."""
        has_copy = self._cache.shown(request.url) or any(
            name in request.headers for name in rules.CONDITIONALS
        )
        if not has_copy or not (saved := self._cache.match(request)):
            return False
        return rules.age_s(saved.headers, saved.received_at, time.time()) < self._cache.lifetime_s(saved)
