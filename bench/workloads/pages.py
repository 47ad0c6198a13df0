"""Ten pages of a site that the laptop has never seen, with their images unchanged."""

from bench import manuals
from bench.rig import Rig
from bench.workload import Figure, Workload

MANUALS = {"python": manuals.PYTHON, "postgresql": manuals.POSTGRESQL}


def run(rig: Rig) -> None:
    browser = rig.browse(*(manual.site for manual in MANUALS.values()))
    for name, manual in MANUALS.items():
        with rig.measuring(name):
            for address in manual.addresses:
                browser.visit(address)
    rig.count_pushes()


WORKLOAD = Workload(
    "pages",
    run,
    (
        Figure("python_bytes", "Ten pages of the Python manual, bytes", "bytes", bar=1.5, goal=2),
        Figure("postgresql_bytes", "Ten pages of the PostgreSQL manual, bytes", "bytes", bar=1.5, goal=2),
    ),
    needs=manuals.needs(*MANUALS.values()),
)
