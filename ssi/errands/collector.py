"""Fetches pages with their redirects and embeds into the store, for one errand."""

import asyncio
from dataclasses import replace

from msgspec.structs import replace as replace_fields

from artour_core.browsing.redirects import MAX_REDIRECTS, too_many_redirects
from artour_core.browsing.sites import site_of
from artour_core.http_cache import rules
from artour_core.http_cache.cache import Fetcher, is_endless
from artour_core.http_cache.stored_response import StoredResponse
from artour_core.hypertext.embeds import Embed, Kind
from artour_core.jobs.embeds import EmbedWalk
from artour_core.storage.bodies import retain
from artour_core.storage.database import StoreError
from artour_core.storage.drafts import has_room
from ssi.errands.quota import ErrandQuota, disk_full
from ssi.errands.results import Result
from ssi.errands.scripts import loaded_by_scripts
from ssi.fetchers import Fetchers
from ssi.forms.hops import Hops
from ssi.services import Services
from wire_protocol.failures import FailureKind, status_sentence
from wire_protocol.http import FetchError, Headers, Request, Response, close_body, host_of
from wire_protocol.messages import REF_BYTES, Errand, Failure, Images, Outcome, Wanted
from wire_protocol.pace import Pace

MAX_DOWNLOAD_BYTES = 8 * 1024**3
MAX_EMBED_BYTES = 32 * 1024**2
_EMBED_TIMEOUT_S = 120
_FETCHES_AT_ONCE = 8
_ATTEMPTS = 2
_WORTH_ASKING_BYTES = 1024**2


class Oversize(Exception):
    def __init__(self, size: int) -> None:
        self.size = size


