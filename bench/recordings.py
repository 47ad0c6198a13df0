"""Recorded sites: WARC files that each hold one visit, and a server that replays them.

A file's `warcinfo` record gives the visit's address as `start: URL`. Without one, it is the first page in the file.
Run as a module, this serves the files that are named after the port, on loopback.
"""

import sys
from dataclasses import dataclass, field
from difflib import get_close_matches
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from warcio import ArchiveIterator

# nginx codes and frames each reply anew, and a browser must not be sent off to HTTP/3.
_OF_THE_TRANSFER = ("content-length", "content-encoding", "transfer-encoding", "connection", "alt-svc")


class Reply(NamedTuple):
    status: int
    fields: list[tuple[str, str]]
    body: bytes


@dataclass
class Recording:
    name: str
    start: str = ""
    replies: dict[str, dict[str, Reply]] = field(default_factory=dict)
    """By host and path, and then by query."""

    @classmethod
    def read(cls, file: Path) -> "Recording":
        recording = cls(file.name.partition(".")[0])
        with file.open("rb") as stream:
            for record in ArchiveIterator(stream):
                body, head = record.content_stream().read(), record.http_headers
                if record.rec_type == "warcinfo":
                    facts = dict(line.partition(": ")[::2] for line in body.decode().splitlines())
                    recording.start = facts.get("start", recording.start)
                elif record.rec_type == "response" and head:
                    fields = [pair for pair in head.headers if pair[0].lower() not in _OF_THE_TRANSFER]
                    url, status = record.rec_headers["WARC-Target-URI"], int(head.get_statuscode())
                    place, _, query = url.partition("://")[2].partition("?")
                    recording.replies.setdefault(place, {}).setdefault(query, Reply(status, fields, body))
                    if (
                        not recording.start
                        and status == 200
                        and "html" in head.get_header("content-type", "")
                    ):
                        recording.start = url
        return recording

    @property
    def hosts(self) -> set[str]:
        return {host for place in self.replies if (host := urlsplit(f"//{place}").hostname)}

    def reply_to(self, address: str) -> Reply | None:
        """`address` has no scheme. Scripts put the time or a random number in a query, so the nearest one will do."""
        place, _, query = address.partition("?")
        replies = self.replies.get(place, {})
        return next((replies[each] for each in get_close_matches(query, replies, n=1, cutoff=0)), None)


def files_in(folder: Path | None) -> list[Path]:
    """The recordings in a folder, or in its folder `sites`."""
    patterns = "*.warc", "*.warc.gz", "sites/*.warc", "sites/*.warc.gz"
    return sorted(file for pattern in patterns for file in folder.glob(pattern)) if folder else []


class _Replay(BaseHTTPRequestHandler):
    recordings: list[Recording]

    def do_GET(self) -> None:
        address = self.headers["Host"] + self.path
        place, _, query = address.partition("?")
        exact = sorted(self.recordings, key=lambda each: query not in each.replies.get(place, {}))
        reply = next(filter(None, (each.reply_to(address) for each in exact)), Reply(404, [], b""))
        self.send_response_only(reply.status)
        for name, value in [*reply.fields, ("Content-Length", str(len(reply.body)))]:
            self.send_header(name, value.encode().decode("latin-1"))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(reply.body)

    do_HEAD = do_GET

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.do_GET()


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


if __name__ == "__main__":
    _Replay.recordings = [Recording.read(Path(name)) for name in sys.argv[2:]]
    _Server(("127.0.0.1", int(sys.argv[1])), _Replay).serve_forever()
