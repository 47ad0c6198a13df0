"""`artour browser`, with real browsers."""

import os
import re
import signal
import sys
from contextlib import closing, contextmanager, suppress

import pytest

from artour.browsers import finding
from tests.support.origin import Authority, Origin
from tests.support.processes import artour, wait_until
from tests.support.programs import need


@contextmanager
def opened(csi, *words):
    process_id = int(re.search(r"process (\d+)", csi.run("browser", *words).stdout)[1])
    try:
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process_id, signal.SIGKILL)


@pytest.mark.parametrize(("name", "package"), [("chromium", "chromium"), ("firefox", "firefox-esr")])
def test_the_profile_uses_the_proxy_and_trusts_its_authority_and_no_other(
    csi, origin, tmp_path, monkeypatch, name, package
):
    need(package, package)
    need("certutil", "libnss3-tools")
    home = tmp_path / "home"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    # Browsers reach localhost without their proxy, so this one's certificate is the browser's to judge.
    with closing(Origin(Authority(tmp_path))) as stranger:
        script = f"""fetch("{stranger.url("/", "localhost")}", {{mode: "no-cors"}})
            .then(() => "trusted", () => "refused").then(result => fetch("/report?" + result))"""
        url = origin.serve("/", f"<script>{script}</script>")
        with opened(csi, "--browser", name, url, "--", "--headless"):
            report = wait_until(lambda: origin.requests("/report"), "the page's report", 90)[0]
        assert report.target == "/report?refused" and not stranger.asked
    assert not any(b"artour" in file.read_bytes() for file in home.rglob("cert9.db"))


def test_with_no_url_it_opens_the_overview(csi, tmp_path):
    program = tmp_path / "my-browser"
    program.write_text('#!/bin/sh\necho "$@"\n')
    program.chmod(0o755)
    csi.run("browser", "--browser", program)
    words = (csi.data / "browsers" / "chrome.log").read_text().split()
    assert words[-1] == "http://artour.web.express/"
    assert f"--proxy-server=http://127.0.0.1:{csi.port}" in words
    assert ("--no-sandbox" in words) == (os.geteuid() == 0)
    assert not any("ignore-certificate" in word for word in words)


def test_it_says_to_start_the_csi_first(tmp_path):
    done = artour("browser", "--data", tmp_path, check=False)
    assert done.returncode == 1 and "not running. Start it with `artour`" in done.stderr


@pytest.mark.parametrize(
    ("wanted", "message"), [("netscape", "is not a program"), ("false", "stopped at once")]
)
def test_a_browser_that_is_missing_or_fails_is_named(csi, wanted, message):
    done = csi.run("browser", "--browser", wanted, check=False)
    assert done.returncode == 1 and wanted in done.stderr and message in done.stderr


def test_applications_are_found_on_a_mac(tmp_path, monkeypatch):
    program = tmp_path / "Applications/Firefox.app/Contents/MacOS/firefox"
    program.parent.mkdir(parents=True)
    program.touch(0o755)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "platform", "darwin")
    assert finding.find("Firefox") == ("firefox", str(program))
