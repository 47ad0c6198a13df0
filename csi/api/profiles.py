"""Calls about link profiles."""

import re
from typing import Any

import msgspec

from csi.api.undoable import undoable
from csi.errors import UserError
from csi.interceptor import Csi
from csi.profiles import BUILT_IN, profiles_from


class ProfilesApi:
    def __init__(self, csi: Csi) -> None:
        self._csi = csi

    async def all(self) -> list[dict[str, Any]]:
        settings, links = self._csi.settings, self._csi.links
        changed = {name.lower() for name in settings.profiles}
        return [
            {
                "name": name,
                "in_use": name == links.profile_name,
                "is_built_in": name in BUILT_IN,
                "is_changed": name in changed,
                "chosen_on": links.networks.chosen_for(name),
                **msgspec.to_builtins(profile),
            }
            for name, profile in profiles_from(settings.profiles).items()
        ]

    async def use(self, name: str) -> None:
        """It also becomes the profile for the present network."""
        await self._csi.accounts.change(profile=name)

    async def add(self, name: str, values: dict[str, Any]) -> None:
        """Makes a new profile, and refuses a name that is taken."""
        if (name := name.strip().lower()) in {*BUILT_IN, *self._tables()}:
            raise UserError(
                f"There is already a profile named {name}. Edit that one, or choose another name."
            )
        await self.set(name, values)

    @undoable
    async def delete(self, name: str) -> None:
        """A built-in profile goes back to its defaults. What was spent under it stays on the meter."""
        tables = self._tables()
        table = tables.pop(name := name.strip().lower(), None)
        if table is None and name not in BUILT_IN:
            raise UserError(f"There is no profile named {name!r}. `artour profile list` shows them.")
        if name == self._csi.links.profile_name and name not in BUILT_IN:
            raise UserError(f"The profile {name} is in use. Choose another first.")
        await self._csi.accounts.change(profiles=tables)
        self._csi.links.networks.forget(name)
        self._csi.deletions.undone_by(f"The profile {name}", "profiles.set", name=name, values=table or {})

    async def set(self, name: str, values: dict[str, Any]) -> None:
        """Changes these values of a profile, or makes a new one."""
        if not re.fullmatch(r"[\w-]{1,40}", name := name.strip().lower()):
            raise UserError(
                f"{name!r} will not do for a profile's name. Use up to 40 letters, digits and dashes."
            )
        tables = self._tables()
        table = {
            key.lower().replace("-", "_"): value for key, value in (tables.get(name, {}) | values).items()
        }
        try:
            profile = profiles_from({name: table})[name]
        except ValueError as error:
            raise UserError(f"Nothing was changed: {error}.") from None
        if "allowances" in values:
            for person in profile.allowances:
                self._csi.box.people.named(person)
        plain = msgspec.json.decode(msgspec.json.encode(profile))
        await self._csi.accounts.change(profiles=tables | {name: {key: plain[key] for key in table}})

    def _tables(self) -> dict[str, dict[str, Any]]:
        """From the file, which may have been edited since the CSI started."""
        return {each.lower(): table for each, table in self._csi.box.save_settings({}).profiles.items()}
