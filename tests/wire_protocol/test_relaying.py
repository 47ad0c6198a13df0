import asyncio
import random
import socket
import struct

import pytest

from wire_protocol.relaying import relay


async def relayed(stream):
    """The outer end of a TCP connection whose inner end is relayed to `stream`, and that relay's task."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        outer = await asyncio.open_connection(*listener.getsockname())
        reader, writer = await asyncio.open_connection(sock=listener.accept()[0])

    async def write(data):
        writer.write(data)
        await writer.drain()

    async def close():
        writer.close()

    return *outer, asyncio.create_task(relay(stream, lambda: reader.read(65536), write, close, OSError))


@pytest.mark.parametrize("order", [list, reversed])
def test_last_words_arrive_from_either_side_and_no_stream_is_left(pair, order):
    words = random.Random(1).randbytes(100_000)

    async def talk():
        (_, speaker, one), (listener, back, other) = [await relayed(each) for each in order(pair.open())]
        speaker.write(words)
        speaker.close()
        heard, *_ = await pair.settle(listener.read(), one, other)
        back.close()
        return heard

    assert asyncio.run(talk()) == words
    pair.deliver()
    assert list(pair.client.streams) == list(pair.server.streams) == [0]


def test_a_connection_that_breaks_ends_the_other(pair):
    async def talk():
        (_, breaking, one), (listener, back, other) = [await relayed(each) for each in pair.open()]
        breaking.get_extra_info("socket").setsockopt(
            socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
        )
        breaking.transport.abort()
        heard, *_ = await pair.settle(listener.read(), one, other)
        back.close()
        return heard

    assert asyncio.run(talk()) == b""
