"""A share of the disk."""

import math
import time
from collections.abc import Callable

from artour_core.storage.database import Database

_RECOUNT_EVERY_S = 60


class DiskQuota:
    """A limit on stored bytes. A full count is slow, so between counts each claim is added to the last."""

    def __init__(self, limit_mb: int, count_bytes: Callable[[], int]) -> None:
        self.limit_bytes = limit_mb * 2**20
        self._count_bytes = count_bytes
        self._counted_at, self._used_bytes = -math.inf, 0

    def claim(self, size: int) -> bool:
        """Whether there is room for this much more, which then counts as used."""
        if (
            self._used_bytes + size > self.limit_bytes
            or time.monotonic() - self._counted_at > _RECOUNT_EVERY_S
        ):
            self._counted_at, self._used_bytes = time.monotonic(), self._count_bytes()
        if self._used_bytes + size > self.limit_bytes:
            return False
        self._used_bytes += size
        return True


def kept_bytes(db: Database, prefix: str) -> int:
    """Returns the size of the bodies retained by owners whose names are this prefix and then hex digits."""
    sql = "SELECT total(size) FROM body_refs JOIN bodies USING (name) WHERE owner BETWEEN ?1 AND ?1 || 'g'"
    return int(db.value(sql, prefix))
