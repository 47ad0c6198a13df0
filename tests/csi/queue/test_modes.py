"""What each mode and attribute does with a request."""

import io
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from tests.support.origin import HTML
from tests.support.pictures import CSS
from tests.support.processes import NAVIGATION, wait_until

NO_CACHE = HTML | {"Cache-Control": "no-cache"}


def refresh_states(csi):
    return [entry["state"] for entry in csi.call("queue.entries", queue="refresh")]


def test_async_answers_at_once_then_shows_the_copy_while_it_is_refreshed(csi, origin):
    csi.call("link.set_mode", mode="async")
    url = origin.serve("/tides", "<p>Monday", NO_CACHE)
    assert csi.navigate(url).status == 503
    csi.wait_for_states("done")
    origin.serve("/tides", "<p>Tuesday", NO_CACHE)
    assert csi.fetch(origin.serve("/data", "live")).text == "live"
    reply = csi.navigate(url)
    assert "Monday" in reply.text and "Saved copy" in reply.text
    wait_until(lambda: refresh_states(csi) == ["done"])
    assert "Tuesday" in csi.navigate(url).text and len(csi.entries()) == 1


def test_offline_leaves_the_link_alone_and_only_a_reload_queues_a_refresh(csi, origin):
    url = origin.serve("/tides", "<p>Monday", NO_CACHE)
    csi.navigate(url)
    csi.call("link.set_mode", mode="offline")
    connections = csi.link.connections
    assert "Monday" in csi.navigate(url).text and not refresh_states(csi)
    for _ in range(2):
        assert "Monday" in csi.navigate(url, {"Cache-Control": "max-age=0"}).text
    assert csi.navigate(origin.serve("/new", "x")).status == 503
    csi.call("link.try_now")
    assert refresh_states(csi) == ["queued"] and csi.wait_for_states("queued")
    assert csi.link.connections == connections and len(origin.asked) == 1
    csi.call("link.set_mode", mode="sync")
    wait_until(lambda: refresh_states(csi) == ["done"])
    csi.wait_for_states("done")


def test_a_page_that_was_reached_by_a_redirect_reopens_at_the_address_that_was_typed(csi, origin):
    typed = origin.serve("/", headers={"Location": "/en/"}, status=302)
    csi.navigate(typed)
    csi.navigate(origin.serve("/en/", "<p>Welcome"))
    csi.cut()
    assert csi.navigate(typed).headers["Location"] == "/en/" and not csi.entries()


def test_a_navigation_whose_link_drops_before_the_answer_moves_to_the_queue(csi, origin):
    may_answer = threading.Event()
    url = origin.serve("/slow", lambda asked: (may_answer.wait(60), (200, HTML, "<title>Late</title>"))[1])
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(csi.navigate, url)
        wait_until(lambda: origin.asked)
        csi.cut()
        assert waiting.result().status == 503
    may_answer.set()
    csi.reconnect()
    assert csi.wait_for_states("done")[0]["title"] == "Late"


def test_a_download_that_is_given_up_while_the_link_is_down_moves_to_the_queue(csi, origin):
    data = random.Random(1).randbytes(1_500_000)
    url = origin.serve("/atlas.zip", data, {"Content-Type": "application/zip"})
    csi.link.bytes_per_s = 100_000
    with csi.open(url, headers=NAVIGATION) as download:
        download.read(1000)
        csi.cut()
    csi.wait_for_states("queued")
    csi.link.bytes_per_s = None
    csi.reconnect()
    assert csi.wait_for_states("done")[0]["result_bytes"] == len(data)


@pytest.mark.parametrize(
    "fields",
    [
        {"Sec-Purpose": "prefetch"},
        {"Sec-Purpose": "prefetch;prerender"},
        {"Sec-Fetch-Dest": "iframe", "Sec-Fetch-Site": "same-origin"},
        {"Sec-Fetch-Dest": "image", "Sec-Fetch-Mode": "no-cors", "Accept": "image/*"},
    ],
)
def test_what_the_user_did_not_open_is_never_queued(csi, origin, fields):
    csi.cut()
    assert csi.navigate(origin.url("/guess"), fields).status == 504 and not csi.entries()


def test_the_stand_in_can_be_a_204(csi, origin):
    csi.call("settings.change", changes={"stand_in": "204"})
    try:
        csi.cut()
        assert csi.navigate(origin.url("/page")).status == 204
        assert csi.submit(origin.url("/post"), b"a=1").status == 503
        csi.wait_for_states("queued", "queued")
    finally:
        csi.call("settings.change", changes={"stand_in": "page"})


def test_a_young_copy_will_do_for_a_request_with_a_coherency_interval_once_it_is_whole(csi, origin):
    origin.serve("/a.css", "p { color: red }", CSS)
    url = origin.serve("/page", "<link rel=stylesheet href=/a.css>", NO_CACHE)
    csi.call("queue.add", urls=[url], attributes={"embeds": False})
    csi.wait_for_states("done")
    assert not origin.requests("/a.css")
    for count in (2, 3):
        csi.call("queue.add", urls=[url], attributes={"coherency_s": 600})
        entries = csi.wait_for_states(*["done"] * count)
        assert (len(origin.requests("/page")), len(origin.requests("/a.css"))) == (2, 1)
    assert entries[1]["result_bytes"] == entries[2]["result_bytes"] > entries[0]["result_bytes"]


def test_a_requests_image_setting_overrides_its_queues(csi, origin):
    noise = random.Random(2)
    csi.call("queue.configure", attributes={"images": "tiny"})
    try:
        for name, attributes in {"a": {}, "b": {"images": "original"}}.items():
            photo = io.BytesIO()
            Image.frombytes("RGB", (300, 300), noise.randbytes(270_000)).save(photo, "JPEG", quality=95)
            origin.serve(f"/{name}.jpg", photo.getvalue(), {"Content-Type": "image/jpeg"})
            csi.call(
                "queue.add", urls=[origin.serve(f"/{name}", f"<img src={name}.jpg>")], attributes=attributes
            )
        tiny, original = csi.wait_for_states("done", "done")
    finally:
        csi.call("queue.configure", attributes={})
    assert original["result_bytes"] > photo.tell() > 3 * tiny["result_bytes"]


def test_a_result_is_read_by_following_its_link_again(csi, origin):
    urls = [origin.serve(f"/{name}", f"<p>{name}") for name in "ab"]
    csi.call("queue.add", urls=urls)
    csi.wait_for_states("done", "done")
    csi.cut()
    csi.fetch(urls[1])
    csi.navigate(urls[0])
    wait_until(lambda: [entry["is_unread"] for entry in csi.entries()] == [False, True])
