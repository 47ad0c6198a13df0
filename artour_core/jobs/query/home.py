"""A query at its user's own SSI, which sends agents where they belong and knows when all are done.

The current hosts table has a row for each agent that is waiting for a site or running there. The agents that one gives
rise to are entered before its own row is deleted, so the table is empty exactly when the query is complete.

An agent is a page, the trail that led to it, and how much of the query's path is left. A peer runs agents for as
long as they stay on its sites, and hands back the others with its results. The home SSI forwards those, a bundle at
a time, so peers need not know each other. In DIASPORA they go from site to site.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import AsyncExitStack, aclosing
from functools import lru_cache

from artour_core.http_cache.cache import Fetcher
from artour_core.jobs.crawler import Crawler
from artour_core.jobs.peers import Peer, PeerError, Peers
from artour_core.jobs.query.answers import Gathering
from artour_core.jobs.query.messages import Agent, Bundle, News, Spec
from artour_core.jobs.query.plan import Plan
from artour_core.jobs.query.site import AgentLog, Site
from artour_core.runtime.tasks import Tasks
from wire_protocol.http import origin_of

_BUNDLE_CHARS = 1_000_000

type _Place = Peer | None
"""None is this SSI."""


class Home:
    """Runs one query: it hands each agent to this SSI or a peer, and waits until all have finished."""

    def __init__(
        self, spec: Spec, plan: Plan, crawler: Crawler, fetchers: dict[str, Fetcher], peers: Peers
    ) -> None:
        self.gathered = Gathering()
        self._spec, self._plan, self._peers = spec, plan, peers
        self._site = Site(
            plan, crawler, lambda url: not self._place_of(url), fetchers, from_saved=spec.from_saved
        )
        self._hosts_table: defaultdict[_Place, list[Agent]] = defaultdict(list)
        self._log = AgentLog()
        self._peer_for = lru_cache(maxsize=None)(peers.for_url)
        self._lost: set[Peer] = set()
        self._tickets: dict[Peer, str] = {}
        self._open_calls = AsyncExitStack()
        self._changed = asyncio.Event()

    async def run(self, on_news: Callable[[], Awaitable[None]]) -> None:
        self._enter([Agent((url,), self._plan.closure([0])) for url in self._plan.starts])
        tasks, seconds = Tasks(), self._spec.bounds.seconds
        serving: dict[_Place, asyncio.Task[None]] = {}
        try:
            async with asyncio.timeout(seconds):
                while any(self._hosts_table.values()) and not self.gathered.cut_short:
                    self._changed.clear()
                    for place in [place for place, task in serving.items() if task.done()]:
                        serving.pop(place).result()
                    for place, rows in self._hosts_table.items():
                        if rows and place not in serving:
                            serving[place] = tasks.start(self._serve(place), quiet=True)
                            serving[place].add_done_callback(lambda _: self._changed.set())
                    await on_news()
                    await self._changed.wait()
        except TimeoutError:
            self._stop(f"{seconds:g} seconds")
        finally:
            await tasks.cancel()
            await self._open_calls.aclose()

    def _place_of(self, url: str) -> _Place:
        peer = self._peer_for(origin_of(url))
        return None if peer in self._lost else peer

    def _enter(self, agents: list[Agent]) -> None:
        for agent in self._log.admit(agents):
            self._hosts_table[self._place_of(agent.url)].append(agent)

    async def _serve(self, place: _Place) -> None:
        """Sends what has gathered for one place as one bundle."""
        bundle = _first_bundle(self._hosts_table[place])
        try:
            async with aclosing(self._forward(place, bundle) if place else self._site.run(bundle)) as replies:
                async for news in replies:
                    self._take(place, news)
        except PeerError as error:
            assert place
            self._lost.add(place)
            self.gathered.lost_peers.append(f"{error} Your own server read its sites instead.")
            self._hosts_table[None] += self._hosts_table.pop(place)
        else:
            del self._hosts_table[place][: len(bundle)]

    async def _forward(self, peer: Peer, bundle: list[Agent]) -> AsyncGenerator[News]:
        if peer not in self._tickets:
            opening = aclosing(self._peers.call(peer, "query.open", self._spec, str))
            self._tickets[peer] = await anext(await self._open_calls.enter_async_context(opening), "")
        request = Bundle(self._tickets[peer], bundle)
        async with aclosing(self._peers.call(peer, "query.agents", request, News)) as replies:
            async for news in replies:
                yield news

    def _take(self, place: _Place, news: News) -> None:
        gathered, bounds = self.gathered, self._spec.bounds
        try:
            gathered.add(news, place)
            self._enter(news.agents)
        except ValueError:
            assert place
            raise PeerError(place, "sent a faulty address") from None
        # Each site's crawler holds to the bounds by itself. Only their sum is watched here.
        if self._tickets and len(gathered.readings) > bounds.pages:
            self._stop(f"{bounds.pages:,} pages")
        elif self._tickets and gathered.bytes > bounds.megabytes * 1e6:
            self._stop(f"{bounds.megabytes:g} MB")
        self._changed.set()

    def _stop(self, limit: str) -> None:
        self.gathered.cut_short = self.gathered.cut_short or f"It stopped at its limit of {limit}."


def _first_bundle(rows: list[Agent]) -> list[Agent]:
    chars = 0
    for count, agent in enumerate(rows):
        chars += sum(map(len, agent.trail)) + 4 * len(agent.states)
        if count and chars > _BUNDLE_CHARS:
            return rows[:count]
    return rows[:]
