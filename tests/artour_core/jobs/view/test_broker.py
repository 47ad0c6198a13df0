"""A broker whose peers are scripted."""

from types import SimpleNamespace

import msgspec
import pytest

from artour_core.jobs.peers import Peer, PeerError, Peers
from artour_core.jobs.view.broker import Broker
from artour_core.jobs.view.calls import calls_for
from artour_core.jobs.view.messages import (
    Ask,
    Borrowing,
    Consultation,
    Describe,
    Find,
    ListLinks,
    Offer,
    Offers,
)
from artour_core.jobs.view.records import Plan
from artour_core.jobs.view.scope import Scope
from artour_core.jobs.view.views import Views
from artour_core.search.question import question_in
from ssi.records import open_database
from wire_protocol.http import FetchError

ONE, TWO = Peer(1, "one", (), ()), Peer(2, "two", (), ())
URL = "https://a.test/"


class Scripted(Peers):
    def __init__(self):
        self.calls, self.dead = [], set()
        self.candidate, self.hit = [URL, "", 9, [1]], [URL, "Tides", "tide"]

    def all(self):
        return [ONE, TWO]

    async def call(self, peer, name, request, reply, *, timeout_s=None):
        self.calls.append((peer.name, name))
        if peer in self.dead:
            raise PeerError(peer, "is out of reach")
        if name == "view.refer":
            answer = {"offers": []}
        elif isinstance(request.work, Find):
            answer = {
                "parts": [{"route": [], "view": request.view, "findings": [1, 9, [1], [self.candidate]]}]
            }
        else:
            answer = {"hits": [self.hit]}
        try:
            yield msgspec.convert(answer, reply)
        except msgspec.ValidationError as error:
            raise PeerError(peer, str(error)) from None


@pytest.fixture
async def views(tmp_path):
    host = SimpleNamespace(db=await open_database(tmp_path), peers=Scripted())
    made = Views(host, tmp_path / "views", None, None, 30)
    for peer in host.peers.all():
        offer = Offer(f"{peer.id:016x}", "a", Scope(hosts=("a.test",)), "ready", is_whole=True)
        await made.records.set_offers(peer, [offer])
    yield made
    await made.close()
    await host.db.close()


@pytest.fixture
def broker(views):
    return Broker(views)


async def test_a_covered_scope_takes_one_server_and_the_other_stands_in(views, broker):
    peers = views.host.peers
    assert (await broker.answer(1, Ask("tide site:a.test"))).views == ["one/a"]
    assert set(peers.calls) == {("one", "view.consult")}
    peers.dead.add(ONE)
    answer = await broker.answer(1, Ask("tide site:a.test"))
    assert (answer.views, answer.hits[0].title) == (["two/a"], "Tides")


async def test_other_brokers_are_asked_once_for_a_scope(views, broker):
    for text in ("tide", "wind", "swell"):
        await broker.answer(1, Ask(text))
    assert views.host.peers.calls.count(("two", "view.refer")) == 1


@pytest.mark.parametrize(
    "candidate", [["javascript:alert(1)", "", 9, [1]], ["http://[/", "", 9, [1]], [URL, "", 9, [1, 1]]]
)
async def test_an_answer_that_makes_no_sense_is_left_out_and_named(views, broker, candidate):
    views.host.peers.candidate = candidate
    answer = await broker.answer(1, Ask("tide"))
    assert not answer.hits and "does not fit" in answer.missing[0]


async def test_a_peer_cannot_swap_a_hit_or_offer_a_scope_that_breaks_searches(views, broker):
    views.host.peers.hit = ["https://other.test/", "Other", ""]
    assert [hit.url for hit in (await broker.answer(1, Ask("tide"))).hits] == [URL]
    offer = {"id": "0" * 16, "name": "a", "state": "ready", "scope": {"under": ["http://[/"]}}
    with pytest.raises(msgspec.ValidationError, match="not a Web address"):
        msgspec.convert({"offers": [offer]}, Offers)


async def test_a_peer_gets_nothing_of_a_view_that_is_not_shared_with_it(views, broker):
    await views.records.add("ours", Plan(Scope(hosts=("a.test",)), shared_with=(ONE.id,)))
    view_id, question = views.records.named("ours").id, question_in("tide")
    works = Find(question, 10), Describe(question, [URL]), ListLinks(URL)
    requests = [("lend", Borrowing(view_id, {URL: ""}, True))]
    requests += [("consult", Consultation((), view_id, work)) for work in works]
    for name, request in requests:
        assert [reply async for reply in calls_for(views)[name].answer(ONE, request)]
        with pytest.raises(FetchError, match="no such view"):
            await anext(calls_for(views)[name].answer(TWO, request))
    assert not (await anext(calls_for(views)["offers"].answer(TWO, None))).offers
