"""Runs the Windows bundle under Wine: `./run test tests/installed/windows.py`, with `wine` and `curl` on the path.

`ARTOUR_BUNDLE` may name the folder `artour` of a bundle that is unpacked already.
"""

import os
import shutil
import signal
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from tests.support.origin import HTML
from tests.support.processes import NAVIGATION, Csi, Ssi, wait_until
from tests.support.relay import Relay
from tests.support.watches import Page, Watch, marked
from tools.bundle import build

pytestmark = pytest.mark.timeout(900)

FORM = "<title>Log</title><form method=post action=/log><input name=entry><button>Send</button></form>"
# Windows does not know curl's process, so curl has to log in.
PASSWORD = "a long enough password"


def on_windows(word):
    return f"Z:{word}".replace("/", "\\") if isinstance(word, Path) else word


class UnderWine:
    """Makes an end start from the launcher, and stop by Ctrl-C."""

    def run(self, *words, check=True):
        command = [*self.program, *map(on_windows, ("--data", self.data, *words))]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert "Traceback" not in done.stderr and not (check and done.returncode), done.stdout + done.stderr
        return done

    def start(self):
        self._words = list(map(on_windows, self._words))
        self.launch()
        wait_until(
            lambda: self.log.count(f":{self.port}") > self._greetings or self.process.poll() is not None,
            timeout_s=300,
        )
        assert self.process.poll() is None, self.log

    def stop(self):
        self._signal(signal.SIGINT)
        assert self.process.wait(60) == 0, self.log

    def kill(self):
        if self.process:
            self._signal(signal.SIGKILL)
            self.process.wait(60)

    def _signal(self, number):
        """Wine's processes are not children of those that start them."""
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.name() == "python.exe" and on_windows(self.data) in " ".join(process.cmdline()):
                    process.send_signal(number)


class WindowsSsi(UnderWine, Ssi):
    pass


class WindowsCsi(UnderWine, Csi):
    def __init__(self, data, authority):
        super().__init__(data, authority, ("--allow-net", "127.0.0.0/8"), password=PASSWORD, direct=[])
        # Linux does not see Wine's lock.
        self.call.__self__.data.is_in_use = lambda end: True

    def curl(self, url, *options):
        (authority := self.data.with_suffix(".pem")).write_text(self.ca_pem())
        proxy = "--proxy", f"127.0.0.1:{self.port}", "--proxy-user", f":{PASSWORD}", "--noproxy", ""
        fields = [f"-H{name}: {value}" for name, value in NAVIGATION.items()]
        command = "curl", "-sS", "-m", "120", "--cacert", authority, *proxy, *fields, *options, url
        return subprocess.check_output(command)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    if unpacked := os.environ.get("ARTOUR_BUNDLE"):
        return Path(unpacked)
    folder = tmp_path_factory.mktemp("a sailor")
    shutil.unpack_archive(build("windows-x64", folder, is_quick=True), folder)
    return folder / "artour"


@pytest.fixture
def start(bundle, monkeypatch):
    """Starts an end. None may log a traceback."""
    ends = []

    def started(end):
        end.program = ["wine", "cmd", "/c", on_windows(bundle / "artour.cmd")]
        ends.append(end)
        end.start()
        return end

    # Otherwise Wine offers to fetch Mono and Gecko.
    monkeypatch.setenv("WINEDLLOVERRIDES", "mscoree=;mshtml=")
    yield started
    for end in ends:
        end.kill()
    for end in ends:
        assert "Traceback" not in end.log, end.log


def test_a_laptop_browses_pairs_and_delivers_a_form_once(
    start, world, authority, origin, plain_origin, tmp_path
):
    csi = start(WindowsCsi(tmp_path / "laptop", authority))
    large = os.urandom(2_000_000)

    def browse(path):
        for site in plain_origin, origin:
            site.serve(path, f"<title>Tides</title><p>High water at {path}")
            site.serve(f"{path}.bin", large, {"Content-Type": "application/octet-stream"})
            for version in "--http1.1", "--http2":
                assert f"High water at {path}".encode() in csi.curl(site.url(path, "localhost"), version)
            assert csi.curl(site.url(f"{path}.bin", "localhost")) == large

    browse("/alone")
    assert csi.curl("https://artour.web.express/").count(b"HTEP")

    ssi = world.ssi()
    with closing(Relay(ssi.port)) as csi.link:
        csi.run("pair", ssi.invite("laptop", csi.link.port))
        csi.wait_for_link("up")
        browse("/paired")
        assert csi.link.down_bytes > len(large)

        origin.serve("/form", FORM)
        origin.serve("/log", "<title>Logged</title>")
        csi.curl(form := origin.url("/form", "localhost"))
        csi.cut()
        csi.curl(origin.url("/log", "localhost"), "--data", "entry=All+well", "--referer", form)
        csi.wait_for_states("queued")
        csi.kill()
        csi.start()
        assert b"name=entry" in csi.curl(form) and not origin.requests("/log")
        csi.reconnect()
        csi.wait_for_states("done")
        csi.stop()
        assert not (csi.data / "csi/running.json").exists()
        assert "done" in csi.run("queue", "list").stdout
        csi.start()
        csi.wait_for_link("up")

        notices = Page(origin, "/notices", "<p>The channel is open")
        watch = Watch(csi, origin.url("/notices", "localhost"), every="1m")
        notices.body = "<p>The channel is closed"
        csi.run("watch", "check", str(watch.id))
        assert "closed" in str(watch.changed(1)["difference"])

        (log := tmp_path / "my log.csv").write_text("Left port")
        watch = Watch(csi, on_windows(log), every="1h")
        log.write_text("Left harbour")
        assert marked(watch.check()["history"][0], 1) == ["harbour"]

        assert "/paired" in csi.run("search", "high", "water").stdout
        assert f"127.0.0.1:{csi.port}" in csi.run("status").stdout
        csi.run("doctor")
        assert csi.run("no-such-command", check=False).returncode == 2
        csi.stop()
    assert [asked.body for asked in origin.requests("/log", "POST")] == [b"entry=All+well"]


def test_an_ssi_serves_a_laptop(start, world, authority, origin, tmp_path):
    ssi = start(WindowsSsi(tmp_path / "shore", authority))
    csi = world.csi(direct=[])
    csi.run(*ssi.run("invite", "boat", "--address", f"127.0.0.1:{ssi.port}").stdout.split()[1:])
    csi.wait_for_link("up")
    text = "<!doctype html><title>Tides</title>" + "<p>High water is at noon.</p>" * 4000
    origin.serve("/", text, HTML)
    assert csi.navigate(origin.url("/", "localhost")).text == text
    assert 0 < csi.call("link.status")["received_bytes"] < len(text) / 10
    ssi.stop()
