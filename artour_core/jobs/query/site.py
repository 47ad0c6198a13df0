"""Runs a query's agents on the sites that one SSI is responsible for, joining their site-graphs as it goes.

The agent log table drops an agent that brings nothing new, which ends cycles, and no page is fetched twice. An
agent with a better trail does run again, in memory, so that an answer that was not cut short is the same however
the work was shared.
"""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import nullcontext

from artour_core.http_cache.cache import Fetcher
from artour_core.hypertext.doc_graph import doc_graph, xml_graph
from artour_core.hypertext.document import media_type_of
from artour_core.hypertext.outages import sign_of_absence
from artour_core.hypertext.refresh import forward_of
from artour_core.hypertext.sniffing import as_it_is
from artour_core.hypertext.text import readable, text_type_of
from artour_core.jobs.crawler import BoundReached, Crawler
from artour_core.jobs.query.messages import Agent, Finding, News, Reading, Trail, rank
from artour_core.jobs.query.pages import Digest, advance, digest_of, graph_of_text
from artour_core.jobs.query.plan import Plan, States
from artour_core.jobs.way import Document
from wire_protocol.failures import status_sentence
from wire_protocol.http import FetchError, Response, location_of

_NEWS_EVERY_S = 0.25
_QUIET_S = 10
_TITLE_CHARS = 120


class AgentLog:
    """The paper's agent log table: for each page and state, the best trail that an agent has come by."""

    def __init__(self) -> None:
        self._trails: dict[str, dict[int, Trail]] = {}

    def admit(self, agents: list[Agent]) -> list[Agent]:
        """What is new in them. A state is let in again only by a better trail, whose results replace the others."""
        admitted = []
        for agent in agents:
            known, ours = self._trails.setdefault(agent.url, {}), rank(agent.trail)
            if new := frozenset(s for s in agent.states if s not in known or ours < rank(known[s])):
                known.update(dict.fromkeys(new, agent.trail))
                admitted.append(Agent(agent.trail, new))
        return admitted

    def unbeaten(self, agent: Agent) -> States:
        return frozenset(state for state in agent.states if self._trails[agent.url][state] == agent.trail)


class Site:
    """Runs the agents of one query that have come to this SSI."""

    def __init__(
        self,
        plan: Plan,
        crawler: Crawler,
        is_ours: Callable[[str], bool],
        fetchers: dict[str, Fetcher],
        *,
        from_saved: bool = False,
    ) -> None:
        """With `fetchers`, one for each start, what a public start leads to gets no rights from a private one."""
        self._plan, self._crawler, self._is_ours, self._from_saved = plan, crawler, is_ours, from_saved
        self._fetchers = fetchers
        self._run_log, self._sent_log = AgentLog(), AgentLog()
        self._digests: dict[str, Digest] = {}
        self._reading: dict[str, asyncio.Lock] = {}
        self._found: dict[str, Trail] = {}
        self._news = News()
        self._pdf_lock = asyncio.Lock()
        """A PDF can keep a thread waiting for long, and the whole SSI shares a few of them."""

    async def run(self, agents: list[Agent]) -> AsyncGenerator[News]:
        """Until these and all that come of them here are done. With nothing to tell, it still shows life."""
        walking = asyncio.create_task(self._crawler.walk(self._run_log.admit(agents), self._visit))
        quiet_s = 0.0
        try:
            while not (await asyncio.wait([walking], timeout=_NEWS_EVERY_S))[0]:
                quiet_s += _NEWS_EVERY_S
                if self._news != News() or quiet_s >= _QUIET_S:
                    quiet_s = 0
                    yield self._take_news()
            walking.result()
            self._news.cut_short = self._crawler.cut_short
            yield self._take_news()
        finally:
            walking.cancel()

    def _take_news(self) -> News:
        news, self._news = self._news, News()
        return news

    async def _visit(self, agent: Agent) -> list[Agent]:
        if not (states := self._run_log.unbeaten(agent)):
            return []
        async with self._reading.setdefault(agent.url, asyncio.Lock()):
            if agent.url not in self._digests:
                self._digests[agent.url] = await self._read(agent.trail)
        digest = self._digests[agent.url]
        if digest.redirect:
            if len(agent.trail) == 1 and agent.url in self._fetchers:
                self._fetchers.setdefault(digest.redirect, self._fetchers[agent.url])
            return self._route([Agent((*agent.trail[:-1], digest.redirect), states)])
        if not digest.links and not digest.keywords:
            return []
        is_found, targets = advance(self._plan, digest, states)
        if is_found and (agent.url not in self._found or rank(agent.trail) < rank(self._found[agent.url])):
            self._found[agent.url] = agent.trail
            self._news.findings.append(Finding(agent.trail, digest.hits, digest.hit_count))
        return self._route([Agent((*agent.trail, url), states) for url, states in targets.items()])

    def _route(self, agents: list[Agent]) -> list[Agent]:
        by_place: dict[bool, list[Agent]] = {True: [], False: []}
        for agent in agents:
            by_place[self._is_ours(agent.url)].append(agent)
        self._news.agents += self._sent_log.admit(by_place[False])
        return self._run_log.admit(by_place[True])

    async def _read(self, trail: Trail) -> Digest:
        url, fetch = trail[-1], self._fetchers.get(trail[0])
        try:
            # A redirect may lead to another peer's site, or to a page that was read, so it is an agent's move.
            document = await self._crawler.get(
                url, is_robot=len(trail) > 1, follow="nothing", may_follow=self._is_ours, fetch=fetch
            )
        except BoundReached:
            raise
        except FetchError as error:
            # Looking for a copy that is not there costs nothing, and most links of a saved page lead to none.
            if self._from_saved:
                self._crawler.pages -= 1
            reading, digest = Reading(url, failure=str(error)), Digest()
        else:
            self._news.bytes += len(document.body)
            async with self._pdf_lock if text_type_of(document.content_type) == "pdf" else nullcontext():
                reading, digest = await asyncio.to_thread(self._digest, trail, document)
        self._news.readings.append(reading)
        return digest

    def _digest(self, trail: Trail, document: Document) -> tuple[Reading, Digest]:
        url = trail[-1]
        if target := location_of(url, Response(document.status, document.headers)):
            return Reading(url, is_redirect=True), Digest(redirect=target)
        forward = forward_of(url, document.headers, document.body) if document.status == 200 else None
        if forward and forward.is_stub and forward.url != url:
            return Reading(url, is_redirect=True), Digest(redirect=forward.url)
        if document.status >= 300:
            return Reading(url, failure=status_sentence(document.status)), Digest()
        body, content_type = as_it_is(document.body, document.content_type)
        if text_type_of(content_type) == "html":
            graph = doc_graph(url, body, content_type)
        elif media_type_of(content_type).endswith("xml"):
            try:
                graph = xml_graph(url, body, content_type)
            except ValueError as error:
                return Reading(url, failure=str(error)), Digest()
        elif found := readable(body, content_type):
            graph = graph_of_text(found)
        else:
            kind = document.headers.media_type[:_TITLE_CHARS] or "of no stated type"
            return Reading(url, failure=f"It is {kind}, and no text can be read from it."), Digest()
        digest = digest_of(self._plan, graph)
        sign = "" if digest.keywords else sign_of_absence(url, document.reply, is_one_of_many=len(trail) > 1)
        return Reading(url, graph[0].label[:_TITLE_CHARS], failure=sign and f"It {sign}."), digest
