"""An HTTP cache (RFC 9111) in front of any fetcher: private at the CSI, shared at the SSI."""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import suppress
from dataclasses import replace

from artour_core.browsing.sites import site_of
from artour_core.http_cache import rules
from artour_core.http_cache.responses import ORDERS, Responses, Saved, doubting
from artour_core.storage.bodies import Bodies
from artour_core.storage.database import Database, Statement, StoreError
from artour_core.storage.drafts import Draft
from wire_protocol.coding.coders import MAX_SEGMENT_BYTES
from wire_protocol.http import (
    SAFE_METHODS,
    ClosingBody,
    FetchError,
    Headers,
    Request,
    Response,
    close_body,
    origin_of,
    read_body,
    resolved_url,
)
from wire_protocol.messages import Images

type Fetcher = Callable[[Request], Awaitable[Response]]

MIN_BASE_BYTES = 64
_EARLY_PAGE_BYTES = 16 * 1024
_PRECONDITIONS = ("if-match", "if-unmodified-since")
_ENDLESS_TYPES = ("text/event-stream", "multipart/x-mixed-replace")


def is_endless(headers: Headers) -> bool:
    return headers.media_type in _ENDLESS_TYPES


def is_secret(request: Request, response: Headers) -> bool:
    """Whether a body must stay off the disk. The reply to a write may repeat what the user typed."""
    return request.method != "GET" or rules.is_no_store(request.headers, response)


