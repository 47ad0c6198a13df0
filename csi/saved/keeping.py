"""What the user can do about saved pages: pin, keep, refresh and delete them."""

import json
from collections.abc import Awaitable, Callable

from artour_core.browsing.redirects import chain_from
from artour_core.browsing.sites import site_of
from artour_core.http_cache.responses import Saved, unpack_headers
from csi.cache.catalog import Catalog
from csi.cache.index import SavedIndex
from csi.cache.pins import PIN, site_owner
from csi.cache.private_cache import PrivateCache, has_password_in
from csi.errors import UserError
from csi.page_forms.wishes import Wishes
from csi.queue.queue import Queue
from csi.queue.store import SITES_WITH_ENTRIES, Store
from csi.saved.erasures import Erasures
from csi.saved.listing import saved_pages
from csi.sign_ins.registry import SignIns
from wire_protocol.http import Request, normal_url

_PINNED = (
    "(SELECT url FROM url_pins UNION SELECT embeds.url FROM embeds JOIN url_pins ON url_pins.url = page_url)"
)
_INDEX_WAIT_S = 5
_CHOSEN = "(SELECT value FROM json_each(?1))"


class Keeping:
    """Decides which saved pages outlast eviction, and takes pages off the disk with all their traces."""

    def __init__(
        self,
        cache: PrivateCache,
        catalog: Catalog,
        index: SavedIndex,
        sign_ins: SignIns,
        store: Store,
        queue: Queue,
        forget_costs: Callable[[str], Awaitable[None]],
        erasures: Erasures,
        wishes: Wishes,
    ) -> None:
        self._wishes = wishes
        self._cache, self._catalog, self._index = cache, catalog, index
        self._sign_ins, self._store, self._queue = sign_ins, store, queue
        self._forget_costs, self._erasures = forget_costs, erasures
        self._db, self._bodies = cache.db, cache.bodies

    async def pin(self, urls: list[str]) -> None:
        """What is missing of them is queued."""
        if any(map(has_password_in, urls)):
            raise UserError("That address holds a password or a card number, which is never stored.")
        chains = [self._redirects_from(url) for url in urls]
        rows = [(PIN, url) for chain in chains for url in chain]
        await self._db.write(("INSERT OR IGNORE INTO url_pins VALUES (?, ?)", list(rows)), durable=True)
        pages = [chain[-1] for chain in chains]
        for url in pages:
            await self._save_shown(url)
        await self._catalog.settle()
        complete = {
            page.url for page in await saved_pages(self._db, self._store, pinned=True) if not page.missing
        }
        await self.refresh([url for url in pages if url not in complete])

    async def unpin(self, urls: list[str]) -> None:
        urls = [url for first in urls for url in self._redirects_from(first)]
        rows = [(PIN, url) for url in urls]
        await self._db.write(("DELETE FROM url_pins WHERE owner = ? AND url = ?", list(rows)), durable=True)
        unsaved = [
            url for url in urls if all(copy.status >= 400 for copy in self._cache.responses.of_url(url))
        ]
        await self.remove([*unsaved, *(saved.url for saved in self._with_embeds(urls) if saved.is_no_store)])

    async def keep(self, site: str) -> None:
        kept = "INSERT INTO sites (site, is_kept) VALUES (?, 1) ON CONFLICT (site) DO UPDATE SET is_kept = 1"
        held = "INSERT OR IGNORE INTO url_pins SELECT ?, url FROM responses WHERE site = ?"
        await self._db.write(
            (kept, (site,)),
            (held, (site_owner(site), site)),
            *self._sign_ins.store.saving_all(site),
            durable=True,
        )
        self._cache.kept_sites.add(site)
        self._cache.hidden_sites.add(site)
        for shown in self._cache.shown_pages(site):
            await self._save_shown(shown.saved.url)

    async def stop_keeping(self, site: str) -> None:
        await self._stop_sparing(site)
        rows = await self._db.scan("SELECT * FROM responses WHERE site = ?", site)
        await self.remove([saved.url for saved in map(Saved.from_row, rows) if saved.is_no_store], site)

    async def refresh(self, urls: list[str], *, are_named: bool = False) -> int:
        """Queues them, each with the fields and under the sign-in that it was fetched with.

        A user who names a page whose last refresh doubted it takes it as it is.
        """
        queue, entries = self._queue, []
        notes = {each.url: each.note for each in self._store.with_urls("refresh", urls * are_named)}
        for url in urls:
            packed = self._db.value("SELECT fields FROM pages WHERE url = ?", url)
            request = (
                Request("GET", url, unpack_headers(packed)) if packed else queue.browser.navigation_to(url)
            )
            author, note = self._author_of(url), notes.get(url, "")
            entries.append(queue.new_entry(request, is_refresh=True, author=author, seen_note=note))
        return len(await queue.add(entries)) if entries else 0

    async def delete(self, urls: list[str]) -> None:
        """With those of their embeds that no other page has."""
        await self._catalog.settle()
        chosen, ours = json.dumps(urls), f"(owner = '{PIN}' OR owner LIKE 'site %')"
        if url := self._db.value(f"SELECT url FROM url_pins WHERE url IN {_CHOSEN} AND NOT {ours}", chosen):
            raise UserError(
                f"{url} belongs to a package. Delete the package instead.",
                on_page="A page of a package cannot be deleted by itself. Edit or delete the package.",
            )
        alone = f"""SELECT url FROM embeds AS own WHERE page_url IN {_CHOSEN}
            AND NOT EXISTS (SELECT 1 FROM embeds WHERE url = own.url AND page_url NOT IN {_CHOSEN})
            AND NOT EXISTS (SELECT 1 FROM pages WHERE url = own.url)"""
        doomed = [*urls, *(url for (url,) in await self._db.scan(alone, chosen))]
        await self._db.write(
            (f"DELETE FROM url_pins WHERE url IN {_CHOSEN} AND {ours}", (json.dumps(doomed),))
        )
        await self.remove(doomed)

    async def forget(self, site: str) -> tuple[int, int]:
        """Returns how many pages went and stayed. Results in the queue and packages stay until they are deleted."""
        await self._catalog.settle()
        counting = "SELECT count(*) FROM pages WHERE site = ?"
        before: int = self._db.value(counting, site)
        pins = [url for (url,) in self._db.rows("SELECT url FROM url_pins WHERE owner = ?", PIN)]
        rows = [(PIN, url) for url in pins if site_of(url) == site]
        await self._db.write(("DELETE FROM url_pins WHERE owner = ? AND url = ?", list(rows)))
        await self._stop_sparing(site)
        urls = {url for (url,) in await self._db.scan("SELECT url FROM responses WHERE site = ?", site)}
        await self.remove([*urls, *(shown.saved.url for shown in self._cache.shown_pages(site))], site)
        await self._sign_ins.store.forget(site)
        await self._forget_costs(site)
        await self._wishes.choose_for_site(site, is_full=False)
        await self._erasures.add(site)
        await self._db.empty_log()
        left: int = self._db.value(counting, site)
        return before - left, left

    async def _stop_sparing(self, site: str) -> None:
        await self._db.write(
            ("UPDATE sites SET is_kept = 0 WHERE site = ?", (site,)),
            ("DELETE FROM url_pins WHERE owner = ?", (site_owner(site),)),
            self._sign_ins.store.tidying(SITES_WITH_ENTRIES),
            durable=True,
        )
        self._cache.kept_sites.discard(site)

    async def remove(self, urls: list[str], site: str = "") -> None:
        """Takes off the disk those that nothing holds, and with `site` the earlier versions of its bodies."""
        sql = f"SELECT value FROM json_each(?1) WHERE value NOT IN {_PINNED}"
        free = [url for (url,) in await self._db.scan(sql, json.dumps(urls))]
        chosen = json.dumps(free)
        names = await self._db.scan(
            f"SELECT name FROM responses WHERE url IN {_CHOSEN} UNION SELECT name FROM bodies WHERE site = ?2",
            chosen,
            site,
        )
        await self._queue.delete([entry.id for entry in self._store.with_urls("refresh", free)])
        columns = {"responses": "url", "pages": "url", "embeds": "page_url"}
        await self._db.write(
            *((f"DELETE FROM {table} WHERE {url} IN {_CHOSEN}", (chosen,)) for table, url in columns.items()),
            durable=True,
        )
        self._cache.forget_shown(free)
        self._cache.hidden_sites.update(map(site_of, free))
        await self._bodies.drop_unused([name for (name,) in names])
        # A site is not forgotten while the index has its words, and a command's process ends with its call.
        await self._index.settle(None if site else _INDEX_WAIT_S)
        await self._db.empty_log()

    async def _save_shown(self, url: str) -> None:
        """A no-store page that is on screen need not be fetched again to be kept."""
        shown, bodies = self._cache.shown(url), self._bodies
        if not shown or shown.method != "GET" or shown.saved.status != 200 or has_password_in(url):
            return
        saved = shown.saved
        if saved.is_no_store and (data := bodies.find(saved.name)) is not None:
            statements = *self._cache.responses.storing(saved), *self._cache.also_storing(saved)
            await bodies.save(bodies.draft(data), site_of(url), *statements)
            self._catalog.add(Request("GET", url, shown.fields), saved)

    def _author_of(self, url: str) -> str | None:
        """None, which means the latest sign-in, if no saved copy has one that can still be used."""
        signed = (saved.sign_in for saved in self._cache.responses.of_url(url) if saved.sign_in)
        return next((each for each in signed if not self._sign_ins.has_ended(site_of(url), each)), None)

    def _with_embeds(self, urls: list[str]) -> list[Saved]:
        pages = [page for url in urls for page in self._cache.responses.of_url(url)]
        return [part for page in pages for part in self._cache.with_embeds(page).values()]

    def _redirects_from(self, url: str) -> list[str]:
        return chain_from(normal_url(url), lambda each: next(iter(self._cache.responses.of_url(each)), None))
