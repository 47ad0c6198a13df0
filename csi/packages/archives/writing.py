"""Responses as WARC records, each gzipped by itself."""

from datetime import UTC, datetime
from http.client import responses as reasons
from typing import BinaryIO

from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from artour_core.http_cache.responses import Saved

SIGNED_IN = "Artour-Signed-In"


class _ExactHead(StatusAndHeaders):  # type: ignore[misc]
    """Keeps the bytes of each field as the site sent them, where warcio would escape those outside ASCII."""

    def to_ascii_bytes(self, filter_func: object = None) -> bytes:
        return f"{self.to_str(filter_func)}\r\n".encode("latin-1")


def write_info(file: BinaryIO, name: str) -> None:
    writer = WARCWriter(file, warc_version="1.1")
    writer.write_record(writer.create_warcinfo_record("", {"software": "artour", "isPartOf": name}))


def write_response(file: BinaryIO, saved: Saved, body: BinaryIO) -> None:
    fields = saved.headers.end_to_end().with_value("Content-Length", str(saved.size))
    head = _ExactHead(f"{saved.status} {reasons.get(saved.status, 'Status')}", list(fields), "HTTP/1.1")
    about = {"WARC-Date": datetime.fromtimestamp(saved.received_at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")}
    about |= {SIGNED_IN: "yes"} if saved.is_personal else {}
    writer = WARCWriter(file, warc_version="1.1")
    writer.write_record(
        writer.create_warc_record(
            saved.url, "response", body, saved.size, warc_headers_dict=about, http_headers=head
        )
    )
