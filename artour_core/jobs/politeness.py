"""How all of a machine's jobs together behave toward each host: robots.txt, pacing and Retry-After."""

import asyncio
import time
from dataclasses import dataclass, field, replace

from cachetools import LRUCache
from protego import Protego

from artour_core.browsing.redirects import redirected
from artour_core.http_cache import rules
from artour_core.http_cache.cache import Fetcher
from wire_protocol.failures import FailureKind
from wire_protocol.http import (
    Body,
    FetchError,
    Headers,
    Request,
    Response,
    close_body,
    origin_of,
    parse_date,
)

ROBOT_NAME = "artour"
USER_AGENT = f"Mozilla/5.0 (compatible; {ROBOT_NAME})"
MIN_GAP_S = 0.01
MAX_WAIT_S = 120
REQUESTS_AT_ONCE = 4
_SLOW_S = 0.5
_MAX_PAUSE_S = 5
_ROBOTS_LIFETIME_S = 3600
_ROBOTS_FAILURE_S = 30
_MAX_ROBOTS_BYTES = 512 * 1024
_RETRIES = 2
_ORIGINS = 5000


class Forbidden(FetchError):
    def __init__(self) -> None:
        super().__init__(
            FailureKind.HTTP_REQUEST_DENIED, "The site's robots.txt asks robots not to fetch it.", sent=False
        )


@dataclass
class _Origin:
    slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(REQUESTS_AT_ONCE))
    robots_lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    robots: Protego | FetchError | None = None
    robots_until: float = 0
    gap_s: float = MIN_GAP_S
    next_at: float = 0
    closed_until: float = 0


class Politeness:
    """Paces all jobs' requests to each origin, and obeys its robots.txt and Retry-After."""

    def __init__(self) -> None:
        self._origins: LRUCache[str, _Origin] = LRUCache(_ORIGINS)

    async def fetch(self, fetch: Fetcher, request: Request, *, is_robot: bool = True) -> Response:
        """A URL that the user named is their own request, not a robot's, and robots.txt does not apply to it."""
        origin = self._origins.setdefault(origin_of(request.url), _Origin())
        if "user-agent" not in request.headers:
            request = replace(request, headers=request.headers.plus(("User-Agent", USER_AGENT)))
        if is_robot and not (await self._robots(fetch, request.url, origin)).can_fetch(
            request.url, ROBOT_NAME
        ):
            raise Forbidden
        for retries_left in range(_RETRIES, -1, -1):
            response = await self._paced(fetch, request, origin)
            wait_s = _retry_after_s(response)
            if wait_s is None:
                break
            origin.closed_until = max(origin.closed_until, time.monotonic() + wait_s)
            if not retries_left or wait_s > MAX_WAIT_S:
                break
            await close_body(response.body)
        return response

    async def _paced(self, fetch: Fetcher, request: Request, origin: _Origin) -> Response:
        async with origin.slots:
            while (wait_s := max(origin.next_at, origin.closed_until) - time.monotonic()) > 0:
                if wait_s > MAX_WAIT_S:
                    message = f"The site asked to be left alone for another {wait_s / 60:.0f} minutes."
                    raise FetchError(FailureKind.HTTP_REQUEST_DENIED, message, sent=False)
                await asyncio.sleep(wait_s)
            started_at = time.monotonic()
            origin.next_at = started_at + origin.gap_s
            response = await fetch(request)
            # A site that is slow to answer is busy, so it gets a pause in proportion.
            if (took_s := time.monotonic() - started_at) > _SLOW_S:
                origin.next_at = max(origin.next_at, time.monotonic() + min(took_s / 2, _MAX_PAUSE_S))
            return response

    async def _robots(self, fetch: Fetcher, url: str, origin: _Origin) -> Protego:
        async with origin.robots_lock:
            if origin.robots is None or origin.robots_until < time.monotonic():
                try:
                    origin.robots = Protego.parse(await _robots_text(fetch, f"{origin_of(url)}/robots.txt"))
                    origin.robots_until = time.monotonic() + _ROBOTS_LIFETIME_S
                    origin.gap_s = max(MIN_GAP_S, origin.robots.crawl_delay(ROBOT_NAME) or 0)
                except FetchError as error:
                    # Otherwise a site in trouble would be asked again for every link to it.
                    origin.robots, origin.robots_until = error, time.monotonic() + _ROBOTS_FAILURE_S
            if isinstance(origin.robots, FetchError):
                raise FetchError(origin.robots.kind, str(origin.robots), sent=False)
            return origin.robots


async def _robots_text(fetch: Fetcher, url: str) -> str:
    """RFC 9309 section 2.3.1: one that is missing allows all, and one that fails allows nothing for now."""
    request = Request("GET", url, Headers([("User-Agent", USER_AGENT)]))
    for _ in range(6):
        response = await fetch(request)
        body = await _start_of(response.body)
        if response.status >= 500 or response.status == 429:
            message = f"The site's robots.txt gave status {response.status}, so it was left alone."
            raise FetchError(FailureKind.DESTINATION_UNAVAILABLE, message, sent=False)
        if not (following := redirected(request, response.status, response.headers)):
            return body.decode("utf-8-sig", "replace") if response.status == 200 else ""
        request = following
    return ""


async def _start_of(body: Body) -> bytes:
    """RFC 9309 section 2.5: the rules at the start of an overlong file still hold."""
    start = bytearray()
    try:
        while len(start) < _MAX_ROBOTS_BYTES and (chunk := await anext(body, None)) is not None:
            start += chunk
    finally:
        await close_body(body)
    return bytes(start[:_MAX_ROBOTS_BYTES])


def _retry_after_s(response: Response) -> float | None:
    text = response.headers.get("retry-after")
    if response.status != 429 and not (response.status == 503 and text):
        return None
    moment = parse_date(text)
    stated = rules.seconds(text) if moment is None else max(0, moment - time.time())
    return 5 if stated is None else stated
