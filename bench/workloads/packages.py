"""The whole Python manual, taken on board for a trip.

The peer, in the browser's column, is `wget --mirror --compression=gzip` on the laptop. Each follows every link on
the site. Afterwards artour refreshes the unchanged package, and every page must open with the CSI set offline.
wget spends a round trip on each file, so its trial takes seven minutes.
"""

import json
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPSConnection
from pathlib import Path
from subprocess import run as run_program

from bench import manuals
from bench.contenders import ARTOUR, CSI_ADDRESS
from bench.machine import Failed
from bench.rig import QUIET_S, Rig
from bench.workload import Figure, Workload

MANUAL = manuals.PYTHON
START = f"https://{MANUAL.host}/index.html"
# The manual has a few broken links, for which wget ends with this status.
_WGET_SAW_ERRORS = 8


@contextmanager
def _measuring(rig: Rig, name: str) -> Iterator[None]:
    before, started_at = rig.link.settle(QUIET_S), time.monotonic()
    yield
    rig.measures[f"{name}_s"] = time.monotonic() - started_at
    rig.measures[f"{name}_bytes"] = rig.link.settle(QUIET_S).total_bytes - before.total_bytes


def _mirror(rig: Rig) -> None:
    folder = rig.folder("mirror")
    rig.laptop.namespace.resolve([MANUAL.host])
    words = (
        "wget",
        "--mirror",
        "--compression=gzip",
        "-q",
        "--no-proxy",
        f"--ca-certificate={rig.route.ca}",
        START,
    )
    with _measuring(rig, "package"):
        status = run_program(rig.laptop.namespace.command(*words), cwd=folder).returncode
    if status not in (0, _WGET_SAW_ERRORS):
        raise Failed(f"wget ended with status {status}")
    rig.measures["pages"] = len(list(folder.rglob("*.html")))


def _package(rig: Rig) -> None:
    def artour(*words: str) -> str:
        return rig.laptop.output(ARTOUR, *words, "--data", rig.laptop.folder / "csi")

    with _measuring(rig, "package"):
        artour("package", "add", "python", START, "--depth", "20", "--budget", "100")
    with _measuring(rig, "refresh"):
        artour("package", "refresh", "python")
    artour("mode", "offline")
    pages = json.loads(artour("package", "show", "python", "--json"))["pages"]
    paths = [
        page["url"].removeprefix(f"https://{MANUAL.host}") for page in pages if page["state"] != "missing"
    ]
    rig.measures["pages"] = sum(_opens_offline(rig, path) for path in paths if path.endswith(".html"))


def _opens_offline(rig: Rig, path: str) -> bool:
    connection = HTTPSConnection(*CSI_ADDRESS, context=ssl.create_default_context(cafile=rig.route.ca))
    connection.set_tunnel(MANUAL.host)
    connection.request("GET", path)
    is_exact = connection.getresponse().read() == Path(MANUAL.root + path).read_bytes()
    connection.close()
    return is_exact


def run(rig: Rig) -> None:
    link = rig.link
    rig.serve(MANUAL.site)
    link.restart_weather()
    (_package if rig.trial.contender == "artour" else _mirror)(rig)


_WGET = ("browser",)
WORKLOAD = Workload(
    "packages",
    run,
    (
        Figure(
            "package_bytes", "The Python manual on board, against wget", "bytes", bar=1.5, goal=2, peers=_WGET
        ),
        Figure("package_s", "The Python manual on board, time", "s", bar=3, peers=_WGET),
        Figure("pages", "Its pages that open offline", "", bar=1, peers=_WGET, more_is_better=True),
        Figure("refresh_bytes", "Refreshing it with nothing changed", "bytes", bar=5000, peers=()),
    ),
    contenders=("browser", "artour"),
    timed=True,
    by_default=False,
    needs={"wget": "wget", **manuals.needs(MANUAL)},
)
