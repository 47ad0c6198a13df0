"""Keeps a recipe's rows and files."""

import mimetypes
import time
from pathlib import PurePosixPath

import msgspec

from artour_core.http_cache.responses import Saved
from artour_core.jobs.recipe.messages import Delivery, Spec, identity_of
from artour_core.jobs.recipe.recipe import recipe_of
from artour_core.storage.bodies import drop_refs
from artour_core.storage.database import Database, Statement
from csi.cache.names import file_name_of, safe_file_name
from csi.jobs.records import JobRecord, Receiver

_MAX_STEM_CHARS = 150
# Mail may be on its way to the disk while its recipe is deleted.
_OF_LIVING_JOB = "FROM jobs WHERE number = :number AND NOT is_deleted"


class RecipeReceiver(Receiver):
    """Turns a recipe's reports into stored rows, and its pages into stored files."""

    entry_path = "/recipes/{}"

    def __init__(self, db: Database) -> None:
        self._db = db

    async def take_report(self, job: JobRecord, content: msgspec.Raw) -> list[Statement]:
        delivery, now, encode = msgspec.json.decode(content, type=Delivery), time.time(), msgspec.json.encode
        key = recipe_of(job.spec_as(Spec)).key
        top = self._db.value("SELECT min(position) FROM recipe_rows WHERE number = ?", job.number) or 0
        rows = [
            {
                "number": job.number,
                "position": position,
                "identity": identity_of(row.cells, key) if job.is_standing else None,
                "cells": encode(row.cells),
                "files": encode(row.files),
                "now": now,
            }
            for position, row in enumerate(delivery.rows, top - len(delivery.rows))
        ]
        # A row comes again when its files could be had at last, or from an SSI that is new to the recipe.
        insert = f"""INSERT INTO recipe_rows SELECT number, :position, :identity, :cells, :files, :now
            {_OF_LIVING_JOB}
            ON CONFLICT (number, identity) WHERE identity IS NOT NULL
            DO UPDATE SET cells = :cells, files = json_patch(CAST(:files AS TEXT), CAST(files AS TEXT))"""
        outcome = f"REPLACE INTO recipe_outcomes SELECT number, :outcome, :now {_OF_LIVING_JOB}"
        is_replaced = not job.is_standing and delivery.outcome.read_count > 0
        return [
            ("DELETE FROM recipe_rows WHERE number = ? AND ?", (job.number, is_replaced)),
            (insert, rows),
            (outcome, {"number": job.number, "outcome": encode(delivery.outcome), "now": now}),
        ]

    async def take_page(self, job: JobRecord, page: Saved, data: bytes | None) -> list[Statement]:
        file = {
            "number": job.number,
            "body": page.name,
            "name": self._name_for(job, page),
            "size": page.size,
            "keeper": _keeper(job),
        }
        return [
            (f"INSERT OR IGNORE INTO recipe_files SELECT number, :body, :name, :size {_OF_LIVING_JOB}", file),
            (f"INSERT OR IGNORE INTO body_refs SELECT :keeper, :body {_OF_LIVING_JOB}", file),
        ]

    def outlives_entry(self, job: JobRecord) -> bool:
        """The entry stands for one run, and the rows of a schedule may be those of years."""
        has_run = self._db.value("SELECT 1 FROM recipe_outcomes WHERE number = ?", job.number)
        return bool(job.is_standing and has_run)

    def deleting(self, job: JobRecord) -> list[Statement]:
        tables = "recipe_outcomes", "recipe_rows", "recipe_files"
        return [
            drop_refs(_keeper(job)),
            *((f"DELETE FROM {table} WHERE number = ?", (job.number,)) for table in tables),
        ]

    def _name_for(self, job: JobRecord, page: Saved) -> str:
        """One that no other file of the recipe has, so that all can go in one folder."""
        name = PurePosixPath(safe_file_name(file_name_of(page)))
        stem = name.stem[-_MAX_STEM_CHARS:]
        suffix = name.suffix or mimetypes.guess_extension(page.headers.media_type) or ""
        is_taken = self._db.value(
            "SELECT 1 FROM recipe_files WHERE number = ? AND name = ?", job.number, stem + suffix
        )
        return f"{stem}-{page.name[:4].hex()}{suffix}" if is_taken else stem + suffix


def _keeper(job: JobRecord) -> str:
    return f"recipe {job.number}"
