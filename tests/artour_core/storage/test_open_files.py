"""The store under Windows' rules for open files."""

import asyncio
import random
import threading

import pytest

from artour_core.storage.bodies import Bodies
from artour_core.storage.database import Database
from artour_core.storage.deleting import delete
from artour_core.storage.key_files import write_private
from artour_core.storage.schema import STORAGE_SCHEMA
from tests.support import windows_rules
from tests.support.processes import wait_until

LARGE = random.Random(1).randbytes(5_000_000)


@pytest.fixture
async def bodies(tmp_path):
    with windows_rules.enforced():
        db = await Database.open(tmp_path / "store.db", [STORAGE_SCHEMA])
        yield (opened := Bodies(db, 2**30, 2**20))
        await opened.close()
        await db.close()


async def saved(bodies, data=LARGE):
    await bodies.save(draft := bodies.draft(data), "a.test", durable=True)
    return draft.name


async def until_deletions_are_over(tmp_path):
    with (marker := tmp_path / "marker").open("w"):
        delete(marker)
    await asyncio.to_thread(wait_until, lambda: not marker.exists())
    # This waits for the rest of that round.
    delete(marker)


def test_the_rules_refuse_what_windows_refuses(tmp_path):
    held, other = tmp_path / "held", tmp_path / "other"
    other.touch()
    with windows_rules.enforced():
        with held.open("w"):
            for refused in held.unlink, lambda: held.rename(other), lambda: other.replace(held):
                with pytest.raises(PermissionError):
                    refused()
        held.unlink()


async def test_a_body_that_is_dropped_while_it_is_read_leaves_the_disk_afterwards(bodies, tmp_path):
    name = await saved(bodies)
    with await bodies.open_file(name) as reader:
        await bodies.drop([name])
        assert await bodies.open(name) is None and reader.read() == LARGE
    await until_deletions_are_over(tmp_path)
    assert list((tmp_path / "bodies").iterdir()) == []


async def test_a_body_that_is_dropped_and_saved_again_while_it_is_read_stays(bodies, tmp_path):
    name = await saved(bodies)
    with await bodies.open_file(name) as reader:
        await bodies.drop([name])
        await saved(bodies)
        assert reader.read() == LARGE
    await until_deletions_are_over(tmp_path)
    with await bodies.open_file(name) as reader:
        assert reader.read() == LARGE
    assert list((tmp_path / "drafts").iterdir()) == []


async def test_saving_mends_a_damaged_file_that_is_open(bodies, tmp_path):
    name = await saved(bodies)
    with (tmp_path / "bodies" / name.hex()).open("wb", buffering=0) as holder:
        holder.write(bytes(len(LARGE) + 9))
        await saved(bodies)
    with await bodies.open_file(name) as reader:
        assert reader.read() == LARGE


async def test_a_draft_that_a_scanner_has_open_is_saved(bodies, tmp_path):
    draft = bodies.draft(LARGE)
    with draft.path.open("rb"):
        await bodies.save(draft, "a.test")
    await until_deletions_are_over(tmp_path)
    with await bodies.open_file(draft.name) as reader:
        assert reader.read() == LARGE and not draft.path.exists()


async def test_an_upload_that_is_taken_up_again_is_not_deleted_late(bodies, tmp_path):
    first = await bodies.resume_draft("upload")
    delete(first.path)
    second = await bodies.resume_draft("upload")
    second.write(b"typed")
    first.close()
    second.close()
    await until_deletions_are_over(tmp_path)
    assert second.path.read_bytes() == b"typed"


def test_a_file_is_replaced_once_its_reader_has_let_go(tmp_path):
    with windows_rules.enforced():
        threading.Timer(0.03, (file := tmp_path / "settings.toml").open("w").close).start()
        write_private(file, b"new")
    assert file.read_bytes() == b"new"
