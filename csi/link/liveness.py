"""When to ask whether the SSI is still there, and when to conclude that it is not.

A client that is waiting for a response asks for an `ACK` after 4 s of silence, then at doubling intervals up to 60
s. An idle client asks every 280 s.
"""

from artour_core.runtime.backoff import Backoff

SILENCE_S = 10
SILENCE_ROUND_TRIPS = 4
KEEP_ALIVE_S = 280
_FIRST_PROBE_S = 4
_LAST_PROBE_S = 60


class Liveness:
    """Tracks how long the SSI has owed an answer. It reads no clock, so each method is given the time."""

    def __init__(self, now: float) -> None:
        self._heard_at = now
        self._owed_since: float | None = None
        self._probes = 0

    def asked(self, now: float) -> None:
        """Something was sent that the SSI will answer or acknowledge."""
        self._probes = 0
        if self._owed_since is None:
            self._owed_since = now

    def heard(self, now: float, *, is_news: bool) -> None:
        self._heard_at, self._owed_since = now, None
        if is_news:
            self._probes = 0

    def is_overdue(self, now: float, rtt_s: float) -> bool:
        return self._owed_since is not None and now - self._owed_since > max(
            SILENCE_S, SILENCE_ROUND_TRIPS * rtt_s
        )

    def should_probe(self, now: float, rtt_s: float, *, is_awaiting: bool) -> bool:
        """A slow origin is asked about ever less often, and an idle link just enough to keep its NAT entry."""
        first_s = max(_FIRST_PROBE_S, 2 * rtt_s)
        pause_s = Backoff(first_s, _LAST_PROBE_S).delay_s(self._probes) if is_awaiting else KEEP_ALIVE_S
        if self._owed_since is not None or now - self._heard_at < pause_s:
            return False
        self._probes += 1
        self._owed_since = now - first_s if is_awaiting else now
        return True
