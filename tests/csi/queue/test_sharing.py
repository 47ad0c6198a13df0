"""Queued work on a link or at a site that is slow."""

import threading
import time

import pytest

from tests.support.costs import FILE, noise
from tests.support.origin import HTML
from tests.support.processes import wait_until


@pytest.fixture
def trickling(origin):
    """Makes the address of a page that does not end while the test lasts."""
    is_over = threading.Event()

    def body():
        yield b"<title>Slow</title>"
        is_over.wait(50)

    origin.serve("/slow", lambda asked: (200, HTML, body()))
    yield lambda number: origin.url(f"/slow?{number}", host="slow.test")
    is_over.set()


def state_of(csi, entry):
    return csi.call("queue.show", id=entry["id"])["state"]


def test_a_site_that_trickles_holds_up_neither_another_site_nor_what_is_moved_to_the_front(
    csi, origin, trickling
):
    csi.call("queue.add", urls=[trickling(number) for number in range(20)])
    (behind,) = csi.call("queue.add", urls=[origin.serve("/page", "page").replace("site.test", "slow.test")])
    csi.call("queue.add", urls=[trickling(number) for number in range(20, 120)])
    (other,) = csi.call("queue.add", urls=[origin.serve("/weather", "weather")])
    wait_until(lambda: state_of(csi, other) == "done")
    assert len(origin.requests("/slow")) <= 8 and state_of(csi, behind) == "sending"
    csi.call("queue.front", ids=[behind["id"]])
    wait_until(lambda: state_of(csi, behind) == "done")


@pytest.mark.parametrize("is_upload", [False, True])
def test_progress_counts_bytes_as_they_cross(csi, origin, is_upload):
    csi.fetch(origin.serve("/fast", noise(2_000_000, is_upload), FILE))
    csi.call("link.set_mode", mode="async")
    csi.link.bytes_per_s, size = (400_000, 1_500_000) if is_upload else (15_000, 40_000)
    # The relay is in a read of its old size, which this ends.
    csi.fetch(origin.serve("/small", "small"))
    if is_upload:
        csi.submit(origin.serve("/form", "Thanks"), noise(size), FILE)
    else:
        csi.call("queue.add", urls=[origin.serve("/chart", noise(size), FILE)])
    seen = set()
    wait_until(lambda: seen.add((entry := csi.entries()[0])["progress_bytes"]) or entry["state"] == "done")
    assert len({each for each in seen if each and each < size}) >= 4 and max(filter(None, seen)) < 1.05 * size


def test_looking_at_the_overview_finds_out_that_an_idle_link_is_down(world, ssi):
    csi = world.csi(ssi)

    def reconnect():
        before = csi.link.connections
        csi.link.break_connections()
        wait_until(lambda: csi.link.connections > before)
        csi.wait_for_link("up")

    # Each drop with nothing to send makes the next wait longer.
    for _ in range(3):
        reconnect()
    csi.link.cut()
    wait_until(lambda: csi.call("link.status")["link"]["state"] == "idle")
    assert csi.call("link.status")["link"]["next_attempt_at"] > time.time() + 5
    csi.navigate("http://artour.web.express/")
    wait_until(lambda: csi.call("link.status")["link"]["state"] == "down", timeout_s=4)
