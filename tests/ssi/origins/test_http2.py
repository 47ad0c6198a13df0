import asyncio
import itertools
import random
import threading

import pytest
from h2.errors import ErrorCodes

from ssi.origins import http2
from tests.ssi.origins.asking import ask, until
from wire_protocol.http import FetchError, Request, close_body

FINE = 200, {}, b"fine"


def connections_of(origin):
    return {asked.handler.connection for asked in origin.asked}


def once(mishap):
    """A route at which this befalls the first request alone."""
    count = itertools.count()
    return lambda asked: FINE if next(count) else mishap(asked.handler)


async def test_many_requests_share_one_connection_for_each_owner(origins, http2_origin):
    everyone = threading.Barrier(60, timeout=20)
    http2_origin.fallback = lambda asked: (everyone.wait(), (200, {}, asked.target))[1]
    asking = (ask(origins, http2_origin.url(f"/{n}"), owner=n % 2) for n in range(60))
    assert [each.body for each in await asyncio.gather(*asking)] == [b"/%d" % n for n in range(60)]
    assert len(connections_of(http2_origin)) == 2


async def test_large_bodies_are_exact_in_both_directions(origins, http2_origin):
    data = random.Random(1).randbytes(3_000_000)
    url = http2_origin.serve("/", lambda asked: (200, {}, [asked.body[::-1][:9999], asked.body]))
    assert (await ask(origins, url, "PUT", body=data)).body == data[::-1][:9999] + data


async def test_a_download_that_nobody_reads_holds_up_no_other_and_is_cancelled(origins, http2_origin):
    def endless():
        while True:
            sent.append(16384)
            yield bytes(16384)

    sent = []
    stalled = await origins.fetch(1, Request("GET", http2_origin.serve("/big", endless())))
    await until(lambda: sum(sent) > 400_000)
    assert (await ask(origins, http2_origin.serve("/small", bytes(10**6)))).body == bytes(10**6)
    assert sum(sent) < 10**6 and len(connections_of(http2_origin)) == 1
    await close_body(stalled.body)
    await until(lambda: http2_origin.asked[0].handler.is_reset)


async def test_a_reply_that_follows_goaway_arrives(origins, http2_origin):
    url = http2_origin.serve("/", once(lambda stream: (stream.go_away(stream.id), FINE)[1]))
    assert [(await ask(origins, url)).body for _ in range(2)] == [b"fine"] * 2
    assert len(http2_origin.asked) == len(connections_of(http2_origin)) == 2


MISHAPS = {
    "refused": lambda stream: stream.reset(ErrorCodes.REFUSED_STREAM),
    "gone away": lambda stream: stream.go_away(0),
    "needs HTTP/1.1": lambda stream: stream.reset(ErrorCodes.HTTP_1_1_REQUIRED),
    "breaks the rules": lambda stream: (200, {"Content-Length": "many"}, b""),
}


@pytest.mark.parametrize("mishap", MISHAPS)
async def test_a_safe_request_is_asked_again_and_an_unsafe_one_never(origins, http2_origin, mishap):
    with pytest.raises(FetchError):
        await ask(origins, http2_origin.serve("/post", once(MISHAPS[mishap])), "POST", body=b"pay")
    http2_origin.serve("/get", once(MISHAPS[mishap]))
    assert (await ask(origins, http2_origin.url("/get", "other.test"))).body == b"fine"
    assert [asked.method for asked in http2_origin.asked] == ["POST", "GET", "GET"]


async def test_an_unsafe_request_has_a_connection_of_its_own(origins, http2_origin):
    url = http2_origin.serve("/", b"fine")
    await ask(origins, url)
    await asyncio.gather(*(ask(origins, url, "DELETE") for _ in range(8)))
    assert len(connections_of(http2_origin)) == 9


async def test_a_body_that_is_reset_or_shorter_than_stated_fails(origins, http2_origin):
    def cut(stream):
        yield b"half"
        stream.reset(ErrorCodes.NO_ERROR)

    for route in lambda asked: (200, {}, cut(asked.handler)), lambda _: (200, {"Content-Length": 9}, b"half"):
        with pytest.raises(FetchError, match="no whole reply"):
            await ask(origins, http2_origin.serve("/", route))


async def test_a_connection_that_died_unnoticed_is_replaced(origins, http2_origin, monkeypatch):
    monkeypatch.setattr(http2, "PING_AFTER_S", 0.2)
    await ask(origins, url := http2_origin.serve("/", b"fine"))
    http2_origin.asked[0].handler.connection.is_deaf = True
    assert (await ask(origins, url)).body == b"fine"
    assert len(connections_of(http2_origin)) == 2