class Collector:
    """Fetches the pages that one errand wants, and adds each stored response to its result."""

    def __init__(
        self,
        services: Services,
        fetchers: Fetchers,
        errand: Errand,
        result: Result,
        owner: str,
        quota: ErrandQuota,
        pace: Pace,
    ) -> None:
        self._services, self._errand, self._result, self._owner = services, errand, result, owner
        self._fetchers = fetchers
        self._quota, self._pace = quota, pace
        self._embeds: dict[str, asyncio.Task[StoredResponse | None]] = {}
        self._dead: set[str] = set()
        """Embeds that no browser could have had either, or that are past saving."""
        self._own_hosts = {host_of(wanted.url) for wanted in errand.wanted}
        self._listed: set[str] = set()
        self._lack_of_room: FetchError | None = None
        self._slots = asyncio.Semaphore(_FETCHES_AT_ONCE)

    async def collect_all(self) -> None:
        page_slots = asyncio.Semaphore(_FETCHES_AT_ONCE)

        async def collect(index: int, wanted: Wanted) -> None:
            async with page_slots:
                self._result.add(await self._collect(index, wanted))

        async with asyncio.TaskGroup() as group:
            for index, wanted in enumerate(self._errand.wanted):
                group.create_task(collect(index, wanted))

    def close(self) -> None:
        for task in self._embeds.values():
            task.cancel()

    async def store_page(self, request: Request, response: Response) -> StoredResponse:
        self._result.add(stored := await self._store(request, response, is_embed=False))
        return stored

    async def add_embeds(
        self, outcome: Outcome, request: Request, page: StoredResponse, set_cookies: Headers
    ) -> None:
        page_fetch = await self._fetchers.fetcher_from(page.url)
        barred: set[str] = set()

        async def get(asked: Request, embed: Embed, frames: tuple[str, ...]) -> StoredResponse | None:
            page_site = "" if embed.kind is Kind.DOCUMENT else site_of([page.url, *frames][-1])
            if await self._is_barred(embed.url, page_site):
                barred.add(embed.url)
                return None
            fetch = page_fetch
            for frame_url in frames:
                fetch = await self._narrower(fetch, frame_url)
            if "max-age" in rules.directives(request.headers):
                asked = replace(asked, headers=asked.headers.plus(("cache-control", "max-age=0")))
            if embed.url not in self._embeds:
                self._embeds[embed.url] = asyncio.create_task(self._fetch_embed(asked, embed, fetch))
            return await asyncio.shield(self._embeds[embed.url])

        walk = EmbedWalk(self._services.bodies, get, "embeds" if self._errand.embeds else "forwards")
        await walk.walk(request, page, set_cookies)
        outcome.embeds = [
            url for url, embed in walk.found.items() if url not in barred and self._counts(embed, page)
        ]
        outcome.substitutes = walk.substitutes
        # Inside a laptop, the scripts would run on the wrong side of the link.
        if outcome.page_url and not self._errand.submission and not self._pace.is_local:
            loaded = await loaded_by_scripts(
                self._fetchers, self._services.bodies, request, page, set_cookies, get
            )
            outcome.embeds += [url for url in loaded if url not in outcome.embeds]
        if self._lack_of_room and not all(self._embeds[url].result() for url in outcome.embeds):
            raise self._lack_of_room

    def _counts(self, embed: Embed, page: StoredResponse) -> bool:
        """Whether the embed is here, or else the page is incomplete without it."""
        is_third_party = site_of(embed.url) != site_of(page.url)
        is_lost = embed.url in self._dead and not embed.blocking
        return bool(self._embeds[embed.url].result()) or not (is_lost or embed.is_optional(is_third_party))

    async def _collect(self, index: int, wanted: Wanted) -> Outcome:
        outcome, request = Outcome(index), Request("GET", wanted.url, wanted.headers)
        try:
            request, page, set_cookies = await self._follow(request, self._fetchers.fetch, outcome)
            is_unchanged = (
                page.url == wanted.url and page.status == 200 and page.name[:REF_BYTES] == wanted.held_name
            )
            if not is_unchanged:
                self._result.add(page)
                outcome.page_url = page.url
            await self.add_embeds(outcome, request, page, set_cookies)
            if is_unchanged:
                # The device knows this page's embeds, so each is named once in the whole errand.
                outcome.embeds = [url for url in outcome.embeds if url not in self._listed]
                outcome.substitutes = {}
                self._listed.update(url for url in outcome.embeds if self._embeds[url].result())
        except Oversize as error:
            outcome.oversize = error.size
        except FetchError as error:
            outcome.failure = Failure.of(error)
        return outcome

    async def _follow(
        self, request: Request, fetch: Fetcher, outcome: Outcome
    ) -> tuple[Request, StoredResponse, Headers]:
        hops = Hops(request, fetch, ())
        for _ in range(1 + MAX_REDIRECTS):
            response = await fetch(request)
            following = hops.step(request, response)
            set_cookies = Headers(("Set-Cookie", line) for line in response.headers.get_all("set-cookie"))
            if set_cookies.fields:
                outcome.set_cookies.append((request.url, set_cookies))
            stored = await self._store(request, response, is_embed=False)
            if not following:
                return request, stored, set_cookies
            self._result.add(stored)
            if await self._is_barred(following.url):
                raise FetchError(
                    FailureKind.HTTP_REQUEST_DENIED,
                    f"It leads to {host_of(following.url)}, which is blocked.",
                )
            fetch = await self._fetchers.fetcher_from(request.url)
            request = following
        raise too_many_redirects()

    async def _is_barred(self, url: str, page_site: str = "") -> bool:
        """While the device is away nothing new is known, so hosts are checked again as the result is sent."""
        return host_of(url) not in self._own_hosts and await self._fetchers.is_barred(url, page_site)

    async def _narrower(self, fetch: Fetcher, url: str) -> Fetcher:
        return fetch if fetch == self._fetchers.fetch_guarded else await self._fetchers.fetcher_from(url)

    async def _fetch_embed(self, request: Request, embed: Embed, fetch: Fetcher) -> StoredResponse | None:
        for _ in range(_ATTEMPTS):
            try:
                async with self._slots, asyncio.timeout(_EMBED_TIMEOUT_S):
                    stored = await self._try_embed(request, embed, fetch)
            except TimeoutError:
                break
            except (FetchError, Oversize) as error:
                if isinstance(error, Oversize) or error.kind.is_lasting:
                    self._dead.add(embed.url)
                    break
            else:
                self._result.add(replace_fields(stored, is_embed=embed.kind is not Kind.DOCUMENT))
                return stored
        return None

    async def _try_embed(self, request: Request, embed: Embed, fetch: Fetcher) -> StoredResponse:
        images: Images = self._errand.images if embed.kind is Kind.IMAGE and not embed.cors else "original"
        response = await fetch(request)
        is_page = embed.kind is Kind.DOCUMENT
        if is_page and 0 < self._errand.max_bytes < (size := response.headers.content_length or 0):
            await close_body(response.body)
            raise Oversize(size)
        if response.status >= (400 if is_page else 500) or response.status == 429:
            await close_body(response.body)
            raise FetchError(FailureKind.HTTP_PROTOCOL_ERROR, status_sentence(response.status))
        if images != "original":
            reply = await self._services.images.gather(request, response, images, self._pace)
            response = reply.as_response()
        return await self._store(request, response, is_embed=True)

    async def _store(self, request: Request, response: Response, *, is_embed: bool) -> StoredResponse:
        bodies, headers = self._services.bodies, response.headers
        self._quota.arriving.add(draft := bodies.draft())
        try:
            if is_endless(headers):
                raise FetchError(
                    FailureKind.HTTP_REQUEST_DENIED, "This is an endless stream, which cannot be saved."
                )
            self._check_size(size := headers.content_length or 0, is_embed)
            self._check_consent(size, is_embed)
            if size > _WORTH_ASKING_BYTES and not has_room(self._services.folder, size):
                raise StoreError
            async for chunk in response.body:
                self._check_size(draft.size + len(chunk), is_embed)
                self._take_room(len(chunk), is_embed)
                draft.write(chunk)
            name, size = draft.name, draft.size
            # Only at the end, because the user decides by the size.
            self._check_consent(size, is_embed)
            await bodies.save(draft, site_of(request.url), retain(self._owner, name))
        except StoreError:
            self._lack_of_room = disk_full()
            raise self._lack_of_room from None
        finally:
            self._quota.arriving.discard(draft)
            draft.discard()
            await close_body(response.body)
        return StoredResponse.of(request, response.status, headers, name, size, is_embed)

    def _check_size(self, size: int, is_embed: bool) -> None:
        if is_embed and size > MAX_EMBED_BYTES:
            raise Oversize(size)
        if size > (limit := min(MAX_DOWNLOAD_BYTES, self._quota.limit_bytes)):
            raise FetchError(
                FailureKind.HTTP_REQUEST_DENIED,
                f"It is over the server's limit of {limit >> 20:,} MB for a download.",
            )

    def _check_consent(self, size: int, is_embed: bool) -> None:
        if not is_embed and 0 < self._errand.max_bytes < size:
            raise Oversize(size)

    def _take_room(self, size: int, is_embed: bool) -> None:
        try:
            self._quota.take(size)
        except FetchError as error:
            self._lack_of_room = error
            # The reply to a form cannot be fetched again.
            if is_embed or not self._errand.submission:
                raise
