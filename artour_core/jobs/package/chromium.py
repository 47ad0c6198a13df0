"""Loads a page in a Chromium that has no network: every request is answered from the package's fetch cache."""

import asyncio
import logging
import os
from contextlib import AsyncExitStack, suppress

from playwright.async_api import Browser, BrowserContext, Error, Route, async_playwright

from artour_core.http_cache.cache import Fetcher
from artour_core.jobs.embeds import MAX_EMBEDS_PER_PAGE
from artour_core.jobs.host import Offline
from artour_core.jobs.package.fetch_cache import FetchCache
from artour_core.storage.bodies import Bodies
from artour_core.storage.database import StoreError
from wire_protocol.http import FetchError, Headers, Request, normal_url

log = logging.getLogger(__name__)

# What is not a request that can be answered (a socket, a preconnect, WebRTC) finds no host, not even by its address.
_FLAGS = [
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
]
_PASSED_ON = ("accept", "origin", "referer")
_TIMEOUT_S = 45
_LULL_S = 0.3
_TIMERS_MS = 5000
# Each Chromium takes hundreds of megabytes, however many devices ask.
_RUNNING = asyncio.Semaphore(2)


class NotStarted(Exception):
    pass


class Chromium:
    def __init__(self, program: str, bodies: Bodies, fetch_cache: FetchCache) -> None:
        self._program, self._bodies, self._fetch_cache = program, bodies, fetch_cache
        self._stack = AsyncExitStack()
        self._browser: Browser | None = None

    async def urls_asked_by(self, url: str, fetch: Fetcher) -> set[str]:
        visit = _Visit(self._bodies, self._fetch_cache, fetch)
        browser = await self._started()
        # A page that crashes or never settles still gives what it asked for until then.
        with suppress(Error, TimeoutError):
            context = await browser.new_context(service_workers="block", accept_downloads=False)
            try:
                async with asyncio.timeout(_TIMEOUT_S):
                    await visit.load(context, url)
            finally:
                await context.unroute_all(behavior="ignoreErrors")
                await context.close()
        if visit.failure:
            raise visit.failure
        return visit.urls

    async def close(self) -> None:
        await self._stack.aclose()

    async def _started(self) -> Browser:
        if not (self._browser and self._browser.is_connected()):
            # One that has died would pass every later page as asking for nothing.
            await self._stack.aclose()
            await self._stack.enter_async_context(_RUNNING)
            try:
                playwright = await self._stack.enter_async_context(async_playwright())
                # Chromium refuses to use its sandbox under root.
                is_root = os.name == "posix" and os.geteuid() == 0
                self._browser = await playwright.chromium.launch(
                    executable_path=self._program, args=_FLAGS, chromium_sandbox=not is_root
                )
            except Error as error:
                log.warning("Chromium did not start: %s", error.message)
                raise NotStarted from None
        return self._browser


class _Visit:
    def __init__(self, bodies: Bodies, fetch_cache: FetchCache, fetch: Fetcher) -> None:
        self.urls: set[str] = set()
        self.failure: Exception | None = None
        self._bodies, self._fetch_cache, self._fetch = bodies, fetch_cache, fetch
        self._asked = self._answered = 0

    async def load(self, context: BrowserContext, url: str) -> None:
        await context.route("**/*", self._route)
        await context.clock.install()
        page = await context.new_page()
        # A site that keeps its scripts in local storage asks for other bundles on a second visit.
        for _ in range(2):
            await page.goto(url)
            await self._settle()
            await page.evaluate("scrollTo(0, document.documentElement.scrollHeight)")
            with suppress(Error):
                await context.clock.run_for(_TIMERS_MS)
            await self._settle()
            if not await page.evaluate("localStorage.length"):
                break

    async def _settle(self) -> None:
        before = -1
        while not before == self._asked == self._answered:
            before = self._answered
            await asyncio.sleep(_LULL_S)

    async def _route(self, route: Route) -> None:
        self._asked += 1
        try:
            with suppress(Error):
                if not await self._answer(route):
                    await route.abort()
        except (FetchError, StoreError, Offline) as error:
            self.failure = error
        finally:
            self._answered += 1

    async def _answer(self, route: Route) -> bool:
        asked = route.request
        if asked.method != "GET" or not asked.url.startswith(("http://", "https://")):
            return False
        if len(self.urls) >= MAX_EMBEDS_PER_PAGE:
            return False
        headers = Headers(pair for pair in asked.headers.items() if pair[0] in _PASSED_ON)
        # Chromium would follow a redirect by itself, so it is given only the end of one.
        urls, stored = await self._fetch_cache.follow(
            Request("GET", normal_url(asked.url), headers), self._fetch
        )
        self.urls.update(urls)
        if not stored or not (file := await self._bodies.open_file(stored.name)):
            return False
        with file:
            await route.fulfill(status=stored.status, headers=dict(stored.headers.fields), body=file.read())
        return True
