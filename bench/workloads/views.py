"""Searching the wired side: three SSIs over three manuals, and one view of many pages."""

import asyncio
import html
import json
import re
import statistics
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations, islice
from pathlib import Path
from typing import Any

from artour import Client
from bench import library, manuals, origins
from bench.contenders import ARTOUR, SSI_ADDRESS
from bench.link.network import WIRED_ADDRESS
from bench.link.profiles import LOCAL, PROFILES
from bench.machine import Failed, wait_until
from bench.rig import QUIET_S, Rig
from bench.workload import Figure, Workload

FEW, MANY = 5000, 50_000
_LINKS_PER_PAGE = 20
_TIMED_SEARCHES = 11
_SERVERS = "ssi", "second", "third"


def _on(rig: Rig, server: str, *words: object) -> str:
    return rig.wired.output(ARTOUR, *words, "--data", rig.wired.folder / server)


def _indexed(rig: Rig, server: str, view: str) -> Any:
    def shown() -> Any:
        time.sleep(2)
        return json.loads(_on(rig, server, "view", "show", view, "--json"))

    wait_until(lambda: shown()["state"] in ("ready", "failed"), f"the view {view}", 1800)
    if (record := shown())["state"] != "ready":
        raise Failed(record["note"])
    return record


def _searched(client: Client, text: str, **options: object) -> tuple[list[str], float]:
    started_at = time.perf_counter()
    answer = client.search.remote(text=text, **options)
    if answer["state"] != "done" or answer["missing"] or not answer["hits"]:
        raise Failed(f"the search for {text} gave {answer}")
    return [hit["url"] for hit in answer["hits"]], time.perf_counter() - started_at


def _logged(manual: manuals.Manual) -> origins.Site:
    return origins.Site(manual.host, f"access_log {manual.host}.log; {manual.site.locations}")


def _requests(rig: Rig) -> list[tuple[manuals.Manual, str, str]]:
    """Each with its path and status."""
    logs = {manual: (rig.wired.folder / f"{manual.host}.log").read_text() for manual in library.MANUALS}
    return [
        (manual, path, status)
        for manual, log in logs.items()
        for path, status in re.findall(r'"GET (\S+) \S+" (\d+)', log)
        if path != "/robots.txt"
    ]


def _start_peers(rig: Rig) -> None:
    origin_ca = rig.wired.folder / "origin-ca.pem"
    ports = {server: SSI_ADDRESS[1] + number for number, server in enumerate(_SERVERS)}
    for server in _SERVERS[1:]:
        flags = (
            "--allow-net",
            f"{WIRED_ADDRESS}/32",
            "--origin-ca",
            origin_ca,
            "--data",
            rig.wired.folder / server,
        )
        address = WIRED_ADDRESS, ports[server]
        rig.wired.start(server, ARTOUR, "ssi", "--listen", "{}:{}".format(*address), *flags, listens=address)
    for one, other in combinations(_SERVERS, 2):
        line = _on(rig, one, "peer", "invite", other, "--address", f"{WIRED_ADDRESS}:{ports[one]}")
        _on(rig, other, "peer", "add", one, line.split()[-1].strip("'"))


