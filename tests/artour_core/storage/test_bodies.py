import asyncio
import random

import pytest

from artour_core.storage import bodies as bodies_module
from artour_core.storage.bodies import Bodies
from artour_core.storage.database import Database, StoreError
from artour_core.storage.schema import STORAGE_SCHEMA

LARGE = random.Random(1).randbytes(5_000_000)


@pytest.fixture
async def bodies(tmp_path):
    db = await Database.open(tmp_path / "store.db", [STORAGE_SCHEMA])
    yield (opened := Bodies(db, 2**30, 2**20))
    await opened.close()
    await db.close()


async def saved(bodies, data):
    await bodies.save(draft := bodies.draft(data), "a.test")
    return draft.name


async def test_a_body_that_is_dropped_while_it_is_checked_is_missing(bodies, monkeypatch):
    name, loop, check = await saved(bodies, LARGE), asyncio.get_running_loop(), bodies_module.name_of_file

    def check_and_drop(file):
        asyncio.run_coroutine_threadsafe(bodies.drop([name]), loop).result()
        return check(file)

    monkeypatch.setattr(bodies_module, "name_of_file", check_and_drop)
    assert await bodies.open(name) is None


async def test_eviction_deletes_a_file_that_a_crash_left_without_a_row(bodies, tmp_path):
    name = await saved(bodies, LARGE)
    (tmp_path / "bodies" / bytes(16).hex()).write_bytes(b"signed in")
    await bodies.evict()
    assert [path.name for path in (tmp_path / "bodies").iterdir()] == [name.hex()]


async def test_a_draft_that_cannot_be_begun_names_its_folder(bodies, tmp_path):
    (tmp_path / "partial").rmdir()
    with pytest.raises(StoreError, match="partial: No such file"):
        await bodies.resume_draft("upload")


async def test_a_small_body_serves_as_a_base_during_its_commit_and_not_after_one_that_failed(bodies):
    draft = bodies.draft(b"a base")
    saving = asyncio.create_task(bodies.save(draft, "a.test", ("INSERT INTO nowhere VALUES (1)", ())))
    await asyncio.sleep(0)
    assert bodies.find(draft.name[:8]) == b"a base"
    with pytest.raises(StoreError):
        await saving
    assert bodies.find(draft.name) is None
