"""What one device's queued work may take of the disk: its uploads, and the results that it has yet to collect."""

from pathlib import Path

from artour_core.storage.bodies import Bodies
from artour_core.storage.drafts import Draft
from artour_core.storage.quota import DiskQuota, kept_bytes
from ssi.services import Services
from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError


def owner_of(device_id: int, errand_id: bytes) -> str:
    return f"errand {device_id} {errand_id.hex()}"


def uploads_of(bodies: Bodies, device_id: int) -> list[Path]:
    return list(bodies.partial_path("").glob(f"{device_id}-*"))


def disk_full(*, sent: bool = True) -> FetchError:
    return FetchError(
        FailureKind.PROXY_INTERNAL_ERROR, "The server has no room for this. Tell its operator.", sent=sent
    )


class Room(DiskQuota):
    def __init__(self, services: Services, device_id: int) -> None:
        super().__init__(services.settings.queue_disk_mb, self._count)
        self.arriving: set[Draft] = set()
        """Results that are not yet in the store."""
        self.promised: dict[Path, int] = {}
        """The uploads under way, with their whole sizes."""
        self._services, self._device_id = services, device_id

    def take(self, size: int) -> None:
        if not self.claim(size):
            message = (
                f"This device's queued work fills its {self.limit_bytes >> 20:,} MB on the server. "
                "This goes on when there is room."
            )
            raise FetchError(FailureKind.PROXY_INTERNAL_ERROR, message, sent=False)

    def _count(self) -> int:
        paths = uploads_of(self._services.bodies, self._device_id)
        uploads = {path: path.stat().st_size for path in paths} | self.promised
        results = kept_bytes(self._services.db, owner_of(self._device_id, b""))
        return sum(uploads.values()) + results + sum(draft.size for draft in self.arriving)
