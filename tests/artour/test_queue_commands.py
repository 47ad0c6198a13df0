import io
import json
import random
import re
from pathlib import Path

import pytest

from artour import Client, UserError
from artour.commands.queue import queue
from csi.api.download import Download
from csi.api.queue import QueueApi
from tests.support.processes import artour

DOCS = Path(__file__).parents[2] / "docs"


def test_the_queue_is_managed_by_command(csi, origin, tmp_path):
    urls = [origin.serve(f"/{n}", f"<title>Page \x1b[2J{n}</title>") for n in range(2)]
    listed = tmp_path / "urls.txt"
    listed.write_bytes(f"\ufeff{urls[0]}\r\n\r\n# a remark\r\n {urls[1]} \r\n".encode())
    first, second = json.loads(csi.run("queue", "add", "--from", listed, "--hold", "--json").stdout)
    assert [first["url"], second["url"]] == urls
    csi.run("queue", "set", first["id"], "--no-embeds")
    assert csi.run("queue", "release", first["id"]).stdout == "1 entry released.\n"
    csi.wait_for_states("done", "held")
    shown = csi.run("queue", "show", first["id"]).stdout + csi.run("queue", "list", "--show", "unread").stdout
    assert "embeds=False" in shown and "done*" in shown and "\x1b" not in shown and urls[1] not in shown
    assert "1 done, 1 held (1 unread)" in csi.run("status").stdout
    assert "ids of entries, or --all" in csi.run("queue", "delete", check=False).stderr
    assert csi.run("queue", "delete", "--all").stdout == "2 entries deleted.\n"


def test_a_form_is_exported_with_what_was_typed(csi, origin):
    csi.cut()
    csi.submit(origin.url("/post"), b"note=typed+here")
    exported = json.loads(csi.run("queue", "export", csi.entries()[0]["id"]).stdout)
    assert exported["fields"] == [{"name": "note", "value": "typed here"}]


def test_a_download_is_saved_in_its_folder_and_over_nothing_running_or_not(csi, origin, tmp_path):
    data, client = random.Random(0).randbytes(3_000_000), Client(csi.data)
    fields = {
        "Content-Type": "application/zip",
        "Content-Disposition": 'attachment; filename="../../.atlas.zip"',
    }
    (entry,) = client.queue.add(urls=[origin.serve("/get", data, fields)])
    csi.wait_for_states("done")
    csi.run("queue", "save", entry["id"], tmp_path)
    assert (tmp_path / "atlas.zip").read_bytes() == data
    with pytest.raises(UserError, match="exists"):
        client.download("queue.result", tmp_path, id=entry["id"])
    with pytest.raises(UserError, match="download"):
        client.queue.result(id=entry["id"])
    csi.stop()
    try:
        client.download("queue.result", file := io.BytesIO(), id=entry["id"])
        assert file.getvalue() == data
    finally:
        csi.start()


@pytest.mark.parametrize(
    ("given", "safe"),
    [
        ("..", "download"),
        ("C:\\a\\b.txt", "b.txt"),
        ("Nul.tar.gz", "_Nul.tar.gz"),
        ("com1", "_com1"),
        ("console.txt", "console.txt"),
        ("a\u202efdp.exe", "a_fdp.exe"),
        ("é" * 300 + ".txt", "é" * 98 + ".txt"),
    ],
)
def test_a_sites_file_name_is_made_safe(given, safe):
    assert Download(given, None).file_name == safe


def test_events_follow_an_entry_from_queued_to_done(csi, origin):
    client = Client(csi.data)
    events = client.events()
    client.queue.add(urls=[origin.serve("/a", "x")])
    states = (event["state"] for event in events if event["kind"] == "entry")
    assert list(dict.fromkeys(iter(states.__next__, "done"))) == ["queued", "sending", "partial"]


def test_settings_and_the_queue_need_no_running_csi(tmp_path):
    assert artour("settings", "Stand-In", "204", "--data", tmp_path).stdout == 'stand_in = "204"\n'
    client = Client(tmp_path)
    client.queue.add(urls=["site.test"])
    assert client.settings.show()["stand_in"] == "204" and client.queue.entries()[0]["state"] == "queued"
    with pytest.raises(UserError, match="not running"):
        client.events()


def test_every_queue_command_and_call_is_documented():
    assert set(queue.commands) == set(re.findall(r"artour queue (\w+)", (DOCS / "queue.md").read_text()))
    calls = {name for name in vars(QueueApi) if not name.startswith("_")}
    assert calls == set(re.findall(r"[`.\"]queue\.(?!md)(\w+)", (DOCS / "api.md").read_text()))
