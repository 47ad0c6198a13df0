"""The last few request bodies, which both ends hold in memory so that the next one can cross as a difference."""

from collections.abc import AsyncGenerator

from cachetools import FIFOCache

from artour_core.browsing.sites import site_of
from wire_protocol.http import Body
from wire_protocol.messages import REF_BYTES, name_of
from wire_protocol.transfer import Base

_URLS = 8
_SIZES = range(256, 512 * 1024)


class RecentUploads:
    def __init__(self) -> None:
        self._by_url: FIFOCache[tuple[str, str], Base] = FIFOCache(_URLS)

    def last_to(self, url: str, party: str) -> Base | None:
        return self._by_url.get((url.partition("?")[0], party))

    def find(self, site: str, ref: bytes) -> bytes | None:
        found = (
            base.data for (url, _), base in self._by_url.items() if base.ref == ref and site_of(url) == site
        )
        return next(found, None)

    async def record(self, url: str, body: Body, party: str) -> AsyncGenerator[bytes]:
        copy = bytearray()
        async for chunk in body:
            if len(copy) < _SIZES.stop:
                copy += chunk
            yield chunk
        if len(copy) in _SIZES:
            key, data = (url.partition("?")[0], party), bytes(copy)
            self._by_url[key] = Base(name_of(data)[:REF_BYTES], data)
