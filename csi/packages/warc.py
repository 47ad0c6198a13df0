"""Responses to and from WARC records (ISO 28500). These functions block, so they run in threads."""

import re
import time
import zlib
from collections.abc import Callable, Generator
from dataclasses import dataclass
from datetime import UTC, datetime
from http.client import responses as reasons
from itertools import chain
from typing import Any, BinaryIO

from warcio.archiveiterator import WARCIterator
from warcio.bufferedreaders import BufferedReader
from warcio.exceptions import ArchiveLoadFailed
from warcio.statusandheaders import StatusAndHeaders, StatusAndHeadersParserException
from warcio.warcwriter import WARCWriter

from artour_core.http_cache.responses import Saved, storable_fields
from artour_core.hypertext.urls import absolute_url
from artour_core.storage.drafts import Draft
from wire_protocol.http import Headers

type Found = tuple[Saved, Draft]

MAX_RECORD_BYTES = 2 * 1024**3
_SIGNED_IN = "Artour-Signed-In"
_TARGET = "WARC-Target-URI"
# warcio raises the last two for a record whose address or length is lost, and for one whose length is absurd.
_DAMAGE = (
    ArchiveLoadFailed,
    StatusAndHeadersParserException,
    ValueError,
    EOFError,
    zlib.error,
    AttributeError,
    OverflowError,
)
_FIELD_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_GZIP_START, _PLAIN_START = b"\x1f\x8b\x08", rb"WARC/1\."
_CHUNK_BYTES = 256 * 1024
_MARK_BYTES = 8


def write_info(file: BinaryIO, name: str) -> None:
    writer = WARCWriter(file, warc_version="1.1")
    writer.write_record(writer.create_warcinfo_record("", {"software": "artour", "isPartOf": name}))


