import asyncio
import sqlite3
from contextlib import closing

from artour_core.jobs.job import Run
from artour_core.jobs.outbox import Outbox
from wire_protocol.messages import Lane


async def test_a_run_that_is_stopped_while_it_commits_ends_only_when_its_state_can_be_read(host):
    await host.db.write(("INSERT INTO jobs VALUES (1, x'01', 'count', 1, x'', NULL, 0, 0, 0, 0, 0)", ()))
    run = Run(host, Outbox(host.db), Lane.ANSWERS, 1, b"\1", 1, None)
    with closing(sqlite3.connect(host.db.path)) as slow_disk:
        slow_disk.execute("BEGIN IMMEDIATE")
        committing = asyncio.create_task(run.commit(state=7))
        await asyncio.sleep(0)
        committing.cancel()
        assert not (await asyncio.wait([committing], timeout=0.05))[0]
    await asyncio.wait([committing])
    assert committing.cancelled() and host.db.value("SELECT state FROM jobs")
