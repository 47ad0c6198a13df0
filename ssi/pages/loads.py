"""What one page loads while it is rendered, and what that means for the form that is made of it."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import NamedTuple

from artour_core.browsing.sites import destination_of, site_of
from artour_core.http_cache import rules
from artour_core.http_cache.cache import Fetcher
from wire_protocol.coding import zstd
from wire_protocol.failures import FailureKind
from wire_protocol.http import (
    Body,
    ClosingBody,
    FetchError,
    Headers,
    Request,
    Response,
    close_body,
    host_of,
    origin_of,
    split_url,
)

type Vet = Callable[[str, str], Awaitable[bool | None]]
"""Says whether a device's block lists let a host through on a site's page. None if the device cannot be asked."""

_HEAD_BYTES = 200
_OTHER_SITES_S = 6
"""How long another site may take to answer. A page is not parsed any further while it waits for a script."""


class File(NamedTuple):
    headers: Headers
    body: bytes


class Loads:
    """The network of one render. It keeps the files that come, for as long as the page is being made."""

    def __init__(self, page: Request, fetch: Fetcher, vet: Vet) -> None:
        self.files: dict[str, File] = {}
        self.set_cookies: list[str] = []
        """What the page's own origin set meanwhile. A form may need it, or a sign-in may have been renewed."""
        self.has_read_data = self.has_read_secrets = False
        """Whether its scripts fetched anything of the site's, and anything that is `no-store`."""
        self._page, self._fetch, self._vet = page, fetch, vet

    async def is_allowed(self, url: str, destination: str) -> bool:
        if (host := host_of(url)) == host_of(self._page.url):
            return True
        is_allowed = await self._vet(host, site_of(self._page.url))
        # A page is unreadable without its styles, and they neither run nor track.
        return destination == "style" if is_allowed is None else is_allowed

    async def fetch(self, request: Request) -> Response:
        if not await self.is_allowed(request.url, destination_of(request)):
            raise FetchError(FailureKind.HTTP_REQUEST_DENIED, "It is blocked.", sent=False)
        is_own = origin_of(request.url) == origin_of(self._page.url)
        if is_own:
            password = request.headers.get("authorization") or self._page.headers.get("authorization")
            headers = request.headers.with_value("Authorization", password)
            request = replace(request, headers=headers, connection_sign_in=self._page.connection_sign_in)
        response = await self._fetch_in_time(request)
        if is_own:
            self.set_cookies += [
                _with_path(line, request.url) for line in response.headers.get_all("set-cookie")
            ]
        if response.status != 200 or request.method != "GET":
            return response
        if destination_of(request) == "empty" and site_of(request.url) == site_of(self._page.url):
            self.has_read_data = True
            self.has_read_secrets |= rules.is_no_store(Headers(), response.headers)
        body = ClosingBody(self._kept(request.url, response), lambda: close_body(response.body))
        return Response(response.status, response.headers, body)

    def full_bytes(self, page: bytes) -> int:
        """About what the full page would cost, from a quick coding of all that it loaded."""
        files = [File(Headers(), page), *self.files.values()]
        return sum(_HEAD_BYTES + _weight_of(file) for file in files)

    async def _fetch_in_time(self, request: Request) -> Response:
        is_awaited = destination_of(request) in ("script", "style")
        if not is_awaited or site_of(request.url) == site_of(self._page.url):
            return await self._fetch(request)
        try:
            return await asyncio.wait_for(self._fetch(request), _OTHER_SITES_S)
        except TimeoutError:
            raise FetchError(FailureKind.HTTP_RESPONSE_TIMEOUT, "It did not answer in time.") from None

    async def _kept(self, url: str, response: Response) -> Body:
        chunks = []
        async for chunk in response.body:
            chunks.append(chunk)
            yield chunk
        self.files[url] = File(response.headers, b"".join(chunks))


def _weight_of(file: File) -> int:
    size = len(zstd.encode(file.body, (), 1))
    # The link's coders beat this one by about a quarter, and a reduced picture is about a third of its original.
    return size // 3 if file.headers.media_type.startswith("image/") else size * 3 // 4


def _with_path(line: str, url: str) -> str:
    """A cookie's default path comes from its request, and it is about to be set by another's reply."""
    if any(part.strip().lower().startswith("path=/") for part in line.split(";")[1:]):
        return line
    return f"{line}; Path={split_url(url)[2].partition('?')[0].rpartition('/')[0] or '/'}"
