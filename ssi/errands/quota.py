"""What one device's queued work may take of the disk: its uploads, and the results that it has yet to collect."""

from pathlib import Path

from artour_core.storage.bodies import Bodies
from artour_core.storage.database import Database
from artour_core.storage.drafts import Draft
from artour_core.storage.quota import DiskQuota, kept_bytes
from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError


def owner_of(device_id: int, errand_id: bytes) -> str:
    return f"errand {device_id} {errand_id.hex()}"


def upload_label(device_id: int, key: str) -> str:
    return f"{device_id}-{key}"


def uploads_of(bodies: Bodies, device_id: int) -> list[Path]:
    return list(bodies.partial_path("").glob(upload_label(device_id, "*")))


def disk_full(*, sent: bool = True) -> FetchError:
    return FetchError(
        FailureKind.PROXY_INTERNAL_ERROR, "The server has no room for this. Tell its operator.", sent=sent
    )


class ErrandQuota(DiskQuota):
    """Limits the disk space that one device's uploads and uncollected results take."""

    def __init__(self, db: Database, bodies: Bodies, limit_mb: int, device_id: int) -> None:
        super().__init__(limit_mb, self._count)
        self.arriving: set[Draft] = set()
        """Results that are not yet in the store."""
        self.promised: dict[Path, int] = {}
        """The uploads under way, with their whole sizes."""
        self._db, self._bodies = db, bodies
        self._device_id = device_id

    def take(self, size: int) -> None:
        if not self.claim(size):
            message = (
                f"This device's queued work fills its {self.limit_bytes >> 20:,} MB on the server. "
                "This goes on when there is room."
            )
            raise FetchError(FailureKind.PROXY_INTERNAL_ERROR, message, sent=False)

    def _count(self) -> int:
        paths = uploads_of(self._bodies, self._device_id)
        uploads = {path: path.stat().st_size for path in paths} | self.promised
        results = kept_bytes(self._db, owner_of(self._device_id, b""))
        return sum(uploads.values()) + results + sum(draft.size for draft in self.arriving)
