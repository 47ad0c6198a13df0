"""What 10,000 watches at ten-minute intervals cost the SSI.

They are added through the CSI, and name pages of the Python manual on 100 https hosts. Every tenth has a selector, and
the pages of every twentieth change meanwhile. The SSI's CPU time, its worker processes' included, is taken once all
have had their first look. Its memory is the peak since it started.
"""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from artour import Client
from bench import manuals, origins
from bench.link.profiles import LOCAL
from bench.machine import Failed, wait_until
from bench.rig import Rig
from bench.workload import Figure, Workload
from bench.workloads.memory import MB, peak_bytes

WATCHES = 10_000
HOSTS = 100
EVERY_S = 600
MEASURED_S = 45
_PAGE_BYTES = range(15_000, 40_000)


def _cpu_s(pid: int) -> float:
    children = [
        each
        for task in Path(f"/proc/{pid}/task").iterdir()
        for each in (task / "children").read_text().split()
    ]
    stats = [Path(f"/proc/{each}/stat").read_text().rpartition(")")[2].split() for each in (pid, *children)]
    return sum(int(ticks) for stat in stats for ticks in stat[11:15]) / os.sysconf("SC_CLK_TCK")


def run(rig: Rig) -> None:
    folder, log = rig.folder("site"), rig.wired.folder / "access.log"
    manual = sorted(Path(manuals.PYTHON.root).rglob("*.html"))
    pages = [page for page in manual if page.stat().st_size in _PAGE_BYTES][: WATCHES // HOSTS]
    for number, page in enumerate(pages):
        (folder / f"{number}.html").write_bytes(page.read_bytes())
    hosts = [f"site{number}.test" for number in range(HOSTS)]
    rig.serve(*(origins.files(host, folder) for host in hosts))
    calls, pid = Client(rig.laptop.folder / "csi").watch, rig.pair.pids["ssi"]

    def add(number: int) -> None:
        page = number // HOSTS
        terms = {"every": f"{EVERY_S}s", "select": "" if page % 10 else "div.body"}
        with rig.laptop.namespace.entered():
            calls.add(url=f"https://{hosts[number % HOSTS]}/{page}.html", terms=terms)

    def are_all_working() -> bool:
        time.sleep(2)
        return sum(watch["health"] == "ok" for watch in calls.all()) == WATCHES

    started_at = time.monotonic()
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(add, range(WATCHES)))
    wait_until(are_all_working, "every first look", 900)
    rig.measures["start_s"] = time.monotonic() - started_at
    for number in range(0, len(pages), 20):
        file = folder / f"{number}.html"
        file.write_bytes(file.read_bytes().replace(b"</h1>", b", revised</h1>"))

    cpu_s, checks = _cpu_s(pid), log.read_text().count("\n")
    time.sleep(MEASURED_S)
    cpu_s, checks = _cpu_s(pid) - cpu_s, log.read_text().count("\n") - checks
    if checks < 0.8 * WATCHES * MEASURED_S / EVERY_S or not any(watch["changes"] for watch in calls.all()):
        raise Failed(f"only {checks} checks were made, or no change was reported")
    rig.measures["core_percent"] = 100 * cpu_s / checks * WATCHES / EVERY_S
    rig.measures["ssi_mb"] = peak_bytes(pid) / MB


WORKLOAD = Workload(
    "many_watches",
    run,
    (
        Figure("core_percent", "10,000 watches every ten minutes, of one core", "%", bar=25, peers=()),
        Figure("ssi_mb", "The same, the SSI's peak", "MB", bar=300, peers=()),
        Figure("start_s", "Adding them and taking their first texts", "s", peers=()),
    ),
    links=(LOCAL,),
    contenders=("artour",),
    timed=True,
    by_default=False,
    needs={"ps": "procps", **manuals.needs(manuals.PYTHON)},
)
