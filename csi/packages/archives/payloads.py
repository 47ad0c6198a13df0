"""A record's HTTP message, as its browser would have read it.

Recorders that sit in a browser store the body decoded and leave the fields that say it is not. So a coding is undone
only where the bytes show that it is there.
"""

import hashlib
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import IO

import brotli
import zstandard

from csi.packages.archives.records import CHUNK_BYTES, NewFile, Span, read_fields
from wire_protocol.http import Headers

MAX_BODY_BYTES = 2 * 1024**3
_STATUS_LINE = re.compile(rb"\s*HTTP\S*\s+(\d{3})")
_CHUNK_HEAD = re.compile(rb"([0-9a-fA-F]{1,16})[ \t]*(;.*)?\r\n")
_MARKS = {"gzip": re.compile(b"\x1f\x8b"), "zstd": re.compile(rb"\x28\xb5\x2f\xfd"), "chunked": _CHUNK_HEAD}
_FAILURES = (zlib.error, brotli.error, zstandard.ZstdError, EOFError)


class Unusable(Exception):
    """The record is as it was written, but has no whole body. The message ends a sentence."""


def read_head(block: Span) -> tuple[int, Headers] | None:
    """Leaves `block` at the body. None if it has no head, as in HTTP/0.9."""
    head = None
    while (not head or head[0] < 200) and (found := _STATUS_LINE.match(block.rest().readline())):
        block.readline()
        head = int(found[1]), read_fields(block)
    return head


def stages_of(payload: Span, headers: Headers, new_file: NewFile, files: ExitStack) -> list[Span]:
    """The payload as it was stored, and after each coding that is undone. Raises Unusable."""
    stages = [payload]
    for coding in reversed([*headers.tokens("content-encoding"), *headers.tokens("transfer-encoding")]):
        coding, stored = coding.removeprefix("x-"), stages[-1]
        start = stored.rest().read(1024)
        if not start or coding not in _DECODERS or (coding in _MARKS and not _MARKS[coding].match(start)):
            continue
        plain = files.enter_context(new_file())
        try:
            _copy(_DECODERS[coding](stored.rest()), plain)
        except _FAILURES as error:
            if coding in _MARKS or _is_binary(stored, error):
                raise Unusable("is not whole") from None
        else:
            stages.append(Span(plain, 0, plain.tell()))
    if stages[-1].end - stages[-1].at > MAX_BODY_BYTES:
        raise Unusable("is too large")
    return stages


def unknown_codings(headers: Headers) -> list[str]:
    """Those that stay, for the browser to undo."""
    named = headers.tokens("content-encoding")
    return [coding for coding in named if coding.removeprefix("x-") not in (*_DECODERS, "identity")]


def has_digest(span: Span, digest: tuple[str, bytes]) -> bool:
    hashed = hashlib.new(digest[0])
    for chunk in chunks_of(span):
        hashed.update(chunk)
    return hashed.digest() == digest[1]


def chunks_of(span: Span) -> Iterator[bytes]:
    rest = span.rest()
    while chunk := rest.read(CHUNK_BYTES):
        yield chunk


def _is_binary(span: Span, error: Exception) -> bool:
    """Brotli and deflate have no mark, and text can pass for the start of either."""
    return isinstance(error, EOFError) and bool(re.search(rb"[\x00-\x08]", span.rest().read(4096)))


def _copy(chunks: Iterator[bytes], file: IO[bytes]) -> None:
    for chunk in chunks:
        file.write(chunk)
        if file.tell() > MAX_BODY_BYTES:
            raise Unusable("is too large")


def _unchunked(span: Span) -> Iterator[bytes]:
    while found := _CHUNK_HEAD.fullmatch(span.readline()):
        if not (size := int(found[1], 16)):
            return
        yield from chunks_of(Span(span.file, span.at, min(span.at + size, span.end)))
        span.at = min(span.at + size, span.end)
        span.readline(2)
    raise EOFError


def _inflated(span: Span) -> Iterator[bytes]:
    start = span.rest().read(2)
    is_wrapped = _MARKS["gzip"].match(start) or (start[0] & 15 == 8 and int.from_bytes(start) % 31 == 0)
    decoder = zlib.decompressobj(47 if is_wrapped else -15)
    while not decoder.eof and (data := decoder.unconsumed_tail or span.read(CHUNK_BYTES)):
        yield decoder.decompress(data, CHUNK_BYTES)
    yield decoder.flush()
    if not decoder.eof:
        raise EOFError


def _unbrotlied(span: Span) -> Iterator[bytes]:
    decoder = brotli.Decompressor()
    for data in chunks_of(span):
        while chunk := decoder.process(data, output_buffer_limit=CHUNK_BYTES):
            yield chunk
            data = b""
    if not decoder.is_finished():
        raise EOFError


def _unzstded(span: Span) -> Iterator[bytes]:
    decoder = zstandard.ZstdDecompressor().decompressobj()
    # The library bounds no output, but this much input can grow to 16 MiB at most.
    while not decoder.eof and (data := span.read(512)):
        yield decoder.decompress(data)
    if not decoder.eof:
        raise EOFError


_DECODERS: dict[str, Callable[[Span], Iterator[bytes]]] = {
    "chunked": _unchunked,
    "gzip": _inflated,
    "deflate": _inflated,
    "br": _unbrotlied,
    "zstd": _unzstded,
}
