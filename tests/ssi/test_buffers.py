import asyncio
import io
import random
from types import SimpleNamespace

import pytest
from PIL import Image

from ssi import buffers
from ssi.fetchers import Fetchers
from tests.ssi.waiting import until
from wire_protocol.http import FetchError, Headers, Response, body_of, read_body
from wire_protocol.messages import IMAGES_FIELD, Collect, Fetch, Head, Lane, Same
from wire_protocol.streams import WINDOW_BYTES, Priority
from wire_protocol.transfer import receive_body

MIB = 2**20
FILE = random.Random(1).randbytes(6 * MIB)
Image.frombytes("RGB", (300, 300), FILE).save(picture := io.BytesIO(), "PNG")
PHOTO = picture.getvalue()
BODIES = {
    "file": ("application/zip", FILE),
    "page": ("text/html", FILE[:150_000].hex().encode()),
    "photo": ("image/png", PHOTO),
    "events": ("text/event-stream", FILE),
}


class Web:
    def __init__(self):
        self.read_bytes = self.open_bodies = 0

    async def fetch(self, request):
        media_type, data = BODIES[request.url.rpartition("/")[2]]
        return Response(
            200, Headers([("content-type", media_type)]), self._chunks(data, "event" in media_type)
        )

    async def _chunks(self, data, is_endless):
        self.open_bodies += 1
        try:
            for at in range(0, len(data), 65536):
                self.read_bytes += 65536
                yield data[at : at + 65536]
            if is_endless:
                await asyncio.Future()
        finally:
            self.open_bodies -= 1


@pytest.fixture
def web(services, monkeypatch):
    monkeypatch.setattr(buffers, "MAX_GATHERED_BYTES", 15 * MIB)
    made = Web()
    monkeypatch.setattr(Fetchers, "fetch", lambda _, request: made.fetch(request))
    return made


async def ask(conversation, path, **options):
    headers = Headers([("accept", "image/webp")] if path == "photo" else [])
    stream = conversation.open(Fetch("GET", f"https://a.test/{path}", headers, **options), Priority.EMBED)
    return stream, await stream.expect(Head)


async def stall(conversation, count):
    """Returns once each download has filled its window."""
    streams = [(await ask(conversation, "file"))[0] for _ in range(count)]
    await until(lambda: all(stream._peer_credit <= 0 for stream in streams))
    return streams


async def test_stalled_downloads_share_a_budget_and_still_arrive_exact(web, connect):
    streams = await stall(connect()[0], 12)
    assert web.read_bytes < 5 * MIB + 12 * (WINDOW_BYTES + 4 * buffers.RATION_BYTES)
    for stream in streams[0], streams[1], streams[-1]:
        assert hash(await read_body(receive_body(stream, None), len(FILE))) == hash(FILE)


async def test_beside_them_a_page_is_still_held_and_a_photograph_reduced(web, connect):
    conversation, session = connect()
    await stall(conversation, 6)
    stream, _ = await ask(conversation, "page")
    assert await read_body(receive_body(stream, None), MIB) == BODIES["page"][1]
    await until(lambda: session.ledger.newest("https://a.test/page", ""))
    assert len(PHOTO) > buffers.RATION_BYTES
    assert IMAGES_FIELD in (await ask(conversation, "photo", images="lean"))[1].headers


async def test_one_too_many_is_refused_for_that_device_until_some_end(web, connect, monkeypatch):
    monkeypatch.setattr(buffers, "MAX_RATIONED", 2)
    conversation, session = connect()
    streams = await stall(conversation, 3)
    with pytest.raises(FetchError, match="over 2 large downloads"):
        await ask(conversation, "file")
    other, _ = await ask(connect(2)[0], "file")
    for stream in *streams, other:
        stream.reset()
    await until(lambda: not web.open_bodies and not session.buffers.claims)
    await ask(conversation, "file")


async def test_a_reply_that_can_still_be_recalled_counts_but_a_lane_of_jobs_does_not(web, connect):
    conversation, session = connect()
    lane = conversation.open(Collect(Lane.BULK, 0), Priority.EMBED)
    first, _ = await ask(conversation, "page")
    await read_body(receive_body(first, None), MIB)
    await until(lambda: session.ledger.newest("https://a.test/page", ""))
    session.conversation.streams[lane.id].recallable.keep(body_of, 20 * MIB)
    again, _ = await ask(conversation, "page")
    await again.expect(Same)
    assert session.buffers.recallable_bytes == len(BODIES["page"][1])
    again.end(hurry=True)
    await until(lambda: not session.buffers.recallable_bytes)


async def test_requests_past_the_limit_wait_before_their_site_is_asked(web, connect, monkeypatch):
    monkeypatch.setattr(buffers, "MAX_FETCHES", 2)
    conversation, _ = connect()
    streams = await stall(conversation, 2)
    third = asyncio.create_task(ask(conversation, "file"))
    await stall(connect(2)[0], 1)
    assert web.open_bodies == 3 and not third.done()
    streams[0].reset()
    await third


async def test_event_streams_and_websockets_leave_their_places_to_others(web, services, connect, monkeypatch):
    async def upgrade(owner, request):
        silent = SimpleNamespace(read=asyncio.Future, write=None, aclose=lambda: asyncio.sleep(0))
        return Response(101, Headers()), silent

    monkeypatch.setattr(buffers, "MAX_FETCHES", 1)
    monkeypatch.setattr(services.origins, "upgrade", upgrade)
    conversation, session = connect()
    opening = Fetch("GET", "https://a.test/chat", Headers([("upgrade", "websocket")]))
    await conversation.open(opening, Priority.EMBED).expect(Head)
    assert not session.buffers.fetch_slots.locked()
    await ask(conversation, "events")
    assert not session.buffers.fetch_slots.locked()


async def test_what_an_event_stream_has_delivered_no_longer_counts(web, connect):
    conversation, session = connect()
    body, received = receive_body((await ask(conversation, "events"))[0], None), b""
    while len(received) < len(FILE):
        received += await anext(body)
    assert hash(received) == hash(FILE)
    assert sum(claim.held_bytes for claim in session.buffers.claims) <= MIB
