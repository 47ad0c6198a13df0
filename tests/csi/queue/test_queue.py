import os
import resource
import sys
import time

import pytest

from artour import Client, UserError
from tests.support.origin import Origin
from tests.support.processes import wait_until

QUEUE = "http://artour.web.express/HTEP/"


def add(csi, *urls, **options):
    return [entry["id"] for entry in csi.call("queue.add", urls=urls, **options)]


def test_hold_release_and_front_decide_what_goes_and_in_what_order(csi, origin):
    csi.cut()
    first, second, third = add(csi, *(origin.serve(f"/{n}", "x") for n in range(3)))
    assert csi.call("queue.hold", ids=[second, second]) == 1
    assert csi.call("queue.front", ids=[third]) == 1
    assert [entry["id"] for entry in csi.entries()] == [third, first, second]
    csi.reconnect()
    csi.wait_for_states("done", "done", "held")
    assert not origin.requests("/1")
    assert csi.call("queue.release", ids=None) == 1
    csi.wait_for_states("done", "done", "done")


def test_one_wrong_id_or_address_changes_nothing(csi):
    ids = add(csi, "site.test/a", hold=True)
    with pytest.raises(UserError, match="no entry 999999"):
        csi.call("queue.delete", ids=[*ids, 999999])
    for wrong in ("ftp://site.test/", "", "http://artour.web.express/HTEP/"):
        with pytest.raises(UserError):
            add(csi, "site.test/b", wrong)
    assert [entry["url"] for entry in csi.entries()] == ["https://site.test/a"]


def test_search_ignores_case_and_takes_wildcards_as_text(csi, origin):
    titles = ["Überfahrt [50%]", "Ferry times"]
    ids = add(csi, *(origin.serve(f"/{n}", f"<title>{title}</title>") for n, title in enumerate(titles)))
    csi.wait_for_states("done", "done")
    for words, found in {"überFAHRT": ids[:1], "[50%]": ids[:1], "times SITE.test": ids[1:], "*": []}.items():
        assert csi.call("queue.find", search=words) == found


def test_retry_fetches_a_failed_page_again_but_never_repeats_a_form(csi, origin):
    url = origin.serve("/flaky", "no", status=500)
    csi.cut()
    add(csi, url)
    csi.submit(origin.serve("/post", "no", status=500), b"a=1")
    csi.reconnect()
    wait_until(lambda: all(entry["finished_at"] for entry in csi.entries()))
    form = csi.entries()[1]
    origin.serve("/flaky", "yes")
    assert csi.call("queue.retry", ids=None) == 1
    csi.wait_for_states("done", form["state"])
    with pytest.raises(UserError, match=f"/HTEP/form/{form['id']}"):
        csi.call("queue.retry", ids=[form["id"]])
    assert len(origin.requests("/post")) == 1


def test_a_host_that_cannot_be_reached_does_not_hold_back_the_rest_of_its_site(csi, origin):
    csi.cut()
    csi.submit(origin.url("/post", host="unknown.site.test"), b"a=1")
    csi.reconnect()
    wait_until(lambda: csi.entries()[0]["next_attempt_at"])
    add(csi, origin.serve("/page", "x"))
    wait_until(lambda: csi.entries()[1]["state"] == "done")


def test_with_the_link_cut_direct_hosts_go_past_all_that_waits_for_it(csi, origin):
    csi.cut()
    origin.serve("/near", "x")
    add(csi, *(origin.url(f"/far/{n}") for n in range(300)))
    for url in (origin.url("/near", host="localhost"), origin.url("/near?again", host="localhost")):
        [near] = add(csi, url)
        wait_until(lambda near=near: csi.call("queue.show", id=near)["state"] == "done")
    assert csi.call("queue.delete", ids=None) == 302


def test_more_entries_than_go_at_once_all_go_in_their_order(csi, origin):
    origin.fallback = lambda asked: (200, {}, b"x")
    csi.cut()
    add(csi, *(origin.url(f"/{n}") for n in range(130)))
    csi.reconnect()
    wait_until(lambda: csi.call("queue.summary")["counts"]["done"] == 130)
    asked = [int(each.path[1:]) for each in origin.asked]
    assert sorted(asked) == list(range(130)) and min(asked[-10:]) > max(asked[:10])


def test_a_form_says_which_entry_it_waits_behind(csi, origin):
    csi.cut()
    for body in (b"a=1", b"a=2"):
        csi.submit(origin.url("/post"), body)
    first, second = csi.entries()
    assert not first["waits_behind"] and second["waits_behind"]["id"] == first["id"]
    assert f">form {first['id']}</a>" in csi.navigate(QUEUE).text


def test_forms_that_are_being_retried_are_all_deleted(csi):
    gone = Origin()
    gone.close()
    for n in range(5):
        csi.cut()
        for body in (b"a=1", b"a=2"):
            csi.submit(gone.url(f"/post/{n}"), body)
        csi.reconnect()
        assert csi.call("queue.delete", ids=None) == 2 and not csi.entries()


def test_what_is_added_by_hand_asks_as_the_users_browser_does(csi, origin):
    fields = {"User-Agent": "Mozilla/5.0 Seen", "Accept-Language": "cy", "Cookie": "secret=1"}
    csi.navigate(origin.url("/", host="other.test"), fields)
    add(csi, origin.serve("/by-hand", "x"))
    csi.wait_for_states("done")
    asked = origin.requests("/by-hand")[0].headers
    assert [asked[name] for name in fields] == ["Mozilla/5.0 Seen", "cy", None]


