"""The data directories that releases have made. make.py says what is in them."""

import json
import sqlite3
import tarfile
from contextlib import closing
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import msgspec
import pytest

from artour import Client
from csi.api.calls import Api
from csi.crew import Crew
from csi.settings import CsiSettings
from csi.status import stopped_status
from ssi.identity import fingerprint
from tests.stored.make import FORM, SITE, serve_form
from tests.support.processes import artour, wait_until
from wire_protocol.invites import Invite

HERE = Path(__file__).parent


def unpack(archive, folder):
    with tarfile.open(archive) as tar:
        tar.extractall(folder, filter="data")


@pytest.mark.parametrize("archive", sorted(HERE.glob("*.tar.xz")), ids=lambda path: path.name)
def test_stored_data_opens_whole_and_its_form_is_delivered(archive, tmp_path, world, plain_origin):
    unpack(archive, tmp_path)
    ssi = world.ssi(ports={80: plain_origin.port})
    csi = world.csi()
    devices = json.loads(ssi.run("devices", "--json").stdout)
    assert [(each["name"], bool(each["revoked_at"])) for each in devices] == [("csi1", False), ("lost", True)]
    entries = {entry["url"]: entry for entry in csi.entries()}
    assert [entries[f"{SITE}/{path}"]["state"] for path in ("tides", "later")] == ["done", "held"]
    assert entries[f"{SITE}/later"]["hold_reason"] == "user"
    result = Client(csi.data).download("queue.result", tmp_path, id=entries[f"{SITE}/tides"]["id"])
    assert "All about the tides" in result.read_text()
    assert [page["url"] for page in csi.call("cache.pages", pinned=True)] == [f"{SITE}/chart"]
    assert csi.call("package.show", name="trip")["ready"] == 2
    for name in ("chart", "harbour"):
        assert f"All about the {name}" in csi.navigate(f"{SITE}/{name}").text
    assert f"{SITE}/harbour" in str(csi.call("search.saved", text="harbour"))
    wait_until(lambda: csi.call("queue.show", id=entries[f"{SITE}/save"]["id"])["can_be_edited"])
    listed = csi.navigate("http://artour.web.express/HTEP/?search=leaks").text
    assert "Roof leaks ✓" in listed and "roof.bin" in listed

    # The SSI has a new key and port, and must still know the device's secret.
    with closing(sqlite3.connect(csi.data / "csi" / "csi.db")) as connection:
        (pairing,) = connection.execute("SELECT value FROM state WHERE key = 'pairing'").fetchone()
    invite = Invite.decode(msgspec.msgpack.decode(pairing))
    csi.call(
        "link.pair", invite=replace(invite, port=ssi.port, fingerprint=fingerprint(ssi.data / "ssi")).encode()
    )
    serve_form(plain_origin)
    form_id = entries[f"{SITE}/save"]["id"]
    csi.call("link.set_mode", mode="sync")
    csi.call("queue.release", ids=[form_id])
    wait_until(lambda: csi.call("queue.show", id=form_id)["state"] == "done")
    assert [asked.body for asked in plain_origin.requests("/save")] == [FORM]


@pytest.mark.parametrize(
    ("database", "commands"),
    [("csi1/csi/ssi/ssi.db", ["csi", "status"]), ("ssi0/ssi/ssi.db", ["ssi", "devices"])],
)
def test_newer_data_is_refused_untouched(tmp_path, database, commands):
    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    unpack(HERE / f"{version('artour')}.tar.xz", tmp_path)
    data = tmp_path / Path(database).parts[0]
    (data / "settings.toml").write_text("[csi]\nfrom_the_future = 1\n[ssi]\nfrom_the_future = 1")
    with closing(sqlite3.connect(tmp_path / database)) as connection, connection:
        connection.execute("INSERT INTO migrations VALUES ('ssi/999-future.sql')")
    before = contents()
    for command in commands:
        done = artour(command, "--data", data, check=False)
        assert done.returncode == 1 and "newer artour" in done.stderr
        assert contents() == before


async def test_the_quick_status_of_a_stopped_csi_is_what_the_whole_csi_says(tmp_path):
    unpack(HERE / f"{version('artour')}.tar.xz", tmp_path)
    settings = CsiSettings(profile="minimal")
    crew = await Crew.open(tmp_path / "csi1" / "csi", settings, None)
    try:
        status = stopped_status(crew.box.db, settings)
        assert status == await Api(crew.owner, crew).call("link.status", {})
        assert status["warning"] and status["unread"] and status["link"]["server"]
    finally:
        await crew.close()
