"""Bodies by name: small ones in SQLite, large ones as files, and secret ones in memory only.

Nothing is returned without its hash having been checked. A damaged body is dropped, and so counts as missing.
"""

import asyncio
import io
import os
import secrets
import shutil
import time
from collections import OrderedDict
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import suppress
from itertools import batched
from pathlib import Path
from typing import BinaryIO

from artour_core.runtime.tasks import Tasks
from artour_core.storage.database import Database, Statement, StoreError
from artour_core.storage.deleting import delete
from artour_core.storage.drafts import INLINE_BYTES, Draft, name_of_file
from wire_protocol.coding.coders import MAX_SEGMENT_BYTES
from wire_protocol.http import Body, body_of
from wire_protocol.messages import NAME_BYTES, REF_BYTES, name_of
from wire_protocol.transfer import Holdings

_CHUNK_BYTES = 256 * 1024
_NAMES_PER_DROP = 2000
_USES_PER_WRITE = 200


class Bodies:
    """Stores each body once, under its hash, and evicts the least recently used that nothing refers to."""

    def __init__(
        self, db: Database, limit_bytes: int, memory_bytes: int, others: Holdings | None = None
    ) -> None:
        """A body that is asked for and is not here is looked for among `others`."""
        self._others = others
        self.limit_bytes = limit_bytes
        self._drop_watchers: list[Callable[[list[bytes]], object]] = []
        self._db = db
        self._folder = db.path.parent / "bodies"
        self._drafts = db.path.parent / "drafts"
        self._partials = db.path.parent / "partial"
        shutil.rmtree(self._drafts, ignore_errors=True)
        for folder in (self._folder, self._drafts, self._partials):
            folder.mkdir(mode=0o700, exist_ok=True)
        self._memory: OrderedDict[bytes, tuple[bytes, bytes]] = OrderedDict()
        self._memory_room = memory_bytes
        self._being_saved: dict[bytes, bytes] = {}
        """By name, the small ones whose commit is under way. What follows one on the link may be coded against it."""
        self._verified: dict[bytes, tuple[int, int]] = {}
        """When each large file had last changed, at the time that its hash was right."""
        self._used: dict[bytes, float] = {}
        self._room = 0
        """The bytes that may be saved before eviction has another look."""
        self._files_lock = asyncio.Lock()
        self._tasks = Tasks()

    def watch_drops(self, watcher: Callable[[list[bytes]], object]) -> None:
        """Subscribes to the names of bodies that are held no longer."""
        self._drop_watchers.append(watcher)

    def has(self, name: bytes) -> bool:
        return name[:REF_BYTES] in self._memory or self.size_of(name) is not None

    def size_of(self, name: bytes) -> int | None:
        size: int | None = self._db.value("SELECT size FROM bodies WHERE name = ?", name)
        return size

    def find(self, ref: bytes) -> bytes | None:
        """The body, of at most a segment's size, whose name starts with `ref`."""
        data = self.find_own(ref)
        return self._others.find(ref) if data is None and self._others else data

    def find_own(self, ref: bytes) -> bytes | None:
        if (held := self._memory.get(ref[:REF_BYTES])) and held[0].startswith(ref):
            self._memory.move_to_end(ref[:REF_BYTES])
            return held[1]
        for name, data in self._being_saved.items():
            if name.startswith(ref):
                return data
        sql = "SELECT name, data FROM bodies LEFT JOIN contents USING (name) WHERE name BETWEEN ? AND ? AND size <= ?"
        for name, data in self._db.rows(sql, *name_range(ref), MAX_SEGMENT_BYTES):
            if data is None and self._path(name).exists():
                data = self._path(name).read_bytes()
            if data is not None and name_of(data) == name:
                self._note_use(name)
                return bytes(data)
            self._tasks.start(_if_there_is_room(self.drop([name])))
        return None

    async def start_of(self, name: bytes) -> bytes:
        """A segment's worth of a body of any size, or nothing if it is missing."""
        if not (file := await self.open_file(name)):
            return b""
        with file:
            return file.read(MAX_SEGMENT_BYTES)

    async def open_file(self, name: bytes) -> BinaryIO | None:
        if (data := self.find(name)) is not None:
            return io.BytesIO(data)
        if (self.size_of(name) or 0) <= MAX_SEGMENT_BYTES:
            return None
        if not await asyncio.to_thread(self._is_intact, name):
            await _if_there_is_room(self.drop([name]))
            return None
        self._note_use(name)
        # It may have been dropped while it was being checked.
        with suppress(FileNotFoundError):
            return self._path(name).open("rb") if self.has(name) else None
        return None

    async def open(self, name: bytes, span: range | None = None) -> Body | None:
        if (data := self.find(name)) is not None:
            return body_of(data if span is None else data[span.start : span.stop])
        if file := await self.open_file(name):
            return read_file(file, span)
        return await self._others.open(name) if self._others and span is None else None

    def remember(self, data: bytes) -> bytes:
        """Holds a body in memory only, for as long as there is room."""
        name = name_of(data)
        if replaced := self._memory.pop(name[:REF_BYTES], None):
            self._memory_room += len(replaced[1])
        self._memory[name[:REF_BYTES]] = name, data
        self._memory_room -= len(data)
        while self._memory_room < 0:
            oldest, its_data = self._memory.popitem(last=False)[1]
            self._memory_room += len(its_data)
            if not self.has(oldest):
                self._announce_dropped([oldest])
        return name

    def draft(self, data: bytes = b"") -> Draft:
        draft = Draft(self._drafts / secrets.token_hex(8))
        draft.write(data)
        return draft

    async def draft_of(self, body: Body) -> Draft:
        draft = self.draft()
        try:
            async for chunk in body:
                draft.write(chunk)
        except BaseException:
            draft.discard()
            raise
        return draft

    def partial_path(self, label: str) -> Path:
        """Where a body that is to outlive a restart half-finished is written."""
        return self._partials / label

    async def resume_draft(self, label: str) -> Draft:
        try:
            return await asyncio.to_thread(Draft, self.partial_path(label), is_resumable=True)
        except OSError as error:
            raise StoreError(f"Could not write to {self._partials}: {error.strerror}.") from None

    async def save(
        self, draft: Draft, site: str, *statements: Statement, durable: bool = False, expendable: bool = False
    ) -> None:
        """Stores the body and runs the statements that refer to it, all or nothing.

        A synced commit covers all earlier ones, but no file. So a file is synced now, and a later commit can make
        it a pin or a result, unless it is `expendable`: nobody will come to keep it without saving it again.
        """
        name = draft.name
        sql = "INSERT INTO bodies VALUES (?, ?, ?, ?) ON CONFLICT (name) DO UPDATE SET used_at = excluded.used_at"
        row: Statement = sql, (name, draft.size, site, time.time())
        try:
            if (data := draft.inline_data()) is not None:
                sql = """INSERT INTO contents VALUES (?1, ?2)
                    ON CONFLICT (name) DO UPDATE SET data = ?2 WHERE data != ?2"""
                self._being_saved[name] = data
                await self._db.write(row, (sql, (name, data)), *statements, durable=durable)
            else:
                async with self._files_lock:
                    await asyncio.to_thread(draft.move_to, self._path(name), not expendable)
                    await self._write_for_file(name, [row, *statements], durable)
        except OSError as error:
            raise StoreError(f"Could not write to {self._folder}: {error.strerror}.") from None
        finally:
            self._being_saved.pop(name, None)
            draft.discard()
        self._room -= draft.size
        if self._room < 0:
            self._room = self.limit_bytes // 20
            self._tasks.start(_if_there_is_room(self.evict()))

    async def drop(self, names: list[bytes], *, unless_spared: bool = False) -> None:
        """Deletes bodies, and with them the responses that they belong to."""
        condition = "AND name NOT IN spared" if unless_spared else ""
        for batch in batched(names, _NAMES_PER_DROP):
            sql = f"DELETE FROM bodies WHERE name IN ({','.join('?' * len(batch))}) {condition}"
            async with self._files_lock:
                await self._db.write((sql, batch))
                gone = [name for name in batch if self.size_of(name) is None]
                for name in gone:
                    delete(self._path(name))
                    self._verified.pop(name, None)
            self._announce_dropped(gone)

    async def drop_unused(self, names: list[bytes]) -> None:
        """Deletes those of these bodies that nothing refers to any more."""
        in_use = "SELECT 1 FROM responses WHERE name = ?1 UNION ALL SELECT 1 FROM body_refs WHERE name = ?1 LIMIT 1"
        await self.drop([name for name in names if not self._db.value(in_use, name)], unless_spared=True)

    async def evict(self) -> None:
        """Drops the least recently used bodies until those that may be dropped fit the limit."""
        await self._db.write(self._take_uses())
        rows = await self._db.scan("SELECT name, size FROM bodies WHERE name NOT IN spared ORDER BY used_at")
        room = self.limit_bytes - sum(size for _, size in rows)
        victims = []
        if room < 0:
            for name, size in rows:
                victims.append(name)
                room += size
                if room >= self.limit_bytes // 10:
                    break
        self._room = room
        await self.drop(victims, unless_spared=True)
        await self.drop_strays()

    async def drop_strays(self) -> None:
        """Deletes the files that a crash or a cancellation left between the folder and the database."""
        async with self._files_lock:
            # A save that was cancelled may still have its commit ahead of this one.
            await self._db.write()
            rows = await self._db.scan("SELECT name FROM bodies WHERE size > ?", INLINE_BYTES)
            files = await asyncio.to_thread(os.listdir, self._folder)
            for stray in set(files) - {name.hex() for (name,) in rows}:
                with suppress(OSError):
                    delete(self._folder / stray)

    async def close(self) -> None:
        await self._tasks.finish()
        if self._used:
            self._db.write_later(self._take_uses())

    async def _write_for_file(self, name: bytes, statements: list[Statement], durable: bool) -> None:
        try:
            await self._db.write(*statements, durable=durable)
        except StoreError:
            if self.size_of(name) is None:
                delete(self._path(name))
            raise

    def _announce_dropped(self, names: list[bytes]) -> None:
        for watcher in self._drop_watchers:
            watcher(names)

    def _path(self, name: bytes) -> Path:
        return self._folder / name.hex()

    def _is_intact(self, name: bytes) -> bool:
        try:
            with self._path(name).open("rb") as file:
                # On Windows the first of these is when the file was made.
                changed_at = (status := os.fstat(file.fileno())).st_ctime_ns, status.st_mtime_ns
                if self._verified.get(name) != changed_at:
                    if name_of_file(file) != name:
                        return False
                    self._verified[name] = changed_at
        except FileNotFoundError:
            return False
        return True

    def _note_use(self, name: bytes) -> None:
        self._used[name] = time.time()
        if len(self._used) >= _USES_PER_WRITE:
            self._db.write_later(self._take_uses())

    def _take_uses(self) -> Statement:
        used, self._used = self._used, {}
        return "UPDATE bodies SET used_at = ? WHERE name = ?", [(at, name) for name, at in used.items()]


