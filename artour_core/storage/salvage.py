"""Makes a sound database of what can still be read in a damaged one.

A database of up to 8 MiB has its pages checked whenever it is opened. A larger one, and what is inside the queue's
rows, is checked once artour has met damage there, or `artour doctor` has found a bad page.
"""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

_LONGEST_SKIP = 2**40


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
        incomplete = [name for name in order if not _Table(source, target, name, tables[name]).copy()]
        for kind, _, sql in schema:
            if kind != "table":
                target.execute(sql)
        target.commit()
        target.execute("PRAGMA journal_mode = WAL")
    return incomplete


class _Table:
    """Copies one table's rows. SQLite ends a query at the first damage that it meets, so this may take many."""

    def __init__(self, source: sqlite3.Connection, target: sqlite3.Connection, name: str, sql: str) -> None:
        self._source, self._target = source, target
        described = target.execute(
            "SELECT name, pk FROM pragma_table_info(?) ORDER BY pk", (name,)
        ).fetchall()
        columns = [f'"{column}"' for column, _ in described]
        self._keys = [f'"{column}"' for column, is_key in described if is_key]
        if "WITHOUT ROWID" not in sql:
            columns, self._keys = ["rowid", *columns], ["rowid"]
        names = ", ".join(columns)
        self._inserting = f"INSERT OR IGNORE INTO {name} ({names}) VALUES ({', '.join('?' * len(columns))})"
        # A cursor reads one row ahead, and would lose the last row before the damage.
        source.create_function("copy", len(columns), self._insert)
        self._selecting = f"SELECT copy({names}) FROM {name}"
        self._last_rowid = 0
        self._has_ignored = False
        self._write_error: sqlite3.OperationalError | None = None

    def copy(self) -> bool:
        """Copies all that can be read, and returns whether that was the whole table."""
        if self._read("ASC"):
            # No row has come twice, so one that was ignored broke a constraint.
            return not self._has_ignored
        if self._keys == ["rowid"]:
            self._read_between_damage()
        self._read("DESC")
        return False

    def _read_between_damage(self) -> None:
        """Skips ever further past each damaged place, and reads both ways from the first sound row."""
        reached, skip = self._last_rowid, 1
        while skip < _LONGEST_SKIP:
            start = reached + skip
            is_at_end = self._read("ASC", f"rowid >= {start}")
            skip += 1 + skip // 8
            if is_at_end or self._last_rowid >= start:
                reached, skip = self._last_rowid, 1
                self._read("DESC", f"rowid < {start}")
            if is_at_end:
                return

    def _read(self, direction: str, condition: str = "1") -> bool:
        """Copies rows in the order of their keys, and returns False if one could not be read."""
        order = ", ".join(f"{key} {direction}" for key in self._keys)
        try:
            self._source.execute(f"{self._selecting} WHERE {condition} ORDER BY {order}").fetchall()
        except sqlite3.DatabaseError:
            if self._write_error:
                raise self._write_error from None
            return False
        return True

    def _insert(self, *row: Any) -> None:
        try:
            self._has_ignored |= not self._target.execute(self._inserting, row).rowcount
        except sqlite3.OperationalError as error:
            # SQLite hides what a function raised, and a full disk must not pass for lost rows.
            self._write_error = error
            raise
        self._last_rowid = row[0]
