"""The chores that keep an SSI's disk free of what has expired and of what revoked devices left."""

import asyncio
import time
from contextlib import suppress

from artour_core.storage.bodies import drop_refs
from artour_core.storage.database import Statement, StoreError
from artour_core.storage.deleting import delete
from ssi.erasing import erase_device, sweep
from ssi.errands.quota import owner_of
from ssi.services import Services
from ssi.session import Device

_TIDY_EVERY_S = 6 * 3600
_REVOCATION_CHECK_S = 1
_UPLOAD_LIFETIME_S = 30 * 86400
_MAX_ROWS = {"ledger": 2_000_000, "habits": 500_000}


class Housekeeping:
    """Two loops: one deletes what has expired, and the other erases each device that is revoked."""

    def __init__(self, services: Services, devices: dict[int, Device]) -> None:
        self._services, self._devices = services, devices
        self._erased_ids: set[int] = set()
        """Not stored, so an erasure that a stop cut short is finished at the next start."""

    async def keep_tidy(self) -> None:
        while True:
            with suppress(StoreError):
                await self._tidy()
            await asyncio.sleep(_TIDY_EVERY_S)

    async def follow_revocations(self) -> None:
        """They are written by `artour devices revoke`, in another process."""
        while True:
            if revoked_ids := self._services.records.revoked_ids() - self._erased_ids:
                with suppress(StoreError):
                    await self._erase(revoked_ids)
            await asyncio.sleep(_REVOCATION_CHECK_S)

    async def _erase(self, device_ids: set[int]) -> None:
        for device_id in device_ids:
            if device := self._devices.pop(device_id, None):
                await device.stop()
            await erase_device(self._services, device_id)
        await sweep(self._services)
        self._erased_ids |= device_ids

    async def _tidy(self) -> None:
        for device in self._devices.values():
            device.live_forms.expire_uploads()
        await self._services.records.expire()
        await self._services.db.write(*self._letting_go(), *map(_trimming, _MAX_ROWS))
        for path in self._services.bodies.partial_path("").iterdir():
            if path.stat().st_mtime < time.time() - _UPLOAD_LIFETIME_S:
                delete(path)
        await sweep(self._services)

    def _letting_go(self) -> list[Statement]:
        """For the bodies of errands that neither run nor have a result."""
        keys = self._services.records.result_keys()
        for device in self._devices.values():
            keys += [(device.id, errand_id) for errand_id in device.errands.running_ids()]
        wanted = {owner_of(*key) for key in keys}
        owners = self._services.db.rows("SELECT DISTINCT owner FROM body_refs WHERE owner GLOB 'errand *'")
        return [drop_refs(owner) for (owner,) in owners if owner not in wanted]


def _trimming(table: str) -> Statement:
    return f"DELETE FROM {table} WHERE rowid < (SELECT max(rowid) FROM {table}) - ?", (_MAX_ROWS[table],)
