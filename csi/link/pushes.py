"""Responses that the SSI sent before the browser asked, each good for one request that it truly answers."""

import asyncio
import time
from collections.abc import Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass, field

from artour_core.browsing.sites import is_navigation, site_of
from artour_core.http_cache import rules
from artour_core.http_cache.cache import Cache
from artour_core.hypertext.forms.accounts import is_sign_in_url
from artour_core.runtime.tasks import Tasks
from artour_core.storage.drafts import INLINE_BYTES
from artour_core.storage.spool import Replay
from csi.requests import ClientRequest
from csi.sign_ins.authors import credential_in
from wire_protocol.failures import FailureKind
from wire_protocol.http import (
    Body,
    ClosingBody,
    FetchError,
    Headers,
    Request,
    Response,
    close_body,
    origin_of,
)
from wire_protocol.messages import IMAGES_FIELD, Fetch, Part, Promise, Push, Retraction, Unused, cookie_digest
from wire_protocol.pages import answers_wish
from wire_protocol.parties import sign_in_in
from wire_protocol.streams import Stream
from wire_protocol.transfer import receive_body

_LIFETIME_S = 30
_PAGE_LIFETIME_S = 5
_MAX_PROMISES = 2000


@dataclass(eq=False)
class _Promised:
    url: str
    stream: Stream
    is_cached: bool = False
    """It went into the cache as it arrived, under its page's sign-in."""
    part: Part | None = None
    body: Callable[[], Body] | None = None
    is_settled: asyncio.Event = field(default_factory=asyncio.Event)
    is_used: bool = False
    is_awaited: bool = False
    coded_bytes: int = 0
    received_bytes: int = 0
    arrived_at: float | None = None

    @property
    def is_whole(self) -> bool:
        """A browser that knows the length may hang up at the last byte, before the body's end has been read here."""
        length = self.part.head.headers.content_length if self.part else None
        return self.arrived_at is not None or self.received_bytes == length


class Pushes:
    """Receives one person's pushes, and hands each to the browser's request that it was meant for."""

    def __init__(self, cache: Cache, tasks: Tasks) -> None:
        self.pushed_bytes = self.unused_bytes = 0
        self._cache, self._tasks = cache, tasks
        self._promised: dict[str, _Promised] = {}
        self._by_stream: dict[Stream, list[_Promised]] = {}
        self._page_urls: dict[Stream, str] = {}

    def accept(self, stream: Stream, push: Push, page: Fetch) -> None:
        self._by_stream[stream] = []
        self._page_urls[stream] = page.url
        self._promise(stream, push.urls)
        self._tasks.start(self._receive(stream, page))

    def has_promised(self, url: str) -> bool:
        return url in self._promised

    def note_cache_hit(self, url: str) -> None:
        if promised := self._promised.pop(url, None):
            self._use(promised)

    def give_up_page(self, url: str) -> None:
        """What has not arrived of this page's embeds fails."""
        for stream in [stream for stream, page_url in self._page_urls.items() if page_url == url]:
            stream.reset()

    def withdraw_site(self, site: str) -> None:
        """A write may have outdated what was pushed."""
        self._promised = {url: each for url, each in self._promised.items() if site_of(url) != site}

    async def claim(self, request: ClientRequest, images: str) -> Response | None:
        """Waits for a response that was promised for this URL. None if there is none, or it will not do."""
        is_plain = request.method == "GET" and "range" not in request.headers
        if (
            not is_plain
            or rules.is_hard_reload(request.headers)
            or not (promised := self._promised.pop(request.url, None))
        ):
            return None
        promised.is_awaited = True
        try:
            await promised.is_settled.wait()
        except asyncio.CancelledError:
            self._abandon(promised)
            raise
        part, body = promised.part, promised.body
        if not part or not body or not _answers(promised, part, request, images):
            promised.is_awaited = False
            return None
        self._use(promised)

        async def clean_up() -> None:
            self._abandon(promised)

        headers = part.head.headers
        response = Response(part.head.status, headers, ClosingBody(body(), clean_up))
        if not promised.is_cached:
            response = self._cache.record(request, response)
        response.headers = headers.plus(("Cache-Status", "artour; fwd=miss; detail=pushed"))
        return response

    def _promise(self, stream: Stream, urls: list[str]) -> None:
        for url in urls[: _MAX_PROMISES - len(self._promised)]:
            self._promised[url] = _Promised(url, stream)
            self._by_stream[stream].append(self._promised[url])

    def _use(self, promised: _Promised) -> None:
        promised.is_used = True
        self.unused_bytes -= promised.coded_bytes

    def _abandon(self, promised: _Promised) -> None:
        """If the browser stops waiting for the last thing that it wanted from a stream, it has left the page."""
        promised.is_awaited = False
        others = self._by_stream.get(promised.stream, ())
        if not promised.is_whole and not any(each.is_awaited for each in others):
            promised.stream.reset()

    async def _receive(self, stream: Stream, page: Fetch) -> None:
        promises = self._by_stream[stream]
        try:
            while (message := await stream.receive()) is not None:
                if isinstance(message, Promise):
                    self._promise(stream, message.urls)
                elif isinstance(message, Part | Retraction):
                    waiting = (
                        each for each in promises if each.url == message.url and not each.is_settled.is_set()
                    )
                    promised = next(waiting, None) or _Promised(message.url, stream)
                    if isinstance(message, Part):
                        await self._receive_part(page, promised, message)
                    promised.is_settled.set()
            stream.end()
        except FetchError:
            stream.reset()
        finally:
            del self._page_urls[stream]
            for promised in self._by_stream.pop(stream):
                promised.is_settled.set()
        await asyncio.sleep(_LIFETIME_S)
        for promised in promises:
            if self._promised.get(promised.url) is promised:
                del self._promised[promised.url]
        if unused := [each.url for each in promises if each.arrived_at and not each.is_used]:
            stream.conversation.notices.send(Unused(unused), context=site_of(unused[0]), hurry=False)

    async def _receive_part(self, page: Fetch, promised: _Promised, part: Part) -> None:
        stream, head = promised.stream, part.head
        before, request = stream.data_bytes_read, _request_for(page, part)
        # After a form or a sign-in, the cookies that the SSI sent may be those of a sign-in that has no name yet.
        is_named = not part.cookie_digest or (page.method == "GET" and not is_sign_in_url(page.url))
        promised.is_cached = is_named and _is_reusable(part)
        may_go_on = asyncio.Event()

        async def chunks() -> Body:
            async with aclosing(receive_body(stream, self._cache.bodies)) as received:
                async for chunk in received:
                    promised.received_bytes += len(chunk)
                    yield chunk
            if (head.headers.content_length or 0) <= INLINE_BYTES:
                # It can serve as a base already, so the next part need not wait for its commit.
                may_go_on.set()

        response = Response(head.status, head.headers, chunks())
        body = self._cache.record(
            request, response, variant=part.variant, as_base_only=not promised.is_cached
        ).body
        promised.part = part
        if part.is_streamed:
            await _hand_over(promised, body)
        else:
            replay = Replay(self._cache.db.path.parent)
            promised.body = replay.play
            promised.is_settled.set()
            recording = self._tasks.start(replay.record(body))
            recording.add_done_callback(lambda _: may_go_on.set())
            await may_go_on.wait()
            if recording.done() and not recording.result():
                promised.body = None
                raise FetchError(FailureKind.CONNECTION_TERMINATED, "A push broke off.")
        promised.arrived_at = time.monotonic()
        size = stream.data_bytes_read - before
        self.pushed_bytes += size
        if not promised.is_used:
            promised.coded_bytes = size
            self.unused_bytes += size


