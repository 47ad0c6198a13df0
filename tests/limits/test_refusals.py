"""Far past the limits, where only a quick refusal keeps the pair within its memory and processor time."""

import gzip
import http.client
import io
import random
import socket
from base64 import b64encode
from contextlib import ExitStack, closing

import pytest
from PIL import Image

from csi.proxy import server
from ssi import listener
from ssi.errands.collector import MAX_DOWNLOAD_BYTES
from ssi.images.decoding import MAX_PIXELS
from ssi.origins.content_codings import FREELY_EXPANDED_BYTES
from tests.limits.conftest import BYTES, PROCESSOR_S, QUEUE_DISK_MB, queued
from tests.support.origin import HTML
from tests.support.pictures import CSS
from tests.support.processes import NAVIGATION, wait_until
from wire_protocol.http import MAX_HEAD_BYTES
from wire_protocol.messages import MAX_UPLOAD_BYTES

pytestmark = pytest.mark.long


@pytest.fixture(autouse=True)
def the_link_stays_up(csi, others_are_unharmed):
    connections = csi.link.connections
    yield
    assert csi.link.connections == connections


@pytest.mark.parametrize("size", [MAX_HEAD_BYTES, 8 * MAX_HEAD_BYTES])
def test_a_requests_head(csi, plain_origin, size):
    reply = csi.fetch(plain_origin.url(), headers={"Cookie": "x" * size})
    assert reply.status == 431 and "limit of 256 KiB" in reply.text and not plain_origin.asked


def test_a_replys_head(csi, origin):
    reply = csi.fetch(origin.serve("/", b"", {f"X-{n}": "x" * 1000 for n in range(2000)}))
    assert reply.status == 502 and "headers are over the limit of 256 KiB" in reply.text


@pytest.mark.parametrize("layers", [2, 4])
def test_a_reply_that_unpacks_to_gigabytes(csi, origin, layers):
    body = gzip.compress(bytes(2**24)) * 256
    for _ in range(layers - 1):
        body = gzip.compress(body)
    coded = {"Content-Type": "text/plain", "Content-Encoding": ", ".join(["gzip"] * layers)}
    entry = queued(csi, origin.serve("/", body, coded))
    assert entry["state"] == "failed" and "unpacks to over 2,000 times its size" in entry["note"]


def test_the_same_while_the_browser_waits_is_cut_off(csi, origin):
    body = gzip.compress(gzip.compress(gzip.compress(bytes(2**24)) * 256) * 256)
    coded = {"Content-Type": "text/plain", "Content-Encoding": "gzip, gzip, gzip"}
    size = 0
    with (
        csi.open(origin.serve("/", body, coded)) as reply,
        pytest.raises((http.client.IncompleteRead, OSError)),
    ):
        while chunk := reply.read(2**20):
            size += len(chunk)
    assert size < 2 * FREELY_EXPANDED_BYTES


@pytest.mark.parametrize("size", [(QUEUE_DISK_MB + 1) * 2**20, MAX_DOWNLOAD_BYTES + 1])
def test_a_queued_download(csi, origin, size):
    head = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % size
    url = origin.serve("/", lambda asked: (asked.handler.wfile.write(head), None)[1])
    entry = queued(csi, url)
    assert entry["state"] == "failed" and "limit of 100 MB for a download" in entry["note"]


def test_a_form_that_is_too_large_is_refused_before_its_body_is_read(csi, plain_origin):
    fields = {**NAVIGATION, "Content-Type": "text/plain", "Content-Length": MAX_UPLOAD_BYTES + 1}
    reply = csi.fetch(plain_origin.url(), "POST", fields)
    assert reply.status >= 400 and "over the limit of 2 GiB" in reply.text
    assert not plain_origin.asked and not csi.entries()


def test_a_devices_share_of_the_disk_holds_work_back_until_there_is_room(csi, ssi, origin):
    (left := ssi.data / "ssi" / "partial" / "1-upload").touch()
    with left.open("r+b") as file:
        file.truncate(QUEUE_DISK_MB * 2**20)
    csi.call("link.set_mode", mode="async")
    csi.submit(origin.serve("/form", b"thanks"), b"a=" + b"x" * 2**20)
    csi.call("queue.add", urls=[origin.serve("/big", bytes(QUEUE_DISK_MB * 2**20 - 1), BYTES)])
    try:
        wait_until(lambda: "fills its 100 MB" in csi.entries()[1]["note"], "the refusal")
    finally:
        left.unlink()
    csi.wait_for_states("done", "done")
    assert len(origin.requests("/form", "POST")) == 1


