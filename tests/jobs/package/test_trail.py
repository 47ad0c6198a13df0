"""A crawl that is stopped goes on where it was. No page here has a validator, so asking again costs its body."""

import threading
from collections import Counter

import pytest

from tests.support.origin import HTML
from tests.support.packages import finished, linking, packaged, refreshed
from tests.support.processes import wait_until


def fetches(origin):
    return Counter(each.path for each in origin.asked if each.path != "/robots.txt")


def begin(csi, origin, **rules):
    """Leaves a crawl waiting for its fourth page, until the event is set."""
    let_go = threading.Event()
    origin.fallback = lambda asked: (200, HTML, asked.path)
    origin.serve("/1", "<img src=i.png>" + linking("2"))
    origin.serve("/2", linking("3"))
    origin.serve("/3", lambda asked: let_go.wait(60) and (200, HTML, linking("4")))
    start = origin.serve("/", linking("1"))
    csi.call("package.add", name="trip", urls=[start], rules={"depth": 9, "scripts": "off", **rules})
    wait_until(lambda: origin.requests("/3"))
    return let_go


@pytest.mark.parametrize("is_paired", [True, False])
def test_a_crawl_that_was_killed_goes_on_within_its_bounds(world, origin, is_paired):
    ssi = world.ssi() if is_paired else None
    csi = world.csi(ssi)
    let_go = begin(csi, origin, pages=4)
    (ssi or csi).kill()
    let_go.set()
    (ssi or csi).start()
    assert finished(csi, "trip")["ready"] == 4
    # The note of the last page before the kill may not have reached the disk.
    assert fetches(origin) | Counter({"/2": 2}) == {"/": 2, "/1": 1, "/i.png": 1, "/2": 2, "/3": 2}


def test_a_refresh_asks_the_site_again_whether_or_not_the_crawl_had_ended(csi, origin):
    let_go = begin(csi, origin)
    csi.call("package.refresh", name="trip")
    wait_until(lambda: fetches(origin)["/1"] == 2)
    let_go.set()
    finished(csi, "trip")
    refreshed(csi, "trip")
    assert fetches(origin)["/1"] == 3


def test_an_approval_does_not_fetch_it_all_again(csi, origin):
    origin.serve("/chart", "Soundings")
    packaged(csi, "held", origin.serve("/", linking("chart")), depth=1, budget_mb=0, state="held")
    csi.call("package.approve", name="held")
    assert finished(csi, "held")["ready"] == 2 and fetches(origin)["/chart"] == 1
