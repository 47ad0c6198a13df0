"""Calls about the ship's packages, which everybody on the box can list, read and search."""

from typing import Any

from csi.crew import Crew
from csi.interceptor import Csi
from csi.packages.readiness import page_states
from csi.packages.records import package_named, packages_where


class ShipApi:
    def __init__(self, csi: Csi, crew: Crew) -> None:
        self._csi, self._crew = csi, crew

    async def mark(self, name: str, on: bool = True) -> None:
        """Makes one of your packages the ship's, or yours alone again. Its signed-in pages always stay your own."""
        package = package_named(self._csi.db, name)
        await self._csi.db.write(
            ("UPDATE packages SET is_ships = ? WHERE id = ?", (on, package.id)), durable=True
        )
        self._csi.box.events.publish("package")

    async def packages(self) -> list[dict[str, Any]]:
        """The ship's packages, whoever keeps them, each with those of its pages that anybody can open."""
        found = []
        for keeper in list(self._crew.members.values()):
            for package in packages_where(keeper.db, "is_ships ORDER BY name"):
                states = await page_states(keeper.cache, keeper.store, keeper.policy, package)
                pages = [
                    {"url": each.url, "title": each.title}
                    for each in states
                    if keeper.cache.is_ships(each.url)
                ]
                found.append({"name": package.name, "kept_by": keeper.person.name, "pages": pages})
        return found
