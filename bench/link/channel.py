"""One direction of the link, with no sockets or clocks.

A packet waits in a bounded tail-drop queue, is transmitted at the link's rate, and arrives half a round
trip later, in order. It is counted when it is transmitted, as a carrier would bill it: one that is lost on
the way counts, while one that a full queue, a blackout or a cut kept off the air does not.
"""

import math
import random
from collections import deque
from dataclasses import replace
from typing import NamedTuple

from bench.link.profiles import Profile


class Flight(NamedTuple):
    packet: bytes
    transmitted_at: float
    arrives_at: float
    lost: bool


class Channel:
    def __init__(self, profile: Profile, kbit_s: float, seed: int) -> None:
        self._profile = profile
        self._bytes_per_s = kbit_s * 125
        self._queue_bytes = profile.queue_bytes(kbit_s)
        self._seed = seed
        self._flights: deque[Flight] = deque()
        self._free_at = 0.0
        self.carried_bytes = 0
        self.arrived_bytes = 0
        self.restart_weather(0.0)

    def restart_weather(self, now: float) -> None:
        """Starts blackouts, losses and jitter from the top, so that every contender meets the same."""
        self._epoch = now
        self._random = random.Random(self._seed)

    def offer(self, packet: bytes, now: float) -> None:
        profile = self._profile
        starts_at = max(now, self._free_at)
        queued_bytes = (starts_at - now) * self._bytes_per_s
        if queued_bytes + len(packet) > self._queue_bytes or self._dark(starts_at):
            return
        self._free_at = starts_at + len(packet) / self._bytes_per_s
        self.carried_bytes += len(packet)
        delay_s = (profile.round_trip_s + self._random.uniform(0, profile.jitter_s)) / 2
        lost = self._random.random() < profile.loss
        self._flights.append(Flight(packet, self._free_at, self._free_at + delay_s, lost))

    def lengthen(self, round_trip_s: float) -> None:
        """Adds to the round trip, and leaves the buffer as it is."""
        self._profile = replace(self._profile, round_trip_s=self._profile.round_trip_s + round_trip_s)

    def next_arrival_at(self) -> float:
        return self._flights[0].arrives_at if self._flights else math.inf

    def arrivals(self, now: float) -> list[bytes]:
        packets = []
        while self.next_arrival_at() <= now:
            flight = self._flights.popleft()
            if not flight.lost:
                self.arrived_bytes += len(flight.packet)
                packets.append(flight.packet)
        return packets

    def cut(self, now: float) -> None:
        """Loses everything that is queued or in the air."""
        self.carried_bytes -= sum(len(f.packet) for f in self._flights if f.transmitted_at > now)
        self._flights.clear()
        self._free_at = now

    def _dark(self, at: float) -> bool:
        period_s = self._profile.period_s
        return (at - self._epoch) % period_s >= period_s - self._profile.blackout_s
