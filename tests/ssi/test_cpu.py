import asyncio
import math
import random
import threading
import time

import pytest

from artour_core.runtime.tasks import Tasks
from ssi.cpu import MEMORY_S, CpuScheduler, CpuShare
from wire_protocol.coding.coders import Coder, Decoder, available


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def burn(cpu_s):
    until_s = time.thread_time() + cpu_s
    while time.thread_time() < until_s:
        pass


def crowd(cpu, devices):
    shares = [CpuShare(cpu) for _ in range(devices)]
    for share in shares:
        cpu.others_beside(share)
    return shares


async def test_a_device_has_no_limit_while_it_is_alone():
    cpu = CpuScheduler(Tasks(), clock := Clock())
    share = CpuShare(cpu)
    await share.run(lambda: burn(0.01))
    assert await share.run(lambda: share.spare_s) == math.inf
    crowd(cpu, 3)
    assert await share.run(lambda: share.spare_s) < math.inf
    clock.now += MEMORY_S + 1
    assert await share.run(lambda: share.spare_s) == math.inf


async def test_a_device_spends_only_its_own_share_and_gets_it_back_in_time():
    cpu = CpuScheduler(Tasks(), clock := Clock())
    spender, other, *_ = crowd(cpu, 500)
    await spender.run(lambda: burn(0.2))
    assert await spender.run(lambda: spender.spare_s) <= 0 < await other.run(lambda: other.spare_s)
    clock.now += MEMORY_S - 1
    assert await spender.run(lambda: spender.spare_s) > 0


async def test_a_greedy_device_runs_one_job_at_a_time_and_holds_nobody_up(monkeypatch):
    monkeypatch.setattr("ssi.cpu._GREEDY_FROM_S", 0.01)
    cpu = CpuScheduler(Tasks(), Clock())
    greedy, other, *_ = crowd(cpu, 500)
    await greedy.run(lambda: burn(0.05))
    release = threading.Event()
    jobs = [asyncio.create_task(greedy.run(release.wait)) for _ in range(100)]
    try:
        assert await asyncio.wait_for(other.run(lambda: "done"), 30) == "done"
        assert cpu.jobs == {greedy: 1}
    finally:
        release.set()
    await asyncio.gather(*jobs)


@pytest.mark.parametrize("devices", [1, 5000])
async def test_a_gallery_holds_up_no_page(devices, monkeypatch):
    monkeypatch.setattr("ssi.cpu._GREEDY_FROM_S", 0)
    share, release = crowd(CpuScheduler(Tasks(), Clock()), devices)[0], threading.Event()
    await share.run(lambda: burn(0.01))
    images = [asyncio.create_task(share.run(release.wait, is_slow=True)) for _ in range(100)]
    try:
        await asyncio.sleep(0)
        assert await asyncio.wait_for(share.run(lambda: "done"), 30) == "done"
    finally:
        release.set()
    await asyncio.gather(*images)


async def test_a_busy_ssi_codes_a_public_body_thoroughly_once_and_a_private_one_never():
    cpu = CpuScheduler(tasks := Tasks(), Clock())
    shares = crowd(cpu, 5000)[:3]
    dice = random.Random(1)
    data = " ".join(dice.choices([dice.randbytes(3).hex() for _ in range(500)], k=9000)).encode()

    async def coded_for(share, shared_as, bases=(), coders=None):
        await share.run(lambda: burn(0.02))
        coded = await share.encode(data, bases, 11_000, coders or available(), shared_as)
        await tasks.finish()
        decoder = Decoder(coded.coder, [bases[index] for index in coded.bases], len(data))
        assert decoder.feed(coded.payload, last=True) == data
        return coded

    assert [(await coded_for(share, b"")).coder for share in shares] == [Coder.ZSTD] * 3
    first, second, third = [await coded_for(share, b"name") for share in shares]
    assert len(third.payload) < len(second.payload) == len(first.payload)
    assert await coded_for(shares[0], b"name") is third
    assert (await coded_for(shares[0], b"name", [data + b"!"])).bases == (0,)
    assert (
        await coded_for(shares[0], b"name", coders=frozenset({Coder.RAW, Coder.ZSTD}))
    ).coder == Coder.ZSTD


async def test_a_flood_of_requests_waits_in_line_only_if_there_are_others():
    cpu = CpuScheduler(Tasks(), Clock())
    flooder = CpuShare(cpu)
    async with cpu.greedy_lock, asyncio.timeout(30):
        for _ in range(2000):
            await flooder.admit()
        other = crowd(cpu, 500)[0]
        waiting = asyncio.create_task(flooder.admit())
        await asyncio.create_task(other.admit())
        await asyncio.sleep(0.02)
        assert not waiting.done()
    await waiting
