"""A form that may have gone since a backup or a snapshot was made is never sent again unasked."""

import os
import shutil
import signal
import sqlite3
import sys
from contextlib import closing

import pytest

from tests.csi.forms.in_flight import queue_and_reach_origin, slow
from tests.csi.forms.test_restarts import back_up as back_up_database
from tests.csi.forms.test_restarts import restore as restore_database
from tests.support.processes import wait_until


def back_up(end):
    end.stop()
    shutil.copytree(end.data, end.data.with_suffix(".backup"))
    end.start()


def restore(end, *, is_snapshot=False):
    """A snapshot leaves the laptop no evidence, like a backup with no record of its witness."""
    end.kill()
    shutil.rmtree(end.data)
    shutil.copytree(end.data.with_suffix(".backup"), end.data)
    if is_snapshot:
        with closing(sqlite3.connect(end.data / "csi" / "csi.db")) as db, db:
            db.execute("DELETE FROM state WHERE key = 'witness'")
    end.start()


def queue_offline(csi, desk, note="one", host="site.test"):
    csi.call("link.set_mode", mode="offline")
    desk.submit(csi, note, {"Referer": desk.origin.url("/form", host)}, desk.origin.url("/save", host))
    return csi.entries()[-1]["id"]


def go_online(csi):
    csi.call("link.set_mode", mode="sync")
    csi.call("queue.release", ids=None)


@pytest.mark.parametrize("is_snapshot", [False, True])
def test_a_form_that_went_since_the_backup_is_unknown_and_one_that_did_not_goes(world, desk, is_snapshot):
    csi, _ = world.pair()
    first = queue_offline(csi, desk, "gone")
    second = queue_offline(csi, desk, "waiting", "other.test")
    csi.call("queue.hold", ids=[first, second])
    back_up(csi)
    csi.call("link.set_mode", mode="sync")
    desk.reply = lambda asked: (403, {}, b"")
    csi.call("queue.release", ids=[first])
    csi.wait_for_states("refused", "held")
    desk.reply = None
    csi.call("forms.send_again", id=first)
    csi.wait_for_states("done", "held")
    csi.call("queue.delete", ids=[first])
    restore(csi, is_snapshot=is_snapshot)
    go_online(csi)
    entries = csi.wait_for_states("unknown", "done")
    assert "sent before" in entries[0]["note"] and desk.notes == ["gone", "gone", "waiting"]


def test_a_form_that_went_under_a_later_id_is_known_again(world, desk):
    csi, _ = world.pair()
    csi.navigate(desk.page_url)
    entry_id = queue_offline(csi, desk)
    back_up(csi)
    page = desk.origin.routes["/form"]
    desk.origin.serve("/form", lambda asked: (503, {}, b""))
    go_online(csi)
    wait_until(lambda: "503" in csi.entries()[0]["note"])
    desk.origin.serve("/form", page)
    csi.call("link.try_now")
    csi.wait_for_states("done")
    restore(csi, is_snapshot=True)
    go_online(csi)
    csi.wait_for_states("unknown")
    assert desk.notes == ["one"]
    csi.call("forms.send_again", id=entry_id)
    csi.wait_for_states("done")
    assert desk.notes == ["one", "one"]


def test_with_no_ssi_a_restored_form_is_unknown_until_the_user_sends_it(world, desk):
    csi = world.csi()
    entry_id = queue_offline(csi, desk)
    back_up(csi)
    # Neither that restart nor a crash puts it in doubt.
    csi.kill()
    csi.start()
    go_online(csi)
    csi.wait_for_states("done")
    restore(csi)
    csi.kill()
    csi.start()
    queue_offline(csi, desk, "new", "other.test")
    go_online(csi)
    assert "restored" in csi.wait_for_states("unknown", "done")[0]["note"] and desk.notes == ["one", "new"]
    csi.call("forms.send_again", id=entry_id)
    csi.wait_for_states("done", "done")


def test_databases_that_are_put_back_alone_are_noticed_too(world, desk):
    csi = world.csi()
    queue_offline(csi, desk)
    backups = {file: sqlite3.connect(":memory:") for file in csi.data.rglob("?si.db")}
    for file, backup in backups.items():
        with closing(sqlite3.connect(file)) as db:
            db.backup(backup)
    go_online(csi)
    csi.wait_for_states("done")
    csi.kill()
    for file, backup in backups.items():
        with closing(sqlite3.connect(file)) as db, closing(backup):
            backup.backup(db)
    csi.start()
    go_online(csi)
    csi.wait_for_states("unknown")
    assert desk.notes == ["one"]


@pytest.mark.parametrize("change", ["the server is restored too", "a new server"])
def test_a_journal_that_does_not_cover_the_lost_time_proves_nothing(world, desk, change):
    csi, ssi = world.pair()
    queue_offline(csi, desk)
    back_up(csi)
    back_up(ssi)
    go_online(csi)
    csi.wait_for_states("done")
    restore(csi)
    if change == "a new server":
        csi.call("link.pair", invite=world.ssi().invite("boat"))
    else:
        restore(ssi)
    go_online(csi)
    csi.wait_for_states("unknown")
    assert desk.notes == ["one"]


ROLLING_BACK = """
import runpy, signal
from ssi.session import Session
from wire_protocol.pace import Pace

devices, begin = [], Session.__init__

def note(self, services, device, *others):
    begin(self, services, device, *others)
    devices.append(device)

def roll_back(*_):
    # The conversation is again as it was before any errand, under the same id. The test puts the database back.
    device = devices[-1]
    old = device.session
    device.errands._running.clear()
    Session(old.services, device, Pace(old.pace.coders), old._serve).id = old.id
    print("rolled back", flush=True)

Session.__init__ = note
signal.signal(signal.SIGUSR1, roll_back)
runpy.run_module("tests.support.launcher", run_name="__main__")
"""


def test_a_server_rolled_back_with_its_memory_does_not_send_a_form_again(world, desk):
    (ssi := world.ssi()).stop()
    ssi.program = (sys.executable, "-c", ROLLING_BACK)
    ssi.start()
    csi = world.csi(ssi)
    backup, may_answer = back_up_database(ssi), slow(desk)
    queue_and_reach_origin(csi, desk)
    csi.navigate(desk.page_url)
    csi.cut()
    restore_database(ssi, backup)
    os.kill(ssi.process.pid, signal.SIGUSR1)
    wait_until(lambda: "rolled back" in ssi.log)
    csi.reconnect()
    wait_until(lambda: csi.entries()[0]["state"] == "unknown" or len(desk.notes) > 1)
    may_answer.set()
    assert desk.notes == ["one"]
