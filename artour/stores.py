"""What comes before opening an end's databases: looking into them, and making sure of room."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from artour_core.jobs.schema import JOBS_SCHEMA
from artour_core.jobs.view.schema import VIEW_SCHEMA
from artour_core.search.schema import INDEX_SCHEMA
from artour_core.storage.drafts import has_room
from artour_core.storage.schema import STORAGE_SCHEMA
from csi.errors import UserError
from csi.schema import CSI_SCHEMA
from csi.search.schema import SOURCES_SCHEMA
from ssi.schema import SSI_SCHEMA

_SCHEMAS = (STORAGE_SCHEMA, JOBS_SCHEMA, CSI_SCHEMA, SSI_SCHEMA, SOURCES_SCHEMA, VIEW_SCHEMA, INDEX_SCHEMA)
_RESERVE_BYTES = 1024 * 1024


def databases_in(folder: Path) -> list[Path]:
    return sorted([*folder.glob("*.db"), *folder.glob("ssi/*.db")])


def reading(database: Path) -> closing[sqlite3.Connection]:
    # Even a read-only connection makes the WAL's files. Where there are none, nothing has the database open.
    way = "mode=ro" if Path(f"{database}-wal").exists() else "immutable=1"
    return closing(sqlite3.connect(f"{database.as_uri()}?{way}", uri=True))


def refuse_if_newer(folder: Path) -> None:
    """Each database refuses too, but by then the others would have been opened and tidied."""
    known = {name for schema in _SCHEMAS for name in schema.migrations()}
    for database in databases_in(folder):
        # Opening it for use says what else is wrong with it.
        with suppress(sqlite3.Error), reading(database) as connection:
            if any(name not in known for (name,) in connection.execute("SELECT name FROM migrations")):
                raise UserError(
                    f"{database} was written by a newer artour and is left untouched. Upgrade artour."
                )


def mind_reserve(folder: Path) -> None:
    """Keeps back some room, and gives it up on a full disk, where SQLite could not even open a database to read it."""
    reserve = folder / "reserve"
    if not has_room(folder, _RESERVE_BYTES):
        reserve.unlink(missing_ok=True)
    elif not reserve.exists() and has_room(folder, 4 * _RESERVE_BYTES):
        # A file system that compresses would keep no room for zeros.
        reserve.write_bytes(os.urandom(_RESERVE_BYTES))
