"""Adds to a package the pages that the user opens while it is recording."""

from contextlib import suppress

from artour_core.browsing.sites import site_of
from artour_core.http_cache import rules
from artour_core.http_cache.responses import Saved
from artour_core.runtime.tasks import Tasks
from artour_core.storage.database import Statement, StoreError
from csi.cache.private_cache import PrivateCache, has_password_in
from csi.events import Events
from csi.packages.records import Package, packages_where
from csi.requests import ClientRequest
from wire_protocol.http import REDIRECTS, Request


class Recorder:
    def __init__(self, cache: PrivateCache, events: Events, tasks: Tasks) -> None:
        self._cache, self._events, self._tasks = cache, events, tasks
        self._db = cache.db
        self._sites: set[str] = set()
        """Of the pages recorded. What other tabs fetch meanwhile is left alone."""
        self._package: Package | None = None
        self.reload()
        cache.on_shown.append(self._note)

    def reload(self) -> None:
        self._package = next(iter(packages_where(self._db, "is_recording")), None)
        self._sites.clear()

    async def record_into(self, package: Package | None) -> None:
        sql = "UPDATE packages SET is_recording = id IS ?"
        await self._db.write((sql, (package and package.id,)), durable=True)
        self.reload()

    def _note(self, request: ClientRequest, saved: Saved) -> None:
        package, referrer = self._package, request.headers.get("referer")
        if not package or request.method != "GET" or has_password_in(saved.url):
            return
        if request.is_navigation and saved.status == 200:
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
        self._tasks.start(self._keep(request, saved, statements))

    async def _keep(self, request: Request, saved: Saved, statements: list[Statement]) -> None:
        cache, bodies = self._cache, self._cache.bodies
        with suppress(StoreError):
            if (
                rules.is_no_store(request.headers, saved.headers)
                and (data := bodies.find(saved.name)) is not None
            ):
                await bodies.save(
                    bodies.draft(data), site_of(saved.url), *cache.responses.storing(saved), *statements
                )
                cache.announce(request, saved)
            else:
                await self._db.write(*statements)
            self._events.publish("package")
