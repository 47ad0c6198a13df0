"""Through both ends, an origin and a client see what they would have seen without them."""

import gzip
import random
import socket
import ssl
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection, IncompleteRead

import brotli
import pytest
import zstandard
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect
from websockets.sync.server import serve

from tests.support.origin import HTML
from tests.support.processes import wait_until

FRESH = {"Cache-Control": "max-age=600"}
TEXT = b"<p>The tide turns at noon.</p>" * 200


def echo(asked):
    return 200, {}, asked.body


def test_the_url_and_the_headers_arrive_as_sent(csi, site):
    target = "/a/../b//%7e%2F%zz;x=|^?q=a+b&&=%00[]{}"
    sent = {
        "X-b": "1",
        "x-A": "caf\xe9,  two",
        "Cookie": f"b=2; a={'x' * 9000};c",
        "Empty": "",
        "Accept": "*/*",
    }
    answer = [
        ("Set-Cookie", "a=1; Expires=Wed, 01 Jan 2031 00:00:00 GMT"),
        ("X-Odd", "\xe9"),
        ("Set-Cookie", "b=2"),
    ]
    site.fallback = lambda asked: (299, answer, b"ok")
    for _ in range(2):
        reply = csi.fetch(site.url(target), headers=sent)
        assert site.asked[-1].target == target
        assert site.asked[-1].headers.items() == [("Host", f"site.test:{site.port}"), *sent.items()]
        assert reply.status == 299 and [pair for pair in reply.headers.items() if pair in answer] == answer


@pytest.mark.parametrize("method", ["POST", "PUT", "PATCH", "DELETE", "PROPFIND", "OPTIONS"])
def test_any_method_passes_once_with_its_body(csi, origin, method):
    assert csi.fetch(origin.serve("/", echo), method, body=TEXT).body == TEXT
    assert [asked.method for asked in origin.asked] == [method]


def test_a_head_request_gives_the_length_and_no_body(csi, origin):
    reply = csi.fetch(origin.serve("/", TEXT), "HEAD")
    assert (reply.headers["Content-Length"], reply.body) == (str(len(TEXT)), b"")


def test_a_chunked_upload_of_several_segments_is_exact(csi, plain_origin):
    data = random.Random(1).randbytes(6_000_000)
    with closing(HTTPConnection("127.0.0.1", csi.port)) as connection:
        chunks = (data[at : at + 70_000] for at in range(0, len(data), 70_000))
        connection.request("PUT", plain_origin.serve("/", echo), chunks, {"Expect": "100-continue"})
        assert connection.getresponse().read() == data


def test_ranges_come_from_the_origin_and_then_from_the_cache(csi, origin):
    def ranged(asked):
        if asked.headers["Range"]:
            return 206, {**FRESH, "Content-Range": f"bytes 3-9/{len(TEXT)}"}, TEXT[3:10]
        return 200, FRESH, TEXT

    url = origin.serve("/", ranged)
    assert csi.fetch(url, headers={"Range": "bytes=3-9"}).body == TEXT[3:10]
    assert csi.fetch(url).body == TEXT
    reply = csi.fetch(url, headers={"Range": "bytes=-5"})
    assert (reply.status, reply.body, reply.is_hit) == (206, TEXT[-5:], True)
    assert csi.fetch(url, headers={"Range": "bytes=99999-"}).status == 416


@pytest.mark.parametrize("accepted", [{}, {"Accept-Encoding": "gzip, deflate, br, zstd"}])
@pytest.mark.parametrize(
    ("coding", "code"),
    [
        ("gzip", gzip.compress),
        ("deflate", zlib.compress),
        ("br", brotli.compress),
        ("zstd", zstandard.compress),
    ],
)
def test_known_codings_give_the_same_content_with_true_headers(csi, origin, coding, code, accepted):
    url = origin.serve(
        "/", code(TEXT), {**HTML, **FRESH, "Content-Encoding": coding, "Vary": "Accept-Encoding"}
    )
    for reply in csi.fetch(url, headers=accepted), csi.fetch(url):
        assert reply.body == TEXT and "Content-Encoding" not in reply.headers
        assert reply.headers["Content-Length"] in (None, str(len(TEXT)))
    assert len(origin.asked) == 1


