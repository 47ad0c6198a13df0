"""Two SSIs and two renderers behind real HAProxy. The tests share them, and each leaves them all running."""

import json
import random
import socket
import sqlite3
import ssl
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, suppress

import psutil
import pytest

from artour_core.rendering.remote import shared_key_context
from ssi.moving.parcel import PLAIN_TABLES
from tests.support.fleet import Fleet, make_render_key
from tests.support.forms import Desk
from tests.support.origin import HTML, Origin
from tests.support.processes import wait_until
from tests.support.relay import Relay
from tests.support.watches import Page, Watch

pytestmark = pytest.mark.long

BROWSER = {"User-Agent": "Mozilla/5.0 (X11; Linux x86_64) Chrome/140.0.0.0"}
SCRIPT = {"Content-Type": "text/javascript"}
DRAWS = "app.textContent = ['Drawn', 'by', 'a script', localStorage.length].join(' '); localStorage.seen = 1"


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, authority):
    with closing(Fleet(tmp_path_factory.mktemp("fleet"), authority)) as made:
        made.start()
        yield made


@pytest.fixture(scope="module")
def old(fleet):
    """A device of the first SSI, with an invite as 0.1.0 made them."""
    return fleet.device(fleet.ssis[0], is_named=False)


@pytest.fixture(scope="module")
def new(fleet):
    """A device of the second SSI."""
    return fleet.device(fleet.ssis[1])


@pytest.fixture
def desks(authority):
    """On sites of their own, so that no form waits for another."""
    origins = [Origin(authority) for _ in range(4)]
    yield [Desk(origin, f"site{number}.test") for number, origin in enumerate(origins)]
    for origin in origins:
        origin.close()


def stored(ssi, sql, *parameters):
    with closing(sqlite3.connect(ssi.data / "ssi/ssi.db")) as db:
        return [row[0] for row in db.execute(sql, parameters)]


def stage_of(csi, ssi):
    return stored(ssi, "SELECT stage FROM devices WHERE name = ? ORDER BY id", csi.name)[-1]


def admission_to(ssi, port):
    return ssi.run("devices", "admit", "--address", f"127.0.0.1:{port}").stdout.split()[4]


def move(csi, source, target, port, *, check=True):
    return source.run("devices", "move", "--to", admission_to(target, port), csi.name, check=check)


def run_until_killed(ssi, words, at):
    """Kills the command as it reaches this function of `ssi.moving.sending`."""
    program = (
        "import os; from ssi.moving import sending; from artour.cli import main; "
        f"sending.{at} = lambda *_: os.kill(os.getpid(), 9); main()"
    )
    assert subprocess.run([sys.executable, "-c", program, "--data", ssi.data, *words]).returncode == -9


def lite_text(csi, url):
    csi.call("settings.change", changes={"pages": "lite"})
    try:
        reply = csi.navigate(url, BROWSER)
    finally:
        csi.call("settings.change", changes={"pages": "full"})
    assert reply.headers["artour-page"].startswith("lite"), reply.headers["artour-page"]
    return reply.text


def test_each_invite_reaches_its_own_ssi_which_sees_the_devices_address(fleet, old, new, origin):
    for csi, ssi in zip((old, new), fleet.ssis, strict=True):
        assert csi.navigate(origin.serve(f"/{csi.name}", "Tides")).text == "Tides"
        assert stored(ssi, "SELECT name FROM devices WHERE seen_at") == [csi.name]

    new.link.source_address = "127.0.9.1"
    new.cut()
    new.reconnect()
    assert new.call("meter.report")["network"].endswith("via 127.0.9.0/24")


def test_killing_a_renderer_costs_no_page(fleet, old, new, origin):
    def at_work():
        return [each for each in fleet.renderers if psutil.Process(each.process.pid).children()]

    def kill_the_one_that_asks(asked):
        if not killed:
            killed.extend(at_work())
            killed[0].kill()
        return 200, SCRIPT, DRAWS

    killed = []
    origin.serve("/app.js", kill_the_one_that_asks)
    origin.fallback = lambda asked: (
        200,
        HTML,
        "<title>App</title><div id=app></div><script src=/app.js></script>",
    )
    assert "Drawn by a script 0" in lite_text(old, origin.url("/first"))
    assert len(killed) == 1 and len(origin.requests("/first")) == 1 and len(origin.requests("/app.js")) == 2

    killed[0].start()
    wait_until(lambda: fleet.passing_checks() == 4)
    for csi in new, old:
        assert "Drawn by a script 0" in lite_text(csi, origin.url(f"/{csi.name}"))
    assert at_work() == fleet.renderers
    for ssi in fleet.ssis:
        assert not psutil.Process(ssi.process.pid).children()


