"""Adds to a package the pages that the user opens while it is recording."""

from contextlib import suppress
from typing import TYPE_CHECKING

from artour_core.browsing.sites import is_navigation, site_of
from artour_core.http_cache import rules
from artour_core.http_cache.responses import Saved
from artour_core.storage.database import Statement, StoreError
from csi.packages.records import Package, packages_where
from csi.private_cache import has_password_in
from wire_protocol.http import REDIRECTS, Request

if TYPE_CHECKING:
    from csi.interceptor import Csi


class Recorder:
    def __init__(self, csi: "Csi") -> None:
        self._csi, self._db = csi, csi.db
        self._sites: set[str] = set()
        """Of the pages recorded. What other tabs fetch meanwhile is left alone."""
        self._package: Package | None = None
        self.reload()
        csi.cache.on_shown.append(self._note)

    def reload(self) -> None:
        self._package = next(iter(packages_where(self._db, "is_recording")), None)
        self._sites.clear()

    async def record_into(self, package: Package | None) -> None:
        sql = "UPDATE packages SET is_recording = id IS ?"
        await self._db.write((sql, (package and package.id,)), durable=True)
        self.reload()

    def _note(self, request: Request, saved: Saved) -> None:
        package, referrer = self._package, request.headers.get("referer")
        if not package or request.method != "GET" or has_password_in(saved.url):
            return
        if is_navigation(request) and saved.status == 200:
            self._sites.add(site_of(saved.url))
            statements = package.listing("browsed", saved.url)
        elif (
            saved.status in (200, *REDIRECTS)
            and referrer.startswith("http")
            and site_of(referrer) in self._sites
        ):
            statements = [package.holding("browsed", saved.url)]
        else:
            return
        self._csi.tasks.start(self._keep(request, saved, statements))

    async def _keep(self, request: Request, saved: Saved, statements: list[Statement]) -> None:
        cache, bodies = self._csi.cache, self._csi.bodies
        with suppress(StoreError):
            if (
                rules.is_no_store(request.headers, saved.headers)
                and (data := bodies.find(saved.name)) is not None
            ):
                await bodies.save(
                    bodies.draft(data), site_of(saved.url), *cache.responses.storing(saved), *statements
                )
                for listener in cache.on_body:
                    listener(request, saved, True)
            else:
                await self._db.write(*statements)
            self._csi.events.publish("package")
