"""The answers to GETs that an archive holds, each with its whole and decoded body.

Recorders differ from the standard and from each other, so artour reads records itself. A record is sound if its
gzip checksum holds, or any digest does: of the block, or of the payload at any stage of decoding. A revisit's
original is sought by record id, digest, and address with date: anywhere in the file, and then among the pages on
board.
"""

import io
import re
import time
from collections.abc import Callable, Generator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from itertools import chain
from typing import IO

from artour_core.http_cache.responses import Saved, storable_fields
from artour_core.hypertext.document import with_sniffed_type
from artour_core.hypertext.urls import absolute_url
from artour_core.storage.drafts import Draft
from csi.packages.archives.payloads import (
    Unusable,
    chunks_of,
    has_digest,
    read_head,
    stages_of,
    unknown_codings,
)
from csi.packages.archives.records import NewFile, Record, Span, address_in, damaged, digest_in, records_in
from csi.packages.archives.writing import SIGNED_IN
from wire_protocol.http import Headers

_OTHER_METHOD = re.compile(rb"\s*(?!GET |HTTP)[A-Z]+ \S")
_NOTHING = Span(io.BytesIO(), 0, 0)


@dataclass
class Capture:
    """A response with its body."""

    saved: Saved
    draft: Draft
    keys: list[object]
    """By any of which a revisit may name it."""
    answers_get: bool = True


@dataclass
class Revisit:
    """A response whose body is that of another capture, which may come later or be in another file."""

    saved: Saved
    """Its status is 304 if it has no head of its own."""
    keys: list[object]
    """The surest comes first."""
    original_url: str
    original_at: float | None
    digest: tuple[str, bytes] | None
    answers_get: bool = True

    def with_body_of(self, original: Saved) -> Saved:
        own = original if self.saved.status == 304 else self.saved
        headers = own.headers.with_value("Content-Encoding", original.headers.get("content-encoding"))
        headers = headers.with_value("Content-Length", str(original.size))
        return replace(self.saved, status=own.status, headers=headers, name=original.name, size=original.size)


type Found = Capture | Revisit | str


def read_responses(file: IO[bytes], new_draft: Callable[[], Draft], new_file: NewFile) -> Generator[Found]:
    """Each response, and a sentence for each record that cannot be used."""
    # A request's record comes just before its response's or just after it, so each response is held back a turn.
    held: tuple[Found | None, set[str]] = None, set()
    other_methods: set[str] = set()
    for record in chain(records_in(file, new_file), [""]):
        found: Found | None = record if isinstance(record, str) else None
        ids = set() if isinstance(record, str) else _ids_of(record)
        if isinstance(record, Record) and record.fields.get("warc-type").lower() == "request":
            other_methods |= ids if _OTHER_METHOD.match(record.block.readline()) else set()
        elif isinstance(record, Record):
            found = _read(record, new_draft, new_file)
        if isinstance(held[0], Capture | Revisit):
            held[0].answers_get = not held[1] & other_methods
        if held[0] and not (isinstance(held[0], _Lacking) and held[1] & other_methods):
            yield held[0]
        held = found, ids


class _Lacking(str):
    """Says that a response has no whole body, which is no fault in the answer to a HEAD."""


def _ids_of(record: Record) -> set[str]:
    """Its own, and that of the other half of its exchange."""
    return {*record.fields.get_all("warc-record-id"), *record.fields.get_all("warc-concurrent-to")}


def _read(record: Record, new_draft: Callable[[], Draft], new_file: NewFile) -> Found | None:
    kind, url = record.fields.get("warc-type").lower(), absolute_url(record.target)
    try:
        if not kind or (kind in ("response", "revisit") and not record.target):
            raise ValueError
        if url and kind == "revisit":
            return _revisit(record, url, new_draft)
        if url and kind in ("response", "resource"):
            with ExitStack() as files:
                return _capture(record, url, new_draft, partial(stages_of, new_file=new_file, files=files))
    except Unusable as error:
        return _Lacking(f"The record of {url} {error}.")
    except ValueError:
        if record.likely_end:
            block = Span(record.block.file, record.block.at, record.likely_end)
            mended = _read(
                replace(record, block=block, likely_end=None, needs_digest=True), new_draft, new_file
            )
            if isinstance(mended, Capture):
                return mended
        record.is_damaged = True
        return damaged(record.place, record.target)
    return None


