"""A form reaches its origin once, whatever happens to the link and the two ends."""

import random
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from csi.errors import UserError
from tests.csi.forms.in_flight import queue_and_reach_origin, slow
from tests.support.forms import Desk
from tests.support.origin import Origin
from tests.support.processes import wait_until
from tests.support.programs import free_port


def test_a_live_form_is_taken_over_when_the_link_drops_and_its_late_reply_is_kept(csi, desk):
    may_answer = slow(desk)
    with ThreadPoolExecutor() as pool:
        receipt = pool.submit(desk.submit, csi, "one")
        wait_until(lambda: desk.notes)
        csi.cut()
        assert receipt.result().status == 503
    csi.reconnect()
    csi.wait_for_states("sending")
    csi.cut()
    may_answer.set()
    csi.reconnect()
    [entry] = csi.wait_for_states("done")
    assert desk.notes == ["one"]
    assert csi.call("forms.show", id=entry["id"])["has_reply"]


def test_a_form_that_has_gone_cannot_be_held_edited_or_deleted(csi, desk):
    may_answer = slow(desk)
    entry_id = queue_and_reach_origin(csi, desk)
    for call, arguments in [
        ("queue.hold", {"ids": [entry_id]}),
        ("queue.delete", {"ids": [entry_id]}),
        ("forms.edit", {"id": entry_id}),
    ]:
        with pytest.raises(UserError, match="too late"):
            csi.call(call, **arguments)
    csi.cut()
    with pytest.raises(UserError, match="only the server can say"):
        csi.call("queue.hold", ids=[entry_id])
    may_answer.set()
    csi.reconnect()
    csi.wait_for_states("done")
    assert desk.notes == ["one"]


def test_holding_or_deleting_all_does_the_rest_and_names_the_form_that_has_gone(csi, desk, origin):
    may_answer = slow(desk)
    gone = queue_and_reach_origin(csi, desk)
    desk.submit(csi, "two"), desk.submit(csi, "three")
    refusal = csi.run("queue", "hold", "--all", check=False)
    assert refusal.returncode and f"entry {gone} may have been sent" in refusal.stderr
    assert "2 other entries were held." in refusal.stderr
    assert [entry["state"] for entry in csi.entries()] == ["sending", "held", "held"]
    csi.cut()
    with pytest.raises(UserError, match=f"Entry {gone} is on its way.* 2 other entries were deleted."):
        csi.call("queue.delete", ids=None)
    may_answer.set()
    csi.reconnect()
    csi.wait_for_states("done")
    assert desk.notes == ["one"]


def test_a_form_withdrawn_during_its_check_goes_only_once_released(csi, desk, origin):
    csi.navigate(desk.page_url)
    page, may_answer = origin.routes["/form"], threading.Event()
    origin.serve("/form", lambda asked: may_answer.wait(90) and page(asked))
    csi.cut()
    desk.submit(csi, "one")
    csi.reconnect()
    wait_until(lambda: len(origin.requests("/form")) == 2)
    csi.call("queue.hold", ids=None)
    may_answer.set()
    csi.wait_for_states("held")
    assert desk.notes == []
    csi.call("queue.release", ids=None)
    csi.wait_for_states("done")
    assert desk.notes == ["one"]


def test_an_ssi_killed_after_sending_leaves_it_unknown_and_holds_back_later_forms(csi, ssi, desk):
    may_answer = slow(desk)
    entry_id = queue_and_reach_origin(csi, desk)
    desk.submit(csi, "two")
    ssi.kill()
    may_answer.set()
    ssi.start()
    csi.reconnect()
    csi.wait_for_states("unknown", "queued")
    assert csi.call("forms.show", id=entry_id)["holds_back"] == [entry_id + 1]
    assert "holds back 1 later form" in csi.navigate(f"http://artour.web.express/HTEP/form/{entry_id}").text
    csi.run("form", "set-aside", entry_id)
    csi.wait_for_states("unknown", "done")
    csi.run("form", "send", entry_id)
    csi.wait_for_states("done", "done")
    assert desk.notes == ["one", "two", "one"]


def test_a_form_stays_queued_while_a_hotspot_answers_in_the_ssis_place(csi, ssi, desk, plain_origin):
    csi.cut()
    desk.submit(csi, "one")
    csi.link.target_port, seen = plain_origin.port, csi.link.connections
    csi.link.restore()
    wait_until(lambda: csi.call("link.try_now") or csi.link.connections > seen + 1)
    states = [entry["state"] for entry in csi.entries()]
    csi.link.target_port = ssi.port
    assert (states, desk.notes) == (["queued"], [])
    csi.link.break_connections()
    csi.reconnect()
    csi.wait_for_states("done")


