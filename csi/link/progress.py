"""Notices a link whose connections keep breaking before anything has crossed."""

from artour_core.runtime.backoff import Backoff
from wire_protocol.conversation import Conversation

_FREE_TRIES = 3
_BACKOFF = Backoff(2, 300)
# More than the notices that go with every connection.
_DELIVERED_BYTES = 512
_LASTING_S = 120


class Progress:
    """Counts the connections in a row that were needed, cost a handshake, and carried not one whole frame."""

    def __init__(self) -> None:
        self._fruitless = 0
        self._conversation: Conversation | None = None
        self._received = self._delivered_bytes = 0

    @property
    def is_stuck(self) -> bool:
        return self._fruitless > _FREE_TRIES

    @property
    def delay_s(self) -> float:
        return _BACKOFF.delay_s(self._fruitless - _FREE_TRIES - 1)

    def note_loss(self, conversation: Conversation, lasted_s: float) -> None:
        if conversation is not self._conversation:
            self._conversation, self._received, self._delivered_bytes = conversation, 0, 0
        has_moved = (
            conversation.received > self._received
            or conversation.delivered_bytes >= self._delivered_bytes + _DELIVERED_BYTES
        )
        self._received, self._delivered_bytes = conversation.received, conversation.delivered_bytes
        is_fruitless = conversation.is_busy and not has_moved and lasted_s < _LASTING_S
        self._fruitless = self._fruitless + 1 if is_fruitless else 0
