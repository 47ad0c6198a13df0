"""Functions in processes of their own."""

import asyncio
import os
import re

import pytest

from artour_core.runtime.workers import TooHard, Workers
from tests.support.processes import wait_until

ENDLESS = re.match, "(a+)+$", "a" * 60 + "!"


async def test_a_process_is_used_again_until_it_is_stuck_or_cancelled():
    run = Workers(1, idle_s=60).run
    first = await run(os.getpid, timeout_s=30)
    with pytest.raises(ValueError, match="tide"):
        await run(int, "tide", timeout_s=30)
    with pytest.raises(TooHard):
        await run(bytearray, 3 << 30, timeout_s=30)
    assert await run(os.getpid, timeout_s=30) == first != os.getpid()
    with pytest.raises(TooHard):
        await run(*ENDLESS, timeout_s=0.05)
    second = await run(os.getpid, timeout_s=30)
    # Were this left running, it would have the only turn.
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(run(*ENDLESS, timeout_s=100), 0.2)
    assert await asyncio.wait_for(run(os.getpid, timeout_s=30), 30) not in (first, second)


async def test_an_idle_process_ends_by_itself():
    workers = Workers(1, idle_s=0.5)
    pid = await workers.run(os.getpid, timeout_s=30)
    wait_until(lambda: os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT))
    assert await workers.run(os.getpid, timeout_s=30) != pid
