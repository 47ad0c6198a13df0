"""What the user is told, and what is kept, when something fails in the middle of taking in a form."""

import asyncio

import pytest

from artour_core.storage.database import StoreError
from csi.crew import Crew
from csi.link.link import LinkDown
from csi.proxy.authority import authority_file
from csi.requests import ClientRequest
from csi.settings import CsiSettings
from tests.support.processes import NAVIGATION
from wire_protocol.http import Headers, Request, Response, body_of, read_body

URL = "https://site.test/report"


@pytest.fixture
async def csi(tmp_path):
    opened = await Crew.open(tmp_path, CsiSettings(), lambda changes: None)
    authority_file(tmp_path)
    yield opened.owner
    await opened.close()


def failing_with(error):
    async def fail(*arguments, **options):
        raise error

    return fail


async def submit(csi):
    fields = [*NAVIGATION.items(), ("Content-Type", "application/x-www-form-urlencoded"), ("Referer", URL)]
    return await csi.router.respond(
        ClientRequest.of(Request("POST", URL, Headers(fields), body_of(b"note=typed")))
    )


async def test_a_saved_page_that_cannot_be_read_keeps_no_form_from_being_queued(csi, monkeypatch):
    monkeypatch.setattr("csi.cache.catalog.read", failing_with(RecursionError()))
    fields = Headers([("Content-Type", "text/html"), ("Cache-Control", "max-age=60")])
    page = Response(200, fields, body_of(b"<form method=post><input name=note></form>"))
    await read_body(csi.cache.record(Request("GET", URL, Headers(NAVIGATION.items())), page).body, 1000)
    await csi.links.set_mode("offline")
    assert "queued" in (await submit(csi)).headers.get("proxy-status")
    assert csi.queue.get(1).details.form_url == URL


async def test_a_full_disk_never_says_of_a_form_that_left_that_it_was_not_sent(csi, monkeypatch):
    monkeypatch.setattr(csi.links.to(URL), "ready", lambda: asyncio.sleep(0))
    monkeypatch.setattr("csi.live.Live.send", failing_with(LinkDown("The link was cut.")))
    monkeypatch.setattr(csi.bodies, "save", failing_with(StoreError("The disk is full.")))
    text = (await read_body((await submit(csi)).body, 100_000)).decode()
    assert "The disk is full." in text and "It may have been sent" in text
