import pytest

from artour_core.jobs.watch.passed import Version
from artour_core.jobs.watch.spec import News, Notice, Terms
from artour_core.storage.database import Database
from artour_core.storage.schema import STORAGE_SCHEMA
from csi.schema import CSI_SCHEMA
from csi.watches.history import KEPT_PER_WATCH, recording
from csi.watches.listing import history
from tests.support.watches import marked


@pytest.fixture
async def db(tmp_path):
    db = await Database.open(tmp_path / "csi.db", [STORAGE_SCHEMA, CSI_SCHEMA])
    job = """INSERT INTO jobs (number, id, kind, name, spec, version, is_local, is_standing, created_at)
        VALUES (1, x'01', 'watch', '', x'', 1, 0, 1, 0)"""
    await db.write((job, ()), ("INSERT INTO watches (number) VALUES (1)", ()))
    await arrive(db, "calm")
    yield db
    await db.close()


async def arrive(db, text, serial=0, at=0, passed=()):
    notices = [Notice(serial, at, "It has changed.", True)] * bool(serial)
    news = News("v", "", text, "", "", not serial, notices, at, 0, [*passed])
    _, statements = await recording(db, 1, Terms(), news)
    await db.write(*statements)
    return db.value("SELECT changes FROM watches")


async def test_a_change_that_a_silent_link_held_up_joins_the_one_that_arrives_with_it(db):
    assert [await arrive(db, "breeze", 1, at=1000), await arrive(db, "gale", 2, at=9000)] == [1, 1]
    [entry] = history(db, 1, 10, 0)
    assert (marked(entry, -1), marked(entry, 1)) == (["calm"], ["gale"])


async def test_news_that_repeats_a_notice_adds_nothing(db):
    assert [await arrive(db, "gale", 1), await arrive(db, "gale", 1)] == [1, 1]


async def test_what_a_warning_went_on_to_say_joins_its_notice_once(db):
    peak = Version(2, 5, ("60 kn",), (), 6)
    await arrive(db, "35 kn", 1)
    for serial in 1, 1, 3:
        await arrive(db, "32 kn", serial, passed=[peak])
    assert [[each["said"] for each in entry["passed"]] for entry in history(db, 1, 10, 0)] == [
        [],
        [("60 kn",)],
    ]


async def test_a_change_between_one_server_and_the_next_is_not_lost(db):
    assert [await arrive(db, "calm"), await arrive(db, "gale")] == [0, 1]


async def test_the_history_is_bounded_and_the_count_is_not(db):
    for serial in range(1, KEPT_PER_WATCH + 3):
        count = await arrive(db, str(serial), serial)
    assert (count, len(history(db, 1, 1000, 0))) == (KEPT_PER_WATCH + 2, KEPT_PER_WATCH)
