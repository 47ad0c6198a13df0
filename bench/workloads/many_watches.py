"""What 10,000 watches at ten-minute intervals cost the SSI.

They name 100 pages of the Python manual on each of 100 https hosts. Every tenth has a selector, and the pages of every
twentieth change meanwhile. One host's are added through the CSI and have their first look. Doing that for all would
take minutes, so their rows in both databases are copied for the other hosts, each due when its own beat says. The
SSI's CPU time and peak memory include its worker processes.
"""

import json
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from typing import Any

from artour_core.jobs.watch.timing import until_next_s
from bench import manuals, origins
from bench.link.profiles import LOCAL
from bench.machine import Failed, wait_until
from bench.rig import Rig
from bench.usage import cpu_s
from bench.workload import Figure, Workload

WATCHES = 10_000
HOSTS = 100
HOST_NAMES = [f"site{number:02}.test" for number in range(HOSTS)]
EVERY_S = 600
MEASURED_S = 60
_PAGE_BYTES = range(15_000, 40_000)


def _copy_for_other_hosts(ssi_file: Path, csi_file: Path) -> None:
    """The hosts' names are of one length, so one can be put for another even inside packed state."""

    def copied(table: str, row: sqlite3.Row, number: int) -> dict[str, Any]:
        old, new, copy = HOST_NAMES[0], HOST_NAMES[number], dict(row)
        for key, value in copy.items():
            if isinstance(value, str):
                copy[key] = value.replace(old, new)
            elif isinstance(value, bytes):
                copy[key] = value.replace(old.encode(), new.encode())
        if "number" in copy:
            copy["number"] += number * WATCHES // HOSTS
        if table == "jobs":
            copy["id"] += bytes([number])
        if table == "body_refs":
            copy["owner"] += f"{number:02x}"
        if "due_at" in copy:
            # A watch passes over a beat that is less than a tenth of its interval away.
            earlier = now - EVERY_S / 10
            copy["due_at"] = earlier + until_next_s(json.loads(copy["spec"])["url"], EVERY_S, earlier)
        return copy

    for file, tables in (
        (csi_file, ("jobs", "watches", "watch_texts")),
        (ssi_file, ("body_refs", "responses", "jobs")),
    ):
        with closing(sqlite3.connect(file, timeout=60)) as db, db:
            db.row_factory = sqlite3.Row
            for table in tables:
                now, rows = time.time(), db.execute(f"SELECT * FROM {table}").fetchall()
                copies = (
                    tuple(copied(table, row, number).values()) for number in range(1, HOSTS) for row in rows
                )
                db.executemany(f"INSERT INTO {table} VALUES ({','.join('?' * len(rows[0]))})", copies)


def run(rig: Rig) -> None:
    folder, log = rig.folder("site"), rig.wired.folder / "access.log"
    manual = sorted(Path(manuals.PYTHON.root).rglob("*.html"))
    pages = [page for page in manual if page.stat().st_size in _PAGE_BYTES][: WATCHES // HOSTS]
    for number, page in enumerate(pages):
        (folder / f"{number}.html").write_bytes(page.read_bytes())
    rig.serve(*(origins.files(host, folder) for host in HOST_NAMES))
    calls, pid = rig.pair.client.watch, rig.pair.pids["ssi"]
    for number in range(len(pages)):
        terms = {"every": f"{EVERY_S}s", "select": "" if number % 10 else "div.body"}
        calls.add(url=f"https://{HOST_NAMES[0]}/{number}.html", terms=terms)
    wait_until(lambda: all(watch["health"] == "ok" for watch in calls.all()), "every first look")
    _copy_for_other_hosts(rig.wired.folder / "ssi/ssi/ssi.db", rig.laptop.folder / "csi/csi/csi.db")
    # This wakes the scheduler.
    calls.check(id=1)
    if len(calls.all()) != WATCHES:
        raise Failed("the manual has too few pages of the right size")
    for number in range(0, len(pages), 20):
        file = folder / f"{number}.html"
        file.write_bytes(file.read_bytes().replace(b"</h1>", b", revised</h1>"))

    spent_s, checks = cpu_s(pid), log.read_text().count("\n")
    time.sleep(MEASURED_S)
    spent_s, checks = cpu_s(pid) - spent_s, log.read_text().count("\n") - checks
    if checks < 0.8 * WATCHES * MEASURED_S / EVERY_S or not any(watch["changes"] for watch in calls.all()):
        raise Failed(f"only {checks} checks were made, or no change was reported")
    rig.measures["core_percent"] = 100 * spent_s / checks * WATCHES / EVERY_S
    rig.note_peaks()


WORKLOAD = Workload(
    "many-watches",
    run,
    (
        Figure("core_percent", "10,000 watches every ten minutes, of one core", "%", bar=25, baselines=()),
        Figure("ssi_mb", "The same, the SSI's peak", "MB", bar=300, baselines=()),
    ),
    links=(LOCAL,),
    contenders=("artour",),
    timed=True,
    needs=manuals.needs(manuals.PYTHON),
)