def write_response(file: BinaryIO, saved: Saved, body: BinaryIO) -> None:
    fields = saved.headers.end_to_end().with_value("Content-Length", str(saved.size))
    head = StatusAndHeaders(f"{saved.status} {reasons.get(saved.status, 'Status')}", list(fields), "HTTP/1.1")
    about = {"WARC-Date": datetime.fromtimestamp(saved.received_at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")}
    about |= {_SIGNED_IN: "yes"} if saved.is_personal else {}
    writer = WARCWriter(file, warc_version="1.1")
    writer.write_record(
        writer.create_warc_record(
            saved.url, "response", body, saved.size, warc_headers_dict=about, http_headers=head
        )
    )


def read_responses(file: BinaryIO, new_draft: Callable[[], Draft]) -> Generator[Found | str]:
    """Each good answer to a GET with its body, and a sentence for each record that is damaged."""
    # A request's record comes just before its response's or just after it, so each response is held back a turn.
    held: _Record | None = None
    unsafe_ids: set[str] = set()
    for record in chain(_Reader(file, new_draft).records(), [_Record(set())]):
        unsafe_ids = record.ids if record.is_unsafe else unsafe_ids
        if held and isinstance(held.content, tuple) and held.ids & unsafe_ids:
            held.content[1].discard()
        elif held and held.content:
            yield held.content
        held = record


@dataclass
class _Record:
    ids: set[str]
    """Its own, and that of the other half of its exchange."""
    content: Found | str | None = None
    is_unsafe: bool = False


class _Reader:
    """It never maps the file, since a memory stick that is pulled out would then kill the process."""

    def __init__(self, file: BinaryIO, new_draft: Callable[[], Draft]) -> None:
        self._file, self._new_draft = file, new_draft
        self._offsets_by_digest: dict[str, int] = {}

    def records(self) -> Generator[_Record]:
        """Reads on after damage, from the next thing that looks like the start of a record."""
        first = self._find(re.compile(_GZIP_START + b"|" + _PLAIN_START), 0)
        mark = re.compile(_GZIP_START if self._bytes_at(first or 0, 3) == _GZIP_START else _PLAIN_START)
        at: int | None = 0
        while at is not None:
            self._file.seek(at)
            records, url = WARCIterator(self._file, check_digests=True), ""
            try:
                for record in records:
                    at, url = max(at, records.offset), record.rec_headers.get_header(_TARGET) or ""
                    yield self._read(record, records, at)
                    at, url = max(at, records.offset), ""
                # A record that is cut off in its head ends the iteration with no error.
                if self._bytes_at(at, 64).strip():
                    raise ValueError
                return
            except _DAMAGE as error:
                if "non-chunked gzip" in str(error):
                    yield _Record(set(), "It was compressed as a whole. Unpack it with gunzip first.")
                    return
                yield _Record(set(), f"The record at byte {at:,}{f' ({url})' if url else ''} is damaged.")
            at = self._find(mark, at + 1)

    def _bytes_at(self, at: int, size: int) -> bytes:
        self._file.seek(at)
        return self._file.read(size)

    def _find(self, mark: re.Pattern[bytes], at: int) -> int | None:
        while chunk := self._bytes_at(at, _CHUNK_BYTES + _MARK_BYTES):
            if found := mark.search(chunk):
                return at + found.start()
            at += _CHUNK_BYTES
        return None

    def _read(self, record: Any, records: Any, at: int) -> _Record:
        if record.length is None:
            raise ValueError
        about = record.rec_headers.get_header
        ids = {about("WARC-Record-ID"), about("WARC-Concurrent-To")} - {None}
        target, digest = about(_TARGET) or "", about("WARC-Payload-Digest")
        url = absolute_url(target)
        if url and record.rec_type in ("response", "resource"):
            content = self._response(url, record, record, records)
            if digest and isinstance(content, tuple):
                self._offsets_by_digest[digest] = at
            return _Record(ids, content)
        records.read_to_end()
        if url and record.rec_type == "revisit":
            if digest not in self._offsets_by_digest:
                return _Record(ids, f"The record of {url} refers to a body that is not in this file.")
            resume_at = self._file.tell()
            self._file.seek(self._offsets_by_digest[digest])
            earlier = WARCIterator(self._file, check_digests=True)
            if not (source := next(earlier, None)):
                raise ValueError
            content = self._response(url, record, source, earlier)
            self._file.seek(resume_at)
            return _Record(ids, content)
        # In a request's first line, warcio calls the method the protocol.
        method = (
            record.http_headers.protocol if record.rec_type == "request" and record.http_headers else "GET"
        )
        return _Record(ids, is_unsafe=method != "GET")

    def _response(self, url: str, record: Any, source: Any, records: Any) -> Found | str:
        """The body is that of `source`, which `records` has just given."""
        about = record.rec_headers.get_header
        status, headers = _head_of(record if record.http_headers else source)
        received_at = min(datetime.fromisoformat(about("WARC-Date") or "").timestamp(), time.time())
        draft = self._new_draft()
        try:
            body = source.content_stream()
            while draft.size <= MAX_RECORD_BYTES and (chunk := body.read(_CHUNK_BYTES)):
                draft.write(chunk)
            records.read_to_end()
            if source.raw_stream.read(1) or source.raw_stream.limit or source.digest_checker.passed is False:
                raise ValueError
        except BaseException:
            draft.discard()
            raise
        if draft.size > MAX_RECORD_BYTES or source.rec_headers.get_header("WARC-Truncated"):
            draft.discard()
            return f"The record of {url} is {'too large' if draft.size > MAX_RECORD_BYTES else 'not whole'}."
        headers = headers.with_value("Content-Length", str(draft.size))
        # Anyone can write such a file, so what it holds is never taken for the site's word while there is a link.
        is_personal = bool(about(_SIGNED_IN))
        saved = Saved(
            url, status, headers, draft.name, draft.size, received_at, b"", is_personal, is_doubted=True
        )
        return saved, draft


def _head_of(record: Any) -> tuple[int, Headers]:
    if not (head := record.http_headers):
        return 200, Headers([("Content-Type", record.content_type or "application/octet-stream")])
    fields = Headers(
        (name, value.encode().decode("latin-1"))
        for name, value in head.headers
        if _FIELD_NAME.fullmatch(name) and value.isprintable()
    )
    if fields.get("content-encoding").lower() in BufferedReader.get_supported_decompressors():
        # warcio undoes these. Any other coding stays, for the browser to undo.
        fields = fields.without("content-encoding")
    return int(head.get_statuscode()), storable_fields(fields.end_to_end())
