import sqlite3
from contextlib import closing

from artour_core.storage.database import Database
from artour_core.storage.schema import STORAGE_SCHEMA


async def test_reads_in_a_snapshot_agree_whatever_is_committed_between_them(tmp_path):
    db = await Database.open(tmp_path / "a.db", [STORAGE_SCHEMA])
    await db.write(("CREATE TABLE marks (mark)", ()))
    counting = "SELECT count(*) FROM marks"
    with db.snapshot(), closing(sqlite3.connect(db.path, isolation_level=None)) as writer:
        before = db.value(counting)
        writer.execute("INSERT INTO marks VALUES (1)")
        during = db.value(counting)
    after = db.value(counting)
    await db.close()
    assert (before, during, after) == (0, 0, 1)
