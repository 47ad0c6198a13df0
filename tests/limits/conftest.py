"""A real pair that the kernel stops if it takes much memory, or much processor time over one test."""

import resource
from contextlib import closing
from pathlib import Path

import pytest

from csi.queue.entries import OUTSTANDING
from tests.support.processes import World, wait_until

MEMORY_BYTES = 768 * 2**20
PROCESSOR_S = 30
TIMEOUT_S = 150
QUEUE_DISK_MB = 100
BYTES = {"Content-Type": "application/octet-stream"}


@pytest.fixture(scope="module")
def module_pair(tmp_path_factory, authority):
    with closing(World(tmp_path_factory.mktemp("capped"), authority)) as world:
        ssi = world.ssi(queue_disk_mb=QUEUE_DISK_MB)
        csi = world.csi(ssi, images="lean")
        for end in csi, ssi:
            resource.prlimit(end.process.pid, resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
        yield csi, ssi


@pytest.fixture
def others_are_unharmed(csi, ssi, plain_origin):
    for pid in csi.process.pid, ssi.process.pid:
        user_ticks, system_ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        limit_s = (int(user_ticks) + int(system_ticks)) // 100 + PROCESSOR_S
        resource.prlimit(pid, resource.RLIMIT_CPU, (limit_s, resource.RLIM_INFINITY))
    yield
    csi.call("link.set_mode", mode="sync")
    assert csi.fetch(plain_origin.serve("/afterwards", b"fine")).body == b"fine"
    assert "broke the protocol" not in csi.log + ssi.log


def ended(csi, entry_id):
    def has_ended():
        entry = csi.call("queue.show", id=entry_id)
        return entry["state"] not in OUTSTANDING and entry

    return wait_until(has_ended, f"entry {entry_id} to end", TIMEOUT_S)


def queued(csi, url):
    return ended(csi, csi.call("queue.add", urls=[url])[0]["id"])
