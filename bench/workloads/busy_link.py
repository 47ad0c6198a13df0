"""How much longer a click takes while a 50 MB download from another site fills the link.

The pages are of one size and share no text, so that no cache or base helps the later ones. Each figure is
the median of three clicks. The download is left unfinished, but it must have kept the link busy.
"""

import random
import statistics
import time
from dataclasses import replace

from bench import balancer, origins
from bench.link.profiles import PROFILES
from bench.machine import Failed
from bench.rig import Rig
from bench.workload import Figure, Workload

CLICKS = 3
FILL_S = 10


def run(rig: Rig) -> None:
    root, noise = rig.folder("site"), random.Random(0)
    (root / "large.bin").write_bytes(noise.randbytes(50_000_000))
    for number in range(2 * CLICKS + 1):
        (root / f"{number}.html").write_text(f"<!doctype html><p>{noise.randbytes(6000).hex(' ', 4)}")
    browser = rig.browse(origins.files("pages.test", root), origins.files("downloads.test", root))
    first, *addresses = (f"pages.test/{number}.html" for number in range(2 * CLICKS + 1))
    browser.visit(first)
    idle_s = statistics.median(browser.visit(address) for address in addresses[:CLICKS])

    browser.start_download("downloads.test/large.bin")
    time.sleep(FILL_S)
    before, started_at = rig.link.counters(), time.monotonic()
    times_s = []
    for address in addresses[CLICKS:]:
        times_s.append(browser.visit(address, pause=False))
        time.sleep(1)
    kbit_s = (rig.link.counters().down_bytes - before.down_bytes) / 125 / (time.monotonic() - started_at)
    if kbit_s < PROFILES[rig.trial.link].down_kbit_s / 2:
        raise Failed(f"the download did not fill the link, which carried {kbit_s:.0f} kbit/s")
    busy_s = statistics.median(times_s)
    rig.measures |= {"idle_s": idle_s, "busy_s": busy_s, "added_s": busy_s - idle_s, "busy_kbit_s": kbit_s}


def _run_behind_balancer(rig: Rig) -> None:
    rig.has_balancer = True
    run(rig)


WORKLOAD = Workload(
    "busy-link",
    run,
    (
        Figure("busy_s", "A click during a download, time", "s", baselines=("browser",)),
        Figure("added_s", "The same, less its time on an idle link", "s", bar=2, goal=0.5, baselines=()),
    ),
    links=("edge",),
    contenders=("browser", "artour"),
    timed=True,
)
BALANCED = replace(
    WORKLOAD, name="busy-balancer", run=_run_behind_balancer, by_default=False, needs=balancer.NEEDS
)
