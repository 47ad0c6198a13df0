import asyncio
import sqlite3
import time
from collections import defaultdict
from contextlib import closing
from types import SimpleNamespace

import msgspec
import pytest

from artour_core.jobs import scheduler as module
from artour_core.jobs.host import Host
from artour_core.jobs.job import Kind, Report
from artour_core.jobs.scheduler import Scheduler
from artour_core.jobs.schema import JOBS_SCHEMA
from artour_core.jobs.settings import JobSettings
from artour_core.storage.bodies import Bodies
from artour_core.storage.database import Database
from artour_core.storage.schema import STORAGE_SCHEMA
from wire_protocol.messages import Lane


async def count(run):
    """Reports how often it has run. Its spec is the seconds until the next time."""
    runs = (run.state(int) or 0) + 1
    await run.commit(state=runs, report=runs)
    return run.spec


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(ahead_s=0)
    monkeypatch.setattr(module, "time", SimpleNamespace(time=lambda: time.time() + clock.ahead_s))
    return clock


@pytest.fixture
def kinds():
    return defaultdict(lambda: Kind(float | None, count))


@pytest.fixture
async def scheduler(tmp_path, kinds, clock):
    db = await Database.open(tmp_path / "jobs.db", [STORAGE_SCHEMA, JOBS_SCHEMA])
    scheduler = Scheduler(
        Host(db, Bodies(db, 10**6, 10**6), JobSettings(jobs_per_device=2), None, None), kinds.__getitem__
    )
    running = asyncio.create_task(scheduler.run())
    yield scheduler
    running.cancel()
    await asyncio.wait([running])
    await db.close()


async def reports(scheduler, owner, wanted):
    found, serial = [], 0
    while len(found) < wanted:
        item = await asyncio.wait_for(scheduler.outbox.next_item(owner, Lane.ANSWERS, serial), 20)
        found.append(msgspec.json.decode(msgspec.json.decode(item.content, type=Report).content))
        serial = item.serial
    return found


async def test_a_new_spec_runs_afresh_with_the_state_and_a_repeated_one_changes_nothing(scheduler):
    await scheduler.put(1, b"a", "count", 1, b"null")
    await reports(scheduler, 1, 1)
    await scheduler.put(1, b"a", "count", 1, b"5")
    assert scheduler.spec_of(1, b"a") == b"null"
    await scheduler.put(1, b"a", "count", 2, b"0.01")
    assert await reports(scheduler, 1, 3) == [1, 2, 3]


async def test_a_clock_that_is_set_back_does_not_stall_a_schedule(scheduler, clock):
    clock.ahead_s = 365 * 86_400
    await scheduler.put(1, b"a", "count", 1, b"0.2")
    while not scheduler.host.db.value("SELECT due_at > scheduled_at FROM jobs"):
        await asyncio.sleep(0.01)
    clock.ahead_s = 0
    runs = scheduler.host.db.value("SELECT count(*) FROM outbox")
    assert (await reports(scheduler, 1, runs + 2))[-1] == runs + 2


async def test_a_device_has_a_quota_of_its_own(scheduler):
    putting = [scheduler.put(1, job_id, "count", 1, b"null") for job_id in (b"a", b"b", b"c")]
    *accepted, refusal = await asyncio.gather(*putting, return_exceptions=True)
    assert accepted == [None, None] and "allows a device 2 jobs" in str(refusal)
    await scheduler.put(1, b"b", "count", 2, b"null")
    await scheduler.put(2, b"c", "count", 1, b"null")
    await asyncio.gather(scheduler.delete(1, b"a"), scheduler.put(1, b"c", "count", 1, b"null"))


async def test_a_device_cannot_read_change_or_delete_the_job_of_another(scheduler):
    await scheduler.put(1, b"a", "count", 1, b"null")
    await reports(scheduler, 1, 1)
    assert scheduler.outbox.peek(2, Lane.ANSWERS, 0) is None and not scheduler.spec_of(2, b"a")
    await scheduler.put(2, b"a", "count", 9, b"1000")
    assert await reports(scheduler, 2, 1) == [1]
    scheduler.outbox.collected(2, Lane.ANSWERS, 99)
    await scheduler.delete(2, b"a")
    assert scheduler.spec_of(1, b"a") == b"null" and await reports(scheduler, 1, 1) == [1]


async def test_a_job_that_is_deleted_just_as_it_is_due_does_not_stop_the_others(scheduler, monkeypatch):
    db, read = scheduler.host.db, scheduler.host.db.rows

    def read_then_delete(sql, *parameters):
        rows = read(sql, *parameters)
        if "levels" in sql and rows:
            with closing(sqlite3.connect(db.path, isolation_level=None)) as other:
                other.execute("DELETE FROM jobs WHERE owner = 1")
        return rows

    monkeypatch.setattr(db, "rows", read_then_delete)
    sql = "INSERT INTO jobs VALUES (1, x'61', 'count', 1, CAST('null' AS BLOB), NULL, 0, 0, 0, 0, 0)"
    await db.write((sql, ()))
    await scheduler.put(2, b"a", "count", 1, b"null")
    assert await reports(scheduler, 2, 1) == [1]
    assert scheduler.outbox.peek(1, Lane.ANSWERS, 0) is None


async def test_a_spec_that_cannot_be_read_is_refused(scheduler):
    with pytest.raises(ValueError, match="cannot read this count"):
        await scheduler.put(1, b"a", "count", 1, b'"soon"')


async def test_of_the_jobs_that_are_due_the_one_with_the_higher_priority_runs_first(
    scheduler, monkeypatch, kinds
):
    started = []

    async def note(run):
        started.append(run.spec)

    kinds["note"] = Kind(int, note, priority=lambda spec: spec)
    monkeypatch.setattr(module, "MAX_RUNNING", 0)
    for owner, priority in enumerate((-5, 3, 0)):
        await scheduler.put(owner, b"a", "note", 1, b"%d" % priority)
    monkeypatch.setattr(module, "MAX_RUNNING", 1)
    await scheduler.put(3, b"a", "note", 1, b"-9")
    while len(started) < 4:
        await asyncio.sleep(0.01)
    assert started == [3, 0, -5, -9]
