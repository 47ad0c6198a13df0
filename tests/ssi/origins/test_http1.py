import asyncio
import gzip
from contextlib import asynccontextmanager, suppress

import h11
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ssi.origins.heads import BadReply, mended_head
from ssi.origins.http1 import Reply
from tests.ssi.origins.asking import BROWSER, ask
from wire_protocol.http import FetchError, Request, read_body

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
POISON = OK + b"Content-Length: 6\r\n\r\npoison"


@asynccontextmanager
async def serving(answer):
    async def serve(reader, writer):
        with suppress(ConnectionError, asyncio.IncompleteReadError):
            await reader.readuntil(b"\r\n\r\n")
            await answer(reader, writer)
        writer.close()

    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    try:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/"
    finally:
        server.close()


def saying(reply, step=10**6):
    async def answer(reader, writer):
        for at in range(0, len(reply), step):
            writer.write(reply[at : at + step])
            await asyncio.sleep(0.001)

    return serving(answer)


@pytest.mark.parametrize("step", [1, 10**6])
@pytest.mark.parametrize(
    "reply",
    [
        b"\r\nhttp/1.1   200\nA : b\nnonsense\nContent-Length: 4, 4\n\ntide",
        b"HTTP/1.1 103 Hints\r\nLink: x\r\n\r\n" + OK + b"Content-Length: four\r\n\r\ntide",
        b"HTTP/1.0 200 OK\r\nTransfer-Encoding: chunked\r\n\r\ntide",
        OK + b"Content-Length: 9\r\n" + b"Transfer-Encoding: chunked\r\n" * 2 + b"\r\n4 \r\ntide\r\n0\n\n",
        CHUNKED + b"2;a=b\r\nti\r\n2\r\nde\r\n0\r\n",
        CHUNKED + b"4\r\ntide\r\n0\r\nTrailer: x\r\n\r\n",
    ],
)
async def test_a_sloppy_reply_is_read_however_it_is_split(origins, reply, step):
    async with saying(reply, step) as url:
        response = await ask(origins, url)
    assert (response.status, response.body) == (200, b"tide")
    assert response.headers.get("content-length") in ("", "4") and "trailer" not in response.headers


@pytest.mark.parametrize(
    "reply",
    [
        OK + b"Content-Length: 9\r\n\r\ntide",
        OK + b"Content-Length: 4\r\nContent-Length: 2\r\n\r\ntide",
        OK + b"Content-Le",
        CHUNKED + b"4\r\ntide\r\n",
        CHUNKED + b"4\r\ntide\r\n0",
        CHUNKED + b"4\r\ntide\r\n10\r\n",
        CHUNKED + b"9\r\nti\n0\r\n",
        CHUNKED + b"4\r\ntide\r\nnonsense\r\n0\r\n\r\n",
        CHUNKED + b"4\r\ntide\r\n9\r\n0\r\n",
        CHUNKED + b"4\n\nide\r\n0\r\n\r\n",
        OK + b"Content-Length: 9\r\n\r\n0\r\n",
        OK + b"Content-Encoding: gzip\r\nContent-Type: text/html\r\n\r\n" + gzip.compress(POISON * 9)[:-12],
    ],
)
async def test_a_body_that_may_be_cut_short_never_passes_for_whole(origins, reply):
    async with saying(reply) as url:
        with pytest.raises(FetchError, match=r"no whole reply|ended early"):
            await ask(origins, url, headers=BROWSER)


@pytest.mark.parametrize("pause_s", [0, 0.02])
@pytest.mark.parametrize(
    "reply",
    [
        OK + b"Content-Length: 4\r\n\r\ntide",
        CHUNKED + b"4\r\ntide\r\n0\r\n\r\n",
        b"HTTP/1.1 304 Same\r\nContent-Length: 40\r\n\r\n",
    ],
)
async def test_bytes_after_a_reply_are_never_taken_for_the_next(origins, reply, pause_s):
    async def answer(reader, writer):
        writer.write(reply)
        await asyncio.sleep(pause_s)
        writer.write(POISON)
        is_written.set()
        await reader.read()

    is_written = asyncio.Event()
    async with serving(answer) as url:
        first = await ask(origins, url)
        await is_written.wait()
        await asyncio.sleep(0.05)
        assert first.body == (await ask(origins, url)).body != b"poison"


PIECES = st.sampled_from(
    [b"\r\n", b"\n", b"\r", b" ", b"\t", b":", b",", b"\x01", b"\xe9", b"4", b"chunked", b"Name"]
    + [b"\r\nContent-Length:", b"\r\nTransfer-Encoding:", b"\r\nSet-Cookie:"] * 2
)


@given(st.lists(PIECES, max_size=20))
def test_two_strict_parsers_read_any_mended_head_alike(pieces):
    with suppress(BadReply):
        head, other = mended_head(b"/1.1 200 OK\r\n" + b"".join(pieces)), h11.Connection(h11.CLIENT)
        other.send(h11.Request(method="GET", target="/", headers=[("Host", "a")]))
        other.receive_data(head)
        assert Reply(head).fields == other.next_event().headers.raw_items()
        assert other.trailing_data[0] == b""


async def test_a_redirect_with_a_faulty_body_is_followed_by_a_browser_alone(origins):
    async with saying(b"HTTP/1.1 302 Go\r\nLocation: /b\r\nContent-Length: 99\r\n\r\nshort") as url:
        response = await ask(origins, url, headers=BROWSER)
        assert (response.status, response.headers.content_length, response.body) == (302, 0, b"")
        with pytest.raises(FetchError):
            await ask(origins, url)


async def test_a_refusal_is_heard_though_the_origin_resets_in_the_middle_of_the_upload(origins):
    async def refuse(reader, writer):
        writer.write(b"HTTP/1.1 413 Too Large\r\nContent-Length: 2\r\n\r\nno")
        await asyncio.sleep(0.05)
        writer.transport.abort()

    async def upload():
        while True:
            yield bytes(100_000)

    async with serving(refuse) as url:
        response = await origins.fetch(1, Request("POST", url, body=upload()))
        assert (response.status, await read_body(response.body, 9)) == (413, b"no")


async def test_a_browsers_fields_are_spelled_as_it_would_spell_them_and_a_programs_are_left(origins, origin):
    fields = {"sec-ch-ua": "x", "x-requested-with": "y", "dnt": "1", "priority": "u=0"}
    for agent in "Mozilla/5.0", "curl":
        await ask(origins, origin.url(), headers={"user-agent": agent, **fields})
    assert [asked.headers.keys() for asked in origin.asked] == [
        ["Host", "Connection", "User-Agent", "sec-ch-ua", "X-Requested-With", "DNT"],
        ["Host", "user-agent", *fields],
    ]


@pytest.mark.parametrize(
    ("target", "fields"), [("/a b", {}), ("/", {"A": "b\r\nC: d"}), ("/", {"Host": "b"})]
)
async def test_a_request_that_could_hide_another_is_not_sent(origins, origin, target, fields):
    with pytest.raises(FetchError, match="not valid") as raised:
        await ask(origins, origin.url(target), headers=fields)
    assert not raised.value.sent and not origin.asked
