"""All that the SSI must not lose: its devices, its journal and the results that devices have yet to collect.

A database that was restored from a backup may lack marks, and so may a machine that was rolled back with its memory.
So a device names the runs that it handed a form to, and that an id has no mark proves that it was not sent only if
this process remembers each of them, or this database has its clean end on record. Each conversation is a run.
Marks and jobs belong to one invite, so each invite is told ids of its own for the journal and the run.
"""

import hashlib
import re
import secrets
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
from cachetools import LRUCache

from artour_core.jobs.schema import JOBS_SCHEMA
from artour_core.storage.database import Database, Statement, StoreError, state_statement
from artour_core.storage.schema import STORAGE_SCHEMA
from artour_core.storage.witness import Witness
from ssi.schema import SSI_SCHEMA
from wire_protocol.errand_ids import forgotten_range, moment_in
from wire_protocol.invites import SECRET_BYTES

type Mark = Literal["sent", "withdrawn"]
type Stage = Literal["here", "leaving", "stopping", "stopped", "moved", "void", "arrived"]
"""Of a move between SSIs, which `ssi.moving` describes."""

CONVERSATION_ID_BYTES = 8
RESULT_LIFETIME_S = 180 * 86400
_RUNS_PER_DEVICE = 1000
_CLOCK_ERROR_S = 86400


@dataclass(frozen=True)
class DeviceRecord:
    id: int
    name: str
    invited_at: float
    seen_at: float | None
    revoked_at: float | None
    store_id: bytes
    can_move: bool
    stage: Stage
    moved_to: str


async def open_database(folder: Path) -> Database:
    db = await Database.open(folder / "ssi.db", [STORAGE_SCHEMA, JOBS_SCHEMA, SSI_SCHEMA])
    if not db.state("journal_id", bytes, b""):
        new_id = msgspec.msgpack.encode(secrets.token_bytes(8))
        await db.write(("INSERT OR IGNORE INTO state VALUES ('journal_id', ?)", (new_id,)), durable=True)
    return db


