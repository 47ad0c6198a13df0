"""The stand-in and artour's own pages, with a full queue and a full cache.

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
FORMS = 500
PAGES = 10_000
REPEATS = 21
NAVIGATION = {"Accept": "text/html", "Upgrade-Insecure-Requests": "1"}


def get(url: str, status: int = 200) -> str:
    with closing(HTTPConnection(*CSI_ADDRESS, timeout=60)) as connection:
        connection.request("GET", url, headers=NAVIGATION)
        if (response := connection.getresponse()).status != status:
            raise Failed(f"{url} had the status {response.status}")
        return response.read().decode()


def submit(number: int) -> None:
    body = f"building={number}+Quay+Street&notes={'The+roof+leaks.+' * 50}"
    with closing(HTTPConnection(*CSI_ADDRESS, timeout=60)) as connection:
        fields = {**NAVIGATION, "Content-Type": "application/x-www-form-urlencoded"}
        connection.request("POST", f"http://site{number % SITES}.test/report", body, fields)
        if b"Your form is queued" not in connection.getresponse().read():
            raise Failed("a form was not queued")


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
    client.queue.add(urls=[f"http://site{n % SITES}.test/queued/{n}" for n in range(FORMS, ENTRIES)])
    for number in range(FORMS):
        submit(number)
    save_pages(client.data.csi / "csi.db", range(PAGES))
    rig.measures |= {
        "queue_ms": median_ms("http://artour.web.express/HTEP/", f"of {ENTRIES:,}"),
        "search_ms": median_ms(
            "http://artour.web.express/HTEP/?search=QUEUED/9999", "site199.test/queued/9999"
        ),
        "forms_ms": median_ms("http://artour.web.express/HTEP/?show=forms", "0 Quay Street"),
        "overview_ms": median_ms("http://artour.web.express/", f"{FORMS} forms saved here"),
        "meter_ms": median_ms("http://artour.web.express/meter/", "Sync and hang up"),
        "cache_ms": median_ms("http://artour.web.express/cache/", "site0.test"),
        "stand_in_ms": median_ms("http://site0.test/new/{n}", "Queued for later", 503),
    }


WORKLOAD = Workload(
    "own-pages",
    run,
    (
        Figure("stand_in_ms", "A stand-in, with its request synced to disk", "ms", bar=30, baselines=()),
        Figure("queue_ms", "The queue page with 10,000 entries", "ms", bar=50, baselines=()),
        Figure("search_ms", "A search of those entries", "ms", bar=50, baselines=()),
        Figure("forms_ms", "The 500 forms among them", "ms", bar=50, baselines=()),
        Figure("overview_ms", "The overview", "ms", bar=50, baselines=()),
        Figure("meter_ms", "The meter page", "ms", bar=50, baselines=()),
        Figure("cache_ms", "The cache page with 100,000 objects", "ms", bar=50, baselines=()),
    ),
    links=(LOCAL,),
    contenders=("artour",),
    timed=True,
)
