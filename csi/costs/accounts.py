"""Keeps the stored meter, the budget and the block lists up to date."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from artour_core.storage.database import StoreError
from csi.costs.list_updates import ListUpdates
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
        self._updates = ListUpdates(links, policy)
        self._lock = asyncio.Lock()
        self._saved_profile = settings.profile

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(_every_tick(self._policy.lists.refresh))
            group.create_task(_every_tick(self._updates.fetch_due))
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

    async def check_list(self, name: str) -> int:
        """How many hosts a block list names. One named by address is fetched. Raises UserError if it is no list."""
        candidate = self._policy.lists.candidate(name)
        if candidate.is_address:
            if not self._links.is_started:
                raise UserError("artour is not running, so it cannot fetch the list. Start it first.")
            await self._updates.fetch(candidate)
        await candidate.refresh()
        if candidate.problem:
            is_lost = not candidate.is_address and not candidate.file.exists()
            advice = f"There is no file “{name[:200]}”. Give its whole path, or a Web address with https://."
            raise UserError(candidate.problem, on_page=advice * is_lost)
        return candidate.rules.hosts

    async def forget(self, person: str, site: str | None = None) -> None:
        await self.settle()
        await self._links.meter.forget(person, site)

    async def _settle(self) -> None:
        async with self._lock:
            with suppress(StoreError):
                await self._links.meter.save()
            self._links.update_limits()
            self._links.save_speed()

    def _follow_network(self) -> None:
        links = self._links
        # With the budget spent nothing is dialled, so no connection would show that the ship is in port.
        if links.remote and links.budget.is_spent and (network := links.networks.look()):
            links.arrive(network)
        if links.profile_name != self._saved_profile:
            with suppress(UserError, OSError):
                self._saved_profile = self._save_settings({"profile": links.profile_name}).profile


async def _every_tick(work: Callable[[], Awaitable[None]]) -> None:
    while True:
        await work()
        await asyncio.sleep(_TICK_S)
