import io
import os
import pty
import random
import re
import subprocess
import sys
from contextlib import suppress

from warcio.warcwriter import WARCWriter

from artour import Client
from tests.support.processes import artour, wait_until


def write_warc(path):
    with path.open("wb") as file:
        writer = WARCWriter(file)
        for number in range(20):
            body = io.BytesIO(random.Random(number).randbytes(50_000))
            writer.write_record(writer.create_warc_record(f"https://site.test/{number}", "resource", body))
    return path


def percents_on_a_terminal(*words):
    reading, terminal = pty.openpty()
    with subprocess.Popen([sys.executable, "-m", "artour", *words], stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        # Linux ends a terminal's output with an error.
        with open(reading, "rb", 0) as output, suppress(OSError):
            while chunk := output.read(4096):
                shown += chunk
    assert process.returncode == 0, shown
    return [int(percent) for percent in re.findall(rb"(\d+)%", shown)]


def test_import_and_export_show_a_bar_on_a_terminal_only(tmp_path):
    data, file = ("--data", tmp_path / "data"), write_warc(tmp_path / "trip.warc.gz")
    for words in ("import", file), ("export", "trip", tmp_path / "out.warc.gz"):
        percents = percents_on_a_terminal("package", *words, *data)
        assert percents == sorted(percents) and percents[-1] == 100 and len(set(percents)) > 5
    assert artour("package", "import", tmp_path / "out.warc.gz", *data).stderr == ""


def test_a_running_csi_tells_how_far_an_import_is(world, tmp_path):
    client, events = Client(world.csi().data), []
    with client.following(events.append):
        client.package.import_file(path=str(write_warc(tmp_path / "trip.warc.gz")))
        wait_until(lambda: any(event.get("percent") == 100 for event in events))
    assert len([event for event in events if event["kind"] == "import"]) > 5
