"""What is known about the link's speed, and the sizes and waits that follow from it."""

from dataclasses import dataclass, field

from wire_protocol.coding.coders import Coder
from wire_protocol.coding.worker import Worker

SLOW_BELOW_BYTES_PER_S = 500_000
_METERED_BYTES_PER_S = 16_000
_METERED_BLOCK_BYTES = 16 * 1024


def _clamp(value: float, least: float, most: float) -> float:
    return min(max(value, least), most)


@dataclass
class Pace:
    """The link as a sender sees it."""

    coders: frozenset[Coder]
    bytes_per_s: float = 100_000
    rtt_s: float = 0
    worker: Worker = field(default_factory=Worker)
    features: frozenset[str] = frozenset()
    """Those that both ends have."""
    is_metered: bool = False

    @classmethod
    def local(cls) -> "Pace":
        return cls(frozenset({Coder.RAW}), 10**9)

    @property
    def is_local(self) -> bool:
        """Both ends are in one process, where nothing is worth compressing."""
        return len(self.coders) == 1

    @property
    def coding_bytes_per_s(self) -> float:
        """The speed by which coders are chosen. Where bytes are paid for, they are as dear as on a slow link."""
        return min(self.bytes_per_s, _METERED_BYTES_PER_S) if self.is_metered else self.bytes_per_s

    @property
    def is_slow(self) -> bool:
        return self.coding_bytes_per_s < SLOW_BELOW_BYTES_PER_S

    @property
    def write_bytes(self) -> int:
        """What to commit to at once. Nothing overtakes it, and TLS yields none of a record before its end."""
        return int(_clamp(self.bytes_per_s / 10, 2048, 256 * 1024))

    @property
    def block_bytes(self) -> int:
        """The coded bytes from one check to the next. A transfer that is given up loses the block that it is in."""
        return int(_clamp(self.bytes_per_s / 5, 2048, _METERED_BLOCK_BYTES if self.is_metered else 2**20))

    @property
    def lull_s(self) -> float:
        """How long an origin may pause before what it has sent so far goes ahead."""
        return 0 if self.is_local else _clamp(self.rtt_s / 3, 0.2 if self.is_metered else 0.05, 0.5)


class RateMeter:
    """Measures the link at the receiver, over only the times when the sender was known to have more."""

    _MEMORY_S = 10

    def __init__(self, rtt_s: float) -> None:
        # Until bytes have crossed, the round trip is the only hint. The guess weighs little against them.
        self._busy_s = _clamp(rtt_s / 10, 0.01, 0.1)
        self._bytes = self._busy_s * _clamp(50_000 / max(rtt_s, 1e-3), 10_000, 10_000_000)
        self._burst_at: float | None = None

    @property
    def bytes_per_s(self) -> float:
        return self._bytes / self._busy_s

    def observe(self, now: float, size: int, *, more_follows: bool) -> None:
        if self._burst_at is not None:
            gap_s = now - self._burst_at
            # A stall is no speed: one gap counts for at most what the slowest of links would need.
            gap_s = min(gap_s, max(1, size / 250), 5)
            kept = self._MEMORY_S / (self._MEMORY_S + gap_s)
            self._bytes = self._bytes * kept + size
            self._busy_s = self._busy_s * kept + gap_s
        self._burst_at = now if more_follows else None

    def interrupt(self) -> None:
        self._burst_at = None
