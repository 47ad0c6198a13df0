"""A link that is cut, silent or forever breaking."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.support.browser import chromium
from tests.support.origin import HTML, Origin
from tests.support.processes import wait_until
from tests.support.programs import free_port

pytestmark = pytest.mark.long


def link_state(csi):
    return csi.call("link.status")["link"]["state"]


def test_offline_an_unsaved_page_is_queued_once_and_its_parts_fail_plainly(csi, origin):
    url = origin.serve("/news", b"<title>News</title>")
    csi.cut()
    for _ in range(3):
        reply = csi.navigate(url)
        assert (reply.status, reply.headers["Cache-Control"]) == (503, "no-store")
    for path, destination in ("/app.js", "script"), ("/data.json", "empty"):
        reply = csi.fetch(origin.url(path), headers={"Accept": "*/*", "Sec-Fetch-Dest": destination})
        assert reply.status == 504 and reply.headers.get_content_type() == "text/plain"
    csi.reconnect()
    csi.wait_for_states("done")
    csi.cut()
    assert b"<title>News</title>" in csi.navigate(url).body


def test_a_csi_restarted_with_no_network_has_its_pages_and_looks_up_no_name(world, origin):
    csi, _ = world.pair()
    csi.navigate(origin.serve("/", b"saved"))
    csi.cut()
    csi.kill()
    csi.start()
    assert b"saved" in csi.navigate(origin.url("/")).body
    assert csi.navigate("https://unseen.test/").status == 503
    assert "look-up" not in csi.log


def test_chromium_goes_on_when_the_link_is_cut(csi, page, origin):
    origin.serve("/style.css", "h1 { color: rgb(1, 2, 3) }", {"Content-Type": "text/css"})
    origin.serve("/next", "<h1>Next</h1>")
    page.goto(origin.serve("/", "<link rel=stylesheet href=/style.css><h1><a href=/next>Tides</a></h1>"))
    csi.cut()
    page.reload()
    assert page.evaluate("getComputedStyle(document.querySelector('h1')).color") == "rgb(1, 2, 3)"
    assert page.goto(origin.url("/next")).status == 503
    csi.reconnect()
    page.get_by_role("heading", name="Next").wait_for()


def test_transfers_resume_in_both_directions_without_starting_again(csi, origin):
    up, down = random.Random(1).randbytes(1_000_000), random.Random(2).randbytes(1_000_000)
    link = csi.link
    link.cut_every_bytes, before = 200_000, (link.up_bytes, link.down_bytes, link.connections)
    assert csi.fetch(origin.serve("/", down), "PUT", body=up).body == down
    assert [asked.body for asked in origin.asked] == [up]
    assert link.connections - before[2] >= 4
    # What is sent again is at most the TLS record or frame that each cut fell in.
    assert link.up_bytes - before[0] < 1_300_000 and link.down_bytes - before[1] < 1_300_000


def test_a_silent_link_is_down_but_a_slow_origin_is_not(csi, ssi, world, origin):
    patient, may_answer = world.csi(ssi), threading.Event()
    slow_url = origin.serve("/slow", lambda asked: (may_answer.wait(100), (200, HTML, b"late"))[1])
    data = random.Random(3).randbytes(100_000)
    csi.navigate(origin.serve("/saved", b"saved"))
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(patient.navigate, slow_url)
        wait_until(lambda: origin.requests("/slow"))
        csi.link.bytes_per_s, before = 30_000, csi.link.down_bytes
        with csi.open(origin.serve("/download", data, {})) as download:
            start = download.read(1000)
            csi.link.stall()
            # This waits out the whole silence, which the slow origin has by then outlasted.
            assert b"saved" in csi.navigate(origin.url("/saved")).body
            assert (link_state(csi), link_state(patient)) == ("down", "up")
            csi.link.bytes_per_s = None
            csi.link.restore()
            assert start + download.read() == data
        assert csi.link.down_bytes - before < 125_000
        may_answer.set()
        assert slow.result().body == b"late" and not patient.entries()


def test_a_queued_upload_resumes_after_either_end_is_killed(world, origin):
    csi, ssi = world.pair()
    body = random.Random(4).randbytes(3_000_000)
    csi.cut()
    csi.submit(origin.serve("/log", status=201), body, {"Content-Type": "application/octet-stream"})
    csi.link.bytes_per_s = 1_500_000
    csi.reconnect()
    for end, at_bytes in (csi, 1_000_000), (ssi, 2_000_000):
        wait_until(lambda at=at_bytes: csi.link.up_bytes > at)
        csi.link.stall()
        end.kill()
        csi.link.break_connections()
        csi.link.restore()
        end.start()
        csi.wait_for_link("up")
    csi.wait_for_states("done")
    assert [hash(asked.body) for asked in origin.asked] == [hash(body)]
    assert csi.link.up_bytes < 1.25 * len(body)
    assert csi.fetch(origin.serve("/", b"here")).body == b"here"


def _queue_a_site_never_seen(csi, page):
    page.goto("http://new.example.com/")
    csi.reconnect()
    assert csi.wait_for_states("failed")[0]["url"] == "https://new.example.com/"
    page.get_by_role("link", name="Queue over http").click()
    page.get_by_role("button", name="Queue over http").wait_for()
    assert csi.wait_for_states("failed", "done")[1]["url"] == "http://new.example.com/"
    csi.cut()
    page.get_by_role("link", name="Plain", exact=True).click()
    page.wait_for_url("http://new.example.com/")
    assert page.title() == "Plain"


def test_a_site_with_no_https_opens_in_chromium_online_and_offline(world, tmp_path):
    with closing(Origin()) as site:
        csi, _ = world.pair(ports={"80": site.port, "443": free_port()})
        site.serve("/", "<title>Plain</title>")
        # Playwright switches off the attempt at https that a user's Chromium makes.
        upgrading = {"args": ["--disable-features=Translate", "--enable-features=HttpsUpgrades"]}
        for visit, prepare in enumerate([csi.reconnect, csi.cut]):
            prepare()
            with chromium(csi, tmp_path / f"browser{visit}", **upgrading) as context:
                page, tried = context.pages[0], []
                page.on("request", lambda request, tried=tried: tried.append(request.url))
                page.goto("http://plain.example.com/")
                assert (page.title(), page.url) == ("Plain", "http://plain.example.com/")
                assert "https://plain.example.com/" in tried
                if prepare == csi.cut:
                    _queue_a_site_never_seen(csi, page)
        csi.reconnect()
        assert csi.fetch("http://plain.example.com:80/").status == 200
        site.serve("/port", b"one", {"Cache-Control": "max-age=600"})
        csi.fetch("http://plain.example.com:80/port")
        assert csi.fetch("http://PLAIN.example.com/port").is_hit
