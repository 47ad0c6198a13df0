import asyncio

from artour_core.runtime import tasks as module
from artour_core.runtime.backoff import Backoff
from artour_core.runtime.tasks import Tasks


async def test_a_kept_loop_is_logged_and_started_again_until_it_returns(monkeypatch, caplog):
    monkeypatch.setattr(module, "_RESTARTS", Backoff(0.001, 0.001))
    failures = [IndexError("gone"), OSError("full")]

    async def loop():
        if failures:
            raise failures.pop()

    await Tasks().supervise(loop)
    assert [type(record.exc_info[1]) for record in caplog.records] == [OSError, IndexError]


async def test_a_kept_loop_ends_with_its_owner():
    tasks = Tasks()
    kept = tasks.supervise(asyncio.Event().wait)
    await asyncio.sleep(0)
    await tasks.cancel()
    assert kept.cancelled()


async def test_a_kept_loop_that_fails_while_it_is_being_stopped_stays_stopped():
    async def loop():
        try:
            await asyncio.Event().wait()
        finally:
            raise OSError("full")

    kept = Tasks().supervise(loop)
    await asyncio.sleep(0)
    kept.cancel()
    await asyncio.sleep(0)
    assert kept.done() and isinstance(kept.exception(), OSError)
