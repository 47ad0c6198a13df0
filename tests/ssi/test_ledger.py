import random

import pytest

from artour_core.runtime.tasks import Tasks
from artour_core.storage.bodies import Bodies
from ssi.ledger import Ledger, Sent
from ssi.records import open_database
from wire_protocol.coding.coders import available
from wire_protocol.coding.similarity import sketch
from wire_protocol.conversation import Conversation
from wire_protocol.http import Headers, Request, read_body
from wire_protocol.messages import name_of
from wire_protocol.pace import Pace

HTML = Headers([("content-type", "text/html")])


def page(seed):
    return random.Random(seed).randbytes(2000).hex(" ", 4).encode()


@pytest.fixture
async def stores(tmp_path):
    db = await open_database(tmp_path)
    bodies, tasks = Bodies(db, 2**30, 2**20), Tasks()
    yield db, bodies, tasks
    await tasks.finish()
    await bodies.close()
    await db.close()


@pytest.fixture
async def stream():
    return Conversation(is_client=False, pace=Pace(available()), on_stream=print).notices


@pytest.fixture
async def bases_later(stores, stream):
    """For a body in a later conversation, after twenty pages of which the odd ones were signed in."""
    db, bodies, tasks = stores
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

    return bases


async def test_the_most_similar_stored_body_is_the_first_base(bases_later):
    for number in range(20):
        assert (await bases_later(page(number) + b" more"))[0] == page(number)


async def test_no_stored_base_passes_to_another_site_or_device(bases_later):
    offered = await bases_later(page(7), relation="cross-site")
    assert offered and set(offered) <= {page(number) for number in range(0, 20, 2)}
    assert not await bases_later(page(8), url="https://b.test/new")
    assert not await bases_later(page(8), device_id=2)


@pytest.mark.parametrize(
    ("asked", "answered", "is_base"),
    [
        ({}, {}, True),
        ({"cookie": "user=ann"}, {}, False),
        ({"authorization": "Bearer ann"}, {}, False),
        ({"x-user": "ann"}, {}, False),
        ({"sec-fetch-site": "same-origin"}, {}, False),
        ({"sec-fetch-dest": "empty"}, {}, False),
        ({}, {"set-cookie": "user=ann"}, False),
    ],
)
async def test_a_private_script_is_a_base_on_other_sites_only_if_any_page_could_have_run_it(
    stores, stream, asked, answered, is_base
):
    ledger = Ledger(*stores, 1)
    embedded = {"sec-fetch-site": "cross-site", "sec-fetch-dest": "script", "referer": "https://a.test/"}
    headers = Headers({"content-type": "text/javascript", "cache-control": "private", **answered}.items())
    first = Request("GET", "https://tags.test/js?id=1", Headers((embedded | asked).items()))
    ledger.note(first, 200, headers, stream, Sent(name_of(page(1)), page(1), sketch(page(1))))

    elsewhere = Headers((embedded | {"referer": "https://b.test/"}).items())
    second = Request("GET", "https://tags.test/js?id=2", elsewhere)
    bases = await ledger.bases_for(second, headers, stream, sketch(page(1) + b" more"))

    assert [base.data for base in bases] == [page(1)] * is_base


async def test_a_part_of_a_name_opens_no_body(services, connect):
    """The device holds one body. The store has another device's too, whose name comes first."""
    others, own = sorted([page(1), page(2)], key=name_of)
    await services.bodies.save(services.bodies.draft(others), "a.test")
    session = connect()[1]
    request = Request("GET", "https://a.test/")
    session.ledger.note(request, 200, HTML, session.conversation.notices, Sent(name_of(own), own))
    holdings = session.ledger.holdings("a.test")
    assert await read_body(await holdings.open(name_of(own)), 10**6) == own
    assert await holdings.open(b"") is None and await holdings.open(name_of(others)) is None


async def test_a_body_that_came_from_many_sites_is_held_for_each(services, connect):
    session = connect()[1]
    for number in range(6):
        request = Request("GET", f"https://site{number}.test/")
        session.ledger.note(request, 200, HTML, session.conversation.notices, Sent(name_of(page(1)), page(1)))
    await session.ledger.forget_recent(lambda site: True)
    found = [session.ledger.holdings(f"site{number}.test").find(name_of(page(1))[:6]) for number in range(7)]
    assert found == [page(1)] * 6 + [None]
