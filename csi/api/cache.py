"""Calls about saved pages."""

from dataclasses import dataclass

from artour_core.browsing.sites import site_of
from csi.addresses import site_named, web_url
from csi.api.undoable import undoable
from csi.errors import UserError
from csi.interceptor import Csi
from csi.packages.records import packages_where
from csi.queue.entries import PENDING
from csi.saved.listing import SavedPage, SavedSite, UnsavedPin, saved_pages, saved_sites, unsaved_pins
from csi.watches.listing import watches
from wire_protocol.http import normal_url


@dataclass
class Forgotten:
    site: str
    pages: int
    left: int
    """Pages that stay for a package or the queue."""


@dataclass
class Holder:
    """A package that has pages of a site."""

    id: int
    name: str
    pages: int
    other_pages: int


@dataclass
class Remains:
    """What forgetting a site leaves alone."""

    packages: list[Holder]
    results: list[int]
    """The ids of finished entries. A form that was not delivered is not among them."""
    unfinished: list[int]
    watches: list[int]


class CacheApi:
    def __init__(self, csi: Csi) -> None:
        self._csi, self._db, self._keeping = csi, csi.db, csi.keeping

    async def pages(self, site: str = "", search: str = "", pinned: bool = False) -> list[SavedPage]:
        """Newest first. Each word of `search` must be in the title or the address."""
        await self._csi.catalog.settle()
        return await saved_pages(self._db, self._csi.store, site and site_named(site), search, pinned)

    async def sites(self) -> list[SavedSite]:
        await self._csi.catalog.settle()
        return await saved_sites(self._db)

    async def unsaved_pins(self, site: str = "") -> list[UnsavedPin]:
        return await unsaved_pins(self._db, self._csi.store, site and site_named(site))

    async def remains(self, site: str) -> Remains:
        """What `forget` would leave of a site, or has left."""
        site, holders = site_named(site), []
        for package in packages_where(self._db, "1 ORDER BY name"):
            rows = await self._db.scan("SELECT final_url FROM package_pages WHERE package_id = ?", package.id)
            if own := sum(site_of(url) == site for (url,) in rows):
                holders.append(Holder(package.id, package.name, own, len(rows) - own))
        is_over = {
            entry.id: entry.state == "done" or not (entry.is_form or entry.state in PENDING)
            for entry in self._csi.store.of_site(site)
        }
        return Remains(
            holders,
            [each for each in is_over if is_over[each]],
            [each for each in is_over if not is_over[each]],
            [
                watch["id"]
                for watch in await watches(self._db, None, 0)
                if watch["url"].startswith("http") and site_of(watch["url"]) == site
            ],
        )

    async def offers(self) -> list[str]:
        """The sites whose signed-in pages were read and not saved, and that the user has neither kept nor declined."""
        return self._csi.keep_offers.open_sites()

    async def decline(self, site: str) -> None:
        """Stops offering to keep a site."""
        self._csi.keep_offers.decline(site_named(site))

    async def address(self, entry_id: int) -> str:
        """Where a browser that uses this proxy opens an entry's result as it was."""
        return self._csi.snapshots.address(self._csi.queue.get(entry_id))

    async def pin(self, urls: list[str]) -> None:
        """Keeps pages and their embeds from eviction, and queues what is not saved yet."""
        await self._keeping.pin(list(map(_url, urls)))

    @undoable
    async def unpin(self, urls: list[str]) -> None:
        await self._keeping.unpin(self._among("url_pins", urls, "pinned"))

    async def refresh(self, urls: list[str] | None = None, site: str = "") -> int:
        """Queues these pages, or else all of the site's, or else all. Returns how many."""
        await self._csi.catalog.settle()
        if urls is not None:
            return await self._keeping.refresh(self._among("pages", urls, "saved"), are_named=True)
        rows = await self._db.scan("SELECT url FROM pages WHERE ? IN ('', site)", site and site_named(site))
        return await self._keeping.refresh([url for (url,) in rows])

    @undoable
    async def delete(self, urls: list[str]) -> None:
        await self._keeping.delete(self._among("responses", urls, "saved"))

    @undoable
    async def forget(self, site: str) -> Forgotten:
        """Deletes all that is saved of a site, but for results in the queue and packages."""
        site = site_named(site)
        await self._before_erasing(site)
        self._csi.deletions.name(f"What was saved of {site}")
        self._csi.keep_offers.forget(site)
        return Forgotten(site, *await self._keeping.forget(site))

    @undoable
    async def keep(self, site: str, is_kept: bool = True) -> str:
        """Spares a site from eviction, and saves its no-store pages too. Returns the whole site's name."""
        site = site_named(site)
        if not is_kept:
            await self._before_erasing(site)
        await (self._keeping.keep if is_kept else self._keeping.stop_keeping)(site)
        await self._csi.bundles.search()
        return site

    async def _before_erasing(self, site: str) -> None:
        """What was deleted a moment ago may be the site's too."""
        await self._csi.deletions.erase_all()
        if site in self._csi.cache.kept_sites:
            self._csi.deletions.undone_by(f"The pages kept of {site}", "cache.keep", site=site)

    def _among(self, table: str, texts: list[str], adjective: str) -> list[str]:
        urls = list(map(_url, texts))
        for url in urls:
            if not self._db.value(f"SELECT 1 FROM {table} WHERE url = ?", url):
                raise UserError(f"{url} is not {adjective}. `artour cache list` shows what is.")
        return urls


def _url(text: str) -> str:
    return normal_url(web_url(text))
