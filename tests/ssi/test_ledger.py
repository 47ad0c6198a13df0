import random

import pytest

from ssi.ledger import Ledger, Sent
from ssi.records import open_database
from web_cache.bodies import Bodies
from web_cache.tasks import Tasks
from wire_protocol.coding.coders import available
from wire_protocol.coding.similarity import sketch
from wire_protocol.conversation import Conversation
from wire_protocol.http import Headers, Request
from wire_protocol.messages import name_of
from wire_protocol.pace import Pace

HTML = Headers([("content-type", "text/html")])


def page(seed):
    return random.Random(seed).randbytes(2000).hex(" ", 4).encode()


@pytest.fixture
async def bases_later(tmp_path):
    """For a body in a later conversation, after twenty pages of which the odd ones were signed in."""
    db = await open_database(tmp_path)
    bodies, tasks = Bodies(db, 2**30, 2**20), Tasks()
    stream = Conversation(is_client=False, pace=Pace(available()), on_stream=print).notices
    ledger = Ledger(db, bodies, tasks, 1)
    for number in range(20):
        request = Request("GET", f"https://a.test/{number}", Headers([("cookie", "a=b")] * (number % 2)))
        ledger.note(
            request, 200, HTML, stream, Sent(name_of(page(number)), page(number), sketch(page(number)))
        )
    await tasks.finish()

    async def bases(data, url="https://a.test/new", relation="same-origin", device_id=1):
        request = Request("GET", url, Headers([("sec-fetch-site", relation)]))
        found = await Ledger(db, bodies, tasks, device_id).bases_for(request, HTML, stream, sketch(data))
        return [base.data for base in found]

    yield bases
    await bodies.close()
    await db.close()


async def test_the_most_similar_stored_body_is_the_first_base(bases_later):
    for number in range(20):
        assert (await bases_later(page(number) + b" more"))[0] == page(number)


async def test_no_stored_base_passes_to_another_site_or_device(bases_later):
    offered = await bases_later(page(7), relation="cross-site")
    assert offered and set(offered) <= {page(number) for number in range(0, 20, 2)}
    assert not await bases_later(page(8), url="https://b.test/new")
    assert not await bases_later(page(8), device_id=2)
