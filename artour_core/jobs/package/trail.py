"""What an unfinished crawl has fetched, so that one which is stopped or held does not fetch it all again."""

import time

from msgspec import Struct

from artour_core.http_cache.stored_response import StoredResponse, pack, unpack
from artour_core.jobs.job import Run
from artour_core.jobs.package.spec import Spec

_CURRENT_S = 86_400


class Footprint(Struct, array_like=True):
    piece: StoredResponse
    cost_bytes: int
    """What fetching it took from the budget."""
    version: int
    """Of the spec that it was fetched for."""
    fetched_at: float


class Trail:
    def __init__(self, run: Run[Spec]) -> None:
        self._run, self._db = run, run.host.db

    def footprint_at(self, url: str) -> Footprint | None:
        sql = "SELECT footprint FROM package_trails WHERE owner = ? AND job_id = ? AND url = ?"
        packed = self._db.value(sql, self._run.owner, self._run.id, url)
        return unpack(packed, Footprint) if packed else None

    def is_current(self, footprint: Footprint) -> bool:
        """Whether the site need not be asked again. A refresh by hand always asks, and an approval does not."""
        is_same_crawl = footprint.version == self._run.version or self._run.spec.approved_bytes > 0
        return is_same_crawl and 0 <= time.time() - footprint.fetched_at < _CURRENT_S

    def note(self, piece: StoredResponse, cost_bytes: int) -> None:
        footprint = Footprint(piece, cost_bytes, self._run.version, time.time())
        sql = "REPLACE INTO package_trails SELECT owner, id, ?, ? FROM jobs WHERE owner = ? AND id = ?"
        self._db.write_later((sql, (piece.url, pack(footprint), self._run.owner, self._run.id)))

    async def erase(self) -> None:
        sql = "DELETE FROM package_trails WHERE owner = ? AND job_id = ?"
        await self._db.write((sql, (self._run.owner, self._run.id)))
