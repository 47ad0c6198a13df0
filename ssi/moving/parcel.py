"""All that an SSI holds for one device, in the form in which it crosses to another."""

import time
from typing import Any

from msgspec import Struct

from artour_core.jobs.job import refs_owner_of
from artour_core.jobs.outbox import SERIAL
from artour_core.storage.database import Database, Statement
from artour_core.storage.witness import Witness
from ssi.errands.quota import owner_of
from ssi.records import DeviceRecord, Records

ARRIVAL = b"arrival"
"""As the `store_id` of a Hello, it says that a parcel follows."""
SILENCE_S = 120

PLAIN_TABLES = {
    "journal": "device_id",
    "results": "device_id",
    "ledger": "device_id",
    "habits": "device_id",
    "jobs": "owner",
    "package_trails": "owner",
}
"""Those whose rows cross as they are, but for the device's id. That is in the first column, named here."""
_OUTBOX_COLUMNS = "job_id, version, lane, key, item"
_REF_OWNERS = owner_of, refs_owner_of
_MAX_BASES_BYTES = 256 * 2**20

type Row = tuple[Any, ...]


class Parcel(Struct):
    """A device's rows. Its bodies and then its uploads follow on the connection, in the order listed here."""

    migrations: list[str]
    name: str
    secret_hash: bytes
    invited_at: float
    store_id: bytes
    journal_id: bytes
    restored_at: float
    run_ids: list[bytes]
    """Of the runs whose every mark is in this journal."""
    rows: dict[str, list[Row]]
    outbox: list[Row]
    last_serial: int
    refs: list[list[tuple[str, bytes]]]
    """For errands and then for jobs: the id of each, with a body that it keeps."""
    bodies: list[tuple[bytes, str]]
    """By name, with its site."""
    uploads: list[str]


def migrations_of(db: Database) -> list[str]:
    return [name for (name,) in db.rows("SELECT name FROM migrations ORDER BY name")]


def pack(db: Database, device: DeviceRecord, uploads: list[str]) -> Parcel:
    """The device's work must have stopped."""

    def rows(sql: str, *parameters: object) -> list[Row]:
        return [tuple(row) for row in db.rows(sql, *parameters)]

    records = Records(db)
    refs_sql = (
        "SELECT substr(owner, length(?1) + 1), name FROM body_refs WHERE owner BETWEEN ?1 AND ?1 || 'g'"
    )
    refs = [rows(refs_sql, owner(device.id, b"")) for owner in _REF_OWNERS]
    names = dict.fromkeys([*(name for each in refs for _, name in each), *_bases_of(db, device.id)])
    return Parcel(
        migrations=migrations_of(db),
        name=device.name,
        secret_hash=db.value("SELECT secret_hash FROM devices WHERE id = ?", device.id),
        invited_at=device.invited_at,
        store_id=device.store_id,
        journal_id=records.journal_id_of(device.id),
        # An SSI notes a restore when it starts, and this one may not have been started since.
        restored_at=time.time() if Witness(db).is_copy else records.restored_at(device.id),
        run_ids=records.ended_run_ids(device.id),
        rows={
            table: [row[1:] for row in rows(f"SELECT * FROM {table} WHERE {column} = ?", device.id)]
            for table, column in PLAIN_TABLES.items()
        },
        outbox=rows(f"SELECT {SERIAL}, {_OUTBOX_COLUMNS} FROM outbox WHERE owner = ? ORDER BY 1", device.id),
        last_serial=db.value("SELECT seq FROM sqlite_sequence WHERE name = 'outbox'") or 0,
        refs=refs,
        bodies=[row for name in names for row in rows("SELECT name, site FROM bodies WHERE name = ?", name)],
        uploads=uploads,
    )


def unpacking(parcel: Parcel, device_id: int, name: str) -> list[Statement]:
    """Makes a void record the device's, with all that it owns."""
    record = """UPDATE devices SET stage = 'arrived', can_move = 1,
        (name, secret_hash, invited_at, store_id, journal_id, restored_at) = (?, ?, ?, ?, ?, ?) WHERE id = ?"""
    values = parcel.secret_hash, parcel.invited_at, parcel.store_id, parcel.journal_id, parcel.restored_at
    refs = [
        (owner(device_id, b"") + key, body)
        for owner, kept in zip(_REF_OWNERS, parcel.refs, strict=True)
        for key, body in kept
    ]
    return [
        (record, (name, *values, device_id)),
        ("REPLACE INTO ended_runs VALUES (?, ?)", [(run_id, device_id) for run_id in parcel.run_ids]),
        *(_inserting(table, device_id, parcel.rows[table]) for table in PLAIN_TABLES if parcel.rows[table]),
        (
            f"INSERT INTO outbox (owner, moved_serial, {_OUTBOX_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?)",
            [(device_id, *row) for row in parcel.outbox],
        ),
        # Mail from now on must lie beyond any place in a lane that the device has reached.
        (
            "INSERT INTO sqlite_sequence SELECT 'outbox', 0 WHERE 'outbox' NOT IN (SELECT name FROM sqlite_sequence)",
            (),
        ),
        ("UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = 'outbox'", (parcel.last_serial,)),
        ("INSERT INTO body_refs VALUES (?, ?)", [*refs]),
    ]


def _inserting(table: str, device_id: int, rows: list[Row]) -> Statement:
    return f"INSERT INTO {table} VALUES (?{', ?' * len(rows[0])})", [(device_id, *row) for row in rows]


def _bases_of(db: Database, device_id: int) -> list[bytes]:
    """The newest of the bodies that the device holds, so that a move does not cost it its differences."""
    sql = """SELECT name FROM (SELECT name, sum(size) OVER (ORDER BY ledger.rowid DESC) AS total
        FROM ledger JOIN bodies USING (name) WHERE device_id = ?) WHERE total <= ?"""
    return [name for (name,) in db.rows(sql, device_id, _MAX_BASES_BYTES)]
