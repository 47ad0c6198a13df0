"""What comes before opening an end's databases: looking into them, mending them, and making sure of room."""

import logging
import os
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

from artour_core.jobs.schema import JOBS_SCHEMA
from artour_core.jobs.view.schema import VIEW_SCHEMA
from artour_core.search.schema import INDEX_SCHEMA
from artour_core.storage.database import state_statement
from artour_core.storage.drafts import has_room
from artour_core.storage.faults import check_sqlite, damage_flag, is_damage, reading, refuse_if_lost, unusable
from artour_core.storage.salvage import salvage
from artour_core.storage.schema import STORAGE_SCHEMA
from csi.cache.schema import SOURCES_SCHEMA
from csi.errors import UserError
from csi.schema import CSI_SCHEMA
from ssi.schema import SSI_SCHEMA
from wire_protocol.messages import NAME_BYTES

log = logging.getLogger(__name__)

_SCHEMAS = (STORAGE_SCHEMA, JOBS_SCHEMA, CSI_SCHEMA, SSI_SCHEMA, SOURCES_SCHEMA, VIEW_SCHEMA, INDEX_SCHEMA)
_RESERVE_BYTES = 1024 * 1024
_ALWAYS_CHECKED_BYTES = 8 * 1024 * 1024
_EXPENDABLE_TABLES = frozenset(
    {"bodies", "contents", "responses", "embeds", "pages", "unindexed", "meter", "ledger", "habits"}
)
"""The cache and the statistics. A queued form whose body is lost with them fails, and says so."""


def databases_in(folder: Path) -> list[Path]:
    return sorted([*folder.glob("*.db"), *folder.glob("ssi/*.db"), *folder.glob("people/*/*.db")])


def main_databases_of(folder: Path) -> list[Path]:
    """An end's own database and, for a CSI, those of its people and of the SSI inside it. They need not exist."""
    if folder.name == "ssi":
        return [folder / "ssi.db"]
    return [
        folder / "csi.db",
        folder / "ssi" / "ssi.db",
        *(each / "csi.db" for each in folder.glob("people/*")),
    ]


def refuse_if_unusable(folder: Path) -> None:
    """Raises if any of an end's databases is lost or too new, before another has been opened and tidied."""
    check_sqlite()
    for database in main_databases_of(folder):
        refuse_if_lost(database)
    known = {name for schema in _SCHEMAS for name in schema.migrations()}
    for database in databases_in(folder):
        # Opening it for use says what else is wrong with it.
        with suppress(sqlite3.Error), reading(database) as connection:
            if any(name not in known for (name,) in connection.execute("SELECT name FROM migrations")):
                raise UserError(
                    f"{database} was written by a newer artour and is left untouched. Upgrade artour."
                )


def damage_in(database: Path) -> str:
    """Returns what SQLite's own check finds wrong, or an empty string."""
    try:
        with reading(database) as connection:
            report: str = connection.execute("PRAGMA quick_check(1)").fetchone()[0]
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise
        return str(error)
    return "" if report == "ok" else report.splitlines()[-1]


def _shows_damage(database: Path) -> bool:
    """Reads the first row of each table, which is quick however large the database is."""
    try:
        with reading(database) as connection:
            tables = connection.execute("SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage")
            for (table,) in tables.fetchall():
                connection.execute(f'SELECT 1 FROM "{table}" NOT INDEXED LIMIT 1').fetchone()
    except sqlite3.DatabaseError as error:
        return is_damage(error)
    return False


def _damage_in_entries(database: Path) -> str:
    from csi.queue.store import unreadable_entries

    if database.name != "csi.db":
        return ""
    with reading(database) as connection:
        ids = unreadable_entries(connection)
    return f"these entries cannot be read: {', '.join(map(str, ids))}" if ids else ""


