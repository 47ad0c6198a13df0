"""Every secret here is a word that starts with the test's own mark, in a body or an address."""

import re
import sqlite3
import threading
from contextlib import closing, suppress

from tests.support.origin import HTML
from tests.support.packages import packaged
from tests.support.pictures import SCRIPT
from tests.support.processes import wait_until

SIGNED_IN = {"Cookie": "id=a"}


def marks_on(folder, mark):
    found = set()
    for path in folder.rglob("*"):
        with suppress(IsADirectoryError, FileNotFoundError):
            found.update(re.findall(rb"%s-([a-z]+) " % mark.encode(), path.read_bytes().replace(b".", b" ")))
    return {each.decode() for each in found}


def wait_for_marks(end, mark, *expected):
    try:
        wait_until(lambda: marks_on(end.data, mark) == set(expected))
    except AssertionError:
        assert marks_on(end.data, mark) == set(expected)


def page(word, times=20):
    return f"{word} " * times


def browse_signed_in(csi, origin, mark, host="site.test"):
    """Leaves a large page, more versions of a small one than the SSI lists, and a script that it has learned of."""
    origin.serve("/large", page(f"{mark}-large", 100_000))
    csi.navigate(origin.url("/large", host), SIGNED_IN)
    for version in "one", "two", "three", "four":
        origin.serve("/inbox", page(f"{mark}-{version}"))
        csi.navigate(url := origin.url(f"/inbox?{mark}-address.", host), SIGNED_IN)
    origin.serve("/app.js", "1", SCRIPT)
    csi.fetch(
        origin.url(f"/app.js?{mark}-habit.", host), headers={"Referer": url, "Sec-Fetch-Dest": "script"}
    )
    return "large", "one", "two", "three", "four", "address", "habit"


def test_revoking_a_device_erases_all_that_was_its_alone(csi, ssi, world, origin):
    def never_answer(asked):
        with suppress(OSError):
            asked.handler.rfile.read(1)
        hung_up.set()

    lost, hung_up = world.csi(ssi), threading.Event()
    for device in csi, lost:
        device.navigate(origin.serve("/both", page("lost-both")), SIGNED_IN)
    lost.navigate(origin.serve("/public", page("lost-public"), {**HTML, "Cache-Control": "max-age=600"}))
    words = browse_signed_in(lost, origin, "lost")
    packaged(lost, "trip", origin.serve("/package", page("lost-package")))
    lost.cut()
    lost.submit(origin.serve("/refuse", status=403), page("lost-upload").encode())
    # One errand is still running when the device is revoked, with its page stored.
    origin.serve("/slow.js", never_answer)
    origin.serve("/queued", page("lost-errand") + "<script src=slow.js></script>")
    lost.call("queue.add", urls=[origin.url("/queued", "other.test")])
    lost.reconnect()
    wait_until(lambda: origin.requests("/slow.js") and origin.requests("/refuse"))
    wait_for_marks(ssi, "lost", *words, "both", "public", "package", "upload", "errand")

    ssi.run("devices", "revoke", lost.data.name)
    wait_for_marks(ssi, "lost", "both", "public")
    wait_until(hung_up.is_set)
    with closing(sqlite3.connect(ssi.data / "ssi" / "ssi.db")) as db:
        for table in "journal", "results", "jobs", "outbox", "body_refs", "habits":
            assert not db.execute(f"SELECT * FROM {table}").fetchall(), table


def test_forgetting_a_site_erases_it_on_the_ssi_once_the_link_is_back(csi, ssi, origin):
    words = browse_signed_in(csi, origin, "gone", "forgotten.test")
    csi.navigate(origin.serve("/other", page("gone-other")), SIGNED_IN)
    wait_for_marks(ssi, "gone", *words, "other")
    csi.cut()
    csi.stop()
    csi.run("cache", "forget", "forgotten.test")
    assert b"forgotten.test" not in csi.stored_bytes()
    csi.start()
    csi.reconnect()
    wait_for_marks(ssi, "gone", "other")

    # With the link up, and without erasing the first site again.
    csi.navigate(origin.url("/inbox", "forgotten.test"), SIGNED_IN)
    wait_for_marks(ssi, "gone", "other", "four")
    csi.call("cache.forget", site="site.test")
    wait_for_marks(ssi, "gone", "four")


def test_a_running_csi_has_no_trace_of_a_site_once_it_has_forgotten_it(csi, origin):
    browse_signed_in(csi, origin, "traced", "traced.test")
    csi.cut()
    csi.call("cache.forget", site="traced.test")
    assert b"traced" not in csi.stored_bytes()


def test_forgetting_a_site_erases_what_the_ssi_inside_the_laptop_fetched(csi, plain_origin):
    plain_origin.serve("/", page("inside-page"))
    csi.call("queue.add", urls=[plain_origin.url("/", "localhost")])
    csi.wait_for_states("done")
    csi.call("queue.delete", ids=None)
    assert marks_on(csi.data / "csi" / "ssi", "inside")
    csi.call("cache.forget", site="localhost")
    assert not marks_on(csi.data, "inside")
