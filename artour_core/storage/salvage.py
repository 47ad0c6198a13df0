"""Makes a sound database of what can still be read in a damaged one."""

import sqlite3
from contextlib import closing
from pathlib import Path

from artour_core.storage.faults import is_damage


def salvage(damaged: Path, sound: Path) -> list[str]:
    """Copies every row that can be read into a new database, and returns the tables that have lost some."""
    with closing(sqlite3.connect(damaged)) as source, closing(sqlite3.connect(sound)) as target:
        # This lets SQLite read a file that is shorter than its header says.
        source.execute("PRAGMA writable_schema = ON")
        schema = source.execute("SELECT type, name, sql FROM sqlite_schema WHERE sql NOT NULL").fetchall()
        tables = {name: sql for kind, name, sql in schema if kind == "table"}
        for name, sql in tables.items():
            if not name.startswith("sqlite_"):
                target.execute(sql)
        # The counters of AUTOINCREMENT go first, or copying rows would make its own.
        order = sorted(tables, key=lambda name: name != "sqlite_sequence")
        incomplete = [name for name in order if not _copy_rows(source, target, name, tables[name])]
        for kind, _, sql in schema:
            if kind != "table":
                target.execute(sql)
        target.commit()
        target.execute("PRAGMA journal_mode = WAL")
    return incomplete


def _copy_rows(source: sqlite3.Connection, target: sqlite3.Connection, table: str, definition: str) -> bool:
    """Reads up to the damage from each end of the table, and says whether there was none."""
    described = target.execute("SELECT name, pk FROM pragma_table_info(?) ORDER BY pk", (table,)).fetchall()
    columns = [f'"{name}"' for name, _ in described]
    keys = [f'"{name}"' for name, is_key in described if is_key]
    if "WITHOUT ROWID" not in definition:
        columns, keys = ["rowid", *columns], ["rowid"]
    names = ", ".join(columns)
    inserting = f"INSERT OR IGNORE INTO {table} ({names}) VALUES ({', '.join('?' * len(columns))})"
    # A cursor reads one row ahead, and would lose the last row before the damage.
    source.create_function("copy", len(columns), lambda *row: target.execute(inserting, row).rowcount)
    for direction in ("ASC", "DESC"):
        order = ", ".join(f"{key} {direction}" for key in keys)
        try:
            source.execute(f"SELECT copy({names}) FROM {table} ORDER BY {order}").fetchall()
        except sqlite3.DatabaseError as error:
            if not is_damage(error):
                raise
        else:
            return True
    return False
