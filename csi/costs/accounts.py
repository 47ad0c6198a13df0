"""Keeps the stored meter, the budget and the block lists up to date."""

import asyncio
from contextlib import suppress
from typing import Any

from artour_core.storage.database import StoreError
from csi.costs.policy import CostPolicy
from csi.errors import UserError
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
        self._saved_profile = settings.profile

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._follow_lists())
            try:
                while True:
                    await asyncio.sleep(_TICK_S)
                    await self.settle()
                    self._follow_network()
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
        async with self._lock:
            # A profile that was added to the file by hand can be chosen at once.
            for name in {*changes, "profiles"}:
                setattr(self._settings, name, getattr(saved, name))
            is_known = self._settings.profile in profiles_from(self._settings.profiles)
            self._links.use_profile(self._settings.profile if is_known else saved.profile)
            if "profile" in changes:
                self._saved_profile = saved.profile
                self._links.networks.choose(saved.profile)
        await self._policy.lists.refresh()
        self._events.publish("retry")

    async def forget(self, person: str, site: str | None = None) -> None:
        await self.settle()
        await self._links.meter.forget(person, site)

    async def _settle(self) -> None:
        async with self._lock:
            with suppress(StoreError):
                await self._links.meter.save(self._links.profile_name, self._links.profile)
            self._policy.budget.update()
            self._links.apply_limits()

    def _follow_network(self) -> None:
        links = self._links
        # With the budget spent nothing is dialled, so no connection would show that the ship is in port.
        if links.remote and links.budget.is_spent and (network := links.networks.look()):
            links.arrive(network)
        if links.profile_name != self._saved_profile:
            with suppress(UserError, OSError):
                self._saved_profile = self._save_settings({"profile": links.profile_name}).profile

    async def _follow_lists(self) -> None:
        while True:
            await self._policy.lists.refresh()
            await asyncio.sleep(_TICK_S)
