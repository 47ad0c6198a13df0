"""Takes content codings off a response, so that its body can be named, compared and coded for the link."""

import asyncio
import re
import zlib
from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import brotli
import zstandard

from wire_protocol.failures import FailureKind
from wire_protocol.http import Body, ClosingBody, FetchError, Headers, Response, close_body

# One pass of gzip gains at most 1,032 times, whatever it is given.
MAX_EXPANSION = 2000
FREELY_EXPANDED_BYTES = 64 * 2**20
MAX_CODINGS = 4
_CHUNK_BYTES = 256 * 1024
_MAX_ZSTD_WINDOW_BYTES = 8 * 2**20  # RFC 9659
_GZIP_MARK = b"\x1f\x8b"
_GZIP_TRAILER_BYTES = 8
_MAX_GZIP_HEADER_BYTES = 128 * 1024
_FLUSH_MARK = b"\0\0\xff\xff"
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


@dataclass(frozen=True)
class Leniency:
    """A browser reads a coded body up to the end of its data, and asks nothing of what should follow that."""

    is_framed: bool
    """Whether HTTP itself marks the body's end, so that a connection that is cut cannot pass for it."""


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
        while data:
            data = yield from self._feed_member(data)

    def _feed_member(self, data: bytes) -> Generator[bytes, None, bytes]:
        """Returns what follows the member's end."""
        if not self._inner or self._inner.eof:
            data = self._start = self._start + data
            is_gzip = data.startswith(_GZIP_MARK)
            if len(data) < 2 or (self._inner and not is_gzip):
                self._start = data[:2]
                return b""
            is_wrapped = is_gzip or _has_zlib_header(data)
            self._inner, self._start = zlib.decompressobj(47 if is_wrapped else -15), b""
        return (yield from _inflate(self._inner, data))


class _LenientZlib:
    """Goes by the deflate data alone, whatever has become of the checksum and the length after it."""

    def __init__(self) -> None:
        self._held = b""
        self._inner: zlib._Decompress | None = None
        self._has_garbage = False

    @property
    def is_finished(self) -> bool:
        return bool(self._inner and self._inner.eof)

    def feed(self, data: bytes) -> Iterator[bytes]:
        while data and not self._has_garbage:
            if not self._inner or self._inner.eof:
                data = self._begin_member(self._held + data)
            if self._inner and not self._inner.eof:
                data = yield from _inflate(self._inner, data)

    def _begin_member(self, data: bytes) -> bytes:
        """Returns what follows the header, once all of that has come."""
        member = data[_GZIP_TRAILER_BYTES:] if self._inner else data
        self._held, start = data, None
        if member.startswith(_GZIP_MARK):
            start = _after_gzip_header(member)
        elif len(member) >= 2:
            self._has_garbage = self._inner is not None
            start = None if self._inner else 2 if _has_zlib_header(member) else 0
        if start is None:
            if len(data) > _MAX_GZIP_HEADER_BYTES and not self._has_garbage:
                raise zlib.error
            return b""
        self._inner, self._held = zlib.decompressobj(-15), b""
        return member[start:]


def _after_gzip_header(member: bytes) -> int | None:
    """RFC 1952 section 2.3. None until more has come."""
    flags, end = member[3] if len(member) > 3 else 0, 10
    if flags & 4:
        end += 2 + int.from_bytes(member[end : end + 2], "little")
    for is_there in flags & 8, flags & 16:
        if is_there and not (end := member.find(0, end) + 1):
            return None
    end += flags & 2
    return end if end <= len(member) else None


def _has_zlib_header(data: bytes) -> bool:
    """Browsers take "deflate" with or without the wrapper that RFC 9110 asks for."""
    return data[0] & 15 == 8 and int.from_bytes(data[:2]) % 31 == 0


def _inflate(inner: "zlib._Decompress", data: bytes) -> Generator[bytes, None, bytes]:
    """Returns what follows the end of the deflate data."""
    while (chunk := inner.decompress(data, _CHUNK_BYTES)) or inner.unconsumed_tail:
        yield chunk
        if inner.eof:
            break
        data = inner.unconsumed_tail
    return inner.unused_data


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


