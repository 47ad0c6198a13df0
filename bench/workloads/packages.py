"""The whole Python manual, taken on board for a trip.

The baseline, in the browser's column, is `wget --mirror --compression=gzip` on the laptop. Each follows every link on
the site. Afterwards artour refreshes the unchanged package, and every page must open with the CSI set offline.
wget spends a round trip on each file, so its trial takes seven minutes.

`lite-package` and `text-package` take the same manual in the lighter forms. The SSI draws each of its pages in
Chromium, so they take longer still.
"""

import json
from contextlib import closing
from functools import partial
from pathlib import Path
from subprocess import run as run_program

from bench import manuals
from bench.machine import Failed
from bench.rig import Rig
from bench.workload import Figure, Workload

MANUAL = manuals.PYTHON
START = f"https://{MANUAL.host}/index.html"
# The manual has a few broken links, for which wget ends with this status.
_WGET_SAW_ERRORS = 8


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
    with rig.timing("package"):
        status = run_program(rig.laptop.namespace.command(*words), cwd=folder).returncode
    if status not in (0, _WGET_SAW_ERRORS):
        raise Failed(f"wget ended with status {status}")
    rig.measures["pages"] = len(list(folder.rglob("*.html")))


def _take_on_board(rig: Rig, form: str) -> None:
    with rig.timing("package"):
        rig.pair.command(
            "package", "add", "python", START, "--depth", "20", "--budget", "100", "--pages", form
        )


def _package(rig: Rig) -> None:
    artour = rig.pair.command
    _take_on_board(rig, "full")
    with rig.timing("refresh"):
        artour("package", "refresh", "python")
    artour("mode", "offline")
    pages = json.loads(artour("package", "show", "python", "--json"))["pages"]
    paths = [
        page["url"].removeprefix(f"https://{MANUAL.host}") for page in pages if page["state"] != "missing"
    ]
    rig.measures["pages"] = sum(_opens_offline(rig, path) for path in paths if path.endswith(".html"))


def _opens_offline(rig: Rig, path: str) -> bool:
    with closing(rig.pair.tunnel(MANUAL.host)) as connection:
        connection.request("GET", path)
        return connection.getresponse().read() == Path(MANUAL.root + path).read_bytes()


def run(rig: Rig) -> None:
    rig.serve(MANUAL.site)
    rig.link.restart_weather()
    (_package if rig.trial.contender == "artour" else _mirror)(rig)


def _package_in_form(rig: Rig, form: str) -> None:
    rig.serve(MANUAL.site)
    _take_on_board(rig, form)
    pages = json.loads(rig.pair.command("package", "show", "python", "--json"))["pages"]
    rig.measures["pages"] = sum(page["state"] == "ready" and page["url"].endswith(".html") for page in pages)


def _workload_for(form: str) -> Workload:
    return Workload(
        f"{form}-package",
        partial(_package_in_form, form=form),
        (
            Figure("package_bytes", f"The Python manual on board as {form} pages", "bytes", baselines=()),
            Figure("package_s", "That package, time", "s", baselines=()),
            Figure("pages", "Its pages that are ready", "", baselines=(), more_is_better=True),
        ),
        contenders=("artour",),
        by_default=False,
        needs=manuals.needs(MANUAL),
    )


LITE, TEXT = map(_workload_for, ("lite", "text"))
_WGET = ("browser",)
WORKLOAD = Workload(
    "packages",
    run,
    (
        Figure(
            "package_bytes",
            "The Python manual on board, against wget",
            "bytes",
            bar=1.5,
            goal=2,
            baselines=_WGET,
        ),
        Figure("package_s", "The Python manual on board, time", "s", bar=3, baselines=_WGET),
        Figure("pages", "Its pages that open offline", "", bar=1, baselines=_WGET, more_is_better=True),
        Figure("refresh_bytes", "Refreshing it with nothing changed", "bytes", bar=5000, baselines=()),
    ),
    contenders=("browser", "artour"),
    timed=True,
    by_default=False,
    needs={"wget": "wget", **manuals.needs(MANUAL)},
)
