"""An SSI that starts again sends a form only if it can prove that none of its earlier runs did."""

import random
import signal
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from artour_core.storage.database import state_statement
from csi.errors import UserError
from tests.csi.forms.in_flight import queue_and_reach_origin, slow
from tests.support.processes import wait_until

LONG_NOTE = random.Random(1).randbytes(600_000).hex()


def database_of(ssi):
    return closing(sqlite3.connect(ssi.data / "ssi" / "ssi.db"))


def back_up(ssi):
    with database_of(ssi) as db:
        db.backup(backup := sqlite3.connect(":memory:"))
    return backup


def restore(ssi, backup):
    with database_of(ssi) as db, closing(backup):
        backup.backup(db)


@contextmanager
def being_checked(csi, desk):
    """The SSI has all of a form, and sends it only after this block."""
    csi.navigate(desk.page_url)
    page, may_answer = desk.origin.routes["/form"], threading.Event()
    desk.origin.serve("/form", lambda asked: may_answer.wait(90) and page(asked))
    csi.cut()
    desk.submit(csi, "one")
    csi.reconnect()
    wait_until(lambda: len(desk.origin.requests("/form")) == 2)
    yield
    may_answer.set()


@contextmanager
def partly_uploaded(csi):
    csi.link.bytes_per_s, before = 20_000, csi.link.up_bytes
    yield
    wait_until(lambda: csi.link.up_bytes - before > 4000)


def test_a_form_sent_since_the_backup_is_unknown_after_a_restore(csi, ssi, desk):
    with being_checked(csi, desk):
        backup = back_up(ssi)
        csi.cut()
    wait_until(lambda: desk.origin.requests("/thanks"))
    ssi.stop()
    restore(ssi, backup)
    ssi.start()
    csi.reconnect()
    [entry] = csi.wait_for_states("unknown")
    assert "been restored" in entry["note"] and desk.notes == ["one"]


def test_a_restored_ssi_does_not_give_back_a_live_form_that_it_has_forgotten(csi, ssi, desk):
    backup, may_answer = back_up(ssi), slow(desk)
    with ThreadPoolExecutor() as pool:
        pool.submit(desk.submit, csi, "one")
        wait_until(lambda: desk.notes)
        csi.cut()
    ssi.kill()
    may_answer.set()
    restore(ssi, backup)
    ssi.start()
    # With an editor's lock on it, it is not offered before it is asked for.
    csi.kill()
    with closing(sqlite3.connect(next(csi.data.rglob("csi.db")))) as db, db:
        [(entry_id,)] = db.execute("SELECT id FROM entries")
        db.execute(*state_statement("editing", {entry_id: time.time() + 600}))
    csi.start()
    csi.reconnect()
    with pytest.raises(UserError, match="may have been sent"):
        csi.call("queue.hold", ids=[entry_id])
    csi.call("forms.stop_editing", id=entry_id)
    csi.wait_for_states("unknown")
    assert desk.notes == ["one"]


def test_a_form_offered_to_a_journal_that_was_lost_is_unknown(csi, ssi, desk):
    may_answer = slow(desk)
    queue_and_reach_origin(csi, desk)
    ssi.kill()
    may_answer.set()
    with database_of(ssi) as db:
        db.executescript(
            "DELETE FROM journal; DELETE FROM ended_runs; DELETE FROM state WHERE key = 'journal_id'"
        )
    ssi.start()
    csi.reconnect()
    csi.wait_for_states("unknown")
    assert desk.notes == ["one"]


def test_a_form_sent_under_an_earlier_invite_is_unknown_under_a_new_one(world, desk):
    csi = world.csi(ssi := world.ssi())
    may_answer = slow(desk)
    queue_and_reach_origin(csi, desk)
    csi.cut()
    may_answer.set()
    ssi.run("devices", "revoke", csi.data.name)
    csi.pair_with(ssi)
    wait_until(lambda: csi.entries()[0]["state"] in ("done", "unknown"))
    assert desk.notes == ["one"] and csi.entries()[0]["state"] == "unknown"


def test_after_a_clean_restart_a_form_that_had_not_gone_goes_by_itself(csi, ssi, desk):
    with being_checked(csi, desk):
        ssi.stop()
    ssi.start()
    csi.reconnect()
    csi.wait_for_states("done")
    assert desk.notes == ["one"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGHUP])
def test_with_no_ssi_a_form_outlasts_ctrl_c_or_a_closed_terminal(world, desk, stop):
    csi = world.csi()
    csi.navigate(desk.page_url)
    page, may_answer = desk.origin.routes["/form"], threading.Event()
    desk.origin.serve("/form", lambda asked: may_answer.wait(90) and page(asked))
    csi.call("link.set_mode", mode="async")
    desk.submit(csi, "one")
    wait_until(lambda: len(desk.origin.requests("/form")) == 2)
    csi.process.send_signal(stop)
    csi.process.wait(20)
    may_answer.set()
    csi.start()
    wait_until(lambda: csi.entries()[0]["state"] not in ("queued", "sending"))
    assert (csi.entries()[0]["state"], desk.notes) == ("done", ["one"])


def test_an_upload_outlives_a_kill_both_live_and_from_the_queue(csi, ssi, desk):
    with ThreadPoolExecutor() as pool:
        with partly_uploaded(csi):
            receipt = pool.submit(desk.submit, csi, LONG_NOTE)
        csi.cut()
        ssi.kill()
        assert receipt.result().status == 503
    ssi.start()
    with partly_uploaded(csi):
        csi.reconnect()
    csi.cut()
    ssi.kill()
    csi.link.bytes_per_s = None
    ssi.start()
    csi.reconnect()
    csi.wait_for_states("done")
    assert desk.notes == [LONG_NOTE]


def test_a_form_whose_upload_has_not_ended_can_be_held_with_no_link(csi, desk):
    csi.cut()
    desk.submit(csi, LONG_NOTE)
    with partly_uploaded(csi):
        csi.reconnect()
    csi.cut()
    assert csi.call("queue.hold", ids=None) == 1
    csi.link.bytes_per_s = None
    csi.reconnect()
    csi.navigate(desk.page_url)
    assert desk.notes == []
    csi.call("queue.release", ids=None)
    csi.wait_for_states("done")
    assert desk.notes == [LONG_NOTE]
