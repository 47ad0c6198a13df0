"""One end's SQLite database: numbered migrations, one writer, and reads that never wait for it."""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import aiosqlite
import msgspec

from artour_core.storage.faults import StoreError as StoreError
from artour_core.storage.faults import check_sqlite, flag_damage, is_damage, refuse_if_lost
from artour_core.storage.migrations import Schema
from artour_core.storage.schema import STORAGE_SCHEMA

type Parameters = tuple[Any, ...] | dict[str, Any]
type Statement = tuple[str, Parameters | list[tuple[Any, ...]] | list[dict[str, Any]]]
"""SQL with its parameters, by place or by name, or with a list of them to run it once for each."""

log = logging.getLogger(__name__)

_WARN_EVERY_S = 60
# Without the first, a sync on macOS stops at the drive's cache. Without the second, the log never shrinks.
_FOR_WRITING = "PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 8388608"


class Database:
    """A SQLite database with one thread that writes, and a connection on the event loop that reads."""

    def __init__(self, reader: sqlite3.Connection, writer: sqlite3.Connection, path: Path) -> None:
        self.path = path
        self._reader = reader
        self._writer = writer
        self._writer_thread = ThreadPoolExecutor(1, "writer")
        self._is_durable: bool | None = None
        self._quiet_until = 0.0
        self._brackets: ContextVar[list[Sequence[Statement]]] = ContextVar("brackets")

    @classmethod
    async def open(cls, path: Path, schemas: Sequence[Schema]) -> "Database":
        """Applies, in order, the migrations that the database has not had."""
        check_sqlite()
        if STORAGE_SCHEMA in schemas:
            refuse_if_lost(path)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with ExitStack() as on_failure:
            try:
                reader = sqlite3.connect(path, isolation_level=None, timeout=30)
                on_failure.callback(reader.close)
                reader.row_factory = sqlite3.Row
                reader.executescript(_FOR_WRITING)
                _migrate(reader, path, schemas)
                writer = sqlite3.connect(path, isolation_level=None, timeout=30, check_same_thread=False)
                on_failure.callback(writer.close)
                writer.executescript(f"{_FOR_WRITING}; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")
            except sqlite3.Error as error:
                raise _explained(error, path, f"Cannot open {path}") from None
            on_failure.pop_all()
        reader.execute("PRAGMA query_only = ON")
        return cls(reader, writer, path)

    def rows(self, sql: str, *parameters: Any) -> list[sqlite3.Row]:
        """Runs an indexed look-up, which takes less time here than a hop to another thread would.

        Each call sees the writer thread's latest commit, so outside a `snapshot` two calls can disagree.
        """
        try:
            return self._reader.execute(sql, parameters).fetchall()
        except sqlite3.DatabaseError as error:
            if is_damage(error):
                raise flag_damage(self.path) from None
            raise

    def value(self, sql: str, *parameters: Any) -> Any:
        rows = self.rows(sql, *parameters)
        return rows[0][0] if rows else None

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Makes `rows` and `value` see one and the same commit. The body must not `await`."""
        self._reader.execute("BEGIN")
        try:
            yield
        finally:
            self._reader.rollback()

    async def scan(self, sql: str, *parameters: Any) -> list[sqlite3.Row]:
        """Runs a query that reads whole tables, off the event loop."""
        try:
            async with aiosqlite.connect(self.path, timeout=30) as connection:
                connection.row_factory = sqlite3.Row
                return list(await connection.execute_fetchall(sql, parameters))
        except sqlite3.DatabaseError as error:
            if is_damage(error):
                raise flag_damage(self.path) from None
            raise

    async def write(self, *statements: Statement, durable: bool = False) -> None:
        """Commits one transaction, which cancelling does not stop. A `durable` one is synced to the disk."""
        if statements and (brackets := self._brackets.get(None)):
            statements = *brackets[0], *statements, *brackets[1]
        loop, is_over = asyncio.get_running_loop(), asyncio.Event()
        committing = self._writer_thread.submit(self._commit, statements, durable)
        # A wrapped and shielded future would take two more turns of the loop.
        committing.add_done_callback(lambda _: loop.call_soon_threadsafe(is_over.set))
        await is_over.wait()
        if error := committing.result():
            raise error

    @contextmanager
    def bracketing(self, before: Sequence[Statement], after: Sequence[Statement]) -> Iterator[None]:
        """Puts these round each `write` that the body makes, or that a task of its own makes meanwhile."""
        token = self._brackets.set(brackets := [before, after])
        try:
            yield
        finally:
            # A task that outlives the body has a copy of the context.
            brackets.clear()
            self._brackets.reset(token)

    async def empty_log(self) -> None:
        """Empties the write-ahead log, in which deleted rows stay readable. A full disk puts this off."""
        with suppress(sqlite3.OperationalError):
            await self.scan("PRAGMA wal_checkpoint(TRUNCATE)")

    def write_later(self, *statements: Statement) -> None:
        """Commits, without waiting, what can be lost at no greater cost than bytes."""
        self._writer_thread.submit(self._commit, statements, False).add_done_callback(Future.result)

    def state[T](self, key: str, kind: type[T], default: T) -> T:
        packed = self.value("SELECT value FROM state WHERE key = ?", key)
        return default if packed is None else msgspec.msgpack.decode(packed, type=kind)

    async def set_state(self, key: str, value: object) -> None:
        await self.write(state_statement(key, value), durable=True)

    async def close(self) -> None:
        await asyncio.shield(asyncio.wrap_future(self._writer_thread.submit(self._writer.close)))
        self._reader.close()

    def _commit(self, statements: Iterable[Statement], durable: bool) -> StoreError | None:
        """Commits on the writer's thread, and returns any failure for the event loop to raise."""
        try:
            self._transact(statements, durable)
        except sqlite3.Error as error:
            # A full disk fails every write, and the log may be on it too.
            if time.monotonic() > self._quiet_until:
                self._quiet_until = time.monotonic() + _WARN_EVERY_S
                log.warning("Could not write to %s: %s", self.path, error)
            return _explained(error, self.path, f"Could not write to {self.path.parent}")
        return None

    def _transact(self, statements: Iterable[Statement], durable: bool) -> None:
        connection = self._writer
        if durable != self._is_durable:
            connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self._is_durable = durable
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            for sql, parameters in statements:
                if isinstance(parameters, list):
                    connection.executemany(sql, parameters)
                else:
                    connection.execute(sql, parameters)