def mend(database: Path) -> None:
    """Replaces a damaged database by what can be read of it. The caller holds the end's lock.

    A large database takes long to check, so it is checked only once some damage has been met in it.
    """
    flag = damage_flag(database)
    if not database.exists():
        return
    if database.stat().st_size <= _ALWAYS_CHECKED_BYTES or flag.exists() or _shows_damage(database):
        # A check that cannot be made, as on a full disk, is no reason to stay shut.
        with suppress(sqlite3.OperationalError):
            if cause := damage_in(database) or (_damage_in_entries(database) if flag.exists() else ""):
                _replace_damaged(database, cause)
            flag.unlink(missing_ok=True)


def refuse_after_loss(folder: Path) -> None:
    """Raises while a notice says that rows of the queue, settings or journal were lost and the user must decide."""
    for notice in filter(Path.exists, map(_loss_notice, main_databases_of(folder))):
        raise UserError(notice.read_text("utf-8"))


def _loss_notice(database: Path) -> Path:
    return database.with_name(f"{database.name}-lost.txt")


def _replace_damaged(database: Path, cause: str) -> None:
    from csi.queue.store import drop_unreadable_entries

    with tempfile.TemporaryDirectory(dir=database.parent) as scratch:
        try:
            incomplete = salvage(database, sound := Path(scratch, database.name))
            if "migrations" in incomplete:
                raise sqlite3.DatabaseError("too little of it can be read")
            with closing(sqlite3.connect(sound)) as connection, connection:
                if database.name == "csi.db" and drop_unreadable_entries(connection):
                    incomplete.append("entries")
            vital = sorted(set(incomplete) - _EXPENDABLE_TABLES)
            _reconcile(sound, database.parent / "bodies", has_lost_marks="journal" in vital)
        except sqlite3.DatabaseError as error:
            step = f"damaged ({cause}), and could not be mended ({error})"
            raise unusable(database, step) from None
        kept = Path(tempfile.mkdtemp(prefix=time.strftime("damaged-%Y-%m-%d-"), dir=database.parent))
        shutil.copy(database, kept)
        lost = f"Rows were lost from: {', '.join(vital or incomplete)}." if incomplete else "No row was lost."
        text = f"{database} was damaged ({cause}), and is kept as it was in {kept}. {lost}"
        if vital:
            # No row may name the file of a form that was lost, and such files are tidied away.
            shutil.copytree(database.parent / "bodies", kept / "bodies", copy_function=_link_or_copy)
            notice = _loss_notice(database)
            steps = (
                "Commands such as `artour queue list` and `artour queue export` work on the rest. "
                f"Restore {database.parent} from a backup, or delete {notice} to go on with what is left."
            )
            notice.write_text(f"{text} {steps}", "utf-8")
        for suffix in ("-wal", "-shm"):
            with suppress(FileNotFoundError):
                Path(f"{database}{suffix}").rename(kept / f"{database.name}{suffix}")
        sound.replace(database)
    log.warning("%s", text)


def _reconcile(database: Path, bodies: Path, *, has_lost_marks: bool) -> None:
    """Lists again the bodies that are still there, and takes back what a journal with gaps can no longer prove."""
    files = [file for file in bodies.glob("*") if len(file.name) == 2 * NAME_BYTES]
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("INSERT OR IGNORE INTO bodies SELECT name, length(data), '', 0 FROM contents")
        rows = [(bytes.fromhex(file.name), file.stat().st_size) for file in files]
        connection.executemany("INSERT OR IGNORE INTO bodies VALUES (?, ?, '', 0)", rows)
        if has_lost_marks:
            connection.execute("DELETE FROM ended_runs")
            connection.execute(*state_statement("restored_at", time.time()))


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy(source, target)


def mind_reserve(folder: Path) -> None:
    """Keeps back some room, and gives it up on a full disk, where SQLite could not even open a database to read it."""
    reserve = folder / "reserve"
    if not has_room(folder, _RESERVE_BYTES):
        reserve.unlink(missing_ok=True)
    elif not reserve.exists() and has_room(folder, 4 * _RESERVE_BYTES):
        # A file system that compresses would keep no room for zeros.
        reserve.write_bytes(os.urandom(_RESERVE_BYTES))
