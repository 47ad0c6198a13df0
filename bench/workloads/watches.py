"""Following pages as they change, and checks that find no change.

The baseline, in the browser's column, is urlwatch on the laptop, run once for each version with its default settings:
conditional requests, compressed replies, and a connection for each page. The series are those of `revisits`. Each
side must report every change in a page's text, and the first version is fetched before the count starts.
"""

import itertools
import os
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path

from artour_core.jobs.watch.filter import Filter
from artour_core.jobs.watch.reading import extract
from bench import origins, wiki
from bench.machine import Failed, wait_until
from bench.rig import QUIET_S, Rig
from bench.workload import Figure, Workload
from bench.workloads.revisits import Series, groups_of, hosts_of, prepare

URLWATCH = Path(sys.executable).with_name("urlwatch")
UNCHANGED_CHECKS = 20
_URLWATCH_FILES = {"urls": "urls.yaml", "config": "urlwatch.yaml", "cache": "cache.db", "hooks": "hooks.py"}


def _text_of(version: Path) -> str:
    content_type = "application/json" if version.suffix == ".json" else "text/html; charset=utf-8"
    return extract(version.read_bytes(), content_type, "", Filter()).text


def _urlwatch(rig: Rig, name: str, series: Series) -> Callable[[int], None]:
    folder = rig.folder(f"urlwatch-{name}")
    rig.laptop.namespace.resolve(address.partition("/")[0] for address in series)

    def poll(number: int) -> None:
        due = {address: versions for address, versions in series.items() if number < len(versions)}
        (folder / "urls.yaml").write_text("\n---\n".join(f"url: https://{address}" for address in due))
        files = [f"--{kind}={folder / file}" for kind, file in _URLWATCH_FILES.items()]
        printed = rig.laptop.output(
            "env", f"REQUESTS_CA_BUNDLE={rig.route.ca}", "no_proxy=*", URLWATCH, *files
        )
        for address, versions in due.items():
            is_same = number and versions[number].read_bytes() == versions[number - 1].read_bytes()
            if not is_same and f"{'CHANGED' if number else 'NEW'}: https://{address}" not in printed:
                raise Failed(f"urlwatch did not report version {number} of {address}")

    return poll


def _artour(rig: Rig, name: str, series: Series) -> Callable[[int], None]:
    calls, ids = rig.pair.client.watch, {}

    def wait(number: int) -> None:
        for address, versions in series.items():
            if not number:
                ids[address] = calls.add(url=f"https://{address}", terms={"every": "1s"})["id"]
            texts = [_text_of(version) for version in versions[: number + 1]]
            wanted = texts[-1], sum(old != new for old, new in itertools.pairwise(texts))

            def is_reported(number: int = ids[address], wanted: object = wanted) -> bool:
                shown = calls.show(id=number, limit=0)
                return (shown["text"], shown["changes"]) == wanted

            wait_until(is_reported, f"version {number} of {address}", 60)

    return wait


def _count_unchanged(rig: Rig) -> None:
    log = rig.wired.folder / "access.log"
    before, checks = rig.link.settle(2 * QUIET_S), log.read_text().count("\n")
    time.sleep(UNCHANGED_CHECKS)
    rig.measures["unchanged_bytes"] = rig.link.counters().total_bytes - before.total_bytes
    rig.measures["unchanged_checks"] = log.read_text().count("\n") - checks
    if rig.measures["unchanged_checks"] < UNCHANGED_CHECKS:
        raise Failed("the watches stopped checking")


def run(rig: Rig) -> None:
    groups = groups_of(rig.options)
    link, long_ago = rig.link, int(time.time()) - 86400
    (rig.folder("ssi") / "settings.toml").write_text('[ssi]\nmin_watch_interval = "1s"\n')
    rig.serve(*(origins.files(host, rig.folder(host)) for host in hosts_of(groups)))
    for name, series in groups.items():
        follow = (_artour if rig.trial.contender == "artour" else _urlwatch)(rig, name, series)
        for number in range(max(map(len, series.values()))):
            if number == 1:
                before = link.settle(QUIET_S)
            for address, versions in series.items():
                for version in versions[number : number + 1]:
                    draft = shutil.copyfile(version, rig.wired.folder / "draft")
                    os.utime(draft, (long_ago + number, long_ago + number))
                    draft.replace(rig.wired.folder / address)
            follow(number)
        rig.measures[f"{name}_bytes"] = link.settle(QUIET_S).total_bytes - before.total_bytes
    if rig.trial.contender == "artour":
        _count_unchanged(rig)


_BASELINE = ("browser",)
WORKLOAD = Workload(
    "watches",
    run,
    (
        Figure(
            "wiki_bytes", "Following edited wiki pages, against urlwatch", "bytes", bar=6, baselines=_BASELINE
        ),
        Figure("corpus_bytes", "Following the corpus, against urlwatch", "bytes", bar=6, baselines=_BASELINE),
        Figure("unchanged_bytes", "Checks that find no change", "bytes", bar=0, baselines=()),
        Figure("unchanged_checks", "How many checks those were", "", baselines=(), more_is_better=True),
    ),
    contenders=("browser", "artour"),
    needs=wiki.NEEDS,
    prepare=prepare,
)
