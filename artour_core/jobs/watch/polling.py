"""Asks a site whether a page is still the same: once for all who watch it, and through the peer that is close to it.

Watches of one URL at one interval look at the same moment, and other URLs are spread over the interval. If a peer
is lost or has its 200, the SSI polls for itself. It always fetches embeds, links and a package's other pages
itself.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass, field

from msgspec import Struct, structs

from artour_core.browsing.redirects import PERMANENT
from artour_core.http_cache import rules
from artour_core.jobs.crawler import Bounds, Crawler
from artour_core.jobs.host import Host
from artour_core.jobs.peers import Peer, PeerError
from artour_core.jobs.way import Document
from artour_core.runtime.tasks import Tasks
from wire_protocol.failures import status_sentence
from wire_protocol.http import REDIRECTS, FetchError, Field, Headers
from wire_protocol.messages import name_of

_BOUNDS = Bounds(pages=2, seconds=90)
_SHARED_FOR_S = 2
_PEER_TIMEOUT_S = 100


class Answer(Struct, omit_defaults=True, frozen=True):
    """A site's, or the reason that there is none."""

    status: int = 0
    problem: str = ""
    may_be_outage: bool = False
    url: str = ""
    """Where its redirects end."""
    moved_to: str = ""
    fields: tuple[Field, ...] = ()
    name: bytes = b""
    body: bytes | None = None
    """None if it is known to be the same as before."""
    is_public: bool = True

    @property
    def headers(self) -> Headers:
        return Headers(self.fields)

    @property
    def in_brief(self) -> "Answer":
        """Enough to ask conditionally next time."""
        kept = tuple(pair for pair in self.fields if pair[0].lower() in ("etag", "last-modified"))
        return structs.replace(self, fields=kept, body=None)


class Standing(Struct):
    """A watch, as a peer's data agent is given it."""

    url: str
    every_s: float
    known: Answer | None


def moved_to(document: Document) -> str:
    """Where the permanent redirects at the start of the way lead."""
    hops = [*document.redirects, document]
    last = next(hop for hop in hops if hop.status not in PERMANENT or hop is document)
    return "" if last.url == hops[0].url else last.url


async def poll(
    host: Host, url: str, known: Answer | None, may_follow: Callable[[str], bool] = lambda url: True
) -> Answer:
    crawler = Crawler(await host.fetcher_from(url), host.politeness, _BOUNDS)
    conditional = rules.validators(known.headers) if known else None
    try:
        document = await crawler.get(url, conditional, is_robot=False, may_follow=may_follow)
        if known and document.status == 304 and document.url != known.url:
            document = await crawler.get(url, is_robot=False, may_follow=may_follow)
    except FetchError as error:
        return Answer(problem=str(error), may_be_outage=error.kind.may_be_outage)
    is_public = not any(
        rules.is_personal(Headers(), hop.headers) or rules.is_no_store(Headers(), hop.headers)
        for hop in (*document.redirects, document)
    )
    if known and document.status == 304:
        return structs.replace(known, moved_to=moved_to(document), is_public=is_public)
    if document.status not in (200, 203, 204):
        return Answer(document.status, status_sentence(document.status))
    if not document.body.strip():
        return Answer(document.status, "The site's reply was empty.")
    fields = document.headers.without("set-cookie").fields
    name = name_of(document.content_type.encode("latin-1") + document.body)
    body = None if known and known.name == name else document.body
    return Answer(
        200,
        url=document.url,
        moved_to=moved_to(document),
        fields=fields,
        name=name,
        body=body,
        is_public=is_public,
    )


@dataclass
class _Delegation:
    """A call that stays open, in which a peer sends each answer that differs from its last."""

    peer: Peer
    latest: Answer | None = None
    has_answered: asyncio.Event = field(default_factory=asyncio.Event)
    task: asyncio.Task[None] = field(init=False)
    body_name: bytes = b""

    async def follow(self, host: Host, standing: Standing) -> None:
        try:
            with suppress(PeerError):
                replies = host.peers.call(self.peer, "watch.follow", standing, Answer, timeout_s=None)
                async with aclosing(replies):
                    async for answer in replies:
                        if answer.body is not None:
                            self.body_name = host.bodies.remember(answer.body)
                        self.latest = structs.replace(answer, body=None)
                        self.has_answered.set()
        finally:
            self.latest = None
            self.has_answered.set()


class Poller:
    """Lets all watches of one URL share a request, and hands it to a peer that is closer to the site."""

    def __init__(self) -> None:
        self._tasks = Tasks()
        self._shared: dict[tuple[str, Answer | None], tuple[float, asyncio.Task[Answer]]] = {}
        self._delegations: dict[object, _Delegation] = {}

    async def ask(self, host: Host, key: object, standing: Standing, *, afresh: bool) -> Answer:
        """`key` tells the watch from others. A peer that fails is done without."""
        peer, delegation = host.peers.for_url(standing.url), self._delegations.get(key)
        if delegation and (afresh or not delegation.latest or delegation.peer != peer):
            self.forget(key)
        if peer and (answer := await self._ask_peer(host, key, peer, standing)):
            return answer
        if afresh:
            return await poll(host, standing.url, standing.known)
        return await self._ask_site(host, standing)

    def is_delegated(self, key: object) -> bool:
        return key in self._delegations

    def forget(self, key: object) -> None:
        if delegation := self._delegations.pop(key, None):
            delegation.task.cancel()

    async def _ask_site(self, host: Host, standing: Standing) -> Answer:
        key, now = (standing.url, standing.known), time.monotonic()
        until, task = self._shared.get(key, (0, None))
        if task and now < until and (answer := await asyncio.shield(task)).is_public:
            return answer
        task = self._tasks.start(poll(host, standing.url, standing.known), quiet=True)
        self._shared[key] = now + min(_SHARED_FOR_S, standing.every_s / 10), task
        asyncio.get_running_loop().call_later(_SHARED_FOR_S, self._expire, key, task)
        return await asyncio.shield(task)

    def _expire(self, key: tuple[str, Answer | None], task: asyncio.Task[Answer]) -> None:
        if self._shared.get(key, (0, None))[1] is task:
            del self._shared[key]

    async def _ask_peer(self, host: Host, key: object, peer: Peer, standing: Standing) -> Answer | None:
        if not (delegation := self._delegations.get(key)):
            delegation = self._delegations[key] = _Delegation(peer)
            delegation.task = self._tasks.start(delegation.follow(host, standing))
        with suppress(TimeoutError):
            await asyncio.wait_for(delegation.has_answered.wait(), _PEER_TIMEOUT_S)
        # A redirect is one to a site that the peer does not work on.
        if (answer := delegation.latest) and answer.status not in REDIRECTS:
            if answer.problem or (standing.known and standing.known.name == answer.name):
                return answer
            if delegation.body_name and (body := host.bodies.find(delegation.body_name)):
                return structs.replace(answer, body=body)
        self.forget(key)
        return None


POLLER = Poller()
