"""A recipe's rows, as records and as CSV."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any

import msgspec

from artour_core.storage.database import Database

type Record = dict[str, Any]

# A spreadsheet runs a cell that begins like this. A plain number with a sign is harmless, and stays a number.
_FORMULA = re.compile(r"(?![+-]\d[\d.,]*%?\Z)\s*[=+\-@＝＋－＠]")


async def rows_of(
    db: Database, number: int, columns: list[str], offset: int, limit: int | None
) -> list[Record]:
    sql = (
        "SELECT cells, files, arrived_at FROM recipe_rows WHERE number = ? ORDER BY position LIMIT ? OFFSET ?"
    )
    rows = await db.scan(sql, number, -1 if limit is None else limit, offset)
    # Files arrive ahead of their rows, so read second, none is missed.
    names = {
        body.hex(): name
        for body, name in db.rows("SELECT body, name FROM recipe_files WHERE number = ?", number)
    }
    return [
        {
            "cells": dict(zip(columns, msgspec.json.decode(cells), strict=True)),
            "files": {url: names[body] for url, body in msgspec.json.decode(files).items() if body in names},
            "arrived_at": arrived_at,
        }
        for cells, files, arrived_at in rows
    ]


def with_file_names(row: Record, downloads: list[str]) -> dict[str, str]:
    """Its cells, with the name of each file that was saved in place of its address."""
    cells: dict[str, str] = row["cells"]
    named = {name: "\n".join(row["files"].get(url, url) for url in cells[name].split()) for name in downloads}
    return cells | named


def csv_of(lines: Iterable[Iterable[str]]) -> bytes:
    """With the mark by which spreadsheets know UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerows([f"'{cell}" if _FORMULA.match(cell) else cell for cell in line] for line in lines)
    return text.getvalue().encode("utf-8-sig")
