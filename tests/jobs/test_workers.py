"""Functions in processes of their own."""

import asyncio
import os
import re

import pytest

from jobs.workers import TooHard, isolated

ENDLESS = re.match, "(a+)+$", "a" * 60 + "!"


def test_a_process_is_used_again_until_it_is_stuck_or_cancelled():
    async def converse():
        first = await isolated(os.getpid, patience_s=30)
        with pytest.raises(ValueError, match="tide"):
            await isolated(int, "tide", patience_s=30)
        with pytest.raises(TooHard):
            await isolated(bytearray, 3 << 30, patience_s=30)
        assert await isolated(os.getpid, patience_s=30) == first != os.getpid()
        with pytest.raises(TooHard):
            await isolated(*ENDLESS, patience_s=0.05)
        # Were these left running, they would have every turn.
        for _ in range(4):
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(isolated(*ENDLESS, patience_s=100), 0.05)
        assert await asyncio.wait_for(isolated(os.getpid, patience_s=30), 30) != first

    asyncio.run(converse())
