"""Where the CSI's database is, and whose tables it holds."""

from pathlib import Path

from web_cache.database import Database


async def open_database(folder: Path) -> Database:
    return await Database.open(folder / "csi.db", ["web_cache", "csi"])
