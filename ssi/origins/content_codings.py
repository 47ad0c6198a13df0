"""Takes content codings off a response, so that its body can be named, compared and coded for the link."""

import re
import zlib
from collections.abc import AsyncGenerator, Callable, Iterator
from functools import partial
from typing import Protocol

import brotli
import zstandard

from wire_protocol.http import Body, ClosingBody, FetchError, Headers, Response, close_body

_CHUNK_BYTES = 256 * 1024
_MAX_ZSTD_WINDOW_BYTES = 8 * 2**20  # RFC 9659
_TEXT = re.compile(r"^text/|(json|xml|javascript)$")
# All of these describe the coded bytes.
_OUTDATED = (
    "content-encoding",
    "content-length",
    "content-md5",
    "content-digest",
    "repr-digest",
    "accept-ranges",
)


class _Decoder(Protocol):
    @property
    def is_finished(self) -> bool: ...

    def feed(self, data: bytes) -> Iterator[bytes]: ...


class _Zlib:
    def __init__(self) -> None:
        self._start = b""
        self._inner: zlib._Decompress | None = None

    @property
    def is_finished(self) -> bool:
        return bool(self._inner and self._inner.eof)

    def feed(self, data: bytes) -> Iterator[bytes]:
        if not self._inner or self._inner.eof:
            data = self._start = self._start + data
            is_gzip = data.startswith(b"\x1f\x8b")
            if len(data) < 2 or (self._inner and not is_gzip):
                self._start = data[:2]
                return
            # As browsers do, take "deflate" with or without the zlib wrapper that RFC 9110 asks for.
            is_wrapped = is_gzip or (data[0] & 15 == 8 and int.from_bytes(data[:2]) % 31 == 0)
            self._inner, self._start = zlib.decompressobj(47 if is_wrapped else -15), b""
        while (chunk := self._inner.decompress(data, _CHUNK_BYTES)) or self._inner.unconsumed_tail:
            yield chunk
            if self._inner.eof:
                break
            data = self._inner.unconsumed_tail
        if self._inner.eof and self._inner.unused_data:
            yield from self.feed(self._inner.unused_data)


class _Brotli:
    def __init__(self) -> None:
        self._inner = brotli.Decompressor()

    @property
    def is_finished(self) -> bool:
        return bool(self._inner.is_finished())

    def feed(self, data: bytes) -> Iterator[bytes]:
        while chunk := self._inner.process(data, output_buffer_limit=_CHUNK_BYTES):
            yield chunk
            data = b""


class _Zstd:
    # The library bounds no output, but this much input can grow to 16 MiB at most.
    _STEP_BYTES = 512

    def __init__(self) -> None:
        self._frames = zstandard.ZstdDecompressor(max_window_size=_MAX_ZSTD_WINDOW_BYTES)
        self._inner = self._frames.decompressobj()

    @property
    def is_finished(self) -> bool:
        return self._inner.eof

    def feed(self, data: bytes) -> Iterator[bytes]:
        for at in range(0, len(data), self._STEP_BYTES):
            step = data[at : at + self._STEP_BYTES]
            while step:
                if self._inner.eof:
                    self._inner = self._frames.decompressobj()
                yield self._inner.decompress(step)
                step = self._inner.unused_data


_DECODERS: dict[str, Callable[[], _Decoder]] = {
    "gzip": _Zlib,
    "x-gzip": _Zlib,
    "deflate": _Zlib,
    "br": _Brotli,
    "zstd": _Zstd,
}


def decoded(request: Headers, response: Response) -> Response:
    """A range of coded bytes, or a coding that is not known, passes unchanged."""
    codings = response.headers.tokens("content-encoding")
    if not 0 < len(codings) <= 4 or response.status == 206 or not set(codings) <= {*_DECODERS, "identity"}:
        return response
    if not _is_asked_for(request, codings) and not _TEXT.search(response.headers.media_type):
        # As with a .tar.gz that its server labels gzip: pip, wget and curl save such bytes as they come.
        return response
    body = response.body
    for coding in reversed(codings):
        if coding != "identity":
            body = ClosingBody(_decode(body, coding), partial(close_body, body))
    return Response(response.status, response.headers.without(*_OUTDATED), body)


def _is_asked_for(request: Headers, codings: list[str]) -> bool:
    accepted = {token.partition(";")[0].strip() for token in request.tokens("accept-encoding")}
    return "*" in accepted or {coding.removeprefix("x-") for coding in codings} <= {*accepted, "identity"}


async def _decode(body: Body, coding: str) -> AsyncGenerator[bytes]:
    decoder, is_empty = _DECODERS[coding](), True
    try:
        async for data in body:
            is_empty = False
            for chunk in decoder.feed(data):
                if chunk:
                    yield chunk
    except (zlib.error, brotli.error, zstandard.ZstdError):
        raise FetchError("http_response_content_coding", f"The site sent damaged {coding} data.") from None
    if not is_empty and not decoder.is_finished:
        raise FetchError("http_response_incomplete", "The site's reply ended early. Try again.")