def run_manuals(rig: Rig) -> None:
    link = rig.link
    rig.serve(*map(_logged, library.MANUALS))
    _start_peers(rig)
    starts = [f"https://{manual.host}/index.html" for manual in library.MANUALS]
    for server, start in zip(_SERVERS, starts, strict=True):
        _on(rig, server, "view", "add", "manual", start, "--depth", 20, "--public", "--no-wait")
    counts = [_indexed(rig, server, "manual")["pages"] for server in _SERVERS]
    files = {
        f"https://{manual.host}{path}": Path(manual.root + path.partition("?")[0])
        for manual, path, status in _requests(rig)
        if status == "200" and path.endswith(".html")
    }
    best, client = asyncio.run(library.top_tens(files.items())), rig.pair.client

    sizes, times_s = [], []
    _searched(client, "first type:html")
    for text in islice(best, _TIMED_SEARCHES):
        before = link.settle(QUIET_S)
        times_s.append(_searched(client, text)[1])
        sizes.append(link.settle(QUIET_S).total_bytes - before.total_bytes)
    with ThreadPoolExecutor(4) as pool:
        merged = pool.map(lambda text: _searched(client, f"{text} type:html")[0], best)
        shared = [len(wanted.intersection(urls)) for wanted, urls in zip(best.values(), merged, strict=True)]

    (file := rig.wired.folder / "others.toml").write_text(
        "".join(
            f'[[any]]\naround = "{url}"\nlinks = 20\nhosts = "{url.split("/")[2]}"\n' for url in starts[1:]
        )
    )
    _on(rig, "ssi", "view", "add", "others", file, "--take-index", "second", "--take-index", "third")
    if _indexed(rig, "ssi", "others")["pages"] != sum(counts[1:]):
        raise Failed("the view that took its peers' indexes has other pages than they do")
    rig.measures |= {
        "shared": statistics.mean(shared),
        "fetches": max(Counter(request[:2] for request in _requests(rig)).values()),
        "search_bytes": max(sizes),
        "round_trips": statistics.median(times_s) / PROFILES[rig.trial.link].round_trip_s,
    }


def run_scale(rig: Rig) -> None:
    """The first pages link only among themselves, so one site serves for both sizes."""
    root, texts = rig.folder("site"), []
    for number, page in enumerate(library.pages(MANY)):
        children = range(number * _LINKS_PER_PAGE + 1, min(MANY, (number + 1) * _LINKS_PER_PAGE + 1))
        anchors = "".join(f'<a href="{each}.html"></a>' for each in (0, number // 2, *children))
        paragraphs = "".join(f"<p>{html.escape(line)}" for line in page.text.splitlines())
        (root / f"{number}.html").write_text(f"<title>{html.escape(page.title)}</title>{paragraphs}{anchors}")
        texts.append(page.text)
    rig.serve(origins.files("many.test", root))
    per_page = []
    for count in FEW, MANY:
        _on(rig, "ssi", "view", "add", count, "https://many.test/0.html", "--depth", 9, "--pages", count)
        shown = _indexed(rig, "ssi", str(count))
        if shown["pages"] != count:
            raise Failed(f"the view has {shown['pages']} pages of {count}")
        per_page.append((shown["index_bytes"] / count, shown["took_s"] / count))
    client = rig.pair.client
    asked = islice(library.search_texts(texts), library.QUERIES)
    (few_bytes, few_s), (many_bytes, many_s) = per_page
    rig.measures |= {
        "search_ms": 1000 * statistics.median(_searched(client, text, view=str(MANY))[1] for text in asked),
        "page_bytes": many_bytes,
        "page_ms": 1000 * many_s,
        "size_growth": many_bytes / few_bytes,
        "time_growth": many_s / few_s,
    }


MANUALS = Workload(
    "views",
    run_manuals,
    (
        Figure("search_bytes", "Ten hits from three SSIs, at most", "bytes", bar=1500, baselines=()),
        Figure("round_trips", "Their time, with the servers' work", "round trips", bar=1.5, baselines=()),
        Figure(
            "shared",
            "Of one index's top ten, in the merged one",
            "hits",
            bar=9,
            baselines=(),
            more_is_better=True,
        ),
        Figure("fetches", "With shared effort, the most for one page", "fetches", bar=1, baselines=()),
    ),
    contenders=("artour",),
    timed=True,
    needs=manuals.needs(*library.MANUALS),
)
SCALE = Workload(
    "large-view",
    run_scale,
    (
        Figure("search_ms", "A search of a view of 50,000 pages, at the median", "ms", bar=100, baselines=()),
        Figure("page_bytes", "Its index, for each page of 300 words", "bytes", baselines=()),
        Figure("page_ms", "Its robot, for each page", "ms", baselines=()),
        Figure("size_growth", "Index size for each page, from 5,000 to 50,000", "x", bar=1.25, baselines=()),
        Figure("time_growth", "Robot time for each page, from 5,000 to 50,000", "x", bar=1.25, baselines=()),
    ),
    links=(LOCAL,),
    contenders=("artour",),
    timed=True,
    by_default=False,
    needs=manuals.needs(*library.MANUALS),
)
