"""Responses to and from WARC records (ISO 28500). These functions block, so they run in threads."""

import mmap
import re
import time
import zlib
from collections.abc import Callable, Generator
from datetime import UTC, datetime
from http.client import responses as reasons
from typing import Any, BinaryIO

from warcio.archiveiterator import WARCIterator
from warcio.bufferedreaders import BufferedReader
from warcio.exceptions import ArchiveLoadFailed
from warcio.statusandheaders import StatusAndHeaders, StatusAndHeadersParserException
from warcio.warcwriter import WARCWriter

from hypertext.urls import Base
from web_cache.drafts import Draft
from web_cache.responses import Saved, storable_fields
from wire_protocol.http import Headers

MAX_RECORD_BYTES = 2 * 1024**3
_SIGNED_IN = "Artour-Signed-In"
_DAMAGE = (ArchiveLoadFailed, StatusAndHeadersParserException, ValueError, EOFError, zlib.error)
_FIELD_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_GZIP_START, _PLAIN_START = b"\x1f\x8b\x08", b"WARC/1."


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


def read_responses(file: BinaryIO, new_draft: Callable[[], Draft]) -> Generator[tuple[Saved, Draft] | str]:
    """Each good response with its body, and a sentence for each record that is not. It reads on after damage."""
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as whole:
        marks = (_GZIP_START, _PLAIN_START)
        mark = min(marks, key=lambda each: whole.find(each) % (len(whole) + 1))
        at = 0
        while at >= 0:
            file.seek(at)
            records, url = WARCIterator(file, check_digests=True), ""
            try:
                for record in records:
                    at, url = records.offset, record.rec_headers.get_header("WARC-Target-URI") or ""
                    if found := _read(record, records, new_draft):
                        yield found
                    at, url = records.offset, ""
                # A record that is cut off in its head ends the iteration with no error.
                if whole[at : at + 64].strip():
                    raise ValueError
                return
            except _DAMAGE:
                yield f"The record at byte {at:,}{f' ({url})' if url else ''} is damaged."
            at = whole.find(mark, at + 1)


def _read(record: Any, records: Any, new_draft: Callable[[], Draft]) -> tuple[Saved, Draft] | str | None:
    about = record.rec_headers
    url = Base("https://invalid").resolve(about.get_header("WARC-Target-URI") or "")
    is_web = url and about.get_header("WARC-Target-URI").lower().startswith("http")
    if record.rec_type not in ("response", "resource") or not url or not is_web:
        records.read_to_end()
        return None
    status, headers = _head_of(record)
    draft = new_draft()
    try:
        body = record.content_stream()
        while draft.size <= MAX_RECORD_BYTES and (chunk := body.read(256 * 1024)):
            draft.write(chunk)
        records.read_to_end()
        if record.raw_stream.read(1) or record.raw_stream.limit or record.digest_checker.passed is False:
            raise ValueError
        received_at = min(
            datetime.fromisoformat(about.get_header("WARC-Date") or "").timestamp(), time.time()
        )
    except BaseException:
        draft.discard()
        raise
    if draft.size > MAX_RECORD_BYTES or about.get_header("WARC-Truncated"):
        draft.discard()
        return f"The record of {url} is {'too large' if draft.size > MAX_RECORD_BYTES else 'not whole'}."
    headers = headers.with_value("Content-Length", str(draft.size))
    is_personal = bool(about.get_header(_SIGNED_IN))
    # Anyone can write such a file, so what it holds is never taken for the site's word while there is a link.
    return Saved(
        url, status, headers, draft.name, draft.size, received_at, b"", is_personal, is_doubted=True
    ), draft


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
