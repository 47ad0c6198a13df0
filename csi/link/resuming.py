"""Carries on with a live body that broke off, by asking the origin for the rest (RFC 9110 section 13.1.5).

A cut link needs none of this, since the conversation outlives it. This is for an SSI that was restarted, and for an
origin that hung up, as many do while a link is down. Queued downloads resume from the SSI's stored copy instead.

Two versions of a file are never joined. The rest must have the same strong validator, coding and size, and must begin
by repeating the last bytes that were passed on. Otherwise the body fails as it would have without this.
"""

import re
from collections.abc import AsyncGenerator
from dataclasses import replace
from typing import NamedTuple

from artour_core.http_cache import rules
from artour_core.http_cache.cache import Fetcher, is_endless
from wire_protocol.failures import FailureKind
from wire_protocol.http import (
    Body,
    ClosingBody,
    FetchError,
    Headers,
    Request,
    Response,
    close_body,
    parse_date,
)
from wire_protocol.messages import IMAGES_FIELD
from wire_protocol.streams import StreamLost

_REPEATED_BYTES = 256
# A date is strong only if the file could not have changed twice within it (RFC 9110 section 8.8.2.2).
_SETTLED_S = 60
_CONTENT_RANGE = re.compile(r"bytes ([0-9]{1,18})-([0-9]{1,18})/([0-9]{1,18})", re.IGNORECASE)


class _Extent(NamedTuple):
    """Where a body lies in its file. None is not known."""

    start: int
    stop: int | None
    file_bytes: int | None


def resumable(request: Request, response: Response, fetch: Fetcher) -> Body:
    """The response's body. If it breaks off, `fetch` is asked for the rest."""
    headers = response.headers
    is_as_at_origin = IMAGES_FIELD not in headers and not is_endless(headers)
    is_repeatable = request.method == "GET" and request.body is None
    if not (is_repeatable and is_as_at_origin and ("etag" in headers or "last-modified" in headers)):
        return response.body
    download = _Download(request, response, fetch)
    return ClosingBody(download.chunks(), download.close)


class _Download:
    """Passes on one response's body, and fetches the rest of it after each break."""

    def __init__(self, request: Request, response: Response, fetch: Fetcher) -> None:
        self._request, self._fetch = request, fetch
        self._status, self._headers, self._body = response.status, response.headers, response.body
        self._passed_bytes = 0
        self._tail = b""

    async def chunks(self) -> AsyncGenerator[bytes]:
        resumed_at = None
        while True:
            try:
                async for chunk in self._body:
                    self._passed_bytes += len(chunk)
                    self._tail = (self._tail + chunk[-_REPEATED_BYTES:])[-_REPEATED_BYTES:]
                    yield chunk
                return
            except FetchError as error:
                is_broken_off = (
                    isinstance(error, StreamLost) or error.kind is FailureKind.HTTP_RESPONSE_INCOMPLETE
                )
                has_advanced, resumed_at = self._passed_bytes != resumed_at, self._passed_bytes
                if not (is_broken_off and has_advanced and await self._resume()):
                    raise

    async def close(self) -> None:
        await close_body(self._body)

    async def _resume(self) -> bool:
        await self.close()
        first, validator_name = _extent_of(self._status, self._headers), _strong_validator(self._headers)
        if not first or not validator_name or "none" in self._headers.tokens("accept-ranges"):
            return False
        start = first.start + self._passed_bytes - len(self._tail)
        try:
            rest = await self._fetch(self._request_for(start, first.stop, validator_name))
        except FetchError:
            return False
        self._body = rest.body
        extent = _extent_of(rest.status, rest.headers) if rest.status == 206 else None
        if not extent or not extent.stop or not self._is_same_file(rest.headers, validator_name):
            return False
        checked = _after(self._tail, rest.body, extent.stop - start)
        self._body = ClosingBody(checked, lambda: close_body(rest.body))
        return extent == _Extent(
            start, first.stop or extent.file_bytes, first.file_bytes or extent.file_bytes
        )

    def _request_for(self, start: int, stop: int | None, validator_name: str) -> Request:
        headers = self._request.headers.without(*rules.CONDITIONALS, "range", "if-range").plus(
            ("Range", f"bytes={start}-{stop - 1 if stop else ''}"),
            ("If-Range", self._headers.get(validator_name)),
        )
        if rules.is_no_store(headers, self._headers):
            # Both ends then keep the rest off their disks, even if its own fields do not say so again.
            headers = headers.with_value("Cache-Control", "no-store")
        return replace(self._request, headers=headers)

    def _is_same_file(self, rest: Headers, validator_name: str) -> bool:
        # A 206 need not repeat Last-Modified, but must repeat ETag (RFC 9110 section 15.3.7).
        is_left_out = validator_name == "last-modified" and validator_name not in rest
        is_same_version = is_left_out or rest.get(validator_name) == self._headers.get(validator_name)
        return is_same_version and rest.tokens("content-encoding") == self._headers.tokens("content-encoding")


def _strong_validator(headers: Headers) -> str:
    """The name of the field that If-Range may repeat, if there is one."""
    if "etag" in headers:
        return "etag" if headers.get("etag").startswith('"') else ""
    sent_at, modified_at = (
        parse_date(headers.get("date")),
        parse_date(headers.get("last-modified")),
    )
    return "last-modified" if sent_at and modified_at and sent_at - modified_at >= _SETTLED_S else ""


def _extent_of(status: int, headers: Headers) -> _Extent | None:
    if status == 200:
        return _Extent(0, headers.content_length, headers.content_length)
    if status == 206 and (found := _CONTENT_RANGE.fullmatch(headers.get("content-range"))):
        return _Extent(int(found[1]), int(found[2]) + 1, int(found[3]))
    return None


async def _after(repeated: bytes, body: Body, size: int) -> AsyncGenerator[bytes]:
    """What follows `repeated` in a body that must start with it and have this size."""
    async for chunk in body:
        size -= len(chunk)
        if size < 0 or not repeated.startswith(chunk[: len(repeated)]):
            raise FetchError(
                FailureKind.HTTP_PROTOCOL_ERROR, "The file changed while it was arriving. Ask for it again."
            )
        news, repeated = chunk[len(repeated) :], repeated[len(chunk) :]
        if news:
            yield news
    if size:
        raise FetchError(FailureKind.HTTP_RESPONSE_INCOMPLETE, "The site's reply ended early. Try again.")
