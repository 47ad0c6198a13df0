"""Calls about the CSI's settings."""

from contextlib import suppress
from typing import Any

import msgspec

from csi.crew import Crew
from csi.errors import UserError
from csi.interceptor import Csi

AT_NEXT_START = ("listen", "password")
ON_THE_METER_PAGE = ("profile", "profiles", "block_lists", "never_block")


class SettingsApi:
    def __init__(self, csi: Csi, crew: Crew) -> None:
        self._csi, self._crew = csi, crew
        self._for_next_start: dict[str, Any] = {}

    async def show(self) -> dict[str, Any]:
        """Returns the settings. For the password it says only whether there is one."""
        values = msgspec.structs.asdict(self._csi.settings) | self._for_next_start
        values["password"] = bool(values["password"])
        return {name: value for name, value in values.items() if name not in ON_THE_METER_PAGE}

    async def distrusted(self) -> list[str]:
        """The hosts for which one of your programs has refused artour's certificate since it started."""
        return self._csi.passthrough.distrusted_hosts

    async def pass_through(self, host: str) -> None:
        """Adds a host to the `passthrough` list."""
        self._csi.passthrough.add(host)

    async def change(self, changes: dict[str, Any]) -> list[str]:
        """Saves all or none. Returns the names of those that take effect only at the next start."""
        for name, value in changes.items():
            if name in ON_THE_METER_PAGE:
                raise UserError(f"Change {name} on the meter page, or with its own command.")
            if name == "password" and not self._csi.person.is_owner:
                raise UserError("Only the owner can change that password, since it logs in as the owner.")
            if value is None:
                raise UserError(f"Give {name} a value.")
        ahead = {
            name: str(value)
            for name, value in (self._for_next_start | changes).items()
            if name in AT_NEXT_START
        }
        with suppress(ValueError):
            # Saving says what is wrong with an address.
            msgspec.structs.replace(self._csi.settings, **ahead).check_closed(
                has_log_ins=self._csi.box.people.has_log_ins
            )
        try:
            saved = self._csi.box.save_settings(changes)
        except OSError as error:
            raise UserError(f"Could not write the settings: {error.strerror}. Nothing was changed.") from None
        for name in changes:
            if name in AT_NEXT_START:
                self._for_next_start[name] = getattr(saved, name)
            else:
                setattr(self._csi.settings, name, getattr(saved, name))
        if "cache_mb" in changes:
            self._crew.share_cache()
            for csi in list(self._crew.members.values()):
                await csi.bodies.evict()
        self._csi.box.events.publish("settings", names=list(changes))
        return [name for name in changes if name in AT_NEXT_START]
