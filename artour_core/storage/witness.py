"""Tells whether a database is the one that was last in use here, or a copy of it, such as a restored backup.

It goes by the change time of a file in `witness/`, which no copy keeps.
"""

import asyncio
import os
import secrets
import sys
from pathlib import Path

from artour_core.storage.database import Database, Statement, StoreError, state_statement
from artour_core.storage.deleting import delete
from artour_core.storage.drafts import sync_folder


class Witness:
    """An empty file whose name and change time the database records.

    No program can set a file's change time, so a copy of the folder has another. The file is replaced from time to
    time, so a database that is put back alone names one that has gone. The new file is synced before it is recorded,
    and the old one deleted afterwards, so a crash at any moment leaves a match. A snapshot of the whole file system
    or machine takes the change time with it, and cannot be seen from here.
    """

    def __init__(self, db: Database) -> None:
        self._db = db
        self._folder = db.path.parent / "witness"
        self._lock = asyncio.Lock()

    @property
    def is_copy(self) -> bool:
        name, changed_at = self._db.state("witness", tuple[str, int], ("", 0))
        try:
            return bool(name) and _mark_of(self._folder / name) != changed_at
        except FileNotFoundError:
            return True

    async def renew(self, *statements: Statement) -> None:
        """Makes every backup so far recognisable as one, in the same commit as the statements."""
        async with self._lock:
            try:
                file = await asyncio.to_thread(self._make_file)
                record = state_statement("witness", (file.name, _mark_of(file)))
                await self._db.write(record, *statements, durable=True)
                for old in set(self._folder.iterdir()) - {file}:
                    delete(old)
            except OSError as error:
                raise StoreError(f"Could not write to {self._folder}: {error.strerror}.") from None

    def _make_file(self) -> Path:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        with (file := self._folder / secrets.token_hex(8)).open("wb") as opened:
            os.fsync(opened.fileno())
        sync_folder(self._folder)
        return file


def _mark_of(file: Path) -> int:
    """Windows reports when a file was made, which a backup program puts back. It cannot put back the file's number."""
    status = file.stat()
    return (status.st_ctime_ns ^ status.st_ino) % 2**63 if sys.platform == "win32" else status.st_ctime_ns
