"""Saved pages written straight into a CSI's database, since fetching thousands would take minutes."""

import json
import sqlite3
import time
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from artour_core.http_cache.responses import pack_headers
from wire_protocol.http import Headers, host_of
from wire_protocol.messages import name_of

SITES = 200
_OBJECTS_PER_PAGE = 10
_HEADERS = pack_headers(Headers([("content-type", "text/html")]))


def save_responses(file: Path, urls: Iterable[str]) -> None:
    """Each has its URL for a body, and counts as indexed."""
    with closing(sqlite3.connect(file, timeout=30)) as db, db:
        for url in urls:
            _save(db, url)
        db.execute("DELETE FROM unindexed")


def save_pages(file: Path, numbers: range) -> None:
    """Each is a page of the catalog, with nine embeds."""
    with closing(sqlite3.connect(file, timeout=30)) as db, db:
        for number in numbers:
            site = f"site{number % SITES}.test"
            url, *embeds = (f"http://{site}/saved/{number}/{n}" for n in range(_OBJECTS_PER_PAGE))
            for each in url, *embeds:
                _save(db, each)
            db.executemany(
                "INSERT INTO embeds (page_url, url) VALUES (?, ?)", [(url, each) for each in embeds]
            )
            facts = (
                name_of(url.encode()),
                time.time() - number,
                f"Saved {number}",
                json.dumps(embeds),
                _HEADERS,
            )
            db.execute(
                """INSERT INTO pages (url, site, name, saved_at, title, needs, fields, is_read)
                VALUES (?, ?, ?, ?, ?, ?, ?, 1)""",
                (url, site, *facts),
            )
        db.execute("DELETE FROM unindexed")


def _save(db: sqlite3.Connection, url: str) -> None:
    site, body, now = host_of(url), url.encode(), time.time()
    name = name_of(body)
    db.execute("INSERT INTO bodies VALUES (?, ?, ?, ?)", (name, len(body), site, now))
    db.execute("INSERT INTO contents VALUES (?, ?)", (name, body))
    db.execute(
        """INSERT INTO responses (url, variant, images, site, status, headers, name, size, received_at, is_personal)
        VALUES (?, x'', 'original', ?, 200, ?, ?, ?, ?, 0)""",
        (url, site, _HEADERS, name, len(body), now),
    )
