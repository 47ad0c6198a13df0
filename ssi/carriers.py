"""Lets a body cross once when several people on one device ask for it at the same time."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakValueDictionary

from wire_protocol.parties import person_in
from wire_protocol.streams import Stream

# No event says that a stream has become stuck or less urgent.
_LOOK_AGAIN_S = 0.05


class Carriers:
    """Which stream is sending each body, by the body's site and name."""

    def __init__(self) -> None:
        self._streams: WeakValueDictionary[tuple[str, bytes], Stream] = WeakValueDictionary()

    async def wait_for_others(self, site: str, name: bytes, stream: Stream) -> None:
        """Waits while another person's stream is sending this body no later than `stream` could."""
        while _is_worth_waiting_for(self._streams.get((site, name)), stream):
            await asyncio.sleep(_LOOK_AGAIN_S)

    @contextmanager
    def carrying(self, site: str, name: bytes, stream: Stream) -> Iterator[None]:
        """Counts `stream` as the body's carrier until all that is written to it inside has left."""

        def finish() -> None:
            if self._streams.get((site, name)) is stream:
                del self._streams[site, name]

        self._streams[site, name] = stream
        try:
            yield
        finally:
            stream.when_sent(finish)


def _is_worth_waiting_for(other: Stream | None, stream: Stream) -> bool:
    if not other or other.is_stuck or stream.is_lost:
        return False
    return person_in(other.party) != person_in(stream.party) and other.priority <= stream.priority
