"""The responses of one run of a package. Each URL is asked for once, and conditionally if the last run had it."""

import asyncio
import math
from typing import Any

from artour_core.http_cache import rules
from artour_core.http_cache.cache import Fetcher
from artour_core.http_cache.stored_response import StoredResponse
from artour_core.jobs.crawler import MAX_REDIRECTS, BoundReached, Crawler, Document
from artour_core.jobs.job import Run
from artour_core.jobs.package.trail import Trail
from wire_protocol.coding import zstd
from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError, Request, Response, location_of, normal_url


class Shelf:
    def __init__(
        self,
        run: Run[Any],
        crawler: Crawler,
        earlier: dict[str, StoredResponse],
        allowance_bytes: float,
        trail: Trail | None = None,
    ) -> None:
        """No page is begun once about `allowance_bytes` have come from the sites."""
        self.is_over_allowance = False
        self._allowance_bytes = allowance_bytes
        self.pieces: dict[str, StoredResponse] = {}
        self.problems: dict[str, str] = {}
        self.unanswered: set[str] = set()
        """The problems that may be the network's, and so may pass."""
        self.has_reached_a_site = False
        self._run, self._crawler, self._earlier, self._trail = run, crawler, earlier, trail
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
        while piece := await self.get(
            Request("GET", urls[-1], request.headers),
            fetch,
            is_page=is_page and len(urls) == 1,
            is_robot=is_robot,
        ):
            if not (target := location_of(piece.url, Response(piece.status, piece.headers))):
                return urls, piece
            if normal_url(target) in urls or len(urls) > MAX_REDIRECTS:
                self.problems[urls[-1]] = "Its redirects never end."
                break
            urls.append(normal_url(target))
        return urls, None

    async def close(self) -> None:
        for task in self._fetches.values():
            task.cancel()
        await asyncio.gather(*self._fetches.values(), return_exceptions=True)

    async def _get(
        self, request: Request, fetch: Fetcher, is_page: bool, is_robot: bool
    ) -> StoredResponse | None:
        if is_page and self._allowance_bytes < 0:
            self.is_over_allowance = True
            raise self._crawler.stop("It has used its budget, and there is more to fetch.")
        url, footprint = request.url, self._trail.footprint_at(request.url) if self._trail else None
        piece = footprint.piece if footprint else self._earlier.get(url)
        if piece and not self._run.host.bodies.has(piece.name):
            piece = footprint = None
        document = None
        try:
            # Until a site has answered, the trail would make a crawl with no network look finished.
            if footprint and self._trail and self._trail.is_current(footprint) and self.has_reached_a_site:
                self._crawler.count(footprint.piece.size, is_page=is_page)
                self._allowance_bytes -= footprint.cost_bytes
            else:
                document = await self._ask(request, fetch, piece, is_page, is_robot)
        except FetchError as error:
            if is_page and isinstance(error, BoundReached):
                raise
            self.problems[url] = str(error)
            if not error.kind.is_denial and error.kind is not FailureKind.HTTP_RESPONSE_BODY_SIZE:
                self.unanswered.add(url)
        if document:
            piece = await self._take(document, piece, is_page)
        if piece:
            self.pieces[url] = piece
        return piece

    async def _ask(
        self, request: Request, fetch: Fetcher, earlier: StoredResponse | None, is_page: bool, is_robot: bool
    ) -> Document:
        validators = rules.validators(earlier.headers) if earlier and earlier.status == 200 else ()
        document = await self._crawler.get(
            request.url,
            request.headers.without("cookie", "authorization").plus(*validators),
            is_robot=is_robot,
            is_page=is_page,
            may_follow=lambda target: False,
            fetch=fetch,
        )
        self.has_reached_a_site = True
        return document

    async def _take(
        self, document: Document, earlier: StoredResponse | None, is_page: bool
    ) -> StoredResponse | None:
        cost_bytes = 0
        if earlier and document.status == 304:
            piece = earlier
            # So a refresh stops at the same bound as the crawl did.
            self._crawler.bytes += piece.size
        elif document.status >= 400 or document.status in (206, 304):
            self.problems[document.url] = f"The site answered with status {document.status}."
            return earlier
        else:
            piece = await self._run.store(document, is_embed=not is_page)
            if self._allowance_bytes < math.inf:
                # The body has been decoded, so its size on the way is a guess.
                cost_bytes = len(await asyncio.to_thread(zstd.encode, document.body, (), 1))
        self._allowance_bytes -= cost_bytes
        if self._trail:
            self._trail.note(piece, cost_bytes)
        return piece
