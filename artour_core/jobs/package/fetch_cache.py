"""The responses of one run of a package. Each URL is asked for once, and conditionally if the last run had it."""

import asyncio
import math
import re
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from artour_core.browsing.redirects import ENDLESS, MAX_REDIRECTS, chain_from, redirected
from artour_core.http_cache import rules
from artour_core.http_cache.cache import Fetcher
from artour_core.http_cache.stored_response import StoredResponse
from artour_core.hypertext.embeds.media import is_stream
from artour_core.jobs.crawler import BoundReached, Crawler
from artour_core.jobs.job import Run
from artour_core.jobs.package.checkpoint import Checkpoint
from artour_core.jobs.way import Document
from wire_protocol.coding import zstd
from wire_protocol.failures import FailureKind, status_sentence
from wire_protocol.http import REDIRECTS, FetchError, Request, normal_url
from wire_protocol.messages import name_of


class FetchCache:
    """Fetches and stores each URL at most once in a run, however many pages need it."""

    def __init__(
        self,
        run: Run[Any],
        crawler: Crawler,
        earlier: dict[str, StoredResponse],
        budget_bytes: float,
        checkpoint: Checkpoint | None = None,
    ) -> None:
        """No page is begun once about `budget_bytes` have come from the sites."""
        self.is_over_budget = False
        self._budget_bytes = budget_bytes
        self.responses: dict[str, StoredResponse] = {}
        self.problems: dict[str, str] = {}
        self.unanswered: set[str] = set()
        """The problems that may be the network's, and so may pass."""
        self.has_reached_a_site = False
        self._run, self._crawler, self._earlier, self._checkpoint = run, crawler, earlier, checkpoint
        self._fetches: dict[str, asyncio.Task[StoredResponse | None]] = {}

    async def get(
        self, request: Request, fetch: Fetcher, *, is_page: bool = False, is_robot: bool = False
    ) -> StoredResponse | None:
        """An error never replaces a good copy: it goes in `problems`, and the earlier copy stays."""
        if request.url not in self._fetches:
            self._fetches[request.url] = asyncio.create_task(self._get(request, fetch, is_page, is_robot))
        return await asyncio.shield(self._fetches[request.url])

    async def follow(
        self, request: Request, fetch: Fetcher, *, is_page: bool = False, is_robot: bool = False
    ) -> tuple[list[str], StoredResponse | None]:
        """The URLs from this one to the end of its redirects, and what is there."""
        urls = [request.url]
        while stored := await self.get(
            Request("GET", urls[-1], request.headers),
            fetch,
            is_page=is_page and len(urls) == 1,
            is_robot=is_robot,
        ):
            asked = Request("GET", stored.url, request.headers)
            if not (following := redirected(asked, stored.status, stored.headers)):
                return urls, stored
            request = following
            if normal_url(request.url) in urls or len(urls) > MAX_REDIRECTS:
                self.problems[urls[-1]] = ENDLESS
                break
            urls.append(normal_url(request.url))
        return urls, None

    def end_of(self, url: str) -> StoredResponse | None:
        """What this URL leads to, if that has been fetched. It is a redirect only if they never end."""

        def find(hop: str) -> StoredResponse | None:
            # A secure page's picture is asked for by https, even after a redirect to http.
            return self.responses.get(hop if hop in self._fetches else re.sub("^http:", "https:", hop))

        return find(chain_from(url, find)[-1])

    async def mark_if_query_is_ignored(self, url: str, example: str, fetch: Fetcher) -> None:
        """Gives a page the field that says so, if the site has the same bytes for it at `example`, with a query."""
        if not (stored := self.responses.get(url)) or rules.ignores_query(stored.headers):
            return
        with suppress(FetchError):
            found = await self._crawler.get(example, is_page=False, follow="redirects", fetch=fetch)
            if (found.url, found.status, name_of(found.body)) == (example, 200, stored.name):
                self.responses[url] = replace(
                    stored, headers=stored.headers.with_value("No-Vary-Search", "params")
                )

    async def close(self) -> None:
        for task in self._fetches.values():
            task.cancel()
        await asyncio.gather(*self._fetches.values(), return_exceptions=True)

    async def _get(
        self, request: Request, fetch: Fetcher, is_page: bool, is_robot: bool
    ) -> StoredResponse | None:
        if is_page and self._budget_bytes < 0:
            self.is_over_budget = True
            raise self._crawler.stop("It has used its budget, and there is more to fetch.")
        url, saved = request.url, self._checkpoint.find(request.url) if self._checkpoint else None
        stored = saved.stored if saved else self._earlier.get(url)
        if stored and not self._run.host.bodies.has(stored.name):
            stored = saved = None
        document = None
        try:
            # Until a site has answered, the trail would make a crawl with no network look finished.
            if saved and self._checkpoint and self._checkpoint.is_current(saved) and self.has_reached_a_site:
                self._crawler.count(saved.stored.size, is_page=is_page)
                self._budget_bytes -= saved.cost_bytes
            else:
                document = await self._ask(request, fetch, stored, is_page, is_robot)
        except FetchError as error:
            if is_page and isinstance(error, BoundReached):
                raise
            self.problems[url] = str(error)
            if not error.kind.is_denial and error.kind is not FailureKind.HTTP_RESPONSE_BODY_SIZE:
                self.unanswered.add(url)
        if document:
            stored = await self._take(document, stored, is_page)
        if stored:
            self.responses[url] = stored
        return stored

    async def _ask(
        self, request: Request, fetch: Fetcher, earlier: StoredResponse | None, is_page: bool, is_robot: bool
    ) -> Document:
        validators = rules.validators(earlier.headers) if earlier and earlier.status == 200 else ()
        document = await self._crawler.get(
            request.url,
            request.headers.without("cookie", "authorization").plus(*validators),
            is_robot=is_robot,
            is_page=is_page,
            follow="nothing",
            fetch=fetch,
        )
        self.has_reached_a_site = True
        return document

    async def _take(
        self, document: Document, earlier: StoredResponse | None, is_page: bool
    ) -> StoredResponse | None:
        cost_bytes = 0
        if earlier and document.status == 304:
            stored = earlier
            # So a refresh stops at the same bound as the crawl did.
            self._crawler.bytes += stored.size
        elif not is_page and is_stream(document.url, document.content_type):
            self.problems[document.url] = "It is a stream, which comes in pieces and cannot be saved."
            return None
        elif document.status in REDIRECTS and not redirected(
            document.request, document.status, document.headers
        ):
            self.problems[document.url] = "It redirects to something that is not a Web address."
            return earlier
        elif document.status >= 400 or document.status in (206, 304):
            self.problems[document.url] = status_sentence(document.status)
            return earlier
        else:
            stored = await self._run.store(document, is_embed=not is_page)
            if self._budget_bytes < math.inf:
                # The body has been decoded, so its size on the way is a guess.
                cost_bytes = len(await asyncio.to_thread(zstd.encode, document.body, (), 1))
        self._budget_bytes -= cost_bytes
        if self._checkpoint:
            self._checkpoint.note(stored, cost_bytes)
        return stored
