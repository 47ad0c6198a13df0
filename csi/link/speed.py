"""How fast the link to a paired SSI is, and the reports that tell the SSI how to send on it."""

from wire_protocol.conversation import Conversation
from wire_protocol.messages import Report
from wire_protocol.pace import RateMeter

# Most such links are slower upward.
_UPWARD_SHARE = 0.25


class Speed:
    """Measures the link, and reports to the SSI when its speed or the profile has changed enough to matter."""

    def __init__(self) -> None:
        self.rtt_s = 0.0
        self.is_metered = self.draws_pages = False
        self._has_block_list = False
        self._meter: RateMeter | None = None
        self._report: Report | None = None

    @property
    def bytes_per_s(self) -> float | None:
        """Toward the laptop. None until there has been a connection."""
        return self._meter.bytes_per_s if self._meter else None

    @property
    def upward_bytes_per_s(self) -> float | None:
        """A guess, since only the other direction is measured here."""
        return self._meter.bytes_per_s * _UPWARD_SHARE if self._meter else None

    def note_greeting(self, rtt_s: float) -> None:
        """A round trip that is very different from the last one means another network, so measuring starts afresh."""
        if not self._meter or not self.rtt_s / 3 < rtt_s < self.rtt_s * 3:
            self._meter = RateMeter(rtt_s)
        self._meter.interrupt()
        self.rtt_s = rtt_s

    def note_new_conversation(self) -> None:
        self._report = None

    def note_read(self, now: float, size: int, *, more_follows: bool) -> None:
        assert self._meter
        self._meter.observe(now, size, more_follows=more_follows)

    def note_block_lists(self, conversation: Conversation | None, has_any: bool) -> None:
        """The SSI forgets which hosts are allowed when it hears that there is no list, so it hears that first."""
        self._has_block_list = has_any
        if conversation:
            conversation.notices.send(self._new_report(has_block_list=False), hurry=False)
            conversation.notices.send(self._new_report(has_block_list=has_any), hurry=False)

    def update(self, conversation: Conversation) -> None:
        """Sets the pace at which this end sends, and reports to the other end if that is due."""
        assert self._meter
        rate, last, pace = self._meter.bytes_per_s, self._report, conversation.pace
        pace.bytes_per_s, pace.rtt_s, pace.is_metered = rate * _UPWARD_SHARE, self.rtt_s, self.is_metered
        is_same = (
            last
            and (last.has_block_list, last.is_metered) == (self._has_block_list, self.is_metered)
            and last.draws_pages == self.draws_pages
            and 2 / 3 < rate / last.bytes_per_s < 3 / 2
        )
        if not is_same:
            self._report = self._new_report(has_block_list=self._has_block_list)
            is_far_off = last is not None and not 1 / 4 < rate / last.bytes_per_s < 4
            conversation.notices.send(self._report, hurry=is_far_off and conversation.is_mid_burst)

    def _new_report(self, *, has_block_list: bool) -> Report:
        rate, rtt_ms = max(1, int(self.bytes_per_s or 0)), int(self.rtt_s * 1000)
        return Report(rate, rtt_ms, has_block_list, self.is_metered, self.draws_pages)
