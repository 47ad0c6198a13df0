"""The requests that a browser would make around one submission, with its cookies and its redirects."""

import asyncio
import re
import time
from collections.abc import AsyncGenerator, Callable, Iterable
from dataclasses import dataclass, replace

from artour_core.browsing.cookies import Cookie, Jar, parse_set_cookie
from artour_core.browsing.redirects import (
    ABOUT_THE_BODY,
    CONDITIONS,
    MAX_REDIRECTS,
    headers_toward,
    redirected,
    too_many_redirects,
)
from artour_core.http_cache.cache import Fetcher
from artour_core.hypertext.document import decoded
from artour_core.hypertext.forms.pages import Page, parse_page
from wire_protocol.http import (
    Body,
    FetchError,
    Headers,
    Request,
    Response,
    close_body,
)

MAX_PAGE_BYTES = 8 * 1024 * 1024
_MAX_TEXT_BYTES = 1024 * 1024
_SAY_NOTHING = ("user-agent", "accept-language", "accept-encoding")
_AS_A_PAGE = {
    "Accept": "text/html,application/xhtml+xml,*/*;q=0.8",
    "Sec-Fetch-Mode": "navigate",
    "Sec-Fetch-Dest": "document",
}


@dataclass(slots=True)
class Landing:
    """Where a chain of redirects ended."""

    request: Request
    response: Response
    page: Page | None
    text: str = ""
    """A short reply that is no page, such as JSON."""

    @property
    def may_be_stale(self) -> bool:
        """Whether a cache on the way has answered, so that it may not show a change that has just been made."""
        return self.response.headers.get("age") not in ("", "0")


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

    def as_stranger(self) -> "Hops":
        """The same browser with no cookies or credentials. What it is given stays with it."""
        fields = self._submitted.headers
        headers = Headers((name, text) for name, text in fields if name.lower() in _SAY_NOTHING)
        return Hops(Request("GET", self._submitted.url, headers), self._fetch, ())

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
        if not request.headers.get("accept").startswith("text/html"):
            # A script's own fields would have the site answer as it does to scripts.
            kept = (
                each
                for each in request.headers
                if each[0].lower() in (*_SAY_NOTHING, "cookie", "authorization")
            )
            request.headers = Headers([*kept, *_AS_A_PAGE.items()])
        request.headers = request.headers.with_value("Cache-Control", "no-cache")
        return await self.ask(request)

    async def ask(self, request: Request) -> Landing:
        """For a GET. Whatever becomes of it, the submission has not gone by it, so its FetchError says "not sent"."""
        try:
            return await self.follow(request, await self._fetch(request), None)
        except FetchError as error:
            raise FetchError(error.kind, str(error), sent=False) from error

    async def follow(self, request: Request, response: Response, body: Callable[[], Body] | None) -> Landing:
        """`body` makes the request's body anew. Without it, a redirect that needs one is not followed."""
        for left in range(MAX_REDIRECTS, -1, -1):
            following = self.step(request, response, body)
            if following is None:
                return await _land(request, response)
            await close_body(response.body)
            if left:
                request, response = following, await self._fetch(following)
        raise too_many_redirects()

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
    headers = response.headers
    is_text = not headers.is_html and re.search("json|javascript|xml$|text/plain", headers.media_type)
    if not headers.is_html and not is_text:
        return Landing(request, response, None)
    start, limit = bytearray(), MAX_PAGE_BYTES if headers.is_html else _MAX_TEXT_BYTES
    async for chunk in response.body:
        start += chunk
        if len(start) > limit:
            break
    source, content_type = bytes(start), headers.get("content-type")
    response = replace(response, body=_replay(source, response.body, is_whole=len(source) <= limit))
    # Scripts are often sent JSON under the type of a page.
    if is_text or source.lstrip().startswith((b"{", b"[")):
        return Landing(request, response, None, decoded(source, content_type))
    return Landing(request, response, await asyncio.to_thread(parse_page, source, content_type, request.url))


async def _replay(start: bytes, rest: Body, *, is_whole: bool) -> AsyncGenerator[bytes]:
    try:
        if start:
            yield start
        if not is_whole:
            async for chunk in rest:
                yield chunk
    finally:
        await close_body(rest)
