"""Lets a body cross once when several streams to one device are to send it at the same time.

That happens when people read the same page, and when one person reloads a page that is also queued.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakKeyDictionary

from wire_protocol.streams import Stream

# No event says that a stream has become stuck or less urgent.
_LOOK_AGAIN_S = 0.05


class Carriers:
    """Which bodies each stream is sending, by their sites and names."""

    def __init__(self) -> None:
        self._bodies: WeakKeyDictionary[Stream, set[tuple[str, bytes]]] = WeakKeyDictionary()

    async def wait_for_others(self, site: str, name: bytes, stream: Stream) -> None:
        """Waits while another stream is sending this body. One that is less urgent is hurried for that long."""
        while other := self._carrier_for(stream, (site, name)):
            own_priority = other.priority
            other.priority = lent_priority = min(own_priority, stream.priority)
            try:
                while self._carrier_for(stream, (site, name)) is other:
                    await asyncio.sleep(_LOOK_AGAIN_S)
            finally:
                if other.priority == lent_priority:
                    other.priority = own_priority

    @contextmanager
    def carrying(self, site: str, name: bytes, stream: Stream) -> Iterator[None]:
        """Counts `stream` as a carrier of the body until all that is written to it inside has left."""

        def finish() -> None:
            bodies.discard((site, name))
            if not bodies and self._bodies.get(stream) is bodies:
                del self._bodies[stream]

        bodies = self._bodies.setdefault(stream, set())
        bodies.add((site, name))
        try:
            yield
        finally:
            stream.when_sent(finish)

    def _carrier_for(self, stream: Stream, body: tuple[str, bytes]) -> Stream | None:
        """A carrier waits for no other, or two could wait for each other."""
        carriers = [each for each, bodies in self._bodies.items() if body in bodies]
        if stream in carriers or stream.is_lost:
            return None
        return next((each for each in carriers if _is_worth_waiting_for(each, stream)), None)


def _is_worth_waiting_for(other: Stream, stream: Stream) -> bool:
    """A less urgent stream may have other things to send first. Only bytes that are paid for are worth that wait."""
    is_soon = other.priority <= stream.priority
    return (is_soon or stream.conversation.pace.is_metered) and not other.is_stuck_unlike(stream)
