"""A crawl that is stopped goes on where it was. No page here has a validator, so asking again costs its body."""

import sqlite3
import threading
from collections import Counter
from contextlib import closing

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


def test_a_crawl_that_the_network_broke_off_is_finished_later_and_a_dead_link_is_given_up(world, origin):
    csi = world.csi()
    origin.serve("/1", linking("2", "dead"))
    origin.serve("/2", lambda asked: None)
    origin.serve("/dead", lambda asked: None)
    assert packaged(csi, "trip", origin.serve("/", linking("1")), depth=9)["missing"] == 2
    origin.serve("/2", linking("3"))
    origin.serve("/3", "The last page")
    with closing(sqlite3.connect(csi.data / "csi/ssi/ssi.db", isolation_level=None)) as db:
        wait_until(lambda: db.execute("SELECT 1 FROM jobs WHERE due_at > scheduled_at").fetchall())
        csi.stop()
        db.execute("UPDATE jobs SET due_at = 0")
        csi.start()
        wait_until(lambda: csi.call("package.show", name="trip")["ready"] == 4)
        wait_until(lambda: db.execute("SELECT 1 FROM jobs WHERE due_at IS NULL").fetchall())
    assert fetches(origin)["/1"] == 1 and finished(csi, "trip")["missing"] == 1
