"""A search of 50,000 saved pages.

They are written straight into the cache's database and the index, since fetching so many would take minutes.
"""

import asyncio
import statistics
import time
from itertools import batched, islice
from pathlib import Path

from artour_core.search.entries import Entry
from artour_core.search.index import TextIndex
from bench import library, manuals, origins
from bench.filling import SITES, save_responses
from bench.link.profiles import LOCAL
from bench.machine import Failed
from bench.rig import Rig
from bench.workload import Figure, Workload
from csi.cache.schema import SOURCES_SCHEMA

PAGES = 50_000


async def fill_index(file: Path, entries: list[Entry]) -> None:
    index = await TextIndex.open(file, SOURCES_SCHEMA)
    for batch in batched(entries, 500):
        await index.change(batch, [])
    await index.db.close()


def run(rig: Rig) -> None:
    entries = [
        Entry.of(f"https://site{number % SITES}.test/{number}", page, "html", time.time())
        for number, page in enumerate(library.pages(PAGES))
    ]
    rig.serve(origins.files("site.test", rig.folder("site")))
    client = rig.pair.client
    client.link.set_mode(mode="offline")
    client.search.saved(text="nothing")
    asyncio.run(fill_index(client.data.csi / "index.db", entries))
    save_responses(client.data.csi / "csi.db", (entry.url for entry in entries))
    times_ms = []
    for text in islice(library.search_texts([entry.text for entry in entries]), library.QUERIES):
        started_at = time.perf_counter()
        hits = client.search.saved(text=text)
        times_ms.append(1000 * (time.perf_counter() - started_at))
        if not hits or not hits[0]["snippet"]:
            raise Failed(f"the search for {text} found nothing")
    rig.measures |= {"median_ms": statistics.median(times_ms), "slowest_ms": max(times_ms)}


WORKLOAD = Workload(
    "search",
    run,
    (
        Figure("median_ms", "A search of 50,000 saved pages, at the median", "ms", bar=50, baselines=()),
        Figure("slowest_ms", "The slowest of those 100 searches", "ms", baselines=()),
    ),
    links=(LOCAL,),
    contenders=("artour",),
    timed=True,
    needs=manuals.needs(*library.MANUALS),
)
