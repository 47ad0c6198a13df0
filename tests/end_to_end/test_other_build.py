"""Each end works with the other end of another build, such as the last release.

`ARTOUR_OTHER_BUILD` names a checkout of that build in which `./run` has made its `.venv`.
"""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support.forms import Desk
from tests.support.processes import Csi, Ssi
from tests.support.relay import Relay

OTHER = os.environ.get("ARTOUR_OTHER_BUILD", "")


@pytest.mark.skipif(not OTHER, reason="ARTOUR_OTHER_BUILD is not set")
@pytest.mark.parametrize("other_end", [Csi, Ssi])
def test_it_browses_and_delivers_a_queued_form_once(world, origin, monkeypatch, other_end):
    python = Path(OTHER, ".venv", "bin", "python")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setattr(other_end, "program", (python, "-m", "tests.support.launcher"))
    monkeypatch.setattr(other_end, "working_folder", OTHER)
    csi, ssi, desk = world.csi(), world.ssi(), Desk(origin)
    csi.link = Relay(ssi.port)
    # Each build must be the only one to open its own data.
    words = "--data", ssi.data, "invite", "boat", "--address", f"127.0.0.1:{csi.link.port}"
    invited = subprocess.check_output(
        [ssi.program[0], "-m", "artour", *words], cwd=ssi.working_folder, text=True
    )
    csi.call("link.pair", invite=invited.split()[2])
    csi.wait_for_link("up")
    assert "<title>Report</title>" in csi.navigate(desk.page_url).text

    csi.cut()
    desk.submit(csi, "one")
    desk.reply = lambda asked: (403, {}, b"")
    csi.reconnect()
    [entry] = csi.wait_for_states("refused")
    desk.reply = None
    csi.call("forms.send_again", id=entry["id"])
    csi.wait_for_states("done")
    assert desk.notes == ["one", "one"]

    csi.cut()
    desk.submit(csi, "two")
    ssi.stop()
    ssi.start()
    csi.reconnect()
    csi.wait_for_states("done", "done")
    assert desk.notes == ["one", "one", "two"]