def state_statement(key: str, value: object) -> Statement:
    return "REPLACE INTO state VALUES (?, ?)", (key, msgspec.msgpack.encode(value))


def _explained(error: sqlite3.Error, path: Path, failure: str) -> StoreError:
    return flag_damage(path) if is_damage(error) else StoreError(f"{failure}: {error}.")


def _migrate(connection: sqlite3.Connection, path: Path, schemas: Sequence[Schema]) -> None:
    scripts = {name: file for schema in schemas for name, file in schema.migrations().items()}
    is_new = not connection.execute("SELECT 1 FROM sqlite_schema WHERE name = 'migrations'").fetchone()
    applied = set() if is_new else {name for (name,) in connection.execute("SELECT name FROM migrations")}
    if applied - scripts.keys():
        raise StoreError(f"{path} was written by a newer artour and is left untouched. Upgrade artour.")
    if is_new:
        connection.executescript(
            "PRAGMA journal_mode = WAL;CREATE TABLE IF NOT EXISTS migrations (name TEXT PRIMARY KEY)"
        )
    for name, file in scripts.items():
        if name not in applied:
            try:
                record = f"INSERT INTO migrations VALUES ('{name}')"
                connection.executescript(f"BEGIN IMMEDIATE; {record}; {file.read_text('utf-8')}; COMMIT")
            except sqlite3.IntegrityError:
                connection.rollback()
                # Another process, such as `artour invite` beside a starting SSI, may have got there first.
                if not connection.execute("SELECT 1 FROM migrations WHERE name = ?", (name,)).fetchone():
                    raise