def test_a_stand_in_names_only_its_own_origins_requests(csi, origin):
    csi.cut()
    add(csi, origin.url("/beside"), origin.url("/private", host="other.test"))
    reply = csi.navigate(origin.url("/new"))
    assert (reply.status, reply.headers["Cache-Control"]) == (503, "no-store")
    assert "/beside" in reply.text and "other.test" not in reply.text and "3 waiting" in reply.text
    address = reply.text.partition("; url=")[2].partition('"')[0]
    assert csi.navigate(origin.url(address)).status == 503
    assert csi.navigate(origin.url(address, host="other.test")).status == 403
    csi.call("queue.delete", ids=None)
    assert csi.navigate(origin.url(address)).status == 410 and not csi.entries()


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_full_disk_refuses_the_new_request_and_damages_nothing(csi, origin):
    csi.cut()
    add(csi, origin.serve("/before", "x"))
    limits = resource.prlimit(csi.process.pid, resource.RLIMIT_FSIZE)
    # Room for the log, but for no database.
    resource.prlimit(csi.process.pid, resource.RLIMIT_FSIZE, (len(csi.log) + 4000, limits[1]))
    try:
        for reply in (csi.navigate(origin.url("/new")), csi.submit(origin.url("/post"), b"a=1")):
            assert reply.status == 507 and "Make room on the disk" in reply.text
        with pytest.raises(UserError, match="Nothing was changed"):
            add(csi, origin.url("/new"))
        assert "/before" in csi.navigate(QUEUE).text
    finally:
        resource.prlimit(csi.process.pid, resource.RLIMIT_FSIZE, limits)
    csi.reconnect()
    csi.wait_for_states("done")


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_result_that_does_not_fit_is_not_brought_across_again_and_again(csi, origin):
    url = origin.serve("/atlas.bin", bytes(24_000_000), {"Content-Type": "application/octet-stream"})
    limits = resource.prlimit(csi.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(csi.process.pid, resource.RLIMIT_FSIZE, (20_000_000, limits[1]))
    try:
        add(csi, url)
        wait_until(lambda: "Make room on the disk" in csi.entries()[0]["note"])
        assert csi.entries()[0]["next_attempt_at"] > time.time() + 600
    finally:
        resource.prlimit(csi.process.pid, resource.RLIMIT_FSIZE, limits)
    assert csi.wait_for_states("done")[0]["result_bytes"] == 24_000_000


@pytest.mark.parametrize("path", ["/chart.bin", "/page"])
def test_what_the_server_has_no_room_for_waits_and_then_goes_on(csi, ssi, origin, path):
    origin.serve("/chart.bin", bytes(24_000_000), {"Content-Type": "text/css"})
    origin.serve("/page", "<link rel=stylesheet href=/chart.bin>")
    limits = resource.prlimit(ssi.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(ssi.process.pid, resource.RLIMIT_FSIZE, (20_000_000, limits[1]))
    try:
        add(csi, origin.url(path))
        wait_until(lambda: "no room" in csi.entries()[0]["note"])
    finally:
        resource.prlimit(ssi.process.pid, resource.RLIMIT_FSIZE, limits)
    assert csi.wait_for_states("done")[0]["result_bytes"] >= 24_000_000


def test_the_notice_is_raised_once_until_the_queue_page_is_visited(world, origin, tmp_path, monkeypatch):
    notifier, said = tmp_path / "notify-send", tmp_path / "said"
    notifier.write_text(f'#!/bin/sh\necho "$3" >> {said}\n')
    notifier.chmod(0o700)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    csi = world.csi()
    events, ids = Client(csi.data).events(), []
    for name in ("<b>one", "two", "three"):
        if name == "three":
            wait_until(lambda: said.exists() and said.read_text())
            csi.navigate(QUEUE)
        ids += add(csi, origin.serve(f"/{len(ids)}", f"<title>{name}</title>"))
        csi.wait_for_states(*["done"] * len(ids))
    notices = (event["id"] for event in events if event["kind"] == "notice")
    assert [next(notices), next(notices)] == [ids[0], ids[2]]
    wait_until(lambda: "three" in said.read_text())
    assert [line.partition(".")[0] for line in said.read_text().splitlines()] == [
        "Ready: &lt;b&gt;one",
        "Ready: three",
    ]


def test_with_no_server_an_outage_queues_and_a_captive_portal_is_not_taken_for_the_site(world):
    gone = Origin()
    gone.close()
    csi = world.csi(ports={"80": gone.port, "443": gone.port})
    reply = csi.navigate("http://site.test/page")
    assert reply.status == 503 and "refused" in reply.text
    assert csi.submit("http://site.test/post", b"a=1").status == 503
    csi.call("link.set_mode", mode="offline")
    csi.wait_for_states("queued", "queued")

    network = Origin(port=gone.port)
    try:
        network.fallback = lambda asked: (302, {"Location": "http://hotspot.test/sign-in"}, b"")
        # Asking to try is no promise that there is no portal.
        csi.call("link.try_now")
        csi.call("link.set_mode", mode="sync")
        wait_until(lambda: "sign-in page" in str([entry["note"] for entry in csi.entries()]))
        assert not network.requests("/page") and not network.requests("/post")

        network.serve("/page", "<title>Real</title>")
        network.serve("/post", "<title>Taken</title>")
        network.fallback = lambda asked: (404, {}, b"")
        assert csi.wait_for_states("done", "done")[0]["title"] == "Real"
        assert len(network.requests("/post")) == 1
    finally:
        network.close()
