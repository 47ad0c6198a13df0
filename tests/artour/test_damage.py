"""A database that is lost or damaged is never taken for a new one, and what can be read of it is kept."""

import random
import re
import sqlite3
from contextlib import closing

import pytest

from artour_core.storage import faults
from artour_core.storage.salvage import salvage
from tests.artour.test_doctor import findings
from tests.support.processes import ROOT

NOTES = b"notes=" + random.Random(1).randbytes(2_200_000).hex().encode()


def zero_page(database, table, leaf=False):
    """Damages the table's root page or, through the root's first pointer, its first leaf."""
    with closing(sqlite3.connect(database)) as db:
        [(page,)] = db.execute("SELECT rootpage FROM sqlite_schema WHERE name = ?", (table,))
    with database.open("r+b") as file:
        if leaf:
            root = database.read_bytes()[(page - 1) * 4096 :]
            cell = int.from_bytes(root[14:16])
            page = int.from_bytes(root[cell : cell + 4])
        file.seek((page - 1) * 4096)
        file.write(bytes(4096))


def files_in(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture
def stopped(world, origin):
    """A CSI with one form queued, whose body is a file."""
    csi = world.csi()
    csi.call("link.set_mode", mode="offline")
    csi.submit(origin.serve("/report", b"ok"), NOTES)
    csi.stop()
    return csi


def test_a_lost_database_is_named_and_nothing_is_deleted(stopped):
    folder = stopped.data / "csi"
    bodies = files_in(folder / "bodies")
    assert bodies
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("PRAGMA user_version = 1")
        blank = db.serialize()
    for database in folder / "csi.db", folder / "ssi" / "ssi.db":
        whole = database.read_bytes()
        for cause, content in ("empty", b""), ("empty", blank), ("missing", None), ("damaged", b"x" * 9000):
            database.unlink() if content is None else database.write_bytes(content)
            said = stopped.run("queue", "list", check=False)
            assert (
                said.returncode == 1 and f"{database} is {cause}" in said.stderr and "backup" in said.stderr
            )
            assert (database.read_bytes() if database.exists() else None) == content
        database.unlink()
        assert f"{database} is missing" in findings(stopped.data)["store"]
        stopped.launch()
        assert stopped.process.wait(20) == 1 and f"{database} is missing" in stopped.log
        database.write_bytes(whole)
    assert files_in(folder / "bodies") == bodies


def test_an_ssi_whose_database_was_emptied_neither_starts_nor_invites(world):
    (ssi := world.ssi()).stop()
    (ssi.data / "ssi" / "ssi.db").write_bytes(b"")
    assert "ssi.db is empty" in ssi.run("invite", "boat", "--address", "ssi.test:1", check=False).stderr
    ssi.launch()
    assert ssi.process.wait(20) == 1 and "ssi.db is empty" in ssi.log


@pytest.mark.parametrize("is_large", [False, True])
def test_damage_to_the_meter_and_the_cache_costs_no_form(stopped, origin, is_large):
    database = stopped.data / "csi" / "csi.db"
    if is_large:
        with closing(sqlite3.connect(database)) as db, db:
            db.execute("INSERT INTO state VALUES ('ballast', zeroblob(9000000))")
    for table in "meter", "responses", "bodies":
        zero_page(database, table)
    stopped.start()
    stopped.call("link.set_mode", mode="sync")
    stopped.call("queue.release", ids=None)
    stopped.wait_for_states("done")
    assert [asked.body for asked in origin.requests("/report")] == [NOTES]
    assert "csi.db was damaged" in stopped.log and "was mended" in findings(stopped.data)["store"]


def test_after_vital_rows_are_lost_the_rest_is_exported_and_the_link_waits_for_the_user(stopped, tmp_path):
    folder = stopped.data / "csi"
    zero_page(folder / "csi.db", "state")
    stopped.run("queue", "export", 1, tmp_path / "form.json")
    assert NOTES[6:200] in (tmp_path / "form.json").read_bytes()
    [kept] = folder.glob("damaged-*")
    assert NOTES in files_in(kept / "bodies").values()
    stopped.launch()
    assert stopped.process.wait(20) == 1 and "Rows were lost from: state" in stopped.log
    assert findings(stopped.data)["store"].startswith("fault")
    (folder / "csi.db-lost.txt").unlink()
    stopped.start()


def test_damage_inside_one_entry_is_named_and_costs_no_other(stopped):
    database = stopped.data / "csi" / "csi.db"
    stopped.run("queue", "add", "http://site.test/tides")
    with closing(sqlite3.connect(database)) as db, db:
        db.execute("UPDATE entries SET details = zeroblob(length(details)) WHERE id = 2")
    assert f"{database} is damaged" in stopped.run("queue", "list", check=False).stderr
    said = stopped.run("queue", "list")
    assert "/report" in said.stdout and "/tides" not in said.stdout
    assert "cannot be read: 2" in said.stderr and "Rows were lost from: entries" in said.stderr


@pytest.mark.parametrize("kind", ["", "WITHOUT ROWID"])
@pytest.mark.parametrize("is_cut_short", [False, True])
def test_salvage_keeps_the_rows_on_either_side_of_the_damage(tmp_path, kind, is_cut_short):
    damaged, sound = tmp_path / "damaged.db", tmp_path / "sound.db"
    with closing(sqlite3.connect(damaged)) as db, db:
        db.execute(f"CREATE TABLE notes (id INTEGER PRIMARY KEY, text TEXT) {kind}")
        db.executemany("INSERT INTO notes VALUES (?, ?)", [(n, f"{n:0100}") for n in range(400)])
    if is_cut_short:
        damaged.write_bytes(damaged.read_bytes()[:-4096])
    else:
        zero_page(damaged, "notes", leaf=True)
    assert salvage(damaged, sound) == ["notes"]
    with closing(sqlite3.connect(sound)) as db:
        rows = db.execute("SELECT * FROM notes").fetchall()
    assert 360 <= len(rows) < 400 and all(text == f"{n:0100}" for n, text in rows)


@pytest.mark.parametrize("size", [100, 9000])
def test_salvage_keeps_the_rows_between_damaged_places(tmp_path, size):
    damaged, sound = tmp_path / "damaged.db", tmp_path / "sound.db"
    texts = {n: f"<{n:04}>" * (size // 6) for n in range(1, 1001)}
    with closing(sqlite3.connect(damaged)) as db, db:
        db.execute("CREATE TABLE notes (id INTEGER PRIMARY KEY, text TEXT)")
        db.executemany("INSERT INTO notes VALUES (?, ?)", texts.items())
    data = bytearray(damaged.read_bytes())
    for mark in b"<0001>", b"<0200>", b"<0500>", b"<1000>":
        start = data.rindex(mark) // 4096 * 4096
        data[start : start + 4096] = bytes(4096)
    # This page stays sound, but one of its texts is no longer UTF-8.
    data[data.rindex(b"<0700>")] = 0xFF
    damaged.write_bytes(data)
    assert salvage(damaged, sound) == ["notes"]
    with closing(sqlite3.connect(sound)) as db:
        kept = dict(db.execute("SELECT * FROM notes"))
    assert len(kept) >= 1000 - 1 - 4 * (4096 // size + 1)
    assert all(kept[n] == texts[n] for n in (100, 350, 699, 701, 850))


def test_an_older_sqlite_is_refused_with_the_cause(monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    with pytest.raises(faults.StoreError, match=r"needs 3\.34\.0 or newer"):
        faults.check_sqlite()


def test_no_table_has_a_shape_that_sqlite_3_40_takes_for_damage():
    """Its check reports nulls in a sound table WITHOUT ROWID whose key is not its first columns, in their order."""
    scripts = re.sub(r"--.*", "", "".join(file.read_text() for file in ROOT.glob("[acs]*/**/schema/*.sql")))
    tables = list(re.finditer(r"CREATE TABLE (\w+) \([^;]*WITHOUT ROWID;", scripts))
    assert tables
    for table in tables:
        with closing(sqlite3.connect(":memory:")) as db:
            db.execute(table[0])
            places = [place for (place,) in db.execute("SELECT pk FROM pragma_table_info(?)", (table[1],))]
        assert places[: max(places)] == list(range(1, max(places) + 1)), table[1]
