"""Slows down a page's reads that keep bringing the same answer, on a metered link.

Such a read is kept waiting, ever longer, and is then sent. All who asked the same by GET meanwhile share its answer. So
no page gets an answer that is older than its request, and none sees an error. A POST is only judged to be a read, so
each one still reaches the site, once.

That begins at the fourth same answer, with 2 s, and goes up to 25 s. A different answer, or opening a page of that
site or writing to it, ends it. Heartbeats, which keep locks and sign-ins alive, and reads more than 35 s apart are
not slowed: holding those back for 25 s would save little, and a longer wait would make the page give up.
"""

import asyncio
import hashlib
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

from cachetools import LRUCache

from artour_core.browsing.calls import steady_address
from artour_core.http_cache.cache import is_endless
from artour_core.runtime.backoff import Backoff
from artour_core.runtime.tasks import Tasks
from artour_core.storage.database import StoreError
from csi.requests import ClientRequest
from wire_protocol.http import (
    Body,
    ClosingBody,
    FetchError,
    Response,
    body_of,
    close_body,
    origin_of,
    read_body,
)

# Pages commonly give up on a request after 30 s.
LONGEST_WAIT_S = 25
_BACKOFF = Backoff(2, LONGEST_WAIT_S)
_FREE_REPEATS = 3
_GAP_S = 35
# A browser has six connections to a plain site, and the user needs some of them.
_PLAIN_WAITERS = 4
_SHARED_BYTES = 512 * 1024
_POLLS = 200

type Fetch = Callable[[], Awaitable[Response]]


@dataclass
class _Wait:
    """Requests that are to share the answer to the first of them."""

    origin: str
    is_over: asyncio.Event = field(default_factory=asyncio.Event)
    answer: asyncio.Future[tuple[Response, bytes] | None] = field(default_factory=asyncio.Future)
    waiters: int = 0


@dataclass
class Poll:
    """One read that a page makes again and again."""

    site: str
    digest: bytes = b""
    repeats: int = 0
    """How many answers in a row were the same as the one before."""
    answered_at: float = 0
    wait: _Wait | None = None

    @property
    def is_slowed(self) -> bool:
        return self.repeats >= _FREE_REPEATS and time.monotonic() - self.answered_at < _GAP_S + LONGEST_WAIT_S


class Polls:
    """One person's repeated reads."""

    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        self._polls: LRUCache[tuple[str, ...], Poll] = LRUCache(_POLLS)

    def slowed_sites(self) -> set[str]:
        return {poll.site for poll in self._polls.values() if poll.is_slowed}

    def note_user(self, site: str) -> None:
        """The user has opened a page of this site or written to it, so its answers may well change."""
        for poll in self._polls.values():
            if poll.site == site:
                poll.repeats = 0
                if poll.wait:
                    poll.wait.is_over.set()

    async def fetch(self, request: ClientRequest, fetch: Fetch) -> Response:
        poll = self._polls.setdefault(_key_of(request), Poll(request.site))
        if not poll.wait and time.monotonic() - poll.answered_at > _GAP_S:
            poll.repeats = 0
        if poll.repeats < _FREE_REPEATS and not poll.wait:
            return _noting(poll, await fetch())
        if not (wait := poll.wait):
            wait = poll.wait = _Wait(origin_of(request.url))
            self._tasks.start(
                self._fetch_later(poll, wait, fetch if request.method == "GET" else None), quiet=True
            )
        wait.waiters += 1
        self._free_connections(wait.origin)
        try:
            shared = await asyncio.shield(wait.answer)
        finally:
            wait.waiters -= 1
        if not shared:
            return _noting(poll, await fetch())
        return Response(shared[0].status, shared[0].headers, body_of(shared[1]))

    def _free_connections(self, origin: str) -> None:
        waits = [poll.wait for poll in self._polls.values() if poll.wait and poll.wait.origin == origin]
        if origin.startswith("http:") and sum(wait.waiters for wait in waits) >= _PLAIN_WAITERS:
            for wait in waits:
                wait.is_over.set()

    async def _fetch_later(self, poll: Poll, wait: _Wait, fetch: Fetch | None) -> None:
        """If anything is amiss with the answer, each request is sent by itself, and meets its own fate."""
        shared = None
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(wait.is_over.wait(), _BACKOFF.delay_s(poll.repeats - _FREE_REPEATS))
            poll.wait = None
            if fetch and wait.waiters > 1:
                with suppress(FetchError, StoreError):
                    shared = await _if_short(_noting(poll, await fetch()))
        finally:
            wait.answer.set_result(shared)


async def _if_short(response: Response) -> tuple[Response, bytes] | None:
    data = None if is_endless(response.headers) else await read_body(response.body, _SHARED_BYTES)
    await close_body(response.body)
    return None if data is None else (response, data)


def _key_of(request: ClientRequest) -> tuple[str, ...]:
    """Pages put the present time in an address so that no cache answers it."""
    asked = (
        request.call.fingerprint
        if request.call and request.method == "POST"
        else steady_address(request.url, time.time())
    )
    return request.party, asked, *(f"{name}:{value}" for name, value in request.headers)


def _noting(poll: Poll, response: Response) -> Response:
    body, digest = response.body, hashlib.sha256(str(response.status).encode())

    async def chunks() -> Body:
        async for chunk in body:
            digest.update(chunk)
            yield chunk
        poll.repeats = poll.repeats + 1 if digest.digest() == poll.digest else 0
        poll.digest, poll.answered_at = digest.digest(), time.monotonic()

    if not is_endless(response.headers):
        response.body = ClosingBody(chunks(), lambda: close_body(body))
    return response
