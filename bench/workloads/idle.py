"""What a connected pair spends while nobody browses. A wait of less than an hour is not judged."""

import time

from bench import origins
from bench.machine import Failed
from bench.rig import QUIET_S, Rig
from bench.workload import Figure, Workload

HOUR_S = 3600


def run(rig: Rig) -> None:
    link, idle_s = rig.link, rig.options.idle_s
    rig.serve(origins.files("idle.test", rig.folder("site")))
    before = link.settle(QUIET_S)
    time.sleep(idle_s)
    spent_bytes = link.counters().total_bytes - before.total_bytes
    if not rig.pair.is_connected():
        raise Failed("the pair did not stay connected")
    if idle_s >= HOUR_S:
        rig.measures["hour_bytes"] = spent_bytes * HOUR_S / idle_s
    else:
        rig.measures["short_bytes"] = spent_bytes


WORKLOAD = Workload(
    "idle",
    run,
    (
        Figure("hour_bytes", "A connected, idle hour", "bytes", bar=5000, baselines=()),
        Figure("short_bytes", "Connected and idle, for less than an hour", "bytes", baselines=()),
    ),
    contenders=("artour",),
    by_default=False,
)
