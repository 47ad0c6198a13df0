import asyncio
import math
import threading
import time

from ssi.workshop import MEMORY_S, Share, Workshop


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def burn(cpu_s):
    until_s = time.thread_time() + cpu_s
    while time.thread_time() < until_s:
        pass


def crowd(workshop, devices):
    shares = [Share(workshop) for _ in range(devices)]
    for share in shares:
        workshop.others_beside(share)
    return shares


async def test_a_device_has_no_limit_while_it_is_alone():
    workshop = Workshop(clock := Clock())
    share = Share(workshop)
    await share.run(lambda: burn(0.01))
    assert await share.run(lambda: share.spare_s) == math.inf
    crowd(workshop, 3)
    assert await share.run(lambda: share.spare_s) < math.inf
    clock.now += MEMORY_S + 1
    assert await share.run(lambda: share.spare_s) == math.inf


async def test_a_device_spends_only_its_own_share_and_gets_it_back_in_time():
    workshop = Workshop(clock := Clock())
    spender, other, *_ = crowd(workshop, 500)
    await spender.run(lambda: burn(0.05))
    assert await spender.run(lambda: spender.spare_s) <= 0 < await other.run(lambda: other.spare_s)
    clock.now += MEMORY_S - 1
    assert await spender.run(lambda: spender.spare_s) > 0


async def test_a_greedy_device_runs_one_job_at_a_time_and_holds_nobody_up(monkeypatch):
    monkeypatch.setattr("ssi.workshop._GREEDY_FROM_S", 0.01)
    workshop = Workshop(Clock())
    greedy, other, *_ = crowd(workshop, 500)
    await greedy.run(lambda: burn(0.05))
    release = threading.Event()
    jobs = [asyncio.create_task(greedy.run(release.wait)) for _ in range(100)]
    try:
        assert await asyncio.wait_for(other.run(lambda: "done"), 30) == "done"
        assert workshop.jobs == 1
    finally:
        release.set()
    await asyncio.gather(*jobs)


async def test_a_gallery_holds_up_no_page():
    share, release = Share(Workshop()), threading.Event()
    images = [asyncio.create_task(share.run(release.wait, is_slow=True)) for _ in range(100)]
    try:
        await asyncio.sleep(0)
        assert await asyncio.wait_for(share.run(lambda: "done"), 30) == "done"
    finally:
        release.set()
    await asyncio.gather(*images)
