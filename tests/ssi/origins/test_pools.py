import asyncio
import errno
import itertools
import random
import threading
import time

import aiohappyeyeballs
import pytest

from ssi.origins import network, pools
from tests.ssi.origins.asking import ask, until
from wire_protocol.http import FetchError, Request, close_body


def slowly(asked):
    time.sleep(0.01)
    return 200, {}, asked.target


def connections_of(origin):
    return {asked.handler for asked in origin.asked}


async def test_three_hundred_pictures_take_six_connections_and_a_page_goes_first(origins, site):
    site.fallback = slowly
    asking = [ask(origins, site.url(f"/{n}"), headers={"Accept": "image/*"}) for n in range(300)]
    asking.append(ask(origins, site.url("/300"), headers={"Accept": "text/html"}))
    assert [each.body for each in await asyncio.gather(*asking)] == [b"/%d" % n for n in range(301)]
    assert len(connections_of(site)) == 6
    assert [asked.path for asked in site.asked].index("/300") < 50


@pytest.mark.parametrize("media_type", ["text/event-stream", "application/zip"])
async def test_event_streams_and_stalled_downloads_hold_up_nothing(origins, plain_origin, media_type):
    def body():
        yield from itertools.repeat(bytes(65536), 0 if media_type.startswith("text") else 1000)
        is_over.wait(20)

    is_over = threading.Event()
    url = plain_origin.serve("/", lambda asked: (200, {"Content-Type": media_type}, body()))
    async with asyncio.timeout(pools.TURN_S / 2):
        responses = [await origins.fetch(1, Request("GET", url)) for _ in range(8)]
    is_over.set()
    for response in responses:
        await close_body(response.body)


async def test_long_polls_hold_up_others_only_for_their_turn(origins, plain_origin, monkeypatch):
    monkeypatch.setattr(pools, "TURN_S", 0.1)
    everyone = threading.Barrier(13, timeout=20)
    url = plain_origin.serve("/", lambda asked: (everyone.wait(), (200, {}, b"news"))[1])
    assert {each.body for each in await asyncio.gather(*(ask(origins, url) for _ in range(13)))} == {b"news"}


async def test_requests_that_are_given_up_at_any_moment_leave_nothing_behind(origins, origin, monkeypatch):
    monkeypatch.setattr(pools, "KEEP_ALIVE_S", 0.1)
    origin.fallback, chance = slowly, random.Random(1)
    tasks = [
        asyncio.create_task(ask(origins, origin.url(), chance.choice(["GET", "PUT"]))) for _ in range(80)
    ]
    for task in chance.sample(tasks, 60):
        await asyncio.sleep(chance.choice([0, 0, 0.005]))
        task.cancel()
    await asyncio.wait(tasks)
    assert all(task.cancelled() or task.result().status == 200 for task in tasks)
    await until(lambda: not origins._pools._pools)
    await until(lambda: all(each.wfile.closed for each in connections_of(origin)))


async def test_those_who_wait_for_an_origin_that_is_down_all_hear_at_once(origins, monkeypatch):
    async def look_up(host, port):
        look_ups.append(host)
        await asyncio.sleep(0.01)
        raise OSError

    look_ups = []
    monkeypatch.setattr(network, "look_up", look_up)
    outcomes = await asyncio.gather(
        *(ask(origins, "https://a.test/") for _ in range(50)), return_exceptions=True
    )
    assert all(isinstance(each, FetchError) and not each.sent for each in outcomes) and len(look_ups) == 1


async def test_out_of_files_it_says_so_closes_idle_connections_and_goes_on(
    origins, origin, monkeypatch, caplog
):
    async def start_connection(*arguments, **options):
        if not origin.asked[0].handler.wfile.closed:
            raise OSError(errno.EMFILE, "Too many open files")
        return await connect(*arguments, **options)

    await ask(origins, origin.serve("/", b"fine"))
    connect = aiohappyeyeballs.start_connection
    monkeypatch.setattr(aiohappyeyeballs, "start_connection", start_connection)
    assert (await ask(origins, origin.url("/", "other.test"))).body == b"fine"
    assert "too many files open" in caplog.text
