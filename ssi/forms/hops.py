"""The requests that a browser would make around one submission, with its cookies and its redirects."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable, Iterable
from dataclasses import dataclass, replace

from artour_core.browsing.cookies import Cookie, Jar, parse_set_cookie
from artour_core.browsing.redirects import ABOUT_THE_BODY, CONDITIONS, headers_toward, redirected
from artour_core.http_cache.cache import Fetcher
from artour_core.hypertext.forms.pages import Page, parse_page
from wire_protocol.failures import FailureKind
from wire_protocol.http import (
    Body,
    FetchError,
    Headers,
    Request,
    Response,
    close_body,
)

MAX_REDIRECTS = 20
MAX_PAGE_BYTES = 8 * 1024 * 1024


@dataclass(slots=True)
class Landing:
    """Where a chain of redirects ended."""

    request: Request
    response: Response
    page: Page | None


class Hops:
    """Makes the requests that lead to and from one submission, and keeps the cookies that they are given."""

    def __init__(self, submitted: Request, fetch: Fetcher, cookies: Iterable[Cookie]) -> None:
        self.set_cookies: list[tuple[str, str]] = []
        self._submitted = submitted
        self._fetch = fetch
        self._jar = Jar(cookies)
        known = {cookie.key for cookie in self._jar.cookies}
        self._jar.take_header(submitted.url, submitted.headers.get("cookie"))
        self._guessed = [cookie for cookie in self._jar.cookies if cookie.key not in known]
        self._first_cookies = self.cookies_for(submitted.url)

    def cookies_for(self, url: str) -> str:
        return self._jar.header_for(url, time.time())

    def headers_for(self, url: str) -> Headers:
        """Returns the submission's own headers, less whatever must not go to this URL."""
        return self._with_cookies(url, headers_toward(url, self._submitted))

    def _with_cookies(self, url: str, headers: Headers) -> Headers:
        cookies = self.cookies_for(url)
        is_unchanged = url == self._submitted.url and cookies == self._first_cookies
        return headers.with_value(
            "Cookie", self._submitted.headers.get("cookie") if is_unchanged else cookies
        )

    def get(self, url: str) -> Request:
        return Request("GET", url, self.headers_for(url).without("origin", *ABOUT_THE_BODY, *CONDITIONS))

    async def load(self, url: str) -> Landing:
        request = self.get(url)
        request.headers = request.headers.with_value("Cache-Control", "no-cache")
        return await self.follow(request, await self._fetch(request), None)

    async def follow(self, request: Request, response: Response, body: Callable[[], Body] | None) -> Landing:
        """`body` makes the request's body anew. Without it, a redirect that needs one is not followed."""
        for left in range(MAX_REDIRECTS, -1, -1):
            following = self.step(request, response, body)
            if following is None:
                return await _land(request, response)
            await close_body(response.body)
            if left:
                request, response = following, await self._fetch(following)
        raise FetchError(
            FailureKind.PROXY_LOOP_DETECTED, f"The site redirected more than {MAX_REDIRECTS} times."
        )

    def step(
        self, request: Request, response: Response, body: Callable[[], Body] | None = None
    ) -> Request | None:
        """Takes the response's cookies, and returns the next request if it is a redirect that can be followed."""
        self.take_cookies(request.url, response.headers)
        if not (following := redirected(request, response.status, response.headers)):
            return None
        headers = self._with_cookies(following.url, following.headers)
        if following.method == "GET":
            return Request("GET", following.url, headers.without(*CONDITIONS))
        return Request(following.method, following.url, headers, body()) if body else None

    def take_cookies(self, url: str, headers: Headers) -> None:
        now = time.time()
        for line in headers.get_all("set-cookie"):
            self.set_cookies.append((url, line))
            if cookie := parse_set_cookie(url, line, now):
                # A Cookie header gives no scope, so the stale value may sit under another path or domain.
                for guess in self._guessed:
                    if guess.name == cookie.name and cookie.goes_to(self._submitted.url):
                        self._jar = Jar(held for held in self._jar.cookies if held != guess)
                self._jar.put(cookie, now)


async def _land(request: Request, response: Response) -> Landing:
    if not response.headers.is_html:
        return Landing(request, response, None)
    start = bytearray()
    async for chunk in response.body:
        start += chunk
        if len(start) > MAX_PAGE_BYTES:
            break
    source = bytes(start)
    page = await asyncio.to_thread(parse_page, source, response.headers.get("content-type"), request.url)
    return Landing(request, replace(response, body=_replay(source, response.body)), page)


async def _replay(start: bytes, rest: Body) -> AsyncGenerator[bytes]:
    try:
        if start:
            yield start
        if len(start) > MAX_PAGE_BYTES:
            async for chunk in rest:
                yield chunk
    finally:
        await close_body(rest)
