"""Watches and their history, as the API gives them."""

import sqlite3
from typing import Any

import msgspec

from artour_core.jobs.watch.passed import Version
from artour_core.jobs.watch.spec import Spec
from artour_core.storage.database import Database
from csi.errors import UserError

type Record = dict[str, Any]

_WATCHES = """SELECT watches.*, name, spec, state, note, is_local, is_paused, placed_with, created_at
    FROM watches JOIN jobs USING (number) WHERE {} ORDER BY {} LIMIT ? OFFSET ?"""
_TROUBLE_FIRST = "state = 'failed' OR problem != '' DESC, coalesce(changed_at, created_at) DESC"
_HISTORY = """SELECT watch_history.*, name, title, package_id FROM watch_history JOIN watches USING (number)
    JOIN jobs USING (number) WHERE {} ORDER BY watch_history.id DESC LIMIT ? OFFSET ?"""


async def watches(db: Database, limit: int | None, offset: int, awaited: str = "") -> list[Record]:
    """All by number, or a page of them with those in trouble and those that changed last at the top.

    `awaited` is what keeps the server's news from arriving now, if anything does.
    """
    sql = _WATCHES.format("1", "number" if limit is None else _TROUBLE_FIRST)
    return [_watch(row, awaited) for row in await db.scan(sql, -1 if limit is None else limit, offset)]


def watch_numbered(db: Database, number: int, awaited: str) -> Record:
    for row in db.rows(_WATCHES.format("number = ?", "number"), number, 1, 0):
        return _watch(row, awaited)
    raise UserError(f"Watch {number} has just been deleted.")


def history(db: Database, number: int | None, limit: int, offset: int) -> list[Record]:
    """Newest first."""
    condition = "? IS NULL" if number is None else "number = ?"
    return [
        {
            "id": row["id"],
            "watch_id": row["number"],
            "name": _name(row),
            "at": row["at"],
            "is_change": bool(row["is_change"]),
            "notices": msgspec.json.decode(row["notices"]),
            "difference": msgspec.json.decode(row["difference"]),
            "passed": [
                {"at": each.at, "until": each.until or None, "said": each.said, "lacked": each.lacked}
                for each in msgspec.json.decode(row["passed"], type=list[Version])
            ],
        }
        for row in db.rows(_HISTORY.format(condition), number, limit, offset)
    ]


def _name(row: sqlite3.Row) -> str:
    return str(row["name"] if row["package_id"] else row["title"] or row["name"])


def _health(row: sqlite3.Row) -> str:
    if row["state"] == "failed":
        return "refused"
    if row["is_paused"]:
        return "paused"
    if row["problem"]:
        return "failing"
    return "ok" if row["checked_at"] else "waiting"


def _watch(row: sqlite3.Row, awaited: str) -> Record:
    spec = msgspec.json.decode(row["spec"], type=Spec)
    return {
        "id": row["number"],
        "url": spec.url,
        "name": _name(row),
        "health": _health(row),
        "problem": row["note"] if row["state"] == "failed" else row["problem"],
        "news_awaits": "" if row["is_local"] or row["is_paused"] or row["state"] == "failed" else awaited,
        "is_pending": not row["placed_with"],
        "is_paused": bool(row["is_paused"]),
        "on_server": not row["is_local"],
        "pages": 1 + len(spec.pages),
        **{key: row[key] for key in ("changes", "changed_at", "checked_at", "created_at")},
        "terms": msgspec.to_builtins(msgspec.structs.asdict(spec.terms)),
    }
