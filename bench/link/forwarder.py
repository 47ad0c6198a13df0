"""The process that carries packets between the two TUN devices, and the handle that controls it."""

import fcntl
import math
import multiprocessing
import os
import select
import struct
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import NamedTuple

from bench.link.channel import Channel
from bench.link.network import DEVICE, Namespace, Network
from bench.link.profiles import MTU_BYTES, Profile

TUNSETIFF = 0x400454CA
IFF_TUN = 0x0001
IFF_NO_PI = 0x1000


class Counters(NamedTuple):
    down_bytes: int
    up_bytes: int
    cuts: int
    quiet_s: float

    @property
    def total_bytes(self) -> int:
        return self.down_bytes + self.up_bytes


class Link:
    def __init__(self, network: Network, profile: Profile) -> None:
        self._control, far_end = multiprocessing.Pipe()
        # A process of its own, so that no work of the trial's delays a packet.
        multiprocessing.get_context("fork").Process(
            target=lambda: Forwarder(network, profile).run(far_end), daemon=True
        ).start()
        far_end.close()
        self.counters()

    def counters(self) -> Counters:
        return self._ask("counters")

    def restart_weather(self) -> None:
        self._ask("restart_weather")

    def lengthen(self, round_trip_s: float) -> None:
        self._ask("lengthen", round_trip_s)

    def cut_every(self, arrived_bytes: float) -> None:
        """Whenever this much has arrived one way, loses what is in flight and breaks all connections."""
        self._ask("cut_every", arrived_bytes)

    def settle(self, quiet_s: float, timeout_s: float = 300) -> Counters:
        """Waits until nothing has been on the link for `quiet_s`, counted from now at the earliest."""
        deadline = time.monotonic() + timeout_s
        time.sleep(quiet_s)
        while (counters := self.counters()).quiet_s < quiet_s:
            if time.monotonic() > deadline:
                raise TimeoutError(f"the link was still busy after {timeout_s} s")
            time.sleep(0.05)
        return counters

    def _ask(self, order: str, *arguments: float) -> Counters:
        self._control.send((order, arguments))
        counters: Counters = self._control.recv()
        return counters


class Forwarder:
    def __init__(self, network: Network, profile: Profile) -> None:
        self._network = network
        laptop, wired = open_tun(network.laptop), open_tun(network.wired)
        self._down = Channel(profile, profile.down_kbit_s, seed=1)
        self._up = Channel(profile, profile.up_kbit_s, seed=2)
        self._routes = [(wired, self._down, laptop), (laptop, self._up, wired)]
        self._busy_at = time.monotonic()
        self._cuts = 0
        self._cut_every(math.inf)
        self._restart_weather()

    def run(self, control: Connection) -> None:
        # On a busy machine a late forwarder would look like a slower link.
        with suppress(PermissionError):
            os.nice(-15)
        sources = [control.fileno(), *(source for source, _, _ in self._routes)]
        while True:
            wait_s = min(max(self._next_arrival_at() - time.monotonic(), 0), 60)
            ready, _, _ = select.select(sources, [], [], wait_s)
            for source, channel, sink in self._routes:
                if source in ready:
                    self._take(source, channel)
                self._deliver(channel, sink)
            if control.fileno() in ready:
                self._obey(control)

    def _next_arrival_at(self) -> float:
        return min(self._down.next_arrival_at(), self._up.next_arrival_at())

    def _take(self, source: int, channel: Channel) -> None:
        self._busy_at = time.monotonic()
        with suppress(BlockingIOError):
            for _ in range(64):
                channel.offer(os.read(source, MTU_BYTES), self._busy_at)

    def _deliver(self, channel: Channel, sink: int) -> None:
        now = time.monotonic()
        for packet in channel.arrivals(now):
            os.write(sink, packet)
            self._busy_at = now
        if channel.arrived_bytes >= self._cut_at_bytes[channel]:
            self._down.cut(now)
            self._up.cut(now)
            self._network.break_connections()
            self._cuts += 1
            self._cut_every(self._cut_spacing_bytes)

    def _obey(self, control: Connection) -> None:
        order, arguments = control.recv()
        if order == "cut_every":
            self._cut_every(*arguments)
        elif order == "lengthen":
            self._down.lengthen(*arguments)
            self._up.lengthen(*arguments)
        elif order == "restart_weather":
            self._restart_weather()
        quiet_s = time.monotonic() - self._busy_at if self._next_arrival_at() == math.inf else 0
        control.send(Counters(self._down.carried_bytes, self._up.carried_bytes, self._cuts, quiet_s))

    def _cut_every(self, arrived_bytes: float) -> None:
        self._cut_spacing_bytes = arrived_bytes
        self._cut_at_bytes = {each: each.arrived_bytes + arrived_bytes for each in (self._down, self._up)}

    def _restart_weather(self) -> None:
        for channel in self._down, self._up:
            channel.restart_weather(time.monotonic())


def open_tun(namespace: Namespace, device: str = DEVICE) -> int:
    with namespace.entered():
        descriptor = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK)
        fcntl.ioctl(descriptor, TUNSETIFF, struct.pack("16sH22x", device.encode(), IFF_TUN | IFF_NO_PI))
    return descriptor