class Records:
    """The only reader and writer of the tables of devices, the journal and results, but for a move's copying."""

    _DEVICES = (
        "SELECT id, name, invited_at, seen_at, revoked_at, store_id, can_move, stage, moved_to FROM devices"
    )

    def __init__(self, db: Database) -> None:
        self._journal_id = db.state("journal_id", bytes, b"")
        self._db = db
        self._witness = Witness(db)
        self._restored_at = db.state("restored_at", float, 0.0)
        self._runs: defaultdict[int, LRUCache[bytes, bool]] = defaultdict(lambda: LRUCache(_RUNS_PER_DEVICE))
        self._marking: dict[tuple[int, bytes], Mark] = {}

    def devices(self) -> list[DeviceRecord]:
        return [
            DeviceRecord(*row) for row in self._db.rows(f"{self._DEVICES} WHERE stage != 'void' ORDER BY id")
        ]

    def revoked_ids(self) -> set[int]:
        return {row[0] for row in self._db.rows("SELECT id FROM devices WHERE revoked_at IS NOT NULL")}

    def device_with(self, secret: bytes) -> DeviceRecord | None:
        rows = self._db.rows(f"{self._DEVICES} WHERE secret_hash = ?", hashlib.sha256(secret).digest())
        return DeviceRecord(*rows[0]) if rows else None

    def device_named(self, name: str) -> DeviceRecord:
        if not (rows := self._db.rows(f"{self._DEVICES} WHERE name = ? AND revoked_at IS NULL", name)):
            raise ValueError(f"No device is named {name!r}. `artour devices` lists them")
        return DeviceRecord(*rows[0])

    def has_moved_away(self, name: str) -> bool:
        """Whether the last device of this name did, and none has the name now."""
        sql = "SELECT stage FROM devices WHERE name = ? AND stage != 'void' ORDER BY id DESC LIMIT 1"
        return not self._is_paired(name) and self._db.value(sql, name) == "moved"

    async def invite(self, name: str) -> bytes:
        """Returns the new device's secret, of which only a hash is kept."""
        if not re.fullmatch(r"\w[\w .@-]{0,63}", name):
            raise ValueError(
                f"{name!r} cannot name a device. Use up to 64 letters, digits, spaces and . @ - _"
            )
        if self._is_paired(name):
            raise ValueError(
                f"There is a device named {name!r}. Choose another name, or revoke that one first"
            )
        secret = secrets.token_bytes(SECRET_BYTES)
        sql = "INSERT INTO devices (name, secret_hash, invited_at) VALUES (?, ?, ?)"
        await self._db.write((sql, (name, hashlib.sha256(secret).digest(), time.time())), durable=True)
        return secret

    async def revoke(self, name: str) -> None:
        sql = "UPDATE devices SET revoked_at = ? WHERE id = ?"
        await self._db.write((sql, (time.time(), self.device_named(name).id)), durable=True)

    def note_seen(self, device_id: int, store_id: bytes, *, can_move: bool) -> None:
        sql = "UPDATE devices SET seen_at = ?, store_id = ?, can_move = ? WHERE id = ?"
        self._db.write_later((sql, (time.time(), store_id, can_move, device_id)))

    def stage_of(self, device_id: int) -> Stage:
        stage: Stage | None = self._db.value("SELECT stage FROM devices WHERE id = ?", device_id)
        # The device of an SSI inside a CSI has no record.
        return stage or "here"

    def stages_of_the_absent(self) -> dict[int, Stage]:
        """Of the devices that are in the middle of a move, or have gone and left jobs that are yet to be erased."""
        sql = """SELECT id, stage FROM devices WHERE stage != 'here'
            AND (revoked_at IS NULL OR stage NOT IN ('moved', 'void')
                OR EXISTS (SELECT 1 FROM jobs WHERE owner = devices.id))"""
        return {row["id"]: row["stage"] for row in self._db.rows(sql)}

    async def change_stage(self, device_id: int, old: Stage, new: Stage) -> None:
        sql = "UPDATE devices SET stage = ? WHERE id = ? AND stage = ?"
        await self._db.write((sql, (new, device_id, old)), durable=True)

    async def note_moved(self, device_id: int, place: str) -> None:
        """It counts as revoked too, so that its name is free and all that it owned is erased."""
        sql = "UPDATE devices SET stage = 'moved', moved_to = ?, revoked_at = ? WHERE id = ? AND revoked_at IS NULL"
        await self._db.write((sql, (place, time.time(), device_id)), durable=True)

    async def take_back(self, device_id: int) -> None:
        """Gives up a move, unless it is over."""
        sql = "UPDATE devices SET stage = 'here' WHERE id = ? AND stage != 'moved'"
        await self._db.write((sql, (device_id,)), durable=True)

    def mark_of(self, device_id: int, request_id: bytes) -> Mark | None:
        sql = "SELECT mark FROM journal WHERE device_id = ? AND id = ?"
        return self._marking.get((device_id, request_id)) or self._db.value(sql, device_id, request_id)

    def has_gone_before(self, device_id: int, errand_id: bytes) -> bool:
        """Whether this form was sent under another id or invite, which the device has forgotten."""
        least, greatest = forgotten_range(errand_id)
        sql = """SELECT 1 FROM journal
            WHERE id BETWEEN ? AND ? AND (device_id, id) != (?, ?) AND expires_at IS NULL AND mark = 'sent'"""
        return any(
            least <= other <= greatest and other != errand_id and mark == "sent"
            for (_, other), mark in self._marking.items()
        ) or bool(self._db.value(sql, least, greatest, device_id, errand_id))

    async def mark(self, device_id: int, request_id: bytes, mark: Mark, lifetime_s: float = 0) -> Mark | None:
        """Journals the id, unless it has a mark already, which is then returned. The first mark is final."""
        if earlier := self.mark_of(device_id, request_id):
            return earlier
        if self.has_gone_before(device_id, request_id):
            return "sent"
        row = device_id, request_id, mark, time.time() + lifetime_s if lifetime_s else None
        self._marking[device_id, request_id] = mark
        try:
            await self._db.write(("INSERT INTO journal VALUES (?, ?, ?, ?)", row), durable=True)
        except StoreError:
            del self._marking[device_id, request_id]
            raise
        # If this was cancelled, the write goes on, and the mark stays in memory to cover it.
        del self._marking[device_id, request_id]
        return None

    def ids_for(self, device_id: int, conversation_id: bytes) -> tuple[bytes, bytes]:
        """Returns the ids of the journal and of this conversation's run, which it remembers."""
        self._runs[device_id][conversation_id] = True
        return self.journal_id_of(device_id), conversation_id + _suffix(device_id)

    def journal_id_of(self, device_id: int) -> bytes:
        brought: bytes | None = self._db.value("SELECT journal_id FROM devices WHERE id = ?", device_id)
        return brought or self._journal_id + _suffix(device_id)

    def restored_at(self, device_id: int) -> float:
        """When its journal was last restored, here or on an SSI that it has come from."""
        brought: float | None = self._db.value("SELECT restored_at FROM devices WHERE id = ?", device_id)
        return max(self._restored_at, brought or 0)

    def ended_run_ids(self, device_id: int) -> list[bytes]:
        """As the device names them. Those that it brought from another SSI are stored so, and the rest bare."""
        runs = self._db.rows("SELECT id FROM ended_runs WHERE device_id = ?", device_id)
        return [run + _suffix(device_id) if len(run) == CONVERSATION_ID_BYTES else run for (run,) in runs]

    def knows_run(self, device_id: int, run: bytes) -> bool:
        return run in self._runs[device_id] or bool(
            self._db.value("SELECT 1 FROM ended_runs WHERE id = ?", run)
        )

    def disown_runs(self, device_id: int) -> None:
        """The device remembers more than this process does, so its runs may have sent what the journal lacks."""
        self._runs.pop(device_id, None)

    def has_all_marks_of(self, device_id: int, run_ids: list[bytes]) -> bool:
        return all(self._has_marks_of(device_id, run_id) for run_id in run_ids)

    async def check_for_restore(self) -> None:
        """Runs before any device is served. A restored journal cannot speak for the time before now."""
        if self._witness.is_copy:
            self._restored_at = time.time()
        await self._outdate_backups()

    async def end_run(self) -> None:
        """Runs once nothing more can be marked. If this is not stored, the runs count as ones that crashed."""
        if any(self._runs.values()):
            await self._outdate_backups(*map(self._ending, self._runs))

    async def end_runs_of(self, device_id: int) -> None:
        """Runs once nothing more can be marked for a device that is moving away."""
        await self._db.write(self._ending(device_id))

    def result(self, device_id: int, errand_id: bytes) -> bytes | None:
        sql = "SELECT result FROM results WHERE device_id = ? AND id = ?"
        result: bytes | None = self._db.value(sql, device_id, errand_id)
        return result

    async def save_result(self, device_id: int, errand_id: bytes, result: bytes, *, durable: bool) -> None:
        row = device_id, errand_id, result, time.time()
        await self._db.write(("REPLACE INTO results VALUES (?, ?, ?, ?)", row), durable=durable)

    def release_result(self, device_id: int, errand_id: bytes) -> None:
        self._db.write_later(("DELETE FROM results WHERE device_id = ? AND id = ?", (device_id, errand_id)))

    def result_keys(self) -> list[tuple[int, bytes]]:
        return [(row[0], row[1]) for row in self._db.rows("SELECT device_id, id FROM results")]

    async def expire(self) -> None:
        now = time.time()
        await self._db.write(
            ("DELETE FROM journal WHERE expires_at < ?", (now,)),
            ("DELETE FROM results WHERE finished_at < ?", (now - RESULT_LIFETIME_S,)),
        )

    async def erase(self, device_id: int) -> None:
        """Only for a revoked device, which can offer no id again. Its name and dates stay."""
        await self._db.write(
            ("DELETE FROM journal WHERE device_id = ?", (device_id,)),
            ("DELETE FROM results WHERE device_id = ?", (device_id,)),
            ("DELETE FROM ended_runs WHERE device_id = ?", (device_id,)),
        )

    def _ending(self, device_id: int) -> Statement:
        return "INSERT OR IGNORE INTO ended_runs VALUES (?, ?)", [
            (run, device_id) for run in self._runs[device_id]
        ]

    def _has_marks_of(self, device_id: int, run_id: bytes) -> bool:
        if (since := moment_in(run_id)) is not None:
            return since > self.restored_at(device_id) + _CLOCK_ERROR_S
        if self._db.value("SELECT 1 FROM ended_runs WHERE id = ? AND device_id = ?", run_id, device_id):
            return True
        suffix = _suffix(device_id)
        return run_id.endswith(suffix) and self.knows_run(device_id, run_id.removesuffix(suffix))

    async def _outdate_backups(self, *statements: Statement) -> None:
        with suppress(StoreError):
            await self._witness.renew(state_statement("restored_at", self._restored_at), *statements)

    def _is_paired(self, name: str) -> bool:
        return bool(self._db.value("SELECT 1 FROM devices WHERE name = ? AND revoked_at IS NULL", name))


def _suffix(device_id: int) -> bytes:
    return device_id.to_bytes(4)
