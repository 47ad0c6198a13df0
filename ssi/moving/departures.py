"""A running SSI's part in moving a device away: it brings the device's work to a clean stop."""

import asyncio
from contextlib import suppress

from artour_core.storage.database import StoreError
from ssi.services import Services
from ssi.session import Device

_CHECK_EVERY_S = 0.5


class Departures:
    def __init__(self, services: Services, devices: dict[int, Device]) -> None:
        self._services, self._devices = services, devices

    async def follow(self) -> None:
        """They are begun by `artour devices move`, in another process. Start this before the scheduler."""
        while True:
            stages = self._services.records.stages_of_the_absent()
            await self._services.scheduler.hold(frozenset(stages))
            for device_id, stage in stages.items():
                device = self._devices.get(device_id)
                if stage == "stopping" or (stage == "leaving" and not (device and device.is_sending())):
                    with suppress(StoreError):
                        await self._stop(device_id)
            await asyncio.sleep(_CHECK_EVERY_S)

    async def _stop(self, device_id: int) -> None:
        records = self._services.records
        await records.change_stage(device_id, "leaving", "stopping")
        if records.stage_of(device_id) == "stopping":
            if device := self._devices.pop(device_id, None):
                await device.stop()
            await records.end_runs_of(device_id)
            await records.change_stage(device_id, "stopping", "stopped")
