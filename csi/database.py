"""Where the CSI's database is, and whose tables it holds."""

from pathlib import Path

from artour_core.storage.database import Database
from artour_core.storage.schema import STORAGE_SCHEMA
from csi.schema import CSI_SCHEMA


async def open_database(folder: Path) -> Database:
    return await Database.open(folder / "csi.db", [STORAGE_SCHEMA, CSI_SCHEMA])
