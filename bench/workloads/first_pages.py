"""The first page of five sites that the laptop has never seen. The time is the sum of the five.

artour and Ziproxy have their default settings, under which both reduce images on these links.
"""

from bench import manuals
from bench.rig import Rig
from bench.workload import Figure, Workload

TIME = "First page of five new sites, time"


def run(rig: Rig) -> None:
    browser = rig.browse(*(manual.site for manual in manuals.ALL), images="auto")
    with rig.measuring("first"):
        for manual in manuals.ALL:
            rig.measures[f"{manual.host}_s"] = browser.visit(manual.addresses[0])
    rig.count_pushes()


WORKLOAD = Workload(
    "first-pages",
    run,
    (
        Figure("first_s", TIME, "s", bar=2, goal=3, link="geo"),
        Figure("first_s", TIME, "s", bar=1.6, goal=2, link="edge"),
        Figure("first_bytes", "First page of five new sites, bytes", "bytes"),
    ),
    links=("geo", "edge"),
    timed=True,
    needs=manuals.needs(*manuals.ALL),
)
