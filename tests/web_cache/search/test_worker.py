import os

import pytest

from web_cache.search.worker import WorkFailed, in_worker

MUCH = 10**7


async def test_much_work_leaves_the_process_and_a_crash_costs_only_that_work():
    assert (first := await in_worker(MUCH, os.getpid)) != os.getpid()
    with pytest.raises(WorkFailed, match="ValueError"):
        await in_worker(MUCH, int, "tide")
    with pytest.raises(WorkFailed, match="crash"):
        await in_worker(MUCH, os._exit, 1)
    assert await in_worker(MUCH, os.getpid) not in (first, os.getpid())
