"""Peak resident memory of each end while 1 GB of random data crosses to a reader that stalls.

The reader is curl, over HTTP/2. It stops after the first megabytes, and later takes the rest, which must
be exact. With no link between them, nothing but back-pressure slows the two ends down. The peak is the
kernel's own high-water mark, summed over each end's process and its children.
"""

import hashlib
import os
import subprocess
import time

from bench import origins
from bench.link.profiles import LOCAL
from bench.machine import Failed
from bench.rig import Rig
from bench.usage import MB
from bench.workload import Figure, Workload

HOST = "downloads.test"
SIZE_MB = 1000
STALL_AFTER_MB = 10
STALL_S = 15


def run(rig: Rig) -> None:
    file = rig.folder("site") / "large.bin"
    sent, received = hashlib.sha256(), hashlib.sha256()
    with file.open("wb") as output:
        for _ in range(SIZE_MB):
            output.write(block := os.urandom(MB))
            sent.update(block)
    rig.serve(origins.files(HOST, file.parent))

    through = ["--proxy", f"http://{rig.pair.proxy}", "--noproxy", "", "--cacert", str(rig.pair.ca)]
    patience = ["--speed-limit", "1", "--speed-time", "120"]
    command = ["curl", "-sS", "--http2", *through, *patience, f"https://{HOST}/{file.name}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as curl:
        assert curl.stdout
        received.update(curl.stdout.read(STALL_AFTER_MB * MB))
        time.sleep(STALL_S)
        resumed_at = time.monotonic()
        while block := curl.stdout.read(MB):
            received.update(block)
    if received.digest() != sent.digest():
        raise Failed("the download did not arrive exact")
    rig.measures["mb_per_s"] = (SIZE_MB - STALL_AFTER_MB) / (time.monotonic() - resumed_at)
    rig.note_peaks()


WORKLOAD = Workload(
    "memory",
    run,
    (
        Figure("csi_mb", "A stalled 1 GB download, the CSI's peak", "MB", bar=200, baselines=()),
        Figure("ssi_mb", "A stalled 1 GB download, the SSI's peak", "MB", bar=200, baselines=()),
        Figure("mb_per_s", "Its speed after the stall", "MB/s", baselines=()),
    ),
    links=(LOCAL,),
    contenders=("artour",),
    timed=True,
    needs={"curl": "curl"},
)
