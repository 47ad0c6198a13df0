"""The kinds of link that the benchmark emulates."""

from dataclasses import dataclass

MTU_BYTES = 1500


@dataclass(frozen=True)
class Profile:
    down_kbit_s: float
    up_kbit_s: float
    round_trip_s: float
    jitter_s: float = 0  # The most that is added to a round trip.
    loss: float = 0  # The share of packets lost, each way.
    blackout_s: float = 0  # The link is dark for the last `blackout_s` of every `period_s`.
    period_s: float = 60

    def queue_bytes(self, kbit_s: float) -> float:
        """Two round trips of buffer, and never too little for TCP's first burst."""
        return max(2 * self.round_trip_s * kbit_s * 125, 16 * MTU_BYTES)


PROFILES = {
    "geo": Profile(2048, 512, 0.65),
    "edge": Profile(240, 200, 0.84),
    "certus": Profile(88, 22, 1.2),
    "polar": Profile(40, 40, 1.0, jitter_s=2, loss=0.1, blackout_s=15),
    "iridium": Profile(2.4, 2.4, 3.0),
    "fast": Profile(100_000, 100_000, 0.01),
}

# Stands where a profile's name would, for workloads that run both ends on one machine with no link.
LOCAL = "local"