@pytest.mark.parametrize("has_a_key", [False, True])
def test_a_renderer_serves_nobody_who_lacks_its_key(fleet, tmp_path, has_a_key):
    def answer_with(context):
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        with (
            suppress(ssl.SSLError, ConnectionError),
            context.wrap_socket(socket.create_connection(("127.0.0.1", fleet.render_port), 60)) as sock,
        ):
            sock.sendall(b'{"id": 1, "method": "Browser.getVersion"}\0')
            return sock.recv(1000)

    if has_a_key:
        assert not answer_with(shared_key_context(make_render_key(tmp_path / "other.pem"), is_renderer=False))
        assert b"product" in answer_with(shared_key_context(fleet.folder / "render.pem", is_renderer=False))
    else:
        assert not answer_with(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))


def test_killing_an_ssi_disturbs_only_its_own_devices(fleet, old, new, origin):
    connections, desk = new.link.connections, Desk(origin)
    fleet.ssis[0].kill()
    old.wait_for_link("down")
    desk.submit(old, "later")

    assert new.navigate(origin.serve("/meanwhile", "Tides")).text == "Tides"
    assert new.link.connections == connections

    fleet.ssis[0].start()
    old.reconnect()
    old.wait_for_states("done")
    assert desk.notes == ["later"]
    old.call("queue.delete", ids=None)


def test_a_device_that_is_moved_with_forms_on_their_way_loses_none_and_repeats_none(fleet, old, desks):
    answered, at_site, unsent, uploading = desks
    source, target = fleet.ssis
    long_note, form_page = random.Random(1).randbytes(400_000).hex(), unsent.origin.routes["/form"]
    answer_may_come, site_may_answer, page_may_come = (threading.Event() for _ in range(3))
    # On a metered link an upload goes in small blocks, so there is a time when the SSI has half of it.
    old.call("profiles.use", name="mobile")
    old.navigate(unsent.page_url)
    old.cut()
    answered.reply = lambda asked: answer_may_come.wait(90) and (200, HTML, "<title>Saved</title>Thank you.")
    at_site.reply = lambda asked: site_may_answer.wait(90) and (303, {"Location": "/thanks"}, b"")
    unsent.origin.serve("/form", lambda asked: page_may_come.wait(90) and form_page(asked))
    for desk in answered, at_site, unsent:
        desk.submit(old, "one")
    old.reconnect()
    wait_until(lambda: answered.notes and at_site.notes and len(unsent.origin.requests("/form")) == 2)
    old.cut()
    uploading.submit(old, long_note)
    old.link.bytes_per_s = 150_000
    old.reconnect()
    wait_until(lambda: any(file.stat().st_size > 200_000 for file in (source.data / "ssi/partial").iterdir()))
    old.cut()
    answer_may_come.set()
    wait_until(lambda: stored(source, "SELECT 1 FROM results"))

    with ThreadPoolExecutor() as pool:
        moving = pool.submit(move, old, source, target, fleet.port)
        wait_until(lambda: stage_of(old, source) == "leaving")
        page_may_come.set()
        assert not wait([moving], 1.5).done, "it must wait for the form that is at its site"
        site_may_answer.set()
        moving.result()
    assert unsent.notes == uploading.notes == []
    assert any(file.stat().st_size > 200_000 for file in (target.data / "ssi/partial").iterdir())

    old.reconnect()
    old.wait_for_states(*["done"] * 4)
    assert [desk.notes for desk in desks] == [["one"]] * 3 + [[long_note]]
    assert old.call("link.status")["link"]["server"] == f"127.0.0.1:{fleet.port}"
    wait_until(lambda: not stored(source, "SELECT 1 FROM journal UNION SELECT 1 FROM results"))

    source.kill()
    old.stop()
    old.start()
    old.wait_for_link("up")
    source.start()
    old.call("queue.delete", ids=None)
    old.call("profiles.use", name="unmetered")


def test_a_moved_device_keeps_its_watch_its_mail_and_its_differences(fleet, new, origin):
    home, other = fleet.ssis[1], fleet.ssis[0]
    text, page = random.Random(2).randbytes(40_000).hex(" ", 4), Page(origin, "/tides", "<p>Version 0")
    new.navigate(origin.serve("/long", text))
    watch = Watch(new, page.url)
    page.body = "<p>Version 1"
    watch.changed(1)

    move(new, home, other, new.link.port)
    wait_until(lambda: stored(other, "SELECT seen_at FROM devices WHERE name = ?", new.name)[-1])
    page.body = "<p>Version 2"
    watch.changed(2)
    before = new.link.down_bytes
    assert new.navigate(origin.serve("/long", f"{text} and more")).text == f"{text} and more"
    assert new.link.down_bytes - before < 2000

    # Back again, from an SSI that is stopped, and while the device is away with mail to collect.
    new.cut()
    page.body = "<p>Version 3"
    page.be_checked()
    other.stop()
    move(new, other, home, fleet.port)
    assert stored(home, "SELECT 1 FROM outbox WHERE moved_serial")
    page.be_checked()
    other.start()
    new.reconnect()
    watch.changed(3)
    page.body = "<p>Version 4"
    # Not by count, since a change that was long on its way is shown as one with the next.
    watch.until(lambda shown: '"4"' in json.dumps(shown["history"][0]["difference"]))
    states = [(each["name"], each["state"]) for each in json.loads(home.run("devices", "--json").stdout)]
    assert [state for name, state in states if name == new.name] == ["paired"]


