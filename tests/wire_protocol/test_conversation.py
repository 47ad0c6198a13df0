import asyncio
import random

import pytest

from wire_protocol.frames import Frame, Kind, ProtocolError
from wire_protocol.http import Headers
from wire_protocol.messages import Head
from wire_protocol.streams import WINDOW_BYTES, Priority, StreamLost


async def say(stream, data):
    stream.send(Head(200, Headers([("Cookie", f"id={stream.id}")])))
    await stream.write(data)
    stream.end(hurry=True)


async def hear(stream):
    assert (await stream.expect(Head)).headers.get("cookie") == f"id={stream.id}"
    data = bytearray()
    while chunk := await stream.receive():
        data += chunk
    return data


@pytest.mark.parametrize("seed", range(20))
async def test_random_cuts_lose_nothing_and_repeat_at_most_a_frame_each(pair, seed):
    pick = random.Random(seed)
    ends = [end for _ in range(3) for end in pair.open(pick.choice(list(Priority)[1:]))]
    bodies = [pick.randbytes(pick.randrange(60_000)) for _ in ends]
    cuts = [pick.choice([None, None, pick.randrange(2100)]) for _ in range(60)]
    results = await pair.settle(*map(hear, ends), *map(say, ends, bodies), cuts=cuts)
    assert results[:6] == [bodies[index ^ 1] for index in range(6)]
    assert pair.carried_bytes < 1.01 * sum(map(len, bodies)) + 500 + 2 * sum(filter(None, cuts))
    pair.deliver()
    assert list(pair.client.streams) == list(pair.server.streams) == [0]


async def test_a_click_overtakes_a_download(pair):
    (_, download), (near, far) = pair.open(Priority.BULK), pair.open(Priority.PAGE)
    await say(download, bytes(100_000))
    pair.deliver()
    assert (await pair.settle(hear(near), say(far, b"page")))[0] == b"page"
    assert pair.carried_bytes < 20_000


async def test_a_reader_that_stops_holds_up_its_own_stream_alone(pair):
    (stalled, source), (near, far) = pair.open(Priority.PAGE), pair.open(Priority.BULK)
    sending = asyncio.create_task(say(source, bytes(3 * WINDOW_BYTES)))
    assert (await pair.settle(hear(near), say(far, b"other")))[0] == b"other"
    assert pair.carried_bytes < 1.01 * WINDOW_BYTES and not sending.done()
    assert (await pair.settle(hear(stalled), sending))[0] == bytes(3 * WINDOW_BYTES)


async def test_a_reset_stops_the_sender_and_keeps_header_contexts_in_step(pair):
    near, far = pair.open()
    near.context = far.context = "site.test"
    await say(far, b"unwanted")
    near.reset()
    pair.deliver()
    with pytest.raises(StreamLost):
        await far.write(b"more")
    near, far = pair.open()
    far.context = "site.test"
    assert (await pair.settle(hear(near), say(far, b"next")))[0] == b"next"


async def test_a_sender_that_ignores_the_window_breaks_the_protocol(pair):
    near, _ = pair.open()
    pair.client.take(Frame(Kind.DATA, near.id, bytes(WINDOW_BYTES)))
    with pytest.raises(ProtocolError, match="more than it allowed"):
        pair.client.take(Frame(Kind.DATA, near.id, b"x"))