def _capture(
    record: Record, url: str, new_draft: Callable[[], Draft], decode: Callable[[Span, Headers], list[Span]]
) -> Capture:
    about, payload = record.fields, record.block.rest()
    is_http = about.get("warc-type").lower() == "response" or about.media_type == "application/http"
    stated_type = about.get("content-type") if "/" in about.media_type.replace("application/http", "") else ""
    status, headers = (is_http and read_head(payload)) or (
        200,
        Headers().with_value("Content-Type", stated_type),
    )
    try:
        stages = decode(payload, headers)
    except Unusable:
        _check(record, [payload])
        raise
    _check(record, stages)
    size = stages[-1].end - stages[-1].at
    is_coded = "content-encoding" in headers or "transfer-encoding" in headers
    is_short = status in (200, 203) and not is_coded and size < (headers.content_length or 0)
    if is_short or (status < 300 and ("warc-truncated" in about or "warc-segment-number" in about)):
        raise Unusable("is not whole")
    if status == 203 or (status == 206 and headers.get("content-range") == f"bytes 0-{size - 1}/{size}"):
        # A browser asks for a film or a sound as a range, even when that is all of it.
        status, headers = 200, headers.without("content-range")
    draft = new_draft()
    try:
        for chunk in chunks_of(stages[-1]):
            if not draft.size:
                headers = with_sniffed_type(headers, chunk)
            draft.write(chunk)
        if draft.size != size:
            raise ValueError
    except BaseException:
        draft.discard()
        raise
    saved = _saved(record, url, status, headers, draft)
    keys = [about.get("warc-record-id"), _digest_key(about), (url, _time_in(about.get("warc-date")))]
    return Capture(saved, draft, [*filter(None, keys), *[url] * (status == 200)])


def _check(record: Record, stages: list[Span]) -> None:
    """Writers disagree on which stage of the payload has the digest, so any will do. Raises ValueError."""
    if record.is_vouched_for:
        return
    of_block, of_payload = (
        digest_in(record.fields.get(f"warc-{part}-digest")) for part in ("block", "payload")
    )
    claims = [(record.block, of_block), *((stage, of_payload) for stage in stages)]
    if (of_block or of_payload or record.needs_digest) and not any(
        digest and has_digest(span, digest) for span, digest in claims
    ):
        raise ValueError


def _revisit(record: Record, url: str, new_draft: Callable[[], Draft]) -> Capture | Revisit:
    about = record.fields
    status, headers = read_head(record.block.rest()) or (304, Headers())
    digest, empty = digest_in(about.get("warc-payload-digest")), new_draft()
    saved = _saved(record, url, status, headers, empty)
    if status != 304 and (
        ("location" in headers and status >= 300) or (digest and has_digest(_NOTHING, digest))
    ):
        return Capture(saved, empty, [])
    original_url = absolute_url(address_in(about.get("warc-refers-to-target-uri"))) or url
    original_at = _time_in(about.get("warc-refers-to-date"))
    # The digest of a reply that says "not modified" is often that of its own empty body.
    is_unmodified = "server-not-modified" in about.get("warc-profile")
    by_digest = None if digest and has_digest(_NOTHING, digest) else _digest_key(about)
    keys = [
        about.get("warc-refers-to"),
        by_digest,
        (original_url, original_at),
        is_unmodified and original_url,
    ]
    return Revisit(saved, list(filter(None, keys)), original_url, original_at, digest)


def _digest_key(about: Headers) -> object:
    label = about.get("warc-payload-digest")
    return digest_in(label) or label


def _saved(record: Record, url: str, status: int, headers: Headers, body: Draft) -> Saved:
    headers = headers.with_value("Content-Encoding", ", ".join(unknown_codings(headers)))
    headers = storable_fields(headers.end_to_end()).with_value("Content-Length", str(body.size))
    received_at = min(_time_in(record.fields.get("warc-date")) or 0, time.time())
    # Anyone can write such a file, so what it holds is never taken for the site's word while there is a link.
    is_personal = SIGNED_IN.lower() in record.fields
    return Saved(url, status, headers, body.name, body.size, received_at, b"", is_personal, is_doubted=True)


def _time_in(text: str) -> float | None:
    """To the second, from a date of WARC or of ARC."""
    with suppress(ValueError, OverflowError):
        is_arc = text.isdecimal()
        moment = (
            datetime.strptime(text[:14].ljust(14, "0"), "%Y%m%d%H%M%S")
            if is_arc
            else datetime.fromisoformat(text)
        )
        return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    return None
