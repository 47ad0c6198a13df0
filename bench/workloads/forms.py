"""Forms filled in offline: how soon the receipt comes, and each end's memory while a 200 MB file is delivered.

A receipt's time runs from the request's first byte to the receipt's last, on an open TLS connection, and
includes finding the form in its page and syncing the entry to the disk. The origin changes its token meanwhile,
so the SSI has to splice the large body, and the file must still arrive exact.
"""

import mmap
import os
import statistics
import time
from functools import partial
from http.client import HTTPSConnection
from pathlib import Path

from bench import origins
from bench.link.network import WIRED_ADDRESS
from bench.link.profiles import LOCAL
from bench.machine import Failed, wait_until
from bench.rig import Rig
from bench.usage import MB
from bench.workload import Figure, Workload

HOST = "forms.test"
RECEIPTS = 50
SIZE_MB = 200
DELIVERY_TIMEOUT_S = 300
NAVIGATION = {"Accept": "text/html", "Upgrade-Insecure-Requests": "1", "Referer": f"https://{HOST}/form.html"}
ROWS = "".join(
    f'<tr><td><a href="/reports/{row}">Report {row}</a><td>Nothing to report.' for row in range(500)
)
PAGE = f"""<!doctype html><title>Reports</title><table>{ROWS}</table>
<form method=post action=/save enctype=multipart/form-data><input type=hidden name=_token value=TOKEN>
<textarea name=note></textarea><input type=file name=photo><button>Save</button></form>"""
BOUNDARY = "----bench7MA4YWxkTrZu0gW"


def run(rig: Rig) -> None:
    site, received = rig.folder("site"), rig.folder("received")
    (site / "form.html").write_text(PAGE.replace("TOKEN", "old"))
    rig.serve(_site(site, received))
    connection = rig.pair.tunnel(HOST)
    connection.request("GET", "/form.html", headers=NAVIGATION)
    connection.getresponse().read()

    rig.pair.command("mode", "offline")
    times_s = [_submit_s(connection, f"Visit {number}", b"") for number in range(RECEIPTS)]
    rig.measures |= {"receipt_ms": 1000 * statistics.median(times_s), "slowest_ms": 1000 * max(times_s)}
    _submit_s(connection, "With a film", film := os.urandom(SIZE_MB * MB))
    (site / "form.html").write_text(PAGE.replace("TOKEN", "renewed"))

    rig.pair.command("mode", "sync")
    wait_until(partial(_are_delivered, rig), "the forms to be delivered", DELIVERY_TIMEOUT_S)
    bodies = sorted(received.iterdir())
    with bodies[-1].open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as body:
        if len(bodies) != RECEIPTS + 1 or b"renewed" not in body[:200] or body.find(film) < 0:
            raise Failed("the forms did not arrive once each, exact and with the new token")
    rig.note_peaks()


def _are_delivered(rig: Rig) -> bool:
    states = {entry["state"] for entry in rig.pair.client.queue.entries()}
    if states - {"queued", "sending", "done"}:
        raise Failed(f"the forms ended as {states}")
    return states == {"done"}


def _site(root: Path, received: Path) -> origins.Site:
    """nginx keeps a request's body as a file only on its way to an upstream, so it is its own."""
    return origins.Site(
        HOST,
        f"""root "{root}"; etag off; if_modified_since off; add_header Cache-Control no-store;
        location = /saved {{ return 201 "Saved"; }}
        location = /save {{
            client_body_in_file_only on; client_body_temp_path "{received}";
            proxy_pass_request_body off; proxy_set_header Content-Length ""; proxy_set_header Host $host;
            proxy_pass http://{WIRED_ADDRESS}/saved;
        }}""",
    )


def _submit_s(connection: HTTPSConnection, note: str, file: bytes) -> float:
    parts = {'"_token"': b"old", '"note"': note.encode(), '"photo"; filename="film.bin"': file}
    head = f"--{BOUNDARY}\r\nContent-Disposition: form-data; name=%s\r\n\r\n"
    body = b"".join((head % name).encode() + value + b"\r\n" for name, value in parts.items())
    fields = NAVIGATION | {"Content-Type": f"multipart/form-data; boundary={BOUNDARY}"}
    started_at = time.perf_counter()
    connection.request("POST", "/save", body + f"--{BOUNDARY}--\r\n".encode(), fields)
    receipt = connection.getresponse()
    receipt.read()
    if "queued" not in receipt.headers.get("Proxy-Status", ""):
        raise Failed(f"a form was answered with status {receipt.status}, and no receipt")
    return time.perf_counter() - started_at


WORKLOAD = Workload(
    "forms",
    run,
    (
        Figure("receipt_ms", "A queued form's receipt, median", "ms", bar=50, baselines=()),
        Figure("slowest_ms", f"The slowest of {RECEIPTS} receipts", "ms", baselines=()),
        Figure("csi_mb", f"A queued {SIZE_MB} MB upload, the CSI's peak", "MB", bar=200, baselines=()),
        Figure("ssi_mb", f"A queued {SIZE_MB} MB upload, the SSI's peak", "MB", bar=200, baselines=()),
    ),
    links=(LOCAL,),
    contenders=("artour",),
    timed=True,
)