def test_an_image_of_too_many_pixels_is_passed_on_unopened(csi, origin):
    Image.new("1", (16_000, 5 * MAX_PIXELS // 16_000)).save(file := io.BytesIO(), "PNG")
    url = origin.serve("/a.png", file.getvalue(), {"Content-Type": "image/png"})
    assert csi.fetch(url, headers={"Accept": "image/webp", "Sec-Fetch-Dest": "image"}).body == file.getvalue()


@pytest.mark.parametrize(
    "opening", ["<div>", "<b>", "<table><td>", "<svg><g>", "<form><label><input name=a>"]
)
def test_a_page_that_is_nested_without_end_arrives_exact(csi, origin, opening):
    sheet = "@media (min-width:1px){" * 5000 + ":is(" * 5000
    body = f"<style>{sheet}</style>{opening * 30_000}<img src=/a.png>".encode()
    assert csi.navigate(origin.serve("/live", body)).body == body
    assert queued(csi, origin.serve("/queued", body))["state"] == "done"


def test_a_page_with_many_stylesheets_that_each_take_all_of_their_time(csi, origin):
    origin.serve("/s", "".join(f"div div:not(.a{n}) b i{{background:url(/i)}}" for n in range(1000)), CSS)
    links = "".join(f"<link rel=stylesheet href=/s?{n}>" for n in range(2 * PROCESSOR_S))
    assert (
        queued(csi, origin.serve("/", links + "<div><div><b><u></u></b></div></div><i>" * 4000))["state"]
        == "done"
    )


def test_many_refreshes_of_a_site_with_large_cookies(csi, plain_origin):
    plain_origin.serve("/", "Page", {**HTML, "Cache-Control": "no-cache"})
    urls = [plain_origin.url(f"/?{n}", "portal.test") for n in range(120)]
    for url in urls:
        csi.navigate(url, {"Cookie": f"a={'x' * 4000}; b={'y' * 4000}"})
    assert csi.call("cache.refresh", site="portal.test") == len(urls)
    wait_until(lambda: not csi.call("queue.entries", queue="refresh", show="outstanding"), "the refreshes")
    assert len(plain_origin.asked) == 2 * len(urls)


def test_a_page_whose_embeds_have_a_megabyte_of_addresses(csi, origin):
    origin.serve("/i", b"x", BYTES)
    chance = random.Random(1)
    page = "".join(f"<img src=/i?{chance.randbytes(7900).hex()}>" for _ in range(70))
    assert csi.navigate(origin.serve("/live", page)).text == page
    assert queued(csi, origin.serve("/queued", page))["state"] == "done"


def test_a_conflict_that_is_too_long_to_list_is_still_reported(csi, origin):
    form = "<form method=post action=/save><textarea name=t>{}</textarea></form>"
    csi.navigate(url := origin.serve("/edit", form.format("old")))
    origin.serve("/edit", form.format("theirs " * 200_000))
    csi.call("link.set_mode", mode="async")
    csi.submit(origin.serve("/save", b"saved"), b"t=mine", {"Referer": url, "Origin": origin.url("")})
    assert "too long to list" in csi.wait_for_states("conflict")[0]["note"]
    assert not origin.requests("/save")


def crowd(port, count):
    """Of one silent connection too many, the first must be closed and the last left open."""
    with ExitStack() as stack:
        first, *_, last = (
            stack.enter_context(socket.create_connection(("127.0.0.1", port), 30)) for _ in range(count + 1)
        )
        assert first.recv(1) == b""
        last.setblocking(False)
        with pytest.raises(BlockingIOError):
            last.recv(1)


def test_strangers_at_the_ssi(ssi):
    crowd(ssi.port, listener.MAX_STRANGERS)


def test_strangers_at_a_csi_with_a_password_do_not_displace_its_user(world, plain_origin):
    csi, url = world.csi(password="tide"), plain_origin.serve("/", b"in")
    with closing(http.client.HTTPConnection("127.0.0.1", csi.port, timeout=30)) as user:
        for _ in range(2):
            user.request("GET", url, headers={"Proxy-Authorization": f"Basic {b64encode(b':tide').decode()}"})
            assert user.getresponse().read() == b"in"
            crowd(csi.port, server.MAX_STRANGERS)
