"""Starting, stopping, the log and the metrics, with real processes."""

import re
import shlex
import socket
import sqlite3
import ssl
import subprocess
import sys
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPSConnection

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.forms import Desk
from tests.support.origin import HTML
from tests.support.processes import artour, wait_until
from tests.support.programs import free_port


def events_in(log):
    lines = (line for line in log.splitlines() if line.startswith("time="))
    return [dict(word.split("=", 1) for word in shlex.split(line)) for line in lines]


def scrape(port):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    text = opener.open(f"http://127.0.0.1:{port}/metrics").read().decode()
    samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return {" ".join([sample.name, *sample.labels.values()]): sample.value for sample in samples}


def test_logs_and_metrics_tell_of_traffic_and_faults_but_not_of_what_was_browsed(world, origin, monkeypatch):
    monkeypatch.setenv("ARTOUR_LOG_DETAILS", "0")
    port = free_port()
    ssi = world.ssi(metrics=f"127.0.0.1:{port}")
    csi, secrets = world.csi(ssi), {"Cookie": "id=hush1", "Authorization": "Bearer hush2"}
    origin.serve("/hush3", "<title>hush4</title>", {**HTML, "Set-Cookie": "id=hush5"})
    origin.serve("/broken", lambda asked: asked.handler.wfile.write(b"hush6\r\n\r\n") and None)
    page = origin.url("/hush3?key=hush7", "hush8.test")
    assert csi.navigate(page, secrets).status == 200
    assert csi.submit(page, b"password=hush9", secrets).status == 200
    for url in (origin.url("/broken", "hush8.test"), "https://unknown.hush8.test/"):
        assert csi.fetch(url, headers=secrets).status == 502
    counted = scrape(port)
    assert counted["artour_devices"] == counted["artour_devices_connected"] == 1
    assert counted["artour_origin_requests_total 2xx"] == 2
    assert counted["artour_origin_requests_total dns_error"] == 1
    assert 0 < counted["artour_link_sent_bytes_total"] <= csi.call("link.status")["received_bytes"] + 100
    assert "hush" not in str(counted) and csi.data.name not in str(counted)

    # A real fault, in the middle of a request.
    with closing(sqlite3.connect(csi.data / "csi" / "csi.db")) as connection:
        connection.execute("ALTER TABLE responses RENAME TO hush10")
    assert csi.navigate(page, secrets).status == 500
    ssi.run("devices", "revoke", csi.data.name)
    csi.wait_for_link("down")
    wait_until(lambda: scrape(port).get("artour_connections_total refused"))
    csi.stop(), ssi.stop()
    fault = next(event for event in events_in(csi.log) if event["msg"] == "A request failed")
    assert re.search(r"csi\.router\.Router\.\w+:\d+ .* OperationalError \(SQLITE_ERROR\)", fault["error"])
    assert any("revoked" in event["msg"] for event in events_in(ssi.log))
    for end in (csi, ssi):
        assert "hush" not in re.sub("look-up of .*", "", end.log) and "artour://" not in end.log
    # The world would take the traceback for a failure.
    csi.data.with_suffix(".log").unlink()


FAULTS = """
import asyncio, logging, sys, threading, warnings
from artour.logs import start_logging

def fail(text):
    try:
        {}[text]
    except KeyError as error:
        raise ExceptionGroup(text, [ValueError(text)]) from error

class Doomed:
    def __del__(self):
        fail("hush1")

async def main():
    asyncio.get_running_loop().call_soon(fail, "hush2")
    await asyncio.sleep(0)

start_logging(has_details=sys.argv[1] == "True")
Doomed()
asyncio.run(main())
thread = threading.Thread(target=fail, args=["hush3"])
thread.start(), thread.join()
warnings.warn("hush4")
logging.getLogger("hpack").error("Bad field %s", "hush5")
logging.getLogger("csi.x").info("Lost %s\\nlevel=forged", "HTTPS://a.test/hush6", extra={"host": "hush7"})
fail("hush8")
"""


