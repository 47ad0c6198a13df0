"""The guards of docs/security.md that lie below what a browser can see."""

import asyncio
import os
from pathlib import Path

import pytest

from artour.data import DataDirectory
from artour_core.storage.database import Database
from artour_core.storage.spool import Spool
from csi.crew import Crew
from csi.errors import UserError
from csi.proxy.authority import authority_file
from csi.requests import ClientRequest
from csi.settings import CsiSettings
from ssi.identity import key_file
from ssi.interceptor import Ssi
from ssi.ledger import Ledger
from ssi.session import Device
from ssi.settings import SsiSettings
from tests.support.processes import NAVIGATION
from wire_protocol.conversation import Conversation
from wire_protocol.http import FetchError, Headers, Request, Response, body_of, close_body, read_body
from wire_protocol.messages import Errand, Submission, Wanted, name_of
from wire_protocol.pace import Pace
from wire_protocol.streams import Priority


@pytest.fixture
def disk(monkeypatch):
    """What was synced, in order: files, and commits with whether SQLite was told to sync them."""
    events, transact, fsync = [], Database._transact, os.fsync

    def noting_commit(db, *arguments):
        transact(db, *arguments)
        (level,) = db._writer.execute("PRAGMA synchronous").fetchone()
        events.append("synced commit" if level >= 2 else "commit")

    def noting_fsync(descriptor):
        fsync(descriptor)
        events.append("folder" if Path(f"/proc/self/fd/{descriptor}").is_dir() else "file")

    monkeypatch.setattr(Database, "_transact", noting_commit)
    monkeypatch.setattr(os, "fsync", noting_fsync)
    return events


@pytest.fixture
async def services(tmp_path):
    ssi = await Ssi.open(tmp_path / "ssi", SsiSettings(allow_net=["127.0.0.0/8"]))
    await ssi.services.records.invite("laptop")
    yield ssi.services
    await ssi.close()


@pytest.mark.parametrize(
    ("method", "size", "synced"),
    [("GET", 0, []), ("POST", 10, []), ("POST", 600_000, ["file", "folder"])],
)
async def test_a_queued_request_is_synced_before_the_browser_hears_of_it(
    tmp_path, disk, method, size, synced
):
    crew = await Crew.open(tmp_path, CsiSettings(), lambda changes: None)
    csi = crew.owner
    try:
        await csi.links.set_mode("offline")
        authority_file(tmp_path)
        disk.clear()
        headers = Headers([*NAVIGATION.items(), ("Content-Type", "text/plain")])
        request = Request(method, "https://site.test/", headers, body_of(b"x" * size) if size else None)
        reply = await csi.router.respond(ClientRequest.of(request))
        assert "queued" in reply.headers.get("proxy-status")
        assert [event for event in disk if event != "commit"] == [*synced, "synced commit"]
    finally:
        await crew.close()


async def test_a_cached_file_is_synced_before_a_pin_or_a_result_can_come_to_rest_on_it(tmp_path, disk):
    crew = await Crew.open(tmp_path, CsiSettings(), lambda changes: None)
    csi = crew.owner
    try:
        disk.clear()
        response = Response(200, Headers([("Cache-Control", "max-age=60")]), body_of(b"x" * 600_000))
        await read_body(csi.cache.record(Request("GET", "https://site.test/"), response).body, 600_000)
        assert [event for event in disk if "commit" not in event] == ["file", "folder"]
        assert disk[-1] == "commit"
    finally:
        await crew.close()


async def test_an_id_is_synced_to_the_journal_before_the_first_byte_and_never_runs_again(
    services, disk, plain_origin
):
    plain_origin.serve("/", lambda asked: (disk.append("arrived"), (201, {}, b""))[1])
    request = Request("POST", plain_origin.url("/", "127.0.0.1"), Headers([("Content-Length", "0")]))
    outcomes = await asyncio.gather(
        *(services.send_once(1, b"id", request) for _ in range(2)), return_exceptions=True
    )
    (reply,) = (each for each in outcomes if not isinstance(each, FetchError))
    await close_body(reply.body)
    with pytest.raises(FetchError, match="sent before"):
        await services.send_once(1, b"id", request)
    assert [event for event in disk if event != "commit"] == ["synced commit", "arrived"]


async def test_a_journalled_form_is_not_even_checked_against_its_page_again(services):
    """Its own effect on the page would pass for a conflict, and invite the user to send it again."""
    await services.records.mark(1, b"id", "sent")
    errand = Errand(
        b"id",
        [Wanted("http://127.0.0.1/", Headers())],
        submission=Submission("POST", 0, name_of(b""), None, True),
    )
    stream = Conversation(is_client=True, pace=Pace.local(), on_stream=print).open(errand, Priority.BULK)
    result = await Device(services, 1).errands.accept(stream, errand, None)
    assert [(outcome.verdict.state, outcome.verdict.sent) for outcome in result.items] == [("unknown", True)]


async def test_what_one_device_holds_is_no_base_for_another(services):
    row = 1, "site.test", "https://site.test/inbox", name_of(b"mail"), "html", b"", True, 0
    await services.db.write(("INSERT INTO ledger VALUES (?, ?, ?, ?, ?, ?, ?, ?, '')", row))
    own, other = (Ledger(services.db, services.bodies, services.tasks, device) for device in (1, 2))
    assert own.newest("https://site.test/inbox", "") and not other.newest("https://site.test/inbox", "")


def test_a_live_body_too_large_for_memory_is_encrypted_on_the_disk(tmp_path):
    spool, secret = Spool(tmp_path), b"correct horse " * 300_000
    spool.append(secret)
    (file,) = (each for each in Path("/proc/self/fd").iterdir() if tmp_path in each.resolve().parents)
    stored = file.read_bytes()
    assert len(stored) == len(secret) and stored.count(b"horse") == 0
    assert spool.read_at(14, 13) == b"correct horse"


def test_only_its_owner_can_enter_the_data_directory_or_read_a_key(tmp_path):
    data = DataDirectory(tmp_path / "data")
    for path in data.path, data.make("csi"), data.make("ssi"), authority_file(data.csi), key_file(data.ssi):
        assert path.stat().st_mode & 0o077 == 0, path


def test_the_proxy_listens_on_loopback_unless_it_has_a_password():
    assert CsiSettings().listen.startswith("127.0.0.1:")
    with pytest.raises(UserError, match="set a password"):
        CsiSettings(listen="0.0.0.0:8080").check_closed(has_log_ins=False)
    CsiSettings(listen="0.0.0.0:8080").check_closed(has_log_ins=True)
    CsiSettings(listen="0.0.0.0:8080", password="tide table").check_closed(has_log_ins=False)