@pytest.mark.parametrize(
    ("target", "headers", "body"),
    [
        ("/no-type", {}, TEXT),
        ("/empty", HTML, b""),
        ("/unknown-coding", {"Content-Encoding": "rot13"}, b"gvqr"),
        ("/charset-as-coding", {"Content-Encoding": "UTF-8"}, TEXT),
        ("/" + "long" * 1000, HTML, TEXT),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_an_odd_reply_passes_unchanged_and_is_found_again(csi, origin, target, headers, body):
    url = origin.serve(target, body, {**headers, **FRESH})
    first, second = csi.fetch(url), csi.fetch(url)
    assert second.is_hit
    for reply in first, second:
        assert reply.body == body
        assert all(reply.headers[name] == headers.get(name) for name in ("Content-Type", "Content-Encoding"))


def test_informational_replies_do_not_stand_in_for_the_answer(csi, site):
    def hinting(asked):
        asked.handler.wfile.write(
            b"HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\nHTTP/1.1 102 Busy\r\n\r\n"
        )
        return 200, HTML, TEXT

    reply = csi.fetch(site.serve("/", hinting))
    assert (reply.status, reply.body, reply.headers["Link"]) == (200, TEXT, None)


@pytest.mark.parametrize("pause_s", [0, 0.5])
@pytest.mark.parametrize(
    "rest",
    [
        b"Content-Length: 9000\r\n\r\n" + TEXT,
        b"Transfer-Encoding: chunked\r\n\r\n5\r\nhello\r\n",
        b"Content-Type: text/html\r\nContent-Encoding: gzip\r\n\r\n" + gzip.compress(TEXT)[:-12],
    ],
    ids=["length", "chunks", "gzip"],
)
def test_a_truncated_body_is_never_cached_or_passed_off_as_whole(csi, origin, rest, pause_s):
    def truncating(asked):
        asked.handler.wfile.write(b"HTTP/1.1 200 OK\r\nCache-Control: max-age=600\r\n" + rest)
        time.sleep(pause_s)

    try:
        assert csi.fetch(origin.serve("/", truncating)).status == 502
    except IncompleteRead as error:
        assert len(error.partial) <= len(TEXT)
    assert csi.fetch(origin.serve("/", b"whole")).body == b"whole"


def test_a_body_that_ends_with_its_connection_is_whole(csi, site):
    url = site.serve("/", lambda asked: asked.handler.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + TEXT) and None)
    assert csi.fetch(url).body == TEXT


def test_events_pass_as_they_come_and_block_nothing(csi, origin):
    turn = threading.Semaphore(0)

    def events():
        while turn.acquire(timeout=20):
            yield b"data: tick\n\n"

    url = origin.serve(
        "/events", lambda asked: (200, {"Content-Type": "text/event-stream", **FRESH}, events())
    )
    with csi.open(url) as stream:
        for number in range(3):
            turn.release()
            assert stream.read(12) == b"data: tick\n\n"
            assert csi.navigate(origin.serve(f"/{number}", TEXT)).body == TEXT
    csi.cut()
    assert csi.fetch(url).status == 504 and not csi.entries()


@pytest.mark.parametrize("has_begun", [False, True])
def test_giving_up_reaches_the_origin(csi, plain_origin, has_begun):
    hung_up = threading.Event()

    def waiting(asked):
        asked.handler.wfile.write(b"HTTP/1.1 200 OK\r\n\r\nstart" * has_begun)
        try:
            asked.handler.rfile.read(1)
        finally:
            hung_up.set()

    with socket.create_connection(("127.0.0.1", csi.port)) as client:
        client.sendall(f"GET {plain_origin.serve('/', waiting)} HTTP/1.1\r\nHost: x\r\n\r\n".encode())
        wait_until(lambda: client.recv(999) if has_begun else plain_origin.asked)
        assert not hung_up.is_set()
    assert hung_up.wait(30)


def test_a_stalled_reader_stops_the_origin_and_nothing_else(csi, origin):
    block, written = random.Random(2).randbytes(1_000_000), []

    def endless():
        while True:
            written.append(time.monotonic())
            yield block

    with csi.open(origin.serve("/big", lambda asked: (200, {}, endless()))) as response:
        wait_until(lambda: written and time.monotonic() - written[-1] > 1, "the origin to be held back")
        assert len(written) < 50
        assert csi.fetch(origin.serve("/small", TEXT)).body == TEXT
        assert all(response.read(len(block)) == block for _ in range(len(written) + 2))


def test_many_requests_wait_side_by_side(csi, http2_origin):
    everyone = threading.Barrier(40, timeout=40)
    http2_origin.fallback = lambda asked: (everyone.wait(), (200, {}, asked.target))[1]
    with ThreadPoolExecutor(40) as pool:
        replies = pool.map(lambda number: csi.fetch(http2_origin.url(f"/{number}")).text, range(40))
        assert list(replies) == [f"/{number}" for number in range(40)]


@pytest.fixture(params=["ws", "wss"])
def echo_socket(request, authority):
    """The address of a WebSocket that echoes, and a list of what it has heard."""
    heard = []

    def answer(websocket):
        for message in websocket:
            heard.append(message)
            websocket.send(message)

    def answer_until_closed(websocket):
        try:
            answer(websocket)
        except ConnectionClosed:
            heard.append("broken")

    tls = authority.server_context() if request.param == "wss" else None
    with serve(answer_until_closed, "127.0.0.1", 0, ssl=tls, max_size=None) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"{request.param}://site.test:{server.socket.getsockname()[1]}/", heard


def websocket_through(csi, url):
    tls = ssl.create_default_context(cadata=csi.ca_pem()) if url.startswith("wss") else None
    return connect(url, proxy=f"http://127.0.0.1:{csi.port}", ssl=tls, max_size=None, compression=None)


def test_a_websocket_carries_both_ways_and_outlives_a_cut(csi, echo_socket):
    large = random.Random(3).randbytes(3_000_000)
    with websocket_through(csi, echo_socket[0]) as websocket:
        for message in ("hello", large, "again"):
            websocket.send(message)
            assert websocket.recv(40) == message
            csi.link.break_connections()


def test_a_websockets_last_words_arrive_though_it_hangs_up_at_once(csi, echo_socket):
    url, heard = echo_socket
    with websocket_through(csi, url) as websocket:
        csi.link.stall()
        websocket.send("goodbye")
        websocket.socket.shutdown(socket.SHUT_WR)
        with pytest.raises(ConnectionClosed):
            websocket.recv(40)
    csi.link.restore()
    assert wait_until(lambda: heard)[0] == "goodbye"


def test_chromium_uses_http2_websockets_and_event_streams(page, origin, echo_socket):
    origin.serve("/events", b"data: tick\n\n", {"Content-Type": "text/event-stream"})
    page.goto(origin.serve("/", "<title>Live</title>"))
    assert page.evaluate("performance.getEntriesByType('navigation')[0].nextHopProtocol") == "h2"
    assert (
        page.evaluate("new Promise(got => new EventSource('/events').onmessage = e => got(e.data))") == "tick"
    )
    page.goto("about:blank")
    talk = """url => new Promise((got, failed) => Object.assign(new WebSocket(url),
        {onopen() { this.send("hello") }, onmessage: event => got(event.data), onerror: failed}))"""
    assert page.evaluate(talk, echo_socket[0]) == "hello"


def test_over_http2_cookies_uploads_and_aborts_reach_the_origin(page, origin):
    hung_up = threading.Event()

    def waiting(asked):
        asked.handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: image/png\r\n\r\n")
        try:
            asked.handler.rfile.read(1)
        finally:
            hung_up.set()

    origin.serve("/echo", echo)
    origin.serve("/wait", waiting)
    page.goto(origin.serve("/", b"", [*HTML.items(), ("Set-Cookie", "a=1"), ("Set-Cookie", "b=2")]))
    upload = (
        "fetch('/echo', {method: 'POST', body: 'tide'.repeat(1e6)}).then(r => r.text()).then(t => t.length)"
    )
    assert page.evaluate(upload) == 4_000_000
    assert origin.requests("/echo")[0].headers.get_all("Cookie") == ["a=1; b=2"]
    page.evaluate("async () => { const c = new AbortController(); await fetch('/wait', c); c.abort() }")
    assert hung_up.wait(30)