async def _hand_over(promised: _Promised, body: Body) -> None:
    """A long or slow response is read only as fast as the browser reads it."""
    is_taken, is_read = asyncio.Event(), asyncio.Event()

    async def clean_up() -> None:
        await close_body(body)
        is_read.set()

    def take() -> Body:
        is_taken.set()
        return ClosingBody(body, clean_up)

    promised.body = take
    promised.is_settled.set()
    with suppress(TimeoutError):
        await asyncio.wait_for(is_taken.wait(), _PAGE_LIFETIME_S)
    if not is_taken.is_set():
        promised.body = None
        await close_body(body)
        raise FetchError(FailureKind.CONNECTION_TERMINATED, "The browser did not follow the redirect.")
    await is_read.wait()


def _request_for(page: Fetch, part: Part) -> ClientRequest:
    """Stands for the request that the SSI made for an embed, as far as whose its reply is goes."""
    is_own = origin_of(part.url) == origin_of(page.url)
    is_signed = bool(part.cookie_digest) or (is_own and "authorization" in page.headers)
    fields = [("referer", page.url), *[("cookie", "?")] * is_signed]
    request = ClientRequest.of(Request("GET", part.url, Headers(fields)))
    request.sign_in = sign_in_in(page.party) if is_signed else ""
    return request


def _is_reusable(part: Part) -> bool:
    """Whether the site lets this response answer later requests, though their cookies may differ."""
    headers = part.head.headers
    is_fresh = rules.lifetime_s(part.head.status, headers, time.time()) > 0
    return part.head.status == 200 and is_fresh and not rules.is_personal(Headers(), headers)


def _is_from_same(promised: _Promised, part: Part, request: ClientRequest) -> bool:
    """Whether the site would take the request and the push to be from the same user."""
    pushed_for = sign_in_in(promised.stream.party)
    if site_of(part.url) != promised.stream.context.partition(" ")[0]:
        pushed_for = ""
    if promised.is_cached and pushed_for in ("", request.sign_in):
        return True
    same_credential = credential_in(pushed_for) in ("", credential_in(request.sign_in))
    return same_credential and part.cookie_digest == cookie_digest(request.headers)


def _answers(promised: _Promised, part: Part, request: ClientRequest, images: str) -> bool:
    headers, age_s = part.head.headers, time.monotonic() - (promised.arrived_at or time.monotonic())
    return (
        part.variant == rules.variant_of(request.headers, headers)
        and _is_from_same(promised, part, request)
        and (IMAGES_FIELD not in headers or images != "original")
        and answers_wish(request.headers, headers)
        and (age_s < _PAGE_LIFETIME_S or not is_navigation(request))
    )