@pytest.mark.parametrize("has_details", [False, True])
def test_every_way_that_python_reports_a_fault_is_one_line_with_no_values_unless_asked(has_details):
    log = subprocess.run(
        [sys.executable, "-c", FAULTS, str(has_details)], capture_output=True, text=True
    ).stderr
    assert len(events_in(log)) == len(log.splitlines()) == 7
    assert set(re.findall(r"hush(\d)", log)) == set("12345678" if has_details else "")
    assert all(kind in log.splitlines()[-1] for kind in ("KeyError", "ValueError", "fail"))


def test_stopping_lets_forms_that_have_left_finish_and_keeps_later_ones_for_the_restart(world, origin):
    csi, ssi = world.pair()
    desk, may_answer = Desk(origin), threading.Event()
    desk.reply = lambda asked: may_answer.wait(30) and (200, HTML, "<title>Thanks</title>")
    with ThreadPoolExecutor() as pool:
        live = pool.submit(desk.submit, csi, "live")
        wait_until(lambda: desk.notes)
        csi.call("link.set_mode", mode="async")
        desk.submit(csi, "queued", url=origin.url("/save", "other.test"))
        wait_until(lambda: len(desk.notes) == 2)
        ssi.process.terminate()
        wait_until(lambda: "Stopping" in ssi.log)
        desk.submit(csi, "late", url=origin.url("/save", "third.test"))
        wait_until(lambda: "look-up of third.test" in ssi.log)
        may_answer.set()
        assert "Thanks" in live.result().text
    assert ssi.process.wait(20) == 0 and desk.notes == ["live", "queued"]
    ssi.start()
    csi.reconnect()
    csi.call("queue.retry", ids=None)
    wait_until(lambda: {entry["state"] for entry in csi.entries()} == {"done"})
    assert desk.notes == ["live", "queued", "late"]

    assert "Another CSI is using" in csi.run("csi", "--listen", "127.0.0.1:0", check=False).stderr
    assert csi.call("link.status")["running"]
    with closing(socket.create_connection(("127.0.0.1", csi.port))):
        csi.stop(), ssi.stop()
    for end in (csi, ssi):
        assert not [*end.data.rglob("*-wal"), *end.data.rglob("running.json")]
        assert "error" not in {event["level"] for event in events_in(end.log)}


@pytest.mark.parametrize("end", ["csi", "ssi"])
def test_a_failure_while_opening_ends_the_process_and_names_the_file(tmp_path, end):
    (tmp_path / end).mkdir()
    (tmp_path / end / "bodies").write_text("")
    done = artour(end, "--listen", "127.0.0.1:0", "--data", tmp_path, check=False)
    assert done.returncode == 1 and f"Cannot use {tmp_path / end / 'bodies'}" in done.stderr


DEAF = """
from artour.cli import main
from ssi.interceptor import Ssi

async def fail(*_):
    raise RuntimeError

Ssi.serve = fail
main()
"""


def test_an_ssi_whose_listener_has_failed_ends_with_an_error(tmp_path):
    words = [sys.executable, "-c", DEAF, "ssi", "--listen", "127.0.0.1:0", "--data", tmp_path]
    done = subprocess.run(words, capture_output=True, text=True, timeout=120)
    assert done.returncode == 1 and "RuntimeError" in events_in(done.stderr)[-1]["error"]


def test_distrust_of_the_certificate_is_logged_unless_it_is_a_browsers_updater(world, monkeypatch):
    monkeypatch.setenv("ARTOUR_LOG_DETAILS", "1")
    csi = world.csi()
    # Each handshake fails at the CSI, so no request is made.
    for host in ("update.googleapis.com", "pinned.test"):
        connection = HTTPSConnection("127.0.0.1", csi.port, context=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
        connection.set_tunnel(host)
        with closing(connection), pytest.raises(ssl.SSLCertVerificationError):
            connection.connect()
    wait_until(lambda: "host=pinned.test" in csi.log)
    assert csi.log.count("does not trust") == 1