def test_a_move_that_fails_leaves_the_device_served_where_it_was(fleet, new, origin):
    def refusal(to, name=new.name):
        return home.run("devices", "move", "--to", to, name, check=False).stderr

    other, home = fleet.ssis
    strict, page = fleet.world.ssi(), Page(origin, "/often", "<p>Version 0")
    watch, large = Watch(new, page.url), random.Random(3).randbytes(1_500_000)
    new.navigate(origin.serve("/large", large))
    admission = admission_to(strict, strict.port)
    home.invite("unseen")

    assert "no such admission" in refusal(strict.invite("an ordinary one"))
    assert "this SSI's own" in refusal(admission_to(home, fleet.port))
    assert "could not follow" in refusal(admission, "unseen")
    assert "would not run a watch" in refusal(admission)
    with closing(Relay(fleet.port)) as relay:
        relay.cut_every_bytes = 1_000_000
        assert "stays here" in move(new, home, other, relay.port, check=False).stderr
        assert relay.up_bytes >= 1_000_000

    page.body = "<p>Version 1"
    new.reconnect()
    watch.changed(1)
    assert stored(strict, "SELECT name FROM devices") == ["an ordinary one"]
    assert not stored(other, "SELECT 1 FROM devices WHERE stage = 'void' AND revoked_at IS NULL")
    assert not stored(other, "SELECT 1 FROM body_refs WHERE owner GLOB 'arriving *'")

    other.invite(new.name)
    assert f"There it is named {new.name}-2." in move(new, home, other, fleet.port).stdout
    assert stored(other, "SELECT 1 FROM bodies WHERE size = ?", len(large))


def test_a_move_that_is_killed_can_be_run_again_and_two_ssis_never_run_its_jobs(fleet, origin):
    home, other = fleet.ssis
    csi, page, desk = fleet.device(home), Page(origin, "/killed", "<p>Version 0"), Desk(origin)
    watch, site_may_answer = Watch(csi, page.url), threading.Event()
    desk.reply = lambda asked: site_may_answer.wait(90) and (200, HTML, "<title>Saved</title>Thank you.")
    csi.cut()
    desk.submit(csi, "sent")
    csi.reconnect()
    wait_until(lambda: desk.notes)
    csi.cut()
    site_may_answer.set()
    desk.submit(csi, "unsent")
    words = "devices", "move", "--to", admission_to(other, fleet.port), csi.name

    run_until_killed(home, words, at="_wait_until_stopped")
    run_until_killed(home, words, at="Records.note_moved")
    checks = len(page.asked)
    refusal = other.run("devices", "move", "--to", admission_to(home, fleet.port), csi.name, check=False)
    assert "may still be served" in refusal.stderr
    time.sleep(1)
    assert len(page.asked) == checks, "the old SSI may yet take the device back, so its jobs must wait"

    run_until_killed(home, words, at="_confirm")
    assert "moved away earlier" in home.run(*words).stdout
    csi.reconnect()
    csi.wait_for_states("done", "done")
    page.body = "<p>Version 1"
    watch.changed(1)
    assert desk.notes == ["sent", "unsent"]
    assert (stage_of(csi, home), stage_of(csi, other)) == ("moved", "here")


def test_an_invite_with_a_server_name_warns_of_what_0_1_0_does_with_it(fleet):
    done = fleet.ssis[1].run("invite", "warned", "--address", f"127.0.0.1:{fleet.port}")
    assert "upgrade a device that runs 0.1.0" in done.stderr and len(done.stdout.splitlines()) == 1


def test_a_parcel_has_every_table_that_holds_a_devices_rows(fleet):
    sql = """SELECT tables.name FROM sqlite_schema AS tables, pragma_table_info(tables.name) AS columns
        WHERE tables.type = 'table' AND columns.name IN ('device_id', 'owner') AND columns.type = 'INTEGER'"""
    assert set(stored(fleet.ssis[0], sql)) == {*PLAIN_TABLES, "outbox", "ended_runs"}
    assert set(stored(fleet.ssis[0], f"{sql} AND cid = 0")) == set(PLAIN_TABLES)