class Cache:
    """An HTTP cache that answers, revalidates and records. Each end has a subclass that says what it stores."""

    label = "artour"
    is_shared = False

    def __init__(self, db: Database, bodies: Bodies) -> None:
        self.db = db
        self.bodies = bodies
        self.responses = Responses(db)

    def may_store(self, request: Request, response: Response) -> bool:
        return (
            request.method == "GET"
            and rules.is_storable_status(response.status, response.headers)
            and not is_endless(response.headers)
            and not rules.is_no_store(request.headers, response.headers)
        )

    def saved_of(self, request: Request, status: int, headers: Headers, name: bytes, size: int) -> Saved:
        return Saved.of(request, status, headers, name, size)

    async def may_replace_copies(self, saved: Saved, data: bytes) -> bool:
        """Has the last word on a short response that may be stored, with its body in hand."""
        return True

    def also_storing(self, saved: Saved) -> list[Statement]:
        return []

    def body_passed(self, request: Request, saved: Saved, is_stored: bool) -> None:
        """Hears of each whole body that was stored or held as a base."""

    def lifetime_s(self, saved: Saved) -> float:
        if saved.is_doubted:
            return 0
        return rules.lifetime_s(saved.status, saved.headers, saved.received_at, shared=self.is_shared)

    def copies_for(self, request: Request) -> list[Saved]:
        """The saved responses that this request may be given, best first."""
        return self.responses.of_url(request.url)

    def match(self, request: Request, images: Images = "original") -> Saved | None:
        if request.method not in ("GET", "HEAD") or any(name in request.headers for name in _PRECONDITIONS):
            return None
        return next((s for s in self.copies_for(request) if s.suits(request, images)), None)

    def is_fresh(self, request: Request, saved: Saved) -> bool:
        age_s = rules.age_s(saved.headers, saved.received_at, time.time())
        return not saved.is_doubted and rules.may_reuse(
            request.headers, saved.headers, age_s, self.lifetime_s(saved), shared=self.is_shared
        )

    async def answer(self, request: Request, saved: Saved, how: str = "hit") -> Response | None:
        """The saved response as the answer to this request, or None if its body has been lost."""
        age_s = rules.age_s(saved.headers, saved.received_at, time.time())
        headers = saved.headers.with_value("Age", str(int(age_s)))
        headers = headers.plus(("Cache-Status", f"{self.label}; {how}"))
        if "clear-site-data" in headers and (how != "hit" or age_s >= self.lifetime_s(saved)):
            headers = headers.without("clear-site-data")
        status, span = saved.status, None
        if status == 200 and rules.is_not_modified(request.headers, headers):
            return Response(304, headers.without("content-length"))
        if status == 200 and request.method == "GET":
            span = rules.wanted_range(request.headers, headers, saved.size)
        if span is not None:
            if not span:
                return Response(416, Headers([("Content-Range", f"bytes */{saved.size}")]))
            status = 206
            headers = headers.plus(("Content-Range", f"bytes {span.start}-{span.stop - 1}/{saved.size}"))
        if status != 204:
            headers = headers.with_value("Content-Length", str(saved.size if span is None else len(span)))
        if request.method == "HEAD":
            return Response(status, headers)
        body = await self.bodies.open(saved.name, span)
        return None if body is None else Response(status, headers, body)

    async def fetch(self, request: Request, upstream: Fetcher) -> Response:
        saved = self.match(request)
        if saved and self.is_fresh(request, saved) and (response := await self.answer(request, saved)):
            return response
        return await self.forward(request, saved, upstream)

    async def forward(self, request: Request, saved: Saved | None, upstream: Fetcher) -> Response:
        """Asks upstream, conditionally if there is a saved response, and stores what comes."""
        validators = rules.validators(saved.headers) if saved and saved.status == 200 else Headers()
        headers = request.headers
        if validators.fields or (request.method == "GET" and not self.is_shared):
            # A 304 to the browser's own validators would leave nothing here to read offline.
            headers = headers.without(*rules.CONDITIONALS).plus(*validators)
        try:
            response = await upstream(replace(request, headers=headers))
        except FetchError:
            if saved and (stale := await self._instead_of_error(request, saved)):
                return stale
            raise
        if saved and response.status == 304 and validators.fields:
            await close_body(response.body)
            return await self._freshen(request, saved, response.headers) or await self.forward(
                request, None, upstream
            )
        if (
            saved
            and response.status in rules.ERRORS
            and (stale := await self._instead_of_error(request, saved))
        ):
            await close_body(response.body)
            return stale
        if request.method not in SAFE_METHODS and response.status < 400:
            await self._invalidate(request, response.headers)
        elif saved and self._is_superseded(request, response):
            await self._write(doubting(request.url))
        response = self.record(request, response)
        if request.method == "GET" and (response.status == 204 or response.headers.content_length == 0):
            # To the client the head is the whole reply, so it may hang up or ask again as soon as it has that.
            await read_body(response.body, 0)
        if not self.is_shared:
            why = "stale" if saved else "miss" if request.method in ("GET", "HEAD") else "method"
            response.headers = response.headers.plus(("Cache-Status", f"{self.label}; fwd={why}"))
        return response

    def record(
        self,
        request: Request,
        response: Response,
        *,
        variant: bytes | None = None,
        as_base_only: bool = False,
    ) -> Response:
        """The same response, which is stored as its body is read. `variant` is for a request made elsewhere."""
        is_stored = not as_base_only and self.may_store(request, response)
        is_base = not self.is_shared and request.method != "HEAD" and not is_endless(response.headers)
        limit = max(self.bodies.limit_bytes // 8, MAX_SEGMENT_BYTES) if is_stored else MAX_SEGMENT_BYTES
        if not (is_stored or is_base) or (response.headers.content_length or 0) > limit:
            return response
        recording = _Recording(self, request, response, is_stored, limit, variant)
        return Response(response.status, response.headers, ClosingBody(recording.body(), recording.close))

    def _is_superseded(self, request: Request, response: Response) -> bool:
        """Whether the origin now has something else, which is not to be stored. For HEAD, RFC 9111 section 4.3.5."""
        is_news = response.status < 500 and rules.is_storable_status(response.status, response.headers)
        return is_news and not self.may_store(request, response)

    async def _instead_of_error(self, request: Request, saved: Saved) -> Response | None:
        age_s = rules.age_s(saved.headers, saved.received_at, time.time())
        if not saved.is_doubted and rules.may_replace_error(
            saved.headers, age_s, self.lifetime_s(saved), shared=self.is_shared
        ):
            return await self.answer(request, saved, "hit; detail=stale-if-error")
        return None

    async def _freshen(self, request: Request, saved: Saved, news: Headers) -> Response | None:
        headers = rules.freshened(saved.headers, news)
        fresh = self.saved_of(request, saved.status, headers, saved.name, saved.size)
        if self.may_store(replace(request, method="GET"), Response(saved.status, headers)):
            await self._write(*self.responses.storing(fresh))
        else:
            await self._write(doubting(request.url))
        self.body_passed(request, fresh, False)
        if response := await self.answer(request, fresh, "fwd=stale; fwd-status=304"):
            response.headers = response.headers.plus(*(each for each in news if each[0].lower() in ORDERS))
        return response

    async def _invalidate(self, request: Request, response: Headers) -> None:
        """Marks what a write may have changed as doubted (RFC 9111 section 4.4). It stays, for reading offline."""
        named = (resolved_url(request.url, response.get(name)) for name in ("location", "content-location"))
        urls = {request.url, *filter(None, named)}
        held = [
            url for url in urls if origin_of(url) == origin_of(request.url) and self.responses.of_url(url)
        ]
        if held:
            await self._write(*map(doubting, held))

    async def _write(self, *statements: Statement) -> None:
        # A full disk stops caching, not browsing.
        with suppress(StoreError):
            await self.db.write(*statements)


class _Recording:
    """Copies a body into the store. The copy is there before the reader sees the body's end."""

    def __init__(
        self,
        cache: Cache,
        request: Request,
        response: Response,
        is_stored: bool,
        limit: int,
        variant: bytes | None,
    ) -> None:
        self._cache, self._request, self._response = cache, request, response
        self._is_stored, self._limit, self._variant = is_stored, limit, variant
        is_in_memory = not is_stored and is_secret(request, response.headers)
        self._copy: Draft | bytearray | None = bytearray() if is_in_memory else cache.bodies.draft()
        self._size = 0
        self._saving: asyncio.Task[None] | None = None

    async def body(self) -> AsyncGenerator[bytes]:
        length, last = self._response.headers.content_length, b""
        async for chunk in self._response.body:
            self._add(chunk)
            if length is not None and self._size >= length:
                last += chunk
            else:
                yield chunk
        if len(last) > _EARLY_PAGE_BYTES and self._response.headers.is_html:
            # The browser can be reading a long page meanwhile. It is saved even if the browser then leaves.
            self._saving = asyncio.create_task(self._save_if_there_is_room())
            yield last[:-1]
            last = last[-1:]
            await asyncio.shield(self._saving)
        else:
            await self._save_if_there_is_room()
        if last:
            yield last

    async def close(self) -> None:
        if self._saving:
            await asyncio.wait([self._saving])
        self._abandon()
        await close_body(self._response.body)

    def _add(self, chunk: bytes) -> None:
        self._size += len(chunk)
        try:
            if self._size > self._limit:
                self._abandon()
            elif isinstance(self._copy, Draft):
                self._copy.write(chunk)
            elif self._copy is not None:
                self._copy += chunk
        except StoreError:
            self._abandon()

    def _abandon(self) -> None:
        if isinstance(self._copy, Draft):
            self._copy.discard()
        self._copy = None

    async def _save_if_there_is_room(self) -> None:
        with suppress(StoreError):
            await self._save()

    async def _save(self) -> None:
        cache, copy, response = self._cache, self._copy, self._response
        if copy is None or (self._size < MIN_BASE_BYTES and not self._is_stored):
            return
        name = copy.name if isinstance(copy, Draft) else cache.bodies.remember(bytes(copy))
        saved = cache.saved_of(self._request, response.status, response.headers, name, self._size)
        if self._variant is not None:
            saved = replace(saved, variant=self._variant)
        data = copy.data if isinstance(copy, Draft) and self._is_stored else None
        if data is not None and not await cache.may_replace_copies(saved, data):
            self._is_stored = False
            cache.bodies.remember(data)
            await cache.db.write(doubting(saved.url))
        elif isinstance(copy, Draft):
            statements = (
                [*cache.responses.storing(saved), *cache.also_storing(saved)] if self._is_stored else []
            )
            await cache.bodies.save(copy, site_of(saved.url), *statements, expendable=cache.is_shared)
        cache.body_passed(self._request, saved, self._is_stored)
