"""What artour costs where it is not needed: 23 new pages of five manuals, on a fast link."""

from bench import manuals
from bench.rig import Rig
from bench.workload import Figure, Workload


def run(rig: Rig) -> None:
    browser = rig.browse(*(manual.site for manual in manuals.ALL))
    with rig.measuring("pages"):
        for manual in manuals.ALL:
            for address in manual.addresses:
                browser.visit(address)


WORKLOAD = Workload(
    "fast-link",
    run,
    (Figure("pages_s", "New pages at 100 Mbit/s, time", "s", bar=1 / 1.3, goal=1, peers=("browser",)),),
    links=("fast",),
    contenders=("browser", "artour"),
    timed=True,
    needs=manuals.needs(*manuals.ALL),
)
