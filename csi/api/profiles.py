"""Calls about link profiles."""

import re
from typing import Any

import msgspec

from csi.errors import UserError
from csi.interceptor import Csi
from csi.profiles import profiles_from


class ProfilesApi:
    def __init__(self, csi: Csi) -> None:
        self._csi = csi

    async def all(self) -> list[dict[str, Any]]:
        return [
            {"name": name, "in_use": name == self._csi.links.profile_name, **msgspec.structs.asdict(profile)}
            for name, profile in profiles_from(self._csi.settings.profiles).items()
        ]

    async def use(self, name: str) -> None:
        await self._csi.accounts.change(profile=name)

    async def set(self, name: str, values: dict[str, Any]) -> None:
        """Changes these values of a profile, or makes a new one."""
        if not re.fullmatch(r"[\w-]{1,40}", name := name.strip().lower()):
            raise UserError(
                f"{name!r} will not do for a profile's name. Use up to 40 letters, digits and dashes."
            )
        # From the file, which may have been edited since the CSI started.
        tables = {each.lower(): table for each, table in self._csi.box.save_settings({}).profiles.items()}
        table = {
            key.lower().replace("-", "_"): value for key, value in (tables.get(name, {}) | values).items()
        }
        try:
            profile = profiles_from({name: table})[name]
        except ValueError as error:
            raise UserError(f"Nothing was changed: {error}.") from None
        await self._csi.accounts.change(
            profiles=tables | {name: {key: getattr(profile, key) for key in table}}
        )
