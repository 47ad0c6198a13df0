"""The way from an address to its document: redirects, pages that only forward, and checks for cookies."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from artour_core.browsing.cookies import Cookie, Jar
from artour_core.browsing.redirects import (
    CONDITIONS,
    MAX_REDIRECTS,
    PERMANENT,
    headers_toward,
    redirected,
    too_many_redirects,
)
from artour_core.hypertext.outages import Reply
from artour_core.hypertext.refresh import cookie_check_in, forward_of, may_forward
from wire_protocol.http import Headers, Request, Response, normal_url

type Follow = Literal["forwards", "redirects", "nothing"]
"""How far to go: through redirects and pages that only forward, through redirects alone, or to the first answer."""


@dataclass(frozen=True, slots=True)
class Document:
    request: Request
    """The last one, after any redirects."""
    status: int
    headers: Headers
    body: bytes
    redirects: tuple["Document", ...] = ()

    @property
    def url(self) -> str:
        return self.request.url

    @property
    def content_type(self) -> str:
        return self.headers.get("content-type")

    @property
    def reply(self) -> Reply:
        return Reply(self.url, self.content_type, self.body)


class Way:
    """Decides each request on the way to one document, and keeps the cookies that are set along it.

    Some sites send a stranger on a detour that sets a cookie and comes back. The detour is left out of the result.
    A caller that follows nothing must not take its first step for the answer, so for that caller the way is
    scouted to see whether it comes back.
    """

    def __init__(self, request: Request, jar: Jar, follow: Follow, may_follow: Callable[[str], bool]) -> None:
        self.passes: list[Cookie] = []
        """The cookies that a detour has brought."""
        self.cookies_ahead: dict[str, list[Cookie]] = {}
        """For each address that was scouted, the cookies with which it was reached."""
        self._jar, self._follow, self._may_follow = jar, follow, may_follow
        self._next: Request | None = request
        self._documents: list[Document] = []
        self._cookies_sent: dict[str, str] = {}
        self._reloaded: set[str] = set()
        self._steps = 0

    @property
    def is_scouting(self) -> bool:
        return self._follow == "nothing" and bool(self._documents)

    @property
    def result(self) -> Document:
        *redirects, last = self._documents[:1] if self._follow == "nothing" else self._documents
        return replace(last, redirects=tuple(redirects))

    def next_request(self) -> Request | None:
        """None once the way has ended. Raises FetchError if it never does."""
        if not (request := self._next):
            return None
        if self._steps > MAX_REDIRECTS:
            raise too_many_redirects()
        self._steps += 1
        cookies = self._cookies_sent[normal_url(request.url)] = self._cookies_for(request.url)
        if self.is_scouting and cookies:
            self.cookies_ahead[normal_url(request.url)] = self._jar.cookies
        # A scout sends no referrer, since only its caller knows the page's policy.
        headers = request.headers.without(*CONDITIONS, "referer") if self.is_scouting else request.headers
        cookies = "; ".join(filter(None, (headers.get("cookie"), cookies)))
        return replace(request, headers=headers.with_value("Cookie", cookies))

    def wants_body(self, response: Response) -> bool:
        """A scout reads only a page that may be a check for cookies."""
        has_cookies = bool(self._jar.cookies) or "set-cookie" in response.headers
        return not self.is_scouting or (has_cookies and response.headers.is_html)

    async def take(self, response: Response, body: bytes) -> None:
        assert self._next
        self._documents.append(document := Document(self._next, response.status, response.headers, body))
        self._jar.take_set_cookies(document.url, document.headers.get_all("set-cookie"), time.time())
        following, self._next = await self._after(document), None
        if not following or not self._may_follow(following.url):
            return
        url, urls = normal_url(following.url), [normal_url(each.url) for each in self._documents]
        if url not in urls:
            self._next = following
        elif self._cookies_for(url) != self._cookies_sent[url] and url not in self._reloaded:
            self._come_back(urls.index(url), is_reload=document.status == 200)
        elif self._follow != "nothing" and document.status != 200:
            self._next = following

    def _come_back(self, at: int, *, is_reload: bool) -> None:
        self._next = self._documents[at].request
        del self._documents[at:]
        self.passes = self._jar.cookies
        if is_reload:
            # A page that loads itself again, with a new cookie each time, is what there is.
            self._reloaded.add(normal_url(self._next.url))

    async def _after(self, document: Document) -> Request | None:
        request, headers = document.request, document.headers
        has_cookies = "set-cookie" in headers or len(self._documents) > 1
        if following := redirected(request, document.status, headers):
            is_plain = document.status in PERMANENT and not has_cookies
            return None if self._follow == "nothing" and is_plain else following
        if document.status == 200 and (cookies := cookie_check_in(document.body, document.content_type)):
            self._jar.take_set_cookies(document.url, cookies, time.time())
            return request
        is_wanted = self._follow == "forwards" or (self._follow == "nothing" and has_cookies)
        if is_wanted and document.status == 200 and may_forward(headers, document.body):
            forward = await asyncio.to_thread(forward_of, document.url, headers, document.body)
            if forward and forward.is_stub:
                return Request("GET", forward.url, headers_toward(forward.url, request))
        return None

    def _cookies_for(self, url: str) -> str:
        return self._jar.header_for(url, time.time())
