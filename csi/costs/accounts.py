"""Keeps the stored meter, the budget and the block lists up to date."""

import asyncio
from contextlib import suppress
from typing import Any

from artour_core.storage.database import StoreError
from csi.costs.policy import CostPolicy
from csi.events import Events
from csi.link.links import Links
from csi.profiles import profiles_from
from csi.settings import CsiSettings, SaveSettings

_TICK_S = 2


class Accounts:
    """Prices what has been spent under the profile of the moment, so it also makes each change of profile."""

    def __init__(
        self,
        settings: CsiSettings,
        save_settings: SaveSettings,
        links: Links,
        policy: CostPolicy,
        events: Events,
    ) -> None:
        self._settings, self._save_settings = settings, save_settings
        self._links, self._policy, self._events = links, policy, events
        self._lock = asyncio.Lock()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._follow_lists())
            try:
                while True:
                    await asyncio.sleep(_TICK_S)
                    await self.settle()
            finally:
                await self.settle()

    async def settle(self) -> None:
        """Brings the stored meter and the budget up to this moment."""
        # Cancelled in mid-write, it would save the same bytes again.
        await asyncio.shield(self._settle())

    async def change(self, **changes: Any) -> None:
        """Saves these settings and puts them into effect."""
        saved = self._save_settings(changes)
        await self.settle()
        # A profile that was added to the file by hand can be chosen at once.
        for name in {*changes, "profiles"}:
            setattr(self._settings, name, getattr(saved, name))
        profiles = profiles_from(self._settings.profiles)
        self._links.profile_name = (
            self._settings.profile if self._settings.profile in profiles else saved.profile
        )
        self._links.profile = profiles[self._links.profile_name]
        self._policy.budget.update()
        await self._policy.lists.refresh()
        self._events.publish("retry")

    async def forget(self, site: str) -> None:
        await self.settle()
        await self._links.meter.forget(site)

    async def _settle(self) -> None:
        async with self._lock:
            with suppress(StoreError):
                await self._links.meter.save(self._links.profile_name, self._links.profile)
            self._policy.budget.update()

    async def _follow_lists(self) -> None:
        while True:
            await self._policy.lists.refresh()
            await asyncio.sleep(_TICK_S)
