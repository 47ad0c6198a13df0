"""Holds stay as the user left them, and every page that shows one says why and offers to release it."""

import html

from tests.support.forms import Desk
from tests.support.processes import wait_until

OWN = "http://artour.web.express"


def sync(csi):
    csi.call("sync.start")
    wait_until(lambda: csi.call("sync.progress")["state"] != "running")


def test_a_restart_holds_nothing_unless_asked_and_a_sync_leaves_the_users_own_holds(world, origin):
    csi, _ = world.pair()
    desk, other = Desk(origin), Desk(origin, host="other.test")
    csi.call("link.set_mode", mode="offline")
    desk.submit(csi, "unfinished")
    other.submit(csi, "finished")
    csi.stop()
    csi.start()
    assert [entry["state"] for entry in csi.entries()] == ["queued", "queued"]

    csi.call("settings.change", changes={"hold_at_start": True})
    csi.stop()
    csi.start()
    assert [entry["hold_reason"] for entry in csi.entries()] == ["start", "start"]
    assert "held when artour started" in csi.navigate(f"{OWN}/HTEP/form/2").text
    assert csi.call("queue.hold", ids=[1]) == 1
    sync(csi)
    assert [(e["state"], e["hold_reason"]) for e in csi.entries()] == [("held", "user"), ("done", None)]
    assert desk.notes == ["finished"]


def test_adding_an_address_that_is_pending_holds_or_releases_it_as_asked(csi, origin):
    csi.call("link.set_mode", mode="offline")
    url = origin.serve("/tides", "Tides")
    added = [csi.call("queue.add", urls=[url], hold=hold)[0] for hold in (False, True, True, False)]
    assert [entry["state"] for entry in added] == ["queued", "held", "held", "queued"]
    assert len({entry["id"] for entry in added}) == 1
    csi.call("queue.hold", ids=None)
    assert "You held it." in csi.navigate(url).text and csi.entries()[0]["state"] == "held"


def test_every_page_of_a_held_job_says_why_and_can_release_it(csi, origin):
    url = origin.serve("/", "<title>Tides</title>tide")
    csi.call("queue.configure", holds_new=True)
    try:
        query = csi.call("query.run", text=csi.call("query.write", words="tide", url=url))
        recipe = csi.call("recipe.readable", url=url)
        package = csi.call("package.add", name="trip", urls=[url])
    finally:
        csi.call("queue.configure", holds_new=False)
    paths = [
        *("/queries/", f"/queries/{query['id']}", "/recipes/", f"/recipes/{recipe['id']}"),
        *("/packages/", f"/packages/{package['id']}", "/cache/", "/HTEP/", f"/HTEP/{query['entry_id']}"),
    ]
    for path in paths:
        text = html.unescape(csi.navigate(OWN + path).text)
        assert "set to hold all new requests" in text and 'action="/do/queue.release"' in text, path
        assert "when there is a link" not in text and "waiting for the link" not in text, path
    assert origin.asked == []
    assert csi.call("queue.release", ids=None) == 3
    csi.wait_for_states("done", "done", "done")
