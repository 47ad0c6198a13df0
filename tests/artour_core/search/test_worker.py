import os
import time

import pytest

from artour_core.search.worker import WorkFailed, in_worker

MUCH = 10**7


async def test_much_work_leaves_the_process_and_a_crash_costs_only_that_work():
    assert (first := await in_worker(MUCH, os.getpid)) != os.getpid()
    with pytest.raises(WorkFailed, match="ValueError"):
        await in_worker(MUCH, int, "tide")
    with pytest.raises(WorkFailed, match="crash"):
        await in_worker(MUCH, os._exit, 1)
    assert await in_worker(MUCH, os.getpid) not in (first, os.getpid())


async def test_a_document_that_never_ends_does_not_stop_indexing_for_good(monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(WorkFailed, match="too much time"):
        patch.setattr("artour_core.search.worker._TIMEOUT_S", 0.05)
        await in_worker(MUCH, time.sleep, 3600)
    assert await in_worker(MUCH, int, "7") == 7
