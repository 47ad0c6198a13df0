"""What artour costs where it is not needed: 26 new pages of five manuals, on a fast link.

In `fast-link` the origins are beside the SSI, and in `fast-link-far` they are 40 ms beyond it.
"""

from dataclasses import replace
from functools import partial

from bench import manuals
from bench.contenders import Pair
from bench.rig import Rig
from bench.usage import cpu_s
from bench.workload import Figure, Workload


def run(rig: Rig, *, is_far: bool = False) -> None:
    browser = rig.browse(*(manual.site for manual in manuals.ALL))
    if is_far:
        rig.move_origins_away()
    pids = rig.route.pids if isinstance(rig.route, Pair) else {}
    before_s = {end: cpu_s(pid) for end, pid in pids.items()}
    with rig.measuring("pages"):
        for manual in manuals.ALL:
            for address in manual.addresses:
                browser.visit(address)
    rig.measures |= {f"{end}_cpu_s": cpu_s(pid) - before_s[end] for end, pid in pids.items()}


def _figures(title: str) -> tuple[Figure, ...]:
    return (
        Figure("pages_s", f"{title}, time", "s", bar=0.9, goal=1, baselines=("browser",)),
        *(
            Figure(f"{end}_cpu_s", f"{title}, {end.upper()} processor time", "s", baselines=())
            for end in ("csi", "ssi")
        ),
    )


WORKLOAD = Workload(
    "fast-link",
    run,
    _figures("New pages at 100 Mbit/s"),
    links=("fast",),
    contenders=("browser", "artour"),
    timed=True,
    needs=manuals.needs(*manuals.ALL),
)
FAR = replace(
    WORKLOAD,
    name="fast-link-far",
    run=partial(run, is_far=True),
    figures=_figures("The same from 40 ms further"),
)
