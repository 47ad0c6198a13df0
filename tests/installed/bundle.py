"""Takes this machine's bundle to sea: `./run test tests/installed/bundle.py`, on Linux and as root.

The older bundle is this checkout under a lower version, or the checkout that `ARTOUR_OTHER_BUILD` names.
"""

import os
import re
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.browser import chromium
from tests.support.origin import Origin
from tests.support.processes import ROOT, Csi, World
from tools.bundle import build, this_platform

FORM = "<title>Log</title><form method=post action=/log><input name=entry><button>Send</button></form>"
NATIVE = """
import ssl, sqlite3, zoneinfo, lzma, bz2, ctypes, decimal, pyexpat, uuid, ada_url, pypdfium2, pyppmd, re2, PIL.Image
import ssi.interceptor, csi.serving
zoneinfo.ZoneInfo("Europe/Oslo")
sqlite3.connect(":memory:").execute("CREATE VIRTUAL TABLE words USING fts5(word)")
"""


@pytest.fixture
def archives(tmp_path):
    older = tmp_path / "older"
    checkout = os.environ.get("ARTOUR_OTHER_BUILD", ROOT)
    shutil.copytree(checkout, older, ignore=shutil.ignore_patterns(".*", "dist", "tests", "__pycache__"))
    settings = older / "pyproject.toml"
    settings.write_text(re.sub(r"(?m)^version = .*", 'version = "0.0.1"', settings.read_text()))
    return [build(this_platform(), tmp_path, source=source, is_quick=True) for source in (older, ROOT)]


@pytest.fixture
def no_route(archives):
    """Moves the test, and all that it starts, into a network namespace that has loopback alone."""
    with open("/proc/thread-self/ns/net") as before:
        os.unshare(os.CLONE_NEWNET)
        try:
            subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
            assert subprocess.check_output(["ip", "route"]) == b""
            yield
        finally:
            os.setns(before)


@pytest.fixture
def laptop(tmp_path):
    """The environment of a machine that has a few of the usual commands and no Python."""
    (commands := tmp_path / "bin").mkdir()
    for name in "dirname", "readlink", "tar", "uname", "xz":
        (commands / name).symlink_to(shutil.which(name))
    (home := tmp_path / "home of a sailor").mkdir()
    return {"PATH": str(commands), "HOME": str(home)}


@pytest.mark.timeout(900)
def test_it_browses_queues_a_form_is_upgraded_and_delivers_it_once(
    archives, no_route, laptop, authority, tmp_path
):
    home = Path(laptop["HOME"])
    launcher = home / "artour" / "artour"

    def run(*command):
        return subprocess.check_output(command, env=laptop, cwd=home, text=True)

    run("tar", "xf", archives[0])
    assert "0.0.1" in run(launcher, "--version")
    csi = Csi(home / "data", authority)
    csi.program, csi.working_folder, csi.environment = [launcher], home, laptop
    with closing(Origin(authority)) as origin, closing(World(tmp_path, authority)) as world:
        origin.serve("/form", FORM)
        origin.serve("/log", "<title>Logged</title>")
        form = origin.url("/form", "ship.test")
        try:
            csi.start()
            csi.pair_with(ssi := world.ssi())
            with chromium(csi, tmp_path / "browser") as context:
                (page := context.pages[0]).goto(form)
                assert page.title() == "Log" and "ship.test" in ssi.log
                csi.cut()
                page.fill("[name=entry]", "All well")
                page.click("text=Send")
                csi.wait_for_states("queued")

            run("tar", "xf", archives[1])
            assert csi.navigate(form).is_hit, "the older build should run on until it is stopped"
            csi.stop()
            csi.start()
            (newer,) = (
                folder for folder in launcher.parent.glob("*/") if not folder.name.startswith("0.0.1")
            )
            assert newer.name.partition("-")[0] in run(launcher, "--version")
            mapped = re.findall(r"(?m) (/.*python.*)$", Path(f"/proc/{csi.process.pid}/maps").read_text())
            assert mapped and all(Path(file).is_relative_to(newer) for file in mapped)
            assert csi.navigate(form).is_hit and not posts_to(origin)

            csi.reconnect()
            csi.wait_for_states("done")
            csi.stop()
            csi.start()
            csi.wait_for_link("up")
            csi.wait_for_states("done")
            csi.stop()
            assert posts_to(origin) == [b"entry=All+well"] and "Traceback" not in csi.log
        finally:
            csi.kill()
            if csi.link:
                csi.link.close()

    run(*newer.glob("bin/python*"), "-c", NATIVE)
    run(launcher, "autostart", "on")
    assert f'Exec="{launcher}" "csi"' in (home / ".config/autostart/artour.desktop").read_text()


def posts_to(origin):
    return [asked.body for asked in origin.requests("/log", "POST")]
