"""Estimates what a live read would have cost the browser alone. Where it must guess, it guesses low.

- A live read, or a push that the browser used, counts as its heads and its body under zstd level 6.
- A reduced image counts as its original, and a response that the browser could have revalidated as its heads.
- The first request to an origin in five minutes adds a handshake.
- Cache hits, blocked requests and unused pushes count as nothing.

The meter adds 5.4% for packet headers. A site that serves Brotli at its highest level costs the browser less than
this, and one that does not compress costs it more.
"""

import asyncio
import re
import time
from functools import partial

import zstandard
from cachetools import LRUCache

from artour_core.browsing.sites import site_of
from artour_core.http_cache import rules
from csi.link.meter import Meter
from csi.requests import ClientRequest
from wire_protocol.http import Body, ClosingBody, Response, close_body, origin_of
from wire_protocol.messages import IMAGES_FIELD
from wire_protocol.pages import label_in

# Both heads of an exchange, as HTTP/2 compresses them.
_HEADS_BYTES = 300
_HANDSHAKE_BYTES = {"https": 4500, "http": 400}
_CONNECTION_LIFETIME_S = 300
_ORIGINS = 1000
_SAMPLE_BYTES = 256 * 1024


class BaselineEstimator:
    """Adds the estimate for each read to the meter, beside what the read really cost."""

    def __init__(self, meter: Meter, person: str) -> None:
        self._count = partial(meter.count_alone, person)
        self._used_at: LRUCache[str, float] = LRUCache(_ORIGINS)
        self._compressor = zstandard.ZstdCompressor(level=6)

    def count(self, request: ClientRequest, response: Response, *, was_pushed: bool) -> None:
        """Counts the body too, as the browser reads it."""
        page = request.headers.get("referer") if was_pushed and not request.is_navigation else ""
        # A push is spent in its page's name, so it is compared there.
        site = site_of(page) if page else request.site
        self._count(site, _HEADS_BYTES + self._handshake_bytes(origin_of(request.url)))
        is_held = rules.is_not_modified(request.headers, response.headers)
        if is_held or "fwd-status=304" in response.headers.get("cache-status"):
            return
        if original := re.search(r"was=(\d+)", response.headers.get(IMAGES_FIELD)):
            self._count(site, int(original[1]))
        elif (label := label_in(response.headers)) and label.full_bytes:
            self._count(site, label.full_bytes)
        else:
            response.body = self._weighing(site, response.body)

    def _handshake_bytes(self, origin: str) -> int:
        now = time.monotonic()
        is_open = now - self._used_at.pop(origin, -_CONNECTION_LIFETIME_S) < _CONNECTION_LIFETIME_S
        self._used_at[origin] = now
        return 0 if is_open else _HANDSHAKE_BYTES[origin.partition(":")[0]]

    def _weighing(self, site: str, body: Body) -> Body:
        """Every origin is taken to compress. How well is judged from the start of the body."""
        sample, size = bytearray(), 0

        async def chunks() -> Body:
            nonlocal size
            async for chunk in body:
                size += len(chunk)
                sample.extend(chunk[: _SAMPLE_BYTES - len(sample)])
                yield chunk

        async def clean_up() -> None:
            await close_body(body)
            if sample:
                # Once the body's end has left for the browser.
                asyncio.get_running_loop().call_soon(weigh)

        def weigh() -> None:
            share = len(self._compressor.compress(sample)) / len(sample)
            self._count(site, size * min(1, share))

        return ClosingBody(chunks(), clean_up)
