"""The guards of docs/security.md that no test of a feature holds, through real processes."""

import random
import sqlite3
import threading
from contextlib import closing
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from tests.support.forms import Desk
from tests.support.origin import HTML
from tests.support.packages import finished
from tests.support.processes import wait_until
from wire_protocol.messages import name_of

FRESH = {"Cache-Control": "max-age=600"}
FOREIGN = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "empty", "Referer": "https://other.test/"}
SCRIPT = {"Content-Type": "text/javascript", "Cache-Control": "no-store"}


def echo_cookie(headers):
    return lambda asked: (200, headers, f"for {asked.headers['Cookie']}")


def test_a_damaged_file_is_fetched_again_and_never_served(csi, origin):
    data = random.Random(1).randbytes(5_000_000)
    csi.fetch(url := origin.serve("/atlas", data, FRESH))
    assert csi.fetch(url).is_hit
    (file,) = (csi.data / "csi" / "bodies").iterdir()
    file.write_bytes(data[:-1] + b"!")
    reply = csi.fetch(url)
    assert not reply.is_hit and hash(reply.body) == hash(data)


def test_a_packages_file_that_the_ssi_lost_before_sending_it_is_fetched_again(csi, ssi, origin):
    data, may_answer = random.Random(2).randbytes(600_000), threading.Event()
    # So the job alone stores it, and not the shared cache too.
    private = {"Cache-Control": "private"}
    file = ssi.data / "ssi" / "bodies" / name_of(data).hex()
    slow = origin.serve("/slow", lambda asked: (may_answer.wait(60), (200, HTML, "Slow"))[1])
    csi.call("package.add", name="charts", urls=[url := origin.serve("/chart", data, private), slow])
    wait_until(file.exists, "the SSI to store it")
    file.unlink()
    may_answer.set()
    assert finished(csi, "charts")["pages"][url]["state"] == "ready"
    csi.call("package.delete", name="charts")


def test_a_damaged_row_is_fetched_again_and_never_served(csi, origin):
    csi.fetch(url := origin.serve("/tides", b"high water at six", FRESH))
    with closing(sqlite3.connect(csi.data / "csi" / "csi.db")) as db, db:
        sql = "UPDATE contents SET data = ? WHERE data = ?"
        assert db.execute(sql, (b"high water at ten", b"high water at six")).rowcount == 1
    assert csi.fetch(url).body == b"high water at six"


@pytest.mark.parametrize("status", [302, 404, 500])
def test_an_error_or_a_passing_redirect_never_replaces_a_good_copy(csi, origin, status):
    csi.fetch(url := origin.serve("/forecast", b"fair"))
    assert csi.fetch(origin.serve("/forecast", b"sorry", {"Location": "/"}, status)).status == status
    csi.cut()
    assert csi.fetch(url).body == b"fair"


def test_a_form_whose_origin_hangs_up_on_it_is_unknown_and_goes_once(csi, origin):
    csi.cut()
    csi.submit(origin.serve("/order", lambda asked: None), b"ropes=2")
    csi.reconnect()
    wait_until(lambda: csi.entries()[0]["state"] == "unknown" or len(origin.asked) > 1)
    assert len(origin.asked) == 1


def half_of(csi, folder):
    """The file that holds a transfer's first segment, once the link has broken for good in its second."""
    csi.cut()
    csi.reconnect()
    target_port, csi.link.target_port = csi.link.target_port, 0
    csi.link.cut_every_bytes = 5_000_000
    csi.call("queue.release", ids=None)
    csi.wait_for_link("down")
    csi.cut()
    csi.link.target_port, csi.link.cut_every_bytes = target_port, None
    return wait_until(lambda: [f for f in (folder / "partial").iterdir() if f.stat().st_size >= 4 << 20])[0]


def test_a_download_whose_first_half_was_damaged_starts_again(csi, origin):
    url = origin.serve("/chart", data := random.Random(2).randbytes(6_000_000), {})
    csi.call("queue.add", urls=[url], hold=True)
    half = half_of(csi, csi.data / "csi")
    csi.call("queue.hold", ids=None)
    half.write_bytes(b"damaged")
    csi.reconnect()
    csi.call("queue.release", ids=None)
    csi.wait_for_states("done")
    csi.cut()
    assert hash(csi.navigate(url).body) == hash(data)


