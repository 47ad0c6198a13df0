"""Returning to pages that have changed since the last visit.

A series is the successive versions of one URL. The first is loaded before the count starts; then the origin
moves to the next version before each visit, and every body must arrive exact. The default series are two
articles and the list of recent changes, saved from a real MediaWiki after each round of edits. A corpus
adds each folder in its `revisions`, as a site of its own, with the versions in name order.
"""

import os
import random
import shutil
import time
from http.client import HTTPConnection
from pathlib import Path

from bench import origins, wiki
from bench.rig import Options, Rig
from bench.workload import Figure, Workload
from tests.support.apps import mediawiki

WIKI_HOST = "wiki.test"
EDITED = ("Design", "Sockets")
WIKI_VERSIONS = 6

Series = dict[str, list[Path]]  # The versions of each address.


def prepare(options: Options) -> None:
    articles, chance = wiki.articles(), random.Random(0)
    with mediawiki(options.prepared / "mediawiki") as app:
        for version in range(WIKI_VERSIONS):
            for title in EDITED:
                wiki.edit(articles[title], chance)
            app.write_all({title: wiki.wikitext(articles[title]) for title in EDITED})
            for title in (*EDITED, "Special:RecentChanges"):
                connection = HTTPConnection("127.0.0.1", app.port)
                connection.request("GET", f"/index.php?title={title}", headers={"Host": WIKI_HOST})
                file = options.prepared / "revisions" / title.rpartition(":")[2] / f"{version}.html"
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(connection.getresponse().read())


def run(rig: Rig) -> None:
    groups = groups_of(rig.options)
    browser = rig.browse(
        *(origins.files(host, rig.folder(host), missing_is_empty=True) for host in hosts_of(groups))
    )
    long_ago = int(time.time()) - 86400

    def visit(address: str, version: Path, number: int) -> None:
        published = shutil.copyfile(version, rig.wired.folder / address)
        # nginx makes its validators of the size and the time in whole seconds.
        os.utime(published, (long_ago + number, long_ago + number))
        # Going to the URL that is already shown would be a reload.
        browser.page.goto("about:blank")
        browser.visit(address)
        browser.expect_body(address, version.read_bytes())

    for name, series in groups.items():
        for address, versions in series.items():
            visit(address, versions[0], 0)
        with rig.measuring(name):
            for address, versions in series.items():
                for number, version in enumerate(versions[1:], start=1):
                    visit(address, version, number)
        rig.measures[f"{name}_visits"] = len(browser.load_times_s)


def groups_of(options: Options) -> dict[str, Series]:
    groups = {"wiki": _series_in(options.prepared, WIKI_HOST)}
    if options.corpus and (corpus := _series_in(options.corpus)):
        groups["corpus"] = corpus
    return groups


def hosts_of(groups: dict[str, Series]) -> set[str]:
    return {address.partition("/")[0] for series in groups.values() for address in series}


def _series_in(parent: Path, host: str | None = None) -> Series:
    series = {}
    for number, folder in enumerate(sorted(parent.glob("revisions/*/"))):
        if versions := sorted(folder.glob("[!.]*")):
            series[f"{host or f'series{number}.test'}/{number}{versions[0].suffix.lower()}"] = versions
    return series


WORKLOAD = Workload(
    "revisits",
    run,
    (
        Figure("wiki_bytes", "Revisits of edited wiki pages, bytes", "bytes", bar=6, goal=12),
        Figure("corpus_bytes", "Revisits of the corpus, bytes", "bytes", bar=6, goal=12),
    ),
    needs=wiki.NEEDS,
    prepare=prepare,
)
