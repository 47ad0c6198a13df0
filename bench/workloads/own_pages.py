"""The stand-in, the queue page and the cache page, with a full queue and a full cache.

The cache's rows are written straight into its database, since fetching so many would take minutes.
Each answer is timed from connecting to its last byte, and checked.
"""

import hashlib
import json
import sqlite3
import statistics
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

from artour import Client
from bench import origins
from bench.contenders import CSI_ADDRESS
from bench.link.profiles import LOCAL
from bench.machine import Failed
from bench.rig import Rig
from bench.workload import Figure, Workload
from web_cache.responses import pack_headers
from wire_protocol.http import Headers
from wire_protocol.messages import NAME_BYTES

ENTRIES = 10_000
PAGES = 10_000
OBJECTS_PER_PAGE = 10
SITES = 200
REPEATS = 21
NAVIGATION = {"Accept": "text/html", "Upgrade-Insecure-Requests": "1"}


def fill_cache(file: Path, pages: range) -> None:
    headers, now = pack_headers(Headers([("content-type", "text/html")])), time.time()
    with closing(sqlite3.connect(file, timeout=30)) as db, db:
        for page in pages:
            site = f"site{page % SITES}.test"
            urls = [f"http://{site}/saved/{page}/{n}" for n in range(OBJECTS_PER_PAGE)]
            names = [hashlib.sha256(url.encode()).digest()[:NAME_BYTES] for url in urls]
            for url, name in zip(urls, names, strict=True):
                db.execute("INSERT INTO bodies VALUES (?, ?, ?, ?)", (name, len(url), site, now))
                db.execute("INSERT INTO contents VALUES (?, ?)", (name, url.encode()))
                db.execute(
                    """INSERT INTO responses (url, variant, images, site, status, headers, name, size,
                    received_at, is_personal) VALUES (?, x'', 'original', ?, 200, ?, ?, ?, ?, 0)""",
                    (url, site, headers, name, len(url), now),
                )
            db.executemany(
                "INSERT INTO embeds (page_url, url) VALUES (?, ?)", [(urls[0], url) for url in urls[1:]]
            )
            db.execute(
                """INSERT INTO pages (url, site, name, saved_at, title, is_read, needs, fields)
                VALUES (?, ?, ?, ?, ?, 1, ?, ?)""",
                (urls[0], site, names[0], now - page, f"Saved {page}", json.dumps(urls[1:]), headers),
            )
        db.execute("DELETE FROM unindexed")


def get(url: str, status: int = 200) -> str:
    with closing(HTTPConnection(*CSI_ADDRESS, timeout=60)) as connection:
        connection.request("GET", url, headers=NAVIGATION)
        if (response := connection.getresponse()).status != status:
            raise Failed(f"{url} had the status {response.status}")
        return response.read().decode()


def median_ms(url: str, expected: str, status: int = 200) -> float:
    """`url` may hold {n}, which differs each time."""
    times_s = []
    for n in range(REPEATS):
        started_at = time.perf_counter()
        text = get(url.format(n=n), status)
        times_s.append(time.perf_counter() - started_at)
        if expected not in text:
            raise Failed(f"{url} did not show {expected!r}")
    return 1000 * statistics.median(times_s)


def run(rig: Rig) -> None:
    rig.serve(origins.files("site.test", rig.folder("site")))
    client = Client(rig.laptop.folder / "csi")
    client.link.set_mode(mode="offline")
    client.queue.add(urls=[f"http://site{n % SITES}.test/queued/{n}" for n in range(ENTRIES)])
    fill_cache(client.data.csi / "csi.db", range(PAGES))
    rig.measures |= {
        "queue_ms": median_ms("http://artour.web.express/HTEP/", f"of {ENTRIES:,}"),
        "search_ms": median_ms(
            "http://artour.web.express/HTEP/?search=QUEUED/9999", "site199.test/queued/9999"
        ),
        "cache_ms": median_ms("http://artour.web.express/cache/", "site0.test"),
        "stand_in_ms": median_ms("http://site0.test/new/{n}", "Queued for later", 503),
    }


WORKLOAD = Workload(
    "own-pages",
    run,
    (
        Figure("stand_in_ms", "A stand-in, with its request synced to disk", "ms", bar=30, peers=()),
        Figure("queue_ms", "The queue page with 10,000 entries", "ms", bar=100, peers=()),
        Figure("search_ms", "A search of those entries", "ms", bar=100, peers=()),
        Figure("cache_ms", "The cache page with 100,000 objects", "ms", bar=100, peers=()),
    ),
    links=(LOCAL,),
    contenders=("artour",),
    timed=True,
)
