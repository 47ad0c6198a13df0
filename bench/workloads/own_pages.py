"""The stand-in, the queue page and the cache page, with a full queue and a full cache.

Each answer is timed from connecting to its last byte, and checked.
"""

import statistics
import time
from contextlib import closing
from http.client import HTTPConnection

from bench import origins
from bench.contenders import CSI_ADDRESS
from bench.filling import SITES, save_pages
from bench.link.profiles import LOCAL
from bench.machine import Failed
from bench.rig import Rig
from bench.workload import Figure, Workload

ENTRIES = 10_000
PAGES = 10_000
REPEATS = 21
NAVIGATION = {"Accept": "text/html", "Upgrade-Insecure-Requests": "1"}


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
    client = rig.pair.client
    client.link.set_mode(mode="offline")
    client.queue.add(urls=[f"http://site{n % SITES}.test/queued/{n}" for n in range(ENTRIES)])
    save_pages(client.data.csi / "csi.db", range(PAGES))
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
