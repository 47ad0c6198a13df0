"""A form that is sent while the browser waits is in the queue before it waits for long."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from artour import Client
from tests.csi.forms.in_flight import slow
from tests.support.forms import Desk
from tests.support.processes import NAVIGATION, wait_until

FORM = {**NAVIGATION, "Content-Type": "application/x-www-form-urlencoded"}


@pytest.fixture
def pool():
    with ThreadPoolExecutor() as threads:
        yield threads


@pytest.mark.parametrize("mode", ["sync", "async", "offline"])
def test_a_form_that_hangs_keeps_no_later_one_from_being_stored(csi, origin, mode):
    desk = Desk(origin)
    may_answer = slow(desk)
    with pytest.raises(TimeoutError):
        csi.open(desk.save_url, "POST", FORM, b"_token=first&note=hung", timeout_s=0.5)
    wait_until(lambda: desk.notes)
    csi.call("link.set_mode", mode=mode)
    assert "queued" in desk.submit(csi, "later").headers["Proxy-Status"]
    first, second = csi.entries()
    assert second["waits_behind"] == {"id": first["id"], "state": "sending"}

    csi.call("link.set_mode", mode="sync")
    may_answer.set()
    wait_until(lambda: len(desk.notes) == 2 and all(each["state"] == "done" for each in csi.entries()))
    assert desk.notes == ["hung", "later"]


def test_the_reply_to_a_form_that_the_user_gave_up_on_waits_in_the_queue(csi, origin):
    desk = Desk(origin)
    may_answer = slow(desk)
    with pytest.raises(TimeoutError):
        csi.open(desk.save_url, "POST", FORM, b"_token=first&note=left", timeout_s=0.5)
    # The live attempt ends when the browser has not come back.
    next(event for event in Client(csi.data).events() if event["kind"] == "retry")
    may_answer.set()
    (entry,) = csi.wait_for_states("done")
    assert entry["result_status"] == 201 and desk.notes == ["left"]


def test_a_slow_form_that_is_answered_after_all_leaves_no_entry_and_no_trace(csi, origin, pool):
    desk = Desk(origin)
    may_answer = slow(desk)
    reply = pool.submit(desk.submit, csi, "typed-only-here")
    csi.wait_for_states("sending")
    assert b"typed-only-here" in csi.stored_bytes()
    may_answer.set()
    assert reply.result().status == 201 and csi.entries() == []
    wait_until(lambda: b"typed-only-here" not in csi.stored_bytes(), "its body to be erased")
    assert desk.notes == ["typed-only-here"]


def test_a_slow_sign_in_is_never_stored_and_holds_up_no_other_form(csi, origin, pool):
    desk = Desk(origin)
    may_answer = slow(desk)
    signing_in = pool.submit(csi.submit, desk.save_url, b"note=in&password=open-sesame")
    wait_until(lambda: desk.notes)
    desk.reply = None
    assert desk.submit(csi, "next").status == 303
    assert csi.entries() == [] and b"open-sesame" not in csi.stored_bytes()
    may_answer.set()
    assert signing_in.result().status == 201


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_a_form_on_a_stalled_link_outlives_the_csi_and_goes_once(world, origin, pool, how):
    csi, _ = world.pair()
    desk, before = Desk(origin), csi.call("link.status")["sent_bytes"]
    csi.link.stall()
    pool.submit(desk.submit, csi, "stalled")
    if how == "kill":
        csi.wait_for_states("sending")
    else:
        wait_until(lambda: csi.call("link.status")["sent_bytes"] > before + 100, "the form to leave")
    getattr(csi, how)()
    csi.link.restore()
    csi.start()
    csi.wait_for_states("done")
    assert desk.notes == ["stalled"]