async def _if_there_is_room(tidying: Awaitable[None]) -> None:
    """Ignores a full disk while tidying. Even deleting needs room, and what is left comes up again."""
    with suppress(StoreError):
        await tidying


def open_unchecked(db: Database, name: bytes) -> BinaryIO:
    """A body as it lies on the disk, for a process other than the one that owns the store."""
    data = db.value("SELECT data FROM contents WHERE name = ?", name)
    return (db.path.parent / "bodies" / name.hex()).open("rb") if data is None else io.BytesIO(data)


async def read_file(
    file: BinaryIO, span: range | None = None, *, close: bool = True
) -> AsyncGenerator[bytes]:
    at, stop = (0, 2**62) if span is None else (span.start, span.stop)
    try:
        while at < stop:
            file.seek(at)
            if not (chunk := file.read(min(_CHUNK_BYTES, stop - at))):
                return
            at += len(chunk)
            yield chunk
            await asyncio.sleep(0)
    finally:
        if close:
            file.close()


def name_range(ref: bytes) -> tuple[bytes, bytes]:
    """The least and the greatest name that start with `ref`."""
    return ref, ref.ljust(NAME_BYTES, b"\xff")


def retain(owner: str, *names: bytes) -> Statement:
    return "INSERT OR IGNORE INTO body_refs VALUES (?, ?)", [(owner, name) for name in names]


def drop_refs(owner: str) -> Statement:
    return "DELETE FROM body_refs WHERE owner = ?", (owner,)
