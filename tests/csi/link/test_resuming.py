"""A live download outlasts a restart of the SSI and an origin that hangs up, and is never a mixture."""

import random
import re
from email.utils import formatdate
from http.client import IncompleteRead

import pytest

from tests.support.processes import NAVIGATION

FILE = random.Random(1).randbytes(30_000)
OTHER = random.Random(2).randbytes(len(FILE))
TAGGED = {"ETag": '"1"'}
DATED = {"Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"}


def ranged(asked, data, fields):
    """The status, fields and body of an honest reply."""
    if not (found := re.fullmatch(r"bytes=(\d+)-(\d*)", asked.headers["Range"] or "")):
        return 200, fields, data
    start, stop = int(found[1]), int(found[2] or len(data) - 1) + 1
    return 206, {**fields, "Content-Range": f"bytes {start}-{stop - 1}/{len(data)}"}, data[start:stop]


def hang_up(asked, status, fields, body, after_bytes, *, has_length=True):
    framing = {"Content-Length": len(body)} if has_length else {"Transfer-Encoding": "chunked"}
    lines = [f"HTTP/1.1 {status} -", *(f"{name}: {value}" for name, value in (fields | framing).items())]
    lines += ["Connection: close", ""] + ([] if has_length else [f"{len(body):x}"])
    asked.handler.wfile.write("".join(f"{line}\r\n" for line in lines).encode() + body[:after_bytes])


@pytest.mark.parametrize(("path", "ending"), [("/file", "kill"), ("/redirect", "stop")])
def test_a_download_outlasts_a_restart_of_the_ssi_and_crosses_once(csi, ssi, origin, path, ending):
    data = random.Random(path).randbytes(9_000_000)
    origin.serve("/file", lambda asked: ranged(asked, data, {**TAGGED, "Cache-Control": "max-age=600"}))
    origin.serve("/redirect", b"", {"Location": "/file"}, 302)
    csi.link.bytes_per_s, before = 4_000_000, csi.link.down_bytes
    if path == "/redirect":
        csi.navigate(origin.url(path))
    with csi.open(origin.url("/file"), headers=NAVIGATION) as download:
        assert ("pushed" in download.headers["Cache-Status"]) == (path == "/redirect")
        start = download.read(2_000_000)
        csi.link.stall()
        getattr(ssi, ending)()
        csi.link.break_connections()
        csi.link.bytes_per_s = None
        ssi.start()
        csi.reconnect()
        assert hash(start + download.read()) == hash(data)
    assert [asked.headers["If-Range"] for asked in origin.requests("/file")][-1] == '"1"'
    # A block that the restart fell in is sent again.
    assert csi.link.down_bytes - before < len(data) + 1_200_000
    assert not csi.entries()


@pytest.mark.parametrize("has_length", [True, False])
@pytest.mark.parametrize("fields", [TAGGED, DATED], ids=["etag", "date"])
def test_an_origin_that_keeps_hanging_up_gives_the_whole_file_which_is_then_saved(
    csi, origin, fields, has_length
):
    def breaking(asked):
        reply = ranged(asked, FILE, {**fields, "Cache-Control": "max-age=600"})
        return reply if len(reply[2]) <= 12_000 else hang_up(asked, *reply, 12_000, has_length=has_length)

    url = origin.serve("/", breaking)
    assert csi.fetch(url).body == FILE
    assert [asked.headers["If-Range"] for asked in origin.asked] == [None, *[*fields.values()] * 2]
    again = csi.fetch(url)
    assert again.is_hit and again.body == FILE


def test_a_range_that_the_browser_asked_for_is_resumed_within_its_bounds(csi, origin):
    def breaking(asked):
        reply = ranged(asked, FILE, TAGGED)
        return reply if asked.headers["If-Range"] else hang_up(asked, *reply, 5000)

    reply = csi.fetch(origin.serve("/", breaking), headers={"Range": "bytes=1000-19999"})
    assert (reply.status, reply.body) == (206, FILE[1000:20_000])


def test_the_rest_of_a_no_store_body_stays_off_both_disks(csi, ssi, origin):
    secret = random.Random(3).randbytes(30_000)

    def breaking(asked):
        if asked.headers["Range"]:
            return ranged(asked, secret, TAGGED)
        return hang_up(asked, 200, {**TAGGED, "Cache-Control": "no-store"}, secret, 12_000)

    assert csi.fetch(origin.serve("/", breaking)).body == secret
    assert secret[-100:] not in csi.stored_bytes() + ssi.stored_bytes()


def unsized(asked, data):
    """A reply that ends with its connection, so that only Content-Range tells its size."""
    fields = ranged(asked, FILE, TAGGED)[1]
    head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    asked.handler.wfile.write(f"HTTP/1.0 206 -\r\n{head}\r\n".encode() + data(ranged(asked, FILE, TAGGED)[2]))


CHANGED_LATER = FILE[:20_000] + OTHER[20_000:]
WRONG_RESTS = {
    "the whole file": lambda asked: (200, TAGGED, FILE),
    "an error": lambda asked: (503, {}, b"busy"),
    "no reply": lambda asked: None,
    "another tag": lambda asked: ranged(asked, CHANGED_LATER, {"ETag": '"2"'}),
    "no tag": lambda asked: ranged(asked, CHANGED_LATER, {}),
    "other bytes": lambda asked: ranged(asked, OTHER, TAGGED),
    "another size": lambda asked: ranged(asked, CHANGED_LATER + b"more", TAGGED),
    "a coding": lambda asked: ranged(asked, CHANGED_LATER, {**TAGGED, "Content-Encoding": "gzip"}),
    "too little": lambda asked: unsized(asked, lambda rest: rest[:100]),
    "too much": lambda asked: unsized(asked, lambda rest: rest + b"more"),
}


@pytest.mark.parametrize("rest", WRONG_RESTS)
def test_a_rest_that_may_be_of_another_file_is_refused(csi, origin, rest):
    def breaking(asked):
        return (
            WRONG_RESTS[rest](asked) if asked.headers["Range"] else hang_up(asked, 200, TAGGED, FILE, 12_000)
        )

    with pytest.raises(IncompleteRead) as broken:
        csi.fetch(origin.serve("/", breaking))
    assert FILE.startswith(broken.value.partial) and len(origin.asked) == 2


@pytest.mark.parametrize(
    ("method", "fields"),
    [
        ("GET", {}),
        ("GET", {"ETag": 'W/"1"', **DATED}),
        ("GET", dict.fromkeys(("Last-Modified", "Date"), formatdate(usegmt=True))),
        ("GET", {**TAGGED, "Accept-Ranges": "none"}),
        ("POST", TAGGED),
    ],
)
def test_only_a_get_with_a_strong_validator_is_asked_for_again(csi, origin, method, fields):
    with pytest.raises(IncompleteRead):
        csi.fetch(origin.serve("/", lambda asked: hang_up(asked, 200, fields, FILE, 12_000)), method)
    assert len(origin.asked) == 1
