"""The one stream of state changes that pages, notifications and scripts subscribe to."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from typing import Any

type Event = dict[str, Any]

_BACKLOG = 1000


class Events:
    """Passes events from any part to all that subscribe.

    Publishing never waits: a subscriber that falls far behind is told so, and reads the state afresh.
    """

    def __init__(self, shared: "Events | None" = None) -> None:
        """Subscribers also hear what is published to `shared`."""
        self._shared = shared
        self._subscribers: set[asyncio.Queue[Event]] = set()

    def publish(self, kind: str, **facts: Any) -> None:
        for queue in self._subscribers:
            if queue.full():
                while not queue.empty():
                    queue.get_nowait()
                # A subscriber that fell behind looks at the state afresh.
                queue.put_nowait({"kind": "overflow"})
            queue.put_nowait({"kind": kind, **facts})

    @contextmanager
    def subscribe(self) -> Iterator[asyncio.Queue[Event]]:
        queue: asyncio.Queue[Event] = asyncio.Queue(_BACKLOG)
        streams = (self, self._shared) if self._shared else (self,)
        for stream in streams:
            stream._subscribers.add(queue)
        try:
            yield queue
        finally:
            for stream in streams:
                stream._subscribers.discard(queue)

    async def batches(self) -> AsyncIterator[list[Event]]:
        """All that has happened since the last batch. The first says that nothing is missed from here on."""
        with self.subscribe() as queue:
            yield [{"kind": "subscribed"}]
            while True:
                yield await next_batch(queue)


async def next_batch(queue: asyncio.Queue[Event], timeout_s: float | None = None) -> list[Event]:
    """Waits for an event, and returns all that there are. It is empty if none came in time."""
    batch = []
    with suppress(TimeoutError):
        batch.append(await asyncio.wait_for(queue.get(), timeout_s))
    return batch + [queue.get_nowait() for _ in range(queue.qsize())]