class _LenientBrotli(_Brotli):
    """Lets a few bytes follow the data. The library fails on any that it is given, so the last go in one by one."""

    _SINGLE_BYTES = 8

    def feed(self, data: bytes) -> Iterator[bytes]:
        bulk, last = data[: -self._SINGLE_BYTES], data[-self._SINGLE_BYTES :]
        for piece in bulk, *(bytes([byte]) for byte in last):
            if not self.is_finished:
                yield from super().feed(piece)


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
_LENIENT: dict[object, Callable[[], _Decoder]] = {_Zlib: _LenientZlib, _Brotli: _LenientBrotli}


class _Expansion:
    """Bounds the work of all of a body's codings together by the bytes that the site has sent."""

    def __init__(self) -> None:
        self._room_bytes = FREELY_EXPANDED_BYTES

    def note_sent(self, size: int) -> None:
        self._room_bytes += size * MAX_EXPANSION

    def note_decoded(self, size: int) -> None:
        self._room_bytes -= size
        if self._room_bytes < 0:
            message = (
                f"The site's reply unpacks to over {MAX_EXPANSION:,} times its size, which is the limit."
            )
            raise FetchError(FailureKind.HTTP_RESPONSE_CONTENT_CODING, message)


def decoded(request: Headers, response: Response, leniency: Leniency | None = None) -> Response:
    """A range of coded bytes, or a coding that is not known, passes unchanged."""
    codings = response.headers.tokens("content-encoding")
    if (
        not 0 < len(codings) <= MAX_CODINGS
        or response.status == 206
        or not set(codings) <= {*_DECODERS, "identity"}
    ):
        return response
    if not _is_asked_for(request, codings) and not _TEXT.search(response.headers.media_type):
        # As with a .tar.gz that its server labels gzip: pip, wget and curl save such bytes as they come.
        return response
    body, expansion = response.body, _Expansion()
    for coding in reversed(codings):
        if coding != "identity":
            chunks = _decode(body, coding, expansion, leniency, is_outermost=body is response.body)
            body = ClosingBody(chunks, partial(close_body, body))
    return Response(response.status, response.headers.without(*_OUTDATED), body)


def _is_asked_for(request: Headers, codings: list[str]) -> bool:
    accepted = {token.partition(";")[0].strip() for token in request.tokens("accept-encoding")}
    return "*" in accepted or {coding.removeprefix("x-") for coding in codings} <= {*accepted, "identity"}


async def _decode(
    body: Body, coding: str, expansion: _Expansion, leniency: Leniency | None, *, is_outermost: bool
) -> AsyncGenerator[bytes]:
    kind, tail = _DECODERS[coding], b""
    decoder = (_LENIENT.get(kind, kind) if leniency else kind)()
    try:
        async for data in body:
            tail = (tail + data[-len(_FLUSH_MARK) :])[-len(_FLUSH_MARK) :]
            if is_outermost:
                expansion.note_sent(len(data))
            for chunk in decoder.feed(data):
                expansion.note_decoded(len(chunk))
                if chunk:
                    yield chunk
                if len(chunk) >= _CHUNK_BYTES:
                    # More can follow with no wait for the site, and other requests must have their turn.
                    await asyncio.sleep(0)
    except FetchError as error:
        # Coded data marks its own end, so a fault in HTTP's framing after that has cost nothing.
        is_harmless = error.kind is FailureKind.HTTP_RESPONSE_INCOMPLETE and decoder.is_finished
        if not (leniency and is_harmless):
            raise
    except (zlib.error, brotli.error, zstandard.ZstdError):
        raise FetchError(
            FailureKind.HTTP_RESPONSE_CONTENT_CODING, f"The site sent damaged {coding} data."
        ) from None
    # Some servers flush their coder after the last byte, and forget to close it.
    is_flushed = leniency and leniency.is_framed and kind is _Zlib and tail == _FLUSH_MARK
    if tail and not decoder.is_finished and not is_flushed:
        raise FetchError(FailureKind.HTTP_RESPONSE_INCOMPLETE, "The site's reply ended early. Try again.")
