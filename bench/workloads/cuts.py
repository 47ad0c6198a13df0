"""A 2 MB transfer whose connection is broken after every 300 kB, against one of that size left alone.

A cut loses every packet in flight and destroys the TCP connection at both ends. The data is random, and
must arrive exact. The download is the browser's own and the upload is a script's. There is no baseline: the
browser alone gives up at the first cut.
"""

import random
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench import origins
from bench.browser import Browser
from bench.machine import Failed
from bench.rig import Rig
from bench.workload import Figure, Workload

HOST = "files.test"
SIZE_BYTES = 2_000_000
CUT_EVERY_BYTES = 300_000
PUT = """async ([input, name]) => (await fetch(name, {method: "PUT", body: input.files[0]})).status"""

# Moves the data under this name, with the site's folder to hand, and gives what arrived.
Transfer = Callable[[Browser, Path, str, bytes], bytes]


def _download(browser: Browser, root: Path, name: str, data: bytes) -> bytes:
    (root / name).write_bytes(data)
    return browser.start_download(f"{HOST}/{name}").path().read_bytes()


def _upload(browser: Browser, root: Path, name: str, data: bytes) -> bytes:
    field = browser.page.locator("input")
    field.set_input_files({"name": name, "mimeType": "application/octet-stream", "buffer": data})
    if (status := browser.page.evaluate(PUT, [field.element_handle(), name])) not in (201, 204):
        raise Failed(f"the upload ended with status {status}")
    return (root / name).read_bytes()


def _run(transfer: Transfer, rig: Rig) -> None:
    root = rig.folder("site")
    (root / "index.html").write_text("<!doctype html><input type=file>")
    browser = rig.browse(origins.files(HOST, root))
    browser.visit(f"{HOST}/index.html")
    for name in "whole", "cut":
        data = random.Random(name).randbytes(SIZE_BYTES)
        with rig.measuring(name):
            if name == "cut":
                rig.link.cut_every(CUT_EVERY_BYTES)
            if transfer(browser, root, f"{name}.bin", data) != data:
                raise Failed(f"the {name} transfer did not arrive exact")
    rig.measures["cuts"] = rig.link.counters().cuts
    rig.measures["growth"] = rig.measures["cut_bytes"] / rig.measures["whole_bytes"]


def _workload(noun: str, transfer: Transfer) -> Workload:
    figure = Figure("growth", f"A cut {noun}, bytes against uncut", "x", bar=1.25, goal=1.05, baselines=())
    return Workload(
        f"cut-{noun}", partial(_run, transfer), (figure,), links=("edge",), contenders=("artour",)
    )


DOWNLOAD = _workload("download", _download)
UPLOAD = _workload("upload", _upload)
