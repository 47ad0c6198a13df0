"""The wire between the SSI and origins that are not beside it: fast, but with a round trip of its own.

Packets for FAR_ADDRESS are held for half a round trip, and then come back with their source and destination
swapped. So they reach the origins at the wired address as if from far away, and no checksum changes.
"""

import multiprocessing
import os
import select
import time
from contextlib import suppress

from bench.link.channel import Channel
from bench.link.forwarder import open_tun
from bench.link.network import FAR_ADDRESS, WIRED_ADDRESS, Namespace
from bench.link.profiles import MTU_BYTES, Profile

WIRE = Profile(1_000_000, 1_000_000, 0.04)
_DEVICE = "wire0"


def lay_wire(wired: Namespace) -> None:
    """From now on, the names that the wired side resolves lead over the wire."""
    wired.add_tun(_DEVICE)
    wired.ip("route", "add", FAR_ADDRESS, "dev", _DEVICE, "src", WIRED_ADDRESS)
    hosts = wired.etc / "hosts"
    hosts.write_text(hosts.read_text().replace(WIRED_ADDRESS, FAR_ADDRESS))
    tun = open_tun(wired, _DEVICE)
    multiprocessing.get_context("fork").Process(target=_reflect, args=(tun,), daemon=True).start()


def _reflect(tun: int) -> None:
    with suppress(PermissionError):
        os.nice(-15)
    channel = Channel(WIRE, WIRE.down_kbit_s, seed=3)
    while True:
        select.select([tun], [], [], min(max(channel.next_arrival_at() - time.monotonic(), 0), 60))
        with suppress(BlockingIOError):
            for _ in range(64):
                channel.offer(os.read(tun, MTU_BYTES), time.monotonic())
        for packet in channel.arrivals(time.monotonic()):
            os.write(tun, packet[:12] + packet[16:20] + packet[12:16] + packet[20:])