def test_an_upload_that_was_damaged_on_the_server_crosses_again(csi, ssi, origin):
    body = random.Random(3).randbytes(6_000_000)
    csi.cut()
    csi.submit(origin.serve("/log", status=201), body, {"Content-Type": "application/octet-stream"})
    csi.call("queue.hold", ids=None)
    with half_of(csi, ssi.data / "ssi").open("r+b") as half:
        half.write(b"damaged")
    csi.reconnect()
    csi.wait_for_states("done")
    assert [hash(asked.body) for asked in origin.asked] == [hash(body)]


def test_offline_another_site_cannot_load_a_signed_in_copy(csi, origin):
    csi.fetch(url := origin.serve("/inbox", b"private"), headers={"Cookie": "id=a"})
    csi.cut()
    assert csi.fetch(url, headers=FOREIGN).status == 504
    assert csi.fetch(url, headers={"Sec-Fetch-Site": "same-origin"}).status == 504
    assert csi.fetch(url, headers={"Sec-Fetch-Site": "same-origin", "Cookie": "id=a"}).body == b"private"


def test_a_push_carries_cookies_to_its_pages_origin_alone_and_answers_only_the_same_ones(
    csi, plain_origin, origin
):
    for site in plain_origin, origin:
        for path in "/same.js", "/changed.js":
            site.serve(path, echo_cookie(SCRIPT))
    sources = "/same.js", "/changed.js", origin.url("/same.js")
    page = plain_origin.serve("/", "".join(f"<script src={each}></script>" for each in sources))
    csi.navigate(page, {"Cookie": "id=a"})
    same = csi.fetch(plain_origin.url("/same.js"), headers={"Cookie": "id=a"})
    assert same.text == "for id=a" and "pushed" in same.headers["Cache-Status"]
    assert csi.fetch(plain_origin.url("/changed.js"), headers={"Cookie": "id=b"}).text == "for id=b"
    assert wait_until(lambda: origin.asked)[0].headers["Cookie"] is None


def test_cookies_leave_the_disk_with_the_last_entry_and_a_basic_password_never_gets_there(csi, origin):
    csi.cut()
    Desk(origin).submit(
        csi, "card-4929", {"Cookie": "id=sextant", "Authorization": "Basic a2ltOmFzdHJvbGFiZQ=="}
    )
    assert b"sextant" in csi.stored_bytes() and b"a2ltOmFzdHJvbGFiZQ" not in csi.stored_bytes()
    csi.call("queue.delete", ids=None)
    assert [secret for secret in (b"sextant", b"card-4929") if secret in csi.stored_bytes()] == []


def test_a_command_needs_the_token_in_the_data_directory(csi):
    request = Request(f"http://127.0.0.1:{csi.port}/api/link.set_mode", b'{"mode": "offline"}')
    with pytest.raises(HTTPError, match="403"):
        build_opener(ProxyHandler({})).open(request)
    assert csi.call("link.status")["mode"] == "sync"


@pytest.mark.parametrize("host", ["artour.web.express.", "ARTOUR.web.express", "www.artour.web.express"])
def test_artours_own_name_is_never_forwarded(csi, ssi, host):
    csi.navigate(f"http://{host}/")
    csi.fetch(f"http://{host}/", headers={"Upgrade": "websocket"})
    assert "web.express" not in (ssi.log + csi.log).lower().partition("look-up of")[2]


def test_a_sites_file_is_never_shown_under_artours_name(csi, origin):
    (entry,) = csi.call("queue.add", urls=[origin.serve("/page", "<script>1</script>", HTML)])
    csi.wait_for_states("done")
    token = (csi.data / "csi" / "running.json").read_text().rpartition(': "')[2].strip('"}')
    url, body = f"http://127.0.0.1:{csi.port}/api/queue.result", b'{"id": %d}' % entry["id"]
    with build_opener(ProxyHandler({})).open(
        Request(url, body, {"Authorization": f"Bearer {token}"})
    ) as reply:
        assert reply.headers.get_content_type() == "application/octet-stream"
        assert reply.headers.get_content_disposition() == "attachment"
