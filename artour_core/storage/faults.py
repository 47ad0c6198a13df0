"""What can be wrong with a database, and what the user is told of it."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

MIN_SQLITE = (3, 34, 0)

_HEADER_BYTES = 100


class StoreError(Exception):
    """Something could not be stored or opened. The message says why, for the user."""

    remedy = "Make room on the disk"


class Damaged(StoreError):
    """A page of a database is damaged. The next start checks all of it, and keeps what can be read."""

    remedy = "Do that"


def check_sqlite() -> None:
    if sqlite3.sqlite_version_info < MIN_SQLITE:
        raise StoreError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and artour needs {'.'.join(map(str, MIN_SQLITE))} "
            "or newer. Install artour with a newer Python, as `uv tool install --python 3.13` does."
        )


def is_damage(error: BaseException) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def damage_flag(database: Path) -> Path:
    """Names the file that a process leaves on meeting damage, so that the next start checks the whole database."""
    return database.with_name(f"{database.name}-check")


def unusable(database: Path, cause: str) -> StoreError:
    return StoreError(
        f"{database} is {cause}. Nothing has been deleted. Restore {database.parent} from a backup. "
        "With none, move that folder aside to start afresh, and pair again."
    )


def refuse_if_lost(database: Path) -> None:
    """Raises StoreError if a database that has been used is missing or holds nothing.

    The folder of bodies is made after its database, so beside that folder no database is a new one. SQLite must not be
    the first to look, since it deletes the write-ahead log of an empty file.
    """
    if not (database.parent / "bodies").is_dir():
        return
    if not database.exists():
        raise unusable(database, "missing, though artour has stored data in its folder")
    if database.stat().st_size < _HEADER_BYTES or _has_no_tables(database):
        raise unusable(database, "empty, though artour has stored data in its folder")


def reading(database: Path) -> closing[sqlite3.Connection]:
    """Opens a database in a way that changes nothing on the disk."""
    # Even a read-only connection makes the WAL's files. Where there are none, nothing has the database open.
    way = "mode=ro" if Path(f"{database}-wal").exists() else "immutable=1"
    return closing(sqlite3.connect(f"{database.absolute().as_uri()}?{way}", uri=True))


def _has_no_tables(database: Path) -> bool:
    """A young database that was copied without its write-ahead log is sound to SQLite, and blank."""
    with suppress(sqlite3.Error), reading(database) as connection:
        return not connection.execute("SELECT 1 FROM sqlite_schema").fetchone()
    return False


def flag_damage(database: Path) -> Damaged:
    with suppress(OSError):
        damage_flag(database).touch()
    return Damaged(f"{database} is damaged. Start artour again, and it will keep all that can be read.")