def test_only_a_form_that_could_not_connect_is_tried_again_and_every_body_stays(csi, origin, authority):
    origin.serve("/500", status=500), origin.serve("/503", status=503)
    port = free_port()
    csi.cut()
    for url in (origin.url("/500", "a.test"), origin.url("/503", "b.test"), f"https://c.test:{port}/new"):
        csi.submit(url, b"note=typed")
    csi.reconnect()
    wait_until(lambda: all(entry["note"] for entry in csi.entries()))
    month_s = 31 * 86400
    csi.kill()
    with closing(sqlite3.connect(next(csi.data.rglob("csi.db")))) as db, db:
        db.execute(
            "UPDATE entries SET created_at = created_at - ?1, finished_at = finished_at - ?1", [month_s]
        )
        db.execute("UPDATE bodies SET used_at = used_at - ?", [month_s])
    with closing(Origin(authority, port)) as late:
        late.serve("/new", "<title>Made</title>")
        csi.start()
        csi.call("queue.release_held_at_start")
        entries = csi.wait_for_states("unknown", "unknown", "done")
        assert [
            len(site.requests(path)) for site, path in [(origin, "/500"), (origin, "/503"), (late, "/new")]
        ] == [1] * 3
    assert {csi.call("forms.show", id=entry["id"])["fields"][0]["value"] for entry in entries} == {"typed"}


def test_a_site_sees_its_forms_in_order_and_holds_up_no_other(csi, origin, authority):
    port, other = free_port(), origin.serve("/other", "<title>Made</title>")
    csi.cut()
    for step in (b"create", b"update"):
        csi.submit(f"https://slow.test:{port}/record", b"step=" + step)
    csi.submit(other, b"step=other")
    csi.reconnect()
    wait_until(lambda: csi.entries()[0]["note"] and csi.entries()[2]["state"] == "done")
    assert csi.submit(f"https://slow.test:{port}/record", b"step=third").status == 503
    with closing(Origin(authority, port)) as late:
        late.serve("/record", "<title>Made</title>")
        csi.call("link.try_now")
        csi.wait_for_states("done", "done", "done", "done")
        assert [each.body for each in late.requests("/record")] == [
            b"step=create",
            b"step=update",
            b"step=third",
        ]


def test_a_live_form_does_not_overtake_a_larger_one_on_a_slow_link(csi, desk):
    csi.link.bytes_per_s, begun = 100_000, csi.link.up_bytes
    with ThreadPoolExecutor() as pool:
        pool.submit(desk.submit, csi, "large&text=" + random.Random(0).randbytes(150_000).hex())
        wait_until(lambda: csi.link.up_bytes > begun + 5000)
        desk.submit(csi, "small")
    wait_until(lambda: len(desk.notes) == 2)
    assert desk.notes == ["large", "small"]


def test_holding_at_start_holds_what_waits_and_collects_what_has_gone(world, desk):
    csi, _ = world.pair(hold_at_start=True)
    may_answer = slow(desk)
    queue_and_reach_origin(csi, desk)
    desk.submit(csi, "two")
    csi.kill()
    may_answer.set()
    csi.start()
    csi.wait_for_states("done", "held")
    assert desk.notes == ["one"]


def test_with_no_ssi_a_form_waits_for_the_network_and_a_crash_leaves_it_unknown(world, authority):
    csi, port = world.csi(), free_port()
    assert csi.submit(f"https://site.test:{port}/save", b"note=one").status == 503
    with closing(Origin(authority, port)) as origin:
        may_answer = slow(desk := Desk(origin))
        csi.call("link.try_now")
        wait_until(lambda: desk.notes)
        csi.kill()
        may_answer.set()
        csi.start()
        csi.wait_for_states("unknown")
        assert desk.notes == ["one"]


def test_a_late_cookie_reaches_later_forms_and_then_the_browser_once(csi, desk, origin):
    desk.reply = lambda asked: (303, {"Location": "/thanks", "Set-Cookie": "turn=second-value; Path=/"}, b"")
    old = {"Cookie": "turn=first-value"}
    csi.cut()
    desk.submit(csi, "one", old), desk.submit(csi, "two", old)
    csi.reconnect()
    csi.wait_for_states("done", "done")
    assert [each.headers["Cookie"] for each in origin.requests("/save")] == [
        "turn=first-value",
        "turn=second-value",
    ]
    assert csi.navigate(desk.page_url, old).headers["Set-Cookie"].startswith("turn=second-value")
    assert csi.navigate(desk.page_url, {"Cookie": "turn=second-value"}).headers["Set-Cookie"] is None


@pytest.mark.parametrize("before", [{}, {"Cookie": "session=the-old-one"}], ids=["signed out", "signed in"])
def test_a_late_cookie_never_replaces_a_newer_sign_in(csi, origin, before):
    desk = Desk(origin, f"late{len(before)}.test")
    may_answer, newer = (
        slow(desk, [("Set-Cookie", "session=; Max-Age=0; Path=/")]),
        {"Cookie": "session=the-new-one"},
    )
    queue_and_reach_origin(csi, desk, headers=before)
    csi.navigate(desk.page_url, newer)
    # The form is then offered a second time, with the new cookie.
    csi.kill()
    csi.start()
    may_answer.set()
    csi.wait_for_states("done")
    assert csi.navigate(desk.page_url, newer).headers["Set-Cookie"] is None
    assert origin.requests("/form")[-1].headers["Cookie"] == newer["Cookie"]


def test_the_origin_hears_nothing_until_the_ssi_has_the_whole_body(csi, desk, origin):
    csi.navigate(desk.page_url)
    csi.cut()
    desk.submit(csi, note := random.Random(1).randbytes(200_000).hex())
    csi.link.bytes_per_s, before = 20_000, csi.link.up_bytes
    csi.reconnect()
    wait_until(lambda: csi.link.up_bytes - before > 10_000)
    assert len(origin.asked) == 1
    csi.link.bytes_per_s = None
    csi.wait_for_states("done")
    assert desk.notes == [note]
