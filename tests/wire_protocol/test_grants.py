import asyncio
import random
from collections import deque

import pytest

from wire_protocol.coding.coders import Coder
from wire_protocol.conversation import Conversation
from wire_protocol.frames import FrameReader
from wire_protocol.grants import LAST_BYTES, Purse
from wire_protocol.greetings import FEATURES
from wire_protocol.messages import Tunnel
from wire_protocol.pace import Pace
from wire_protocol.streams import Priority


class LongPath:
    """Two real ends, and a wire of any width that holds bytes for many turns. They are billed as they enter it."""

    def __init__(self, budget_bytes, delay_turns=20):
        self.budget_bytes, self.billed_bytes, self._metered_bytes = budget_bytes, 0, 0
        self.far_ends = {}
        purse = Purse(lambda: self.budget_bytes - self._metered_bytes)
        self.client, self.server = (
            Conversation(
                is_client=each is not None,
                pace=Pace(frozenset({Coder.RAW, Coder.ZSTD}), features=frozenset(FEATURES)),
                on_stream=lambda stream, opening: self.far_ends.update({stream.id: stream}),
                purse=each,
            )
            for each in (purse, None)
        )
        self._up, self._down = (deque([b""] * delay_turns) for _ in range(2))
        self._readers = FrameReader(), FrameReader()

    async def run(self, turns=1500):
        for _ in range(turns):
            await asyncio.sleep(0)
            self._up.append(sent := self.client.pull(256 * 1024))
            self._meter(len(sent), len(sent))
            self._down.append(self.server.pull(256 * 1024))
            self.billed_bytes += len(sent) + len(self._down[-1])
            for frame in self._readers[0].feed(self._up.popleft()):
                self.server.take(frame)
            for frame in self._readers[1].feed(received := self._down.popleft()):
                self.client.take(frame)
            self._meter(len(received), 0)

    async def exchange(self, up, down, *purses):
        """Returns what each end got."""
        near = self.client.open(Tunnel("site.test", 443), Priority.EMBED, "site.test")
        self.client.charge(near, *purses)
        while near.id not in self.far_ends:
            await asyncio.sleep(0)
        far = self.far_ends[near.id]
        return tuple((await asyncio.gather(read(far), read(near), write(near, up), write(far, down)))[:2])

    def raise_budget(self, budget_bytes):
        self.budget_bytes = budget_bytes
        self.client.payer.review()

    def _meter(self, size, written):
        self._metered_bytes += size
        self.client.payer.note_metered(written)


async def write(stream, data):
    await stream.write(data)
    stream.end(hurry=True)


async def read(stream):
    data = bytearray()
    while (chunk := await stream.receive()) is not None:
        data += chunk
    return data


@pytest.mark.parametrize("seed", range(12))
async def test_both_directions_together_stop_at_the_budget_and_go_on_exact(seed):
    chance = random.Random(seed)
    path = LongPath(chance.randrange(1000, 1_500_000), chance.randrange(1, 25))
    sizes = [(chance.choice([0, 700_000]), chance.choice([10, 700_000])) for _ in range(3)]
    bodies = [(chance.randbytes(up), chance.randbytes(down)) for up, down in [*sizes, (1_600_000, 0)]]
    work = asyncio.gather(*(path.exchange(*each) for each in bodies))
    await path.run()
    assert 0 <= path.billed_bytes - path.budget_bytes <= LAST_BYTES + 1000
    path.raise_budget(10**9)
    await path.run(600)
    assert work.done() and work.result() == bodies
    assert path.billed_bytes < 1.01 * sum(len(up + down) for up, down in bodies)


async def test_a_stream_whose_own_purse_is_empty_waits_and_holds_up_no_other():
    path, limit, asked = LongPath(float("inf"), 3), [50_000], []
    purse = Purse(
        lambda: limit[0] - purse.drawn_bytes,
        is_two_way=False,
        on_empty=lambda: asked.append(path.billed_bytes),
    )
    limited = asyncio.ensure_future(path.exchange(b"", bytes(400_000), purse))
    await path.run(100)
    assert len(asked) == 1 and 45_000 < path.billed_bytes < 52_000 and not path.client.is_awaiting
    free = asyncio.ensure_future(path.exchange(b"", bytes(300_000)))
    await path.run(100)
    assert free.done() and not limited.done()
    limit[0] = 10**6
    path.client.payer.review()
    await path.run(100)
    assert limited.result()[1] == bytes(400_000)


async def test_frames_of_a_stream_that_was_given_up_still_count_so_that_no_grant_is_stranded():
    path = LongPath(float("inf"), 5)
    emptied = asyncio.Event()
    purse = Purse(lambda: 300_000 - purse.drawn_bytes, is_two_way=False, on_empty=emptied.set)
    first = asyncio.ensure_future(path.exchange(b"", bytes(200_000), purse))
    await path.run(9)
    first.cancel()
    path.client.streams[1].reset()
    second = asyncio.ensure_future(path.exchange(b"", bytes(200_000), purse))
    await path.run(100)
    assert emptied.is_set() and not second.done() and purse.drawn_bytes >= 300_000
    second.cancel()


async def test_tabs_that_nothing_draws_on_are_closed():
    path = LongPath(float("inf"), 1)
    for _ in range(200):
        work = asyncio.ensure_future(path.exchange(b"", b"x", Purse(lambda: 1000, is_two_way=False)))
        await path.run(12)
        assert work.done()
    assert len(path.server._account._tabs) < 70


async def test_a_grant_from_before_the_budget_was_lowered_is_known_to_be_too_large():
    path = LongPath(10**7, 1)
    assert not path.client.payer.is_overcommitted
    path.raise_budget(100_000)
    assert path.client.payer.is_overcommitted
    await path.run(10)
    assert not path.client.payer.is_overcommitted
