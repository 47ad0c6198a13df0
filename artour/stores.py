"""Looks into an end's databases without changing them."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from csi.errors import UserError


def databases_in(folder: Path) -> list[Path]:
    return sorted([*folder.glob("*.db"), *folder.glob("ssi/*.db")])


def reading(database: Path) -> closing[sqlite3.Connection]:
    # Even a read-only connection makes the WAL's files. Where there are none, nothing has the database open.
    way = "mode=ro" if Path(f"{database}-wal").exists() else "immutable=1"
    return closing(sqlite3.connect(f"{database.as_uri()}?{way}", uri=True))


def refuse_if_newer(folder: Path) -> None:
    """Each database refuses too, but by then the others would have been opened and tidied."""
    for database in databases_in(folder):
        # Opening it for use says what else is wrong with it.
        with suppress(sqlite3.Error), reading(database) as connection:
            if not all(_is_known(name) for (name,) in connection.execute("SELECT name FROM migrations")):
                raise UserError(
                    f"{database} was written by a newer artour and is left untouched. Upgrade artour."
                )


def _is_known(migration: str) -> bool:
    package, _, file = migration.partition("/")
    return Path(__file__).parents[1].joinpath(*package.split("."), "schema", file).is_file()
