"""The one crawler: fetches documents politely, within bounds, and walks from them to others.

Every request passes the SSI's address checks. Cookies that a site sets on the way to a page last to the end of that
way. If the way comes back to where it was, it was a check for cookies: the detour is dropped, and they last for the
run. A page with little text that forwards by a meta tag or a `Refresh` header is followed like a redirect. As in a
browser, a redirect gives another origin no cookie or credential, and only the origin of the referrer.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable, Iterable
from contextlib import suppress
from operator import itemgetter
from typing import Annotated

from cachetools import LRUCache
from msgspec import Meta, Struct

from artour_core.browsing.cookies import Cookie, Jar
from artour_core.http_cache.cache import Fetcher, is_endless
from artour_core.jobs.politeness import Politeness
from artour_core.jobs.way import Document, Follow, Way
from artour_core.runtime.tasks import run_all
from wire_protocol.failures import FailureKind
from wire_protocol.http import (
    FetchError,
    Headers,
    Request,
    Response,
    close_body,
    read_body,
)

MAX_DOCUMENT_BYTES = 32 * 1024 * 1024
_WAYS_REMEMBERED = 1000
_VISITS_AT_ONCE = 8
_DOCUMENTS_AT_ONCE = 12
_MAX_STEPS = 500_000
PAGE_ACCEPT = "text/html,application/xhtml+xml,*/*;q=0.8"
"""With no AVIF in it, the images that come suit every browser."""

Pages = Annotated[int, Meta(ge=1, le=200_000)]
Megabytes = Annotated[float, Meta(gt=0, le=20_000)]
Seconds = Annotated[float, Meta(gt=0, le=86_400)]


class Bounds(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    pages: Pages = 1000
    megabytes: Megabytes = 200
    seconds: Seconds = 900


class BoundReached(FetchError):
    def __init__(self, message: str) -> None:
        super().__init__(FailureKind.HTTP_REQUEST_DENIED, message, sent=False)


class Crawler:
    """Fetches for one run of one job. With no `politeness` it reads saved copies, where nobody needs sparing.

    Otherwise every request goes to the site, past any cache. It has no cookie of the user's. Those that a site
    sets on the way to a page last to the end of that way, and for the whole run if they are what let it in.
    """

    def __init__(self, fetch: Fetcher, politeness: Politeness | None, bounds: Bounds) -> None:
        self.pages = self.bytes = 0
        self.cut_short = ""
        """Which bound stopped it, as a sentence."""
        self._fetch, self._politeness, self._bounds = fetch, politeness, bounds
        self._deadline = time.monotonic() + bounds.seconds
        # A page may name a thousand large embeds, which must not all pass the bounds before any is counted.
        self._slots = asyncio.Semaphore(_DOCUMENTS_AT_ONCE)
        self._passes = Jar()
        self._cookies_ahead: LRUCache[str, list[Cookie]] = LRUCache(_WAYS_REMEMBERED)
        """For the rest of a way that its caller takes one step at a time."""

    async def get(
        self,
        url: str,
        headers: Headers | None = None,
        *,
        is_robot: bool = True,
        is_page: bool = True,
        follow: Follow = "forwards",
        may_follow: Callable[[str], bool] = lambda url: True,
        fetch: Fetcher | None = None,
    ) -> Document:
        """Never takes credentials to another origin. An embed does not count as a page.

        A job with several starts passes the `fetch` that the host gave it for the one that led here.
        """
        self.count(0, is_page=is_page)
        headers = headers or Headers()
        defaults = [("Accept", PAGE_ACCEPT), ("Accept-Encoding", "gzip, br, zstd")]
        defaults += [("Cache-Control", "no-cache")] * bool(self._politeness)
        request = Request(
            "GET", url, headers.plus(*(pair for pair in defaults if pair[0].lower() not in headers))
        )
        jar = Jar([*self._passes.cookies, *self._cookies_ahead.get(url, ())])
        way = Way(request, jar, follow, may_follow)
        try:
            async with asyncio.timeout(self._deadline - time.monotonic()), self._slots:
                return await self._go(way, fetch or self._fetch, is_robot)
        except TimeoutError:
            raise self._stop_for_time() from None

    async def _go(self, way: Way, fetch: Fetcher, is_robot: bool) -> Document:
        try:
            while request := way.next_request():
                self._check_bounds(is_page=False)
                response = await self._ask(fetch, request, is_robot)
                await way.take(response, await self._body_of(response, is_wanted=way.wants_body(response)))
        except FetchError:
            # What lies beyond the first step is for the caller to meet when it gets there.
            if not way.is_scouting:
                raise
        for cookie in way.passes:
            self._passes.put(cookie, time.time())
        self._cookies_ahead.update(way.cookies_ahead)
        return way.result

    def count(self, size: int, *, is_page: bool) -> None:
        """Holds a document against the bounds, as when the caller has it already. Raises BoundReached."""
        self._check_bounds(is_page)
        self.pages += is_page
        self.bytes += size

    async def walk[T: Hashable](
        self, starts: Iterable[T], visit: Callable[[T], Awaitable[Iterable[T]]]
    ) -> None:
        """Visits each step once, nearest first, until none is left or a bound is reached.

        A step is anything hashable, such as a URL or a URL with a rule. `visit` fetches with `get` and returns the
        next steps. Each level ends before the next begins, so what is found does not depend on timing.
        """
        level = list(dict.fromkeys(starts))
        seen = set(level)
        while level and not self.cut_short:
            level = await self._visit_level(level, visit, seen)
            seen.update(level)
            if len(seen) > _MAX_STEPS:
                self.stop(f"It stopped on finding over {_MAX_STEPS:,} links.")

    async def _visit_level[T: Hashable](
        self, level: list[T], visit: Callable[[T], Awaitable[Iterable[T]]], seen: set[T]
    ) -> list[T]:
        """The next level, as if this one had been visited in order."""
        waiting = enumerate(level)
        # Most pages of a site repeat its menus, so each step is held once, with where it was first named.
        found: dict[T, tuple[tuple[int, int], T]] = {}

        def note(step: T, place: tuple[int, int]) -> None:
            if step in found:
                if place < found[step][0]:
                    found[step] = place, step
            elif step not in seen and len(seen) + len(found) <= _MAX_STEPS:
                found[step] = place, step

        async def work() -> None:
            with suppress(BoundReached):
                for number, step in waiting:
                    if self.cut_short:
                        return
                    for position, following in enumerate(await visit(step)):
                        note(following, (number, position))

        await run_all(work() for _ in range(_VISITS_AT_ONCE))
        return [step for _, step in sorted(found.values(), key=itemgetter(0))]

    async def _ask(self, fetch: Fetcher, request: Request, is_robot: bool) -> Response:
        if not self._politeness:
            return await fetch(request)
        response = await self._politeness.fetch(fetch, request, is_robot=is_robot)
        if "stale-if-error" in response.headers.get("cache-status"):
            await close_body(response.body)
            raise FetchError(
                FailureKind.HTTP_PROTOCOL_ERROR, "The site is failing, and a cache answered for it."
            )
        return response

    async def _body_of(self, response: Response, *, is_wanted: bool) -> bytes:
        if not is_wanted:
            await close_body(response.body)
            return b""
        if is_endless(response.headers):
            await close_body(response.body)
            raise FetchError(FailureKind.HTTP_RESPONSE_BODY_SIZE, "It is a stream with no end.")
        if (response.headers.content_length or 0) > MAX_DOCUMENT_BYTES:
            await close_body(response.body)
        elif (body := await read_body(response.body, MAX_DOCUMENT_BYTES)) is not None:
            self.bytes += len(body)
            return body
        raise FetchError(
            FailureKind.HTTP_RESPONSE_BODY_SIZE, f"It is over the limit of {MAX_DOCUMENT_BYTES >> 20} MiB."
        )

    def _check_bounds(self, is_page: bool) -> None:
        if is_page and self.pages >= self._bounds.pages:
            raise self.stop(f"It stopped at its limit of {self._bounds.pages:,} pages.")
        if self.bytes >= self._bounds.megabytes * 1e6:
            raise self.stop(f"It stopped at its limit of {self._bounds.megabytes:g} MB.")
        if time.monotonic() >= self._deadline:
            raise self._stop_for_time()

    def _stop_for_time(self) -> BoundReached:
        return self.stop(f"It stopped at its limit of {self._bounds.seconds:g} seconds.")

    def stop(self, message: str) -> BoundReached:
        """Ends the walk, for a bound of the job's own too. Raise the result."""
        self.cut_short = self.cut_short or message
        return BoundReached(message)
