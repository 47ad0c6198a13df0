"""Answers every request that a browser makes during one render, which is all the network that it has."""

import asyncio
import re
import time
from base64 import b64encode
from contextlib import suppress

from artour_core.browsing.sites import site_of
from artour_core.http_cache.cache import Fetcher, is_endless
from artour_core.hypertext.document import decoded
from artour_core.hypertext.forms.accounts import is_sign_out_url
from artour_core.rendering.devtools import DevTools, DevToolsError, Json
from artour_core.rendering.renderer import Order
from wire_protocol.http import (
    FetchError,
    Headers,
    Request,
    Response,
    close_body,
    location_of,
    read_body,
)

MAX_REQUESTS = 1000
_MAX_BODY_BYTES = 16 * 2**20
_MAX_TOTAL_BYTES = 96 * 2**20
_AT_ONCE = 24
# By the browser's name for a kind of request. The rest, such as beacons, prefetches and films, draw nothing.
_DESTINATIONS = {
    "Stylesheet": "style",
    "Script": "script",
    "Image": "image",
    "Font": "font",
    "XHR": "empty",
    "Fetch": "empty",
    "Preflight": "empty",
}
# Sites send these to be told of faults, and to have the browser go somewhere or save a file.
_NOT_FOR_THE_BROWSER = (
    "content-security-policy-report-only",
    "report-to",
    "nel",
    "refresh",
    "content-length",
)


class Traffic:
    """Gives the browser its page once, and passes its reads on. It refuses writes, frames and other pages."""

    def __init__(self, devtools: DevTools, frame_id: str, order: Order, fetch: Fetcher) -> None:
        self.sheets: dict[str, str] = {}
        """The text of each stylesheet by its URL, since a page cannot read those of other origins."""
        self.sprites: dict[str, str] = {}
        """The same for each SVG file of symbols."""
        self.redirects: dict[str, str] = {}
        self.leaves_for = ""
        self.has_tried_to_write = self.has_tried_to_reload = False
        self.is_stopped = False
        self.failure: Exception | None = None
        """What `fetch` raised, other than a FetchError."""
        self.pages_due = 1
        self._devtools, self._frame_id, self._order, self._fetch = devtools, frame_id, order, fetch
        self._pending: dict[asyncio.Task[None], float] = {}
        self._changed_at = time.monotonic()
        self._requests = self._bytes = 0
        self._slots, self._image_slots = asyncio.Semaphore(_AT_ONCE), asyncio.Semaphore(_AT_ONCE)
        """Pictures have their own, so that a script which the parser waits for never stands behind hundreds."""

    def take(self, paused: Json) -> None:
        task = asyncio.create_task(self._answer(paused))
        self._pending[task] = time.monotonic()
        task.add_done_callback(self._pending.pop)

    async def wait_for_lull(self, lull_s: float, timeout_s: float) -> None:
        """A request that has gone unanswered for `timeout_s` is taken for one that the site holds open."""
        began_at = time.monotonic()
        while True:
            now = time.monotonic()
            is_busy = any(now - started_at < timeout_s for started_at in self._pending.values())
            if not is_busy and now - max(began_at, self._changed_at) >= lull_s:
                return
            await asyncio.sleep(0.02)

    async def close(self) -> None:
        self.is_stopped = True
        for task in self._pending:
            task.cancel()
        await asyncio.gather(*self._pending, return_exceptions=True)

    async def _answer(self, paused: Json) -> None:
        answer = None
        try:
            answer = await self._answer_for(paused)
        except FetchError:
            pass
        except Exception as error:
            self.failure = error
        with suppress(DevToolsError):
            if answer:
                self._changed_at = time.monotonic()
                await self._fulfil(paused["requestId"], *answer)
            else:
                # Of all the reasons, only this one leaves a page in place when it tries to go elsewhere.
                await self._devtools.call(
                    "Fetch.failRequest", requestId=paused["requestId"], errorReason="Aborted"
                )

    async def _fulfil(self, request_id: str, status: int, headers: Headers, body: bytes) -> None:
        fields = b"\0".join(b": ".join(pair) for pair in headers.without(*_NOT_FOR_THE_BROWSER).to_bytes())
        await self._devtools.call(
            "Fetch.fulfillRequest",
            requestId=request_id,
            responseCode=status,
            responsePhrase="-",
            binaryResponseHeaders=b64encode(fields).decode(),
            body=body,
        )

    async def _answer_for(self, paused: Json) -> tuple[int, Headers, bytes] | None:
        asked, kind = paused["request"], paused["resourceType"]
        if kind == "Other" and asked.get("urlFragment") and "image/" in asked["headers"].get("Accept", ""):
            # The file that an SVG `use` names.
            kind = "Image"
        elif kind == "Other" and self._order.wants == "loads" and re.search(r"\.m?js(\?|$)", asked["url"]):
            # A worker's script, or one that it imports.
            kind = "Script"
        if kind == "Document" and paused["frameId"] == self._frame_id and not self.is_stopped:
            if self.pages_due:
                self.pages_due -= 1
                return 200, self._order.headers, self._order.body
            self.leaves_for = asked["url"]
            self.has_tried_to_reload = (asked["method"], asked["url"]) == ("GET", self._order.url)
        self._requests += 1
        if not self._may_send(asked["method"], asked["url"], kind):
            is_own = asked["url"].startswith("http") and site_of(asked["url"]) == site_of(self._order.url)
            self.has_tried_to_write |= is_own and kind in ("XHR", "Fetch") and asked["method"] == "POST"
            return None
        fields = [(name, str(value).encode().decode("latin-1")) for name, value in asked["headers"].items()]
        headers = Headers(fields).end_to_end().with_value("Sec-Fetch-Dest", _DESTINATIONS[kind])
        if "prefetch" in headers.get("sec-purpose") and self._order.wants != "loads":
            return None
        async with self._image_slots if kind == "Image" else self._slots:
            response = await self._fetch(Request(asked["method"], asked["url"], headers))
            body = await self._body_of(response)
        if body is None:
            return None
        if target := location_of(asked["url"], response):
            self.redirects[asked["url"]] = target
        elif kind == "Stylesheet" and response.status == 200:
            self.sheets[asked["url"]] = decoded(body, response.headers.get("content-type"))
        elif response.headers.media_type == "image/svg+xml" and b"<symbol" in body:
            self.sprites[asked["url"]] = body.decode(errors="replace")
        return response.status, response.headers, body

    def _may_send(self, method: str, url: str, kind: str) -> bool:
        return (
            not self.is_stopped
            and self._requests <= MAX_REQUESTS
            and method in ("GET", "HEAD", "OPTIONS")
            and kind in _DESTINATIONS
            and url.startswith(("http://", "https://"))
            and url != self._order.url
            # Some sites sign out on a GET, and some pages ask for that when their reader seems idle.
            and not (_DESTINATIONS[kind] == "empty" and is_sign_out_url(url))
        )

    async def _body_of(self, response: Response) -> bytes | None:
        if is_endless(response.headers) or response.headers.media_type.startswith(("video/", "audio/")):
            await close_body(response.body)
            return None
        body = await read_body(response.body, min(_MAX_BODY_BYTES, _MAX_TOTAL_BYTES - self._bytes))
        self._bytes += len(body or b"")
        return body
