import asyncio
from collections import Counter

import pytest

from wire_protocol.coding.coders import Coder
from wire_protocol.conversation import Conversation
from wire_protocol.frames import FrameReader
from wire_protocol.messages import Recall, Tunnel
from wire_protocol.pace import Pace
from wire_protocol.streams import Priority
from wire_protocol.transfer import answer_recall


class Pair:
    """Two real ends of a conversation, and a wire between them that moves only when it is told to."""

    def __init__(self):
        self.client, self.server = (
            Conversation(
                is_client=is_client,
                pace=Pace(frozenset({Coder.RAW, Coder.ZSTD})),
                on_stream=self._accept,
                on_stream_bytes=self._count if is_client else lambda *_: None,
            )
            for is_client in (True, False)
        )
        self.carried_bytes = 0
        self.recalls = []
        self.spent = Counter()
        """The client's bytes, by context and party."""
        self._readers = FrameReader(), FrameReader()

    def _count(self, stream, size):
        self.spent[stream.context, stream.party] += size

    def open(self, priority=Priority.EMBED):
        """The client's and the server's end of a new stream."""
        near = self.client.open(Tunnel("site.test", 443), priority, "site.test")
        self.deliver()
        far = self.server.streams[near.id]
        far.priority = priority
        return near, far

    def deliver(self, lose_after=None):
        """One packet each way. With `lose_after`, the connection breaks that far into each and is made anew."""
        ways = (self.client, self.server), (self.server, self.client)
        for (source, sink), reader in zip(ways, self._readers, strict=True):
            packet = source.pull(2048)[:lose_after]
            self.carried_bytes += len(packet)
            for frame in reader.feed(packet):
                sink.take(frame)
        if lose_after is not None:
            self._readers = FrameReader(), FrameReader()
            self.client.resume(self.server.received)
            self.server.resume(self.client.received)

    async def settle(self, *work, cuts=()):
        done, cuts = asyncio.gather(*work), iter(cuts)
        async with asyncio.timeout(60):
            while not done.done():
                await asyncio.sleep(0)
                self.deliver(next(cuts, None))
        return done.result()

    def _accept(self, stream, opening):
        if isinstance(opening, Recall):
            self.recalls.append(asyncio.create_task(answer_recall(stream, opening)))


@pytest.fixture
def pair():
    return Pair()
