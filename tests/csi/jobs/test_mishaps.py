"""A CSI and its SSI in this process, so that a test can do one thing in the very middle of another."""

import asyncio
from contextlib import aclosing

import msgspec
import pytest

from artour_core.jobs.job import Status
from artour_core.jobs.watch.spec import News
from artour_core.runtime.backoff import Backoff
from artour_core.storage.database import StoreError
from csi.api.calls import Api
from csi.crew import Crew
from csi.errors import UserError
from csi.jobs import mail
from csi.settings import CsiSettings
from csi.watches.listing import watch_numbered
from csi.watches.notices import WatchNotices
from ssi.interceptor import Ssi
from ssi.settings import SsiSettings


@pytest.fixture
async def laptop(tmp_path):
    crew = await Crew.open(tmp_path / "data/csi", CsiSettings(), None)
    ssi = await Ssi.open(tmp_path / "data/ssi", SsiSettings(), crew)
    await crew.start("127.0.0.1:0", ssi.join)
    crew.owner.call = Api(crew.owner, crew).call
    yield crew.owner
    await crew.close()
    await ssi.close()


@pytest.fixture
def serve(plain_origin):
    """Gives the page's address by number, since the tests' names do not resolve in this process."""

    def serve(text):
        plain_origin.serve("/", text)
        return plain_origin.url("/", "127.0.0.1")

    return serve


async def until(condition):
    async with asyncio.timeout(40):
        while not condition():
            await asyncio.sleep(0.01)


async def ask(csi, url):
    text = f'SELECT {{"tide"}} START {url} WHERE DOC_OF(START) DOC_OF("tide")'
    return (await csi.call("query.run", {"text": text}))["id"]


async def ended(csi, number):
    await until(lambda: csi.jobs.get("query", number).has_ended)
    return csi.jobs.get("query", number)


def before_reports(csi, monkeypatch, act):
    """Has `act` called with each query whose report is being taken in."""
    receiver = csi.jobs.receivers["query"]
    take_report = receiver.take_report

    async def taking(job, content):
        await act(job)
        return await take_report(job, content)

    monkeypatch.setattr(receiver, "take_report", taking)


async def test_a_report_that_cannot_be_read_fails_its_job_and_holds_up_no_other(laptop, serve, monkeypatch):
    tries = []

    async def trip_on_the_first(job):
        tries.append(job.number)
        assert job.number != tries[0]

    before_reports(laptop, monkeypatch, trip_on_the_first)
    url = serve("tide")
    first = await ended(laptop, await ask(laptop, url))
    second = await ended(laptop, await ask(laptop, url))
    assert (first.state, second.state, len(tries)) == ("failed", "done", 2) and "could not read" in first.note


async def test_a_report_that_finds_no_room_is_fetched_ever_less_often(laptop, serve, monkeypatch):
    times = []

    async def be_full_twice(job):
        times.append(asyncio.get_running_loop().time())
        if len(times) <= 2:
            raise StoreError("The disk is full.")

    monkeypatch.setattr(mail, "_BACKOFF", Backoff(0.6, 300))
    before_reports(laptop, monkeypatch, be_full_twice)
    assert (await ended(laptop, await ask(laptop, serve("tide")))).state == "done"
    assert times[2] - times[1] > 1.1


async def test_a_job_that_is_run_again_while_its_report_comes_in_does_run_again(laptop, serve, monkeypatch):
    async def run_again(job):
        if job.version == 1:
            serve("calm")
            await laptop.jobs.update(job, msgspec.Raw(job.spec))

    before_reports(laptop, monkeypatch, run_again)
    job = await ended(laptop, await ask(laptop, serve("tide")))
    assert job.note == "Found 0 pages among the 1 read."


async def test_a_job_and_its_entry_are_deleted_in_one_commit(laptop, serve, monkeypatch):
    job, write, left = await ended(laptop, await ask(laptop, serve("Tide"))), laptop.db.write, set()

    async def noting_what_is_left(*statements, **options):
        await write(*statements, **options)
        left.add((len(laptop.jobs.of_kind("query")), len(laptop.store.all_ids())))

    monkeypatch.setattr(laptop.db, "write", noting_what_is_left)
    await laptop.jobs.delete(job)
    assert left - {(1, 1)} == {(0, 0)}


async def test_nothing_that_was_under_way_brings_a_deleted_watch_back(laptop, serve):
    added = await laptop.call("watch.add", {"url": serve("Calm")})
    job = laptop.jobs.get("watch", added["id"])
    await laptop.watches.delete(job)
    with pytest.raises(UserError, match="no watch"):
        await laptop.jobs.update(job, msgspec.Raw(job.spec))
    with pytest.raises(UserError, match="deleted"):
        watch_numbered(laptop.db, job.number, "")
    await WatchNotices(laptop.db, laptop.store, laptop.queue).tell(job.number, job.name, "It has changed.")
    assert not await laptop.jobs.set_status(job.number, job.version, Status("done"))
    assert await laptop.call("queue.entries", {}) == []


@pytest.mark.parametrize("address", ["http://a.test/" + "a" * 16_000, "file:///etc"], ids=["long", "file"])
async def test_a_watch_does_not_move_to_an_address_that_it_cannot_have(laptop, serve, address):
    added = await laptop.call("watch.add", {"url": serve("Calm")})
    news = msgspec.Raw(msgspec.json.encode(News("", "", None, "", address, False, [], 0, 0)))
    statements = await laptop.jobs.receivers["watch"].take_report(laptop.jobs.get("watch", added["id"]), news)
    assert not [sql for sql, values in statements if address in values]


async def test_waiting_for_a_job_ends_when_its_entry_is_held(laptop, serve, monkeypatch):
    # With no link to use, it stays queued.
    monkeypatch.setattr(laptop.links.embedded, "state", "connecting")
    async with aclosing(laptop.jobs.follow("query", await ask(laptop, serve("tide")))) as changes:
        job = await anext(changes)
        waiting = asyncio.ensure_future(anext(changes))
        await laptop.call("queue.hold", {"ids": [job.entry_id]})
        await asyncio.wait_for(waiting, 20)
        assert await anext(changes, None) is None
