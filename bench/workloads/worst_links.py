"""One page of a new site, with its style sheet, on the worst links.

These times are reported and not judged, and nearly all of them is spent waiting on the link, so the
trials run side by side. On `polar` one run says little: which packets are lost is a matter of luck. If a stall
moves the page to artour's queue, the time runs until its stand-in has turned into it.
"""

from bench import manuals
from bench.rig import Rig
from bench.workload import Figure, Workload


def run(rig: Rig) -> None:
    browser = rig.browse(manuals.POSTGRESQL.site)
    with rig.measuring("page"):
        browser.visit_through_stalls(manuals.POSTGRESQL.addresses[0])


WORKLOAD = Workload(
    "worst-links",
    run,
    (Figure("page_s", "One page, time", "s"), Figure("page_bytes", "One page, bytes", "bytes")),
    links=("iridium", "polar", "certus"),
    needs=manuals.needs(manuals.POSTGRESQL),
)
