"""A recipe's rows, as records and as CSV."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any

import msgspec

from artour_core.jobs.recipe.messages import identity_of
from artour_core.jobs.recipe.recipe import Recipe
from artour_core.storage.database import Database, Statement

type Record = dict[str, Any]

# A spreadsheet runs a cell that begins with one of these signs, if the rest can be read as a formula.
_FORMULA = re.compile(
    r"""\s*+
    (?! [+-]+ \s* \Z                                       # A dash, for "none".
      | [+-] \ ? [$€£]? \.?\d [\d.,]*+ (?:[eE][+-]?\d+)?+  # A number,
        (?: \ ?% )?+ \s*+ (?! [-+*/^&=<>%] )               # with no operator after it,
        (?! .*[|!] | .*\w\( ) )                            # and no call, to a function or another program.
    [=+\-@＝＋－＠]""",
    re.VERBOSE | re.DOTALL,
)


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
    """Returns CSV that begins with the mark by which spreadsheets know UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerows([f"'{cell}" if _FORMULA.match(cell) else cell for cell in line] for line in lines)
    return text.getvalue().encode("utf-8-sig")


def dropped_columns(old: Recipe, new: Recipe) -> list[str]:
    kept = _places_in(old, new)
    return [name for at, name in enumerate(old.columns) if at not in kept]


async def recast_rows(db: Database, number: int, old: Recipe, new: Recipe) -> list[Statement]:
    """The statements that put a recipe's rows in its new columns."""
    places = _places_in(old, new)
    recast: list[tuple[object, ...]] = []
    identities: list[tuple[object, ...]] = []
    for position, packed in await db.scan(
        "SELECT position, cells FROM recipe_rows WHERE number = ? ORDER BY 1", number
    ):
        before = msgspec.json.decode(packed)
        cells = ["" if at is None else before[at] for at in places]
        recast.append((msgspec.json.encode(cells), number, position))
        identities += [(identity_of(cells, new.key), number, position)] * bool(new.every_s)
    return [
        ("UPDATE recipe_rows SET cells = ?, identity = NULL WHERE number = ? AND position = ?", [*recast]),
        # Of rows that have become alike, all stay, and the newest stands for them.
        ("UPDATE OR IGNORE recipe_rows SET identity = ? WHERE number = ? AND position = ?", [*identities]),
    ]


def _places_in(old: Recipe, new: Recipe) -> list[int | None]:
    """Where each new column stood. With as many columns as before, a new name in an old one's place renames it."""
    is_as_wide = len(old.columns) == len(new.columns)
    renamed = {at: at for at, name in enumerate(old.columns) if is_as_wide and name not in new.columns}
    return [
        old.columns.index(name) if name in old.columns else renamed.get(at)
        for at, name in enumerate(new.columns)
    ]
