"""The job engine between real ends, with packages as its jobs."""

import random
import socket
import sqlite3
import threading
from contextlib import closing

import pytest

from tests.support.origin import HTML
from tests.support.packages import finished, linking, packaged, refreshed
from tests.support.processes import wait_until


def on_server(ssi, sql):
    with closing(sqlite3.connect(next(ssi.data.rglob("ssi.db")), timeout=20)) as db, db:
        return db.execute(sql).fetchall()


@pytest.fixture
def gate(origin):
    """A site of three pages, whose second does not answer until the gate is set."""
    gate = threading.Event()
    origin.serve("/", linking("slow"))
    origin.serve("/slow", lambda asked: gate.wait(60) and (200, HTML, linking("last")))
    origin.serve("/last", "The end")
    yield gate
    gate.set()


def begin(csi, origin, name):
    csi.call("package.add", name=name, urls=[origin.url()], rules={"depth": 2, "scripts": "off"})
    wait_until(lambda: origin.requests("/slow"))


def test_the_crawl_goes_on_with_the_link_down(csi, origin, gate):
    begin(csi, origin, "away")
    csi.cut()
    gate.set()
    wait_until(lambda: origin.requests("/last"))
    csi.reconnect()
    assert finished(csi, "away")["ready"] == 3
    assert len(origin.requests("/")) == 1


def test_a_job_outlives_a_kill_of_the_ssi(csi, ssi, origin, gate):
    begin(csi, origin, "killed")
    ssi.kill()
    gate.set()
    ssi.start()
    csi.reconnect()
    assert finished(csi, "killed")["ready"] == 3


def test_a_killed_csi_collects_the_rest_and_not_the_whole(csi, origin):
    urls = [origin.serve(f"/{n}", random.Random(n).randbytes(20_000), {}) for n in range(20)]
    before, csi.link.bytes_per_s = csi.link.down_bytes, 150_000
    csi.call("package.add", name="halved", urls=urls)
    wait_until(lambda: csi.call("package.progress", name="halved")["done"] >= 10)
    csi.kill()
    csi.link.bytes_per_s = None
    csi.start()
    assert finished(csi, "halved")["ready"] == 20
    assert csi.link.down_bytes - before < 20 * 20_000 * 1.45


@pytest.mark.parametrize("is_stopped", [False, True])
def test_deleting_its_line_in_the_queue_cancels_a_job(csi, ssi, origin, gate, is_stopped):
    name, before = f"cancelled {is_stopped}", on_server(ssi, "SELECT id FROM jobs")
    begin(csi, origin, name)
    csi.stop() if is_stopped else None
    csi.run("queue", "delete", "--all")
    csi.start() if is_stopped else None
    wait_until(lambda: on_server(ssi, "SELECT id FROM jobs") == before, "the SSI to drop it")
    gate.set()
    finished(csi, name, "cancelled")
    assert not origin.requests("/last")
    assert refreshed(csi, name)["ready"] == 3


def test_a_schedule_sends_a_change_unasked_and_nothing_otherwise(csi, ssi, origin):
    url = origin.serve("/", "Calm")
    packaged(csi, "forecast", url, every_s=3600)
    csi.call("queue.delete", ids=None)

    def run_when_due():
        waiting = "SELECT 1 FROM jobs WHERE due_at > scheduled_at + 3000"
        wait_until(lambda: on_server(ssi, waiting))
        ssi.stop()
        on_server(ssi, "UPDATE jobs SET due_at = 0 WHERE due_at")
        ssi.start()
        wait_until(lambda: on_server(ssi, waiting))

    posted = on_server(ssi, "SELECT seq FROM sqlite_sequence WHERE name = 'outbox'")
    run_when_due()
    assert len(origin.requests("/")) == 2
    assert on_server(ssi, "SELECT seq FROM sqlite_sequence WHERE name = 'outbox'") == posted
    origin.serve("/", "Gale")
    run_when_due()
    csi.reconnect()
    csi.call("link.set_mode", mode="async")
    wait_until(lambda: b"Gale" in csi.stored_bytes(), "the change")


def test_forgetting_a_site_says_that_a_package_still_keeps_it(world, origin):
    packaged(csi := world.csi(), "once", url := origin.serve("/once", "Once"))
    assert "still keep 1 page of it" in csi.run("cache", "forget", url).stdout


def test_another_ssi_is_given_only_the_jobs_that_go_on(world, origin):
    csi = world.csi()
    packaged(csi, "once", origin.serve("/once", "Once"))
    packaged(csi, "daily", origin.serve("/daily", "Daily"), every_s=86_400)
    for count, ssi in enumerate([world.ssi(), world.ssi()], 2):
        csi.pair_with(ssi)
        wait_until(lambda count=count: len(origin.requests("/daily")) == count)
        assert len(on_server(ssi, "SELECT id FROM jobs")) == 1
    wait_until(lambda: not on_server(csi, "SELECT id FROM jobs"), "the laptop's own SSI to stop")
    assert refreshed(csi, "once")["ready"] == 1 and len(origin.requests("/once")) == 2


def test_a_schedule_is_placed_again_under_a_new_invite_from_the_same_ssi(world, origin):
    csi = world.csi(ssi := world.ssi())
    packaged(csi, "daily", origin.serve("/daily", "Daily"), every_s=86_400)
    ssi.run("devices", "revoke", csi.data.name)
    wait_until(lambda: not on_server(ssi, "SELECT id FROM jobs"))
    csi.pair_with(ssi)
    wait_until(lambda: on_server(ssi, "SELECT id FROM jobs"))


def test_jobs_that_are_changed_or_deleted_before_the_first_link_leave_the_laptops_own_ssi(world, origin):
    csi, ssi = world.csi(), world.ssi()
    changed, deleted = (csi.call("watch.add", url=origin.serve(path, "Calm"))["id"] for path in ("/a", "/b"))
    wait_until(lambda: all(watch["health"] == "ok" for watch in csi.call("watch.all")))
    csi.call("link.set_mode", mode="offline")
    csi.call("link.pair", invite=ssi.invite("laptop"))
    csi.call("watch.update", id=changed, terms={"every": "1h"})
    csi.call("watch.delete", id=deleted)
    csi.call("link.set_mode", mode="sync")
    wait_until(lambda: len(on_server(ssi, "SELECT id FROM jobs")) == 1)
    assert not on_server(csi, "SELECT id FROM jobs")


def test_quotas_and_the_address_guard_end_a_job_with_their_cause(world, origin):
    csi = world.csi(world.ssi(flags=("--allow-net", "127.0.0.1/32"), jobs_per_device=2, job_disk_mb=1))
    huge = origin.serve("/huge", b"x" * 2_000_000, {})
    assert "fill their 1 MB" in packaged(csi, "huge", huge, state="failed")["note"]
    with closing(socket.create_server(("127.0.0.2", 0))) as inside:
        hop = origin.serve("/hop", "", {"Location": f"http://127.0.0.2:{inside.getsockname()[1]}/"}, 302)
        assert "--allow-net" in packaged(csi, "inside", hop)["pages"][hop]["problem"]
    assert "allows a device 2 jobs" in packaged(csi, "third", huge, state="failed")["note"]
