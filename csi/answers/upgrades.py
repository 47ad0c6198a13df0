"""Lets a browser that tried https first fall back to http.

The proxy's TLS always succeeds, so the browser learns that a site has no https only if its request is broken off.
A request that was meant for https looks the same; the browser then tries again, and that time gets the real answer.
"""

from cachetools import TTLCache

from csi.cache.private_cache import PrivateCache
from csi.requests import ClientRequest
from wire_protocol.http import FetchError, port_of

_MEMORY_S = 30
_URLS = 100


class Upgrades:
    """Decides when to break off an https request, and remembers each so that it is broken off only once."""

    def __init__(self, cache: PrivateCache) -> None:
        self._cache = cache
        self._broken_off: TTLCache[str, bool] = TTLCache(_URLS, _MEMORY_S)

    def observe(self, request: ClientRequest) -> None:
        """Once the browser has fallen back, its next attempt at https is a first try again."""
        if request.url.startswith("http:"):
            self._broken_off.pop(request.url.replace("http:", "https:", 1), None)

    def should_fall_back(self, request: ClientRequest, error: FetchError) -> bool:
        return error.answers_http and self._is_first_try(request)

    def has_plain_copy(self, request: ClientRequest) -> bool:
        """With no link: whether the site is known by http alone."""
        if not request.url.startswith("https:") or port_of(request.url) != 443 or not request.is_navigation:
            return False
        authority = request.url.split("/")[2]
        known = "SELECT 1 FROM responses WHERE url >= ?1 AND url < ?1 || x'7f' AND status = 200 LIMIT 1"
        is_plain = self._cache.db.value(known, f"http://{authority}/")
        return (
            bool(is_plain)
            and not self._cache.db.value(known, f"https://{authority}/")
            and self._is_first_try(request)
        )

    def _is_first_try(self, request: ClientRequest) -> bool:
        if self._broken_off.pop(request.url, False):
            return False
        self._broken_off[request.url] = True
        return True
