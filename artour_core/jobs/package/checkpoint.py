"""What an unfinished crawl has fetched, so that one which is stopped or held does not fetch it all again.

Such a crawl asks again only for its first few addresses, and for those that it fetched over a day ago.
"""

import time

from msgspec import Struct

from artour_core.http_cache.stored_response import StoredResponse, pack, unpack
from artour_core.jobs.job import Run
from artour_core.jobs.package.spec import Spec

_CURRENT_S = 86_400


class SavedFetch(Struct, array_like=True):
    stored: StoredResponse
    cost_bytes: int
    """What fetching it took from the budget."""
    version: int
    """Of the spec that it was fetched for."""
    fetched_at: float


class Checkpoint:
    """Records each fetch of a crawl as it happens, so that a crawl which was stopped can resume."""

    def __init__(self, run: Run[Spec]) -> None:
        self._run, self._db = run, run.host.db

    def find(self, url: str) -> SavedFetch | None:
        sql = "SELECT footprint FROM package_trails WHERE owner = ? AND job_id = ? AND url = ?"
        packed = self._db.value(sql, self._run.owner, self._run.id, url)
        return unpack(packed, SavedFetch) if packed else None

    def is_current(self, saved: SavedFetch) -> bool:
        """Whether the site need not be asked again. A refresh by hand always asks, and an approval does not."""
        is_same_crawl = saved.version == self._run.version or self._run.spec.approved_bytes > 0
        return is_same_crawl and 0 <= time.time() - saved.fetched_at < _CURRENT_S

    def note(self, stored: StoredResponse, cost_bytes: int) -> None:
        saved = SavedFetch(stored, cost_bytes, self._run.version, time.time())
        sql = "REPLACE INTO package_trails SELECT owner, id, ?, ? FROM jobs WHERE owner = ? AND id = ?"
        self._db.write_later((sql, (stored.url, pack(saved), self._run.owner, self._run.id)))

    async def erase(self) -> None:
        sql = "DELETE FROM package_trails WHERE owner = ? AND job_id = ?"
        await self._db.write((sql, (self._run.owner, self._run.id)))
