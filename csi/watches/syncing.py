"""Keeps what the laptop has in step with its watches: the parts of logical resources, and addresses that move."""

import json
from contextlib import suppress

from msgspec.structs import replace

from artour_core.jobs.watch.spec import MAX_PAGES, Spec
from artour_core.storage.database import StoreError
from csi.cache.catalog import Catalog
from csi.cache.pins import PIN
from csi.cache.private_cache import PrivateCache
from csi.errors import UserError
from csi.events import Events
from csi.jobs.jobs import Jobs
from csi.jobs.records import JobRecord
from csi.packages.records import packages_where
from csi.watches.moves import redirect
from csi.watches.notices import WatchNotices

_HELD_HEX = 8


class WatchSync:
    """The loop that changes a watch's spec when its package changes or its page moves."""

    def __init__(
        self, cache: PrivateCache, catalog: Catalog, jobs: Jobs, notices: WatchNotices, events: Events
    ) -> None:
        self._cache, self._catalog, self._jobs = cache, catalog, jobs
        self._notices, self._events = notices, events
        self._db = cache.db
        self.being_placed: set[int] = set()
        """Watches whose user is waiting, and so hears of a refusal at first hand."""

    async def run(self) -> None:
        async for batch in self._events.batches():
            heard = {(event.get("job_kind"), event.get("state")) for event in batch}
            is_unsure = any(event["kind"] in ("subscribed", "overflow") for event in batch)
            with suppress(StoreError):
                if is_unsure or ("watch", "moved") in heard:
                    await self._follow_moves()
                if is_unsure or heard & {("package", "done"), ("package", "deleted")}:
                    await self._follow_packages()
                for event in batch:
                    if (event.get("job_kind"), event.get("state")) == ("watch", "failed"):
                        await self._tell_of_refusal(event["number"])

    def is_pinned(self, url: str) -> bool:
        return bool(self._db.value("SELECT 1 FROM url_pins WHERE owner = ? AND url = ?", PIN, url))

    def pages_of(self, package_id: int) -> list[str]:
        """Those that were saved with the user's cookies are left out, since a watch has none."""
        sql = """SELECT DISTINCT final_url FROM package_pages
            WHERE package_id = ? AND source != 'browsed' AND problem = '' ORDER BY length(final_url), final_url"""
        if not 0 < len(pages := [url for (url,) in self._db.rows(sql, package_id)]) <= MAX_PAGES:
            raise UserError(
                f"A watch follows from 1 to {MAX_PAGES:,} public pages, and that package has {len(pages):,}."
            )
        return pages

    async def held_of(self, pages: list[str]) -> dict[str, str]:
        """So that the SSI sends only those parts that differ from what is here."""
        await self._catalog.settle()
        sql = """SELECT url, name, images FROM responses WHERE url IN (SELECT value FROM json_each(?1)
            UNION SELECT url FROM embeds WHERE page_url IN (SELECT value FROM json_each(?1))) ORDER BY rowid"""
        rows = await self._db.scan(sql, json.dumps(pages))
        return {url: name.hex()[:_HELD_HEX] * (images == "original") for url, name, images in rows}

    async def delete(self, job: JobRecord) -> None:
        await self._jobs.delete(job)
        await self._notices.delete(job.number)

    async def delete_those_of(self, package_id: int) -> None:
        for job in self._jobs.where(
            "number IN (SELECT number FROM watches WHERE package_id = ?)", package_id
        ):
            await self.delete(job)

    async def _tell_of_refusal(self, number: int) -> None:
        if number in self.being_placed:
            return self.being_placed.remove(number)
        for job in self._jobs.where("number = ? AND state = 'failed' AND NOT is_deleted", number):
            await self._notices.tell(job.number, job.name, f"The server has refused its terms. {job.note}")

    async def _follow_packages(self) -> None:
        for number, package_id in self._db.rows(
            "SELECT number, package_id FROM watches WHERE package_id NOT NULL"
        ):
            with suppress(UserError):
                job = self._jobs.get("watch", number)
                if not packages_where(self._db, "id = ?", package_id):
                    await self.delete(job)
                    continue
                spec, pages = job.spec_as(Spec), self.pages_of(package_id)
                if {*pages} != {spec.url, *spec.pages}:
                    url = spec.url if spec.url in pages else pages[0]
                    others, held = [page for page in pages if page != url], await self.held_of(pages)
                    # Its terms may have been changed meanwhile.
                    spec = self._jobs.get("watch", number).spec_as(Spec)
                    await self._jobs.update(job, replace(spec, url=url, pages=others, held=held))

    async def _follow_moves(self) -> None:
        for number, new in self._db.rows("SELECT number, moved_to FROM watches WHERE moved_to != ''"):
            with suppress(UserError):
                old = self._jobs.get("watch", number).spec_as(Spec).url
                if old != new:
                    await redirect(self._cache, old, new)
                    job = self._jobs.get("watch", number)
                    renaming = "UPDATE jobs SET name = ? WHERE number = ? AND name = ?", (new, number, old)
                    await self._jobs.update(job, replace(job.spec_as(Spec), url=new), renaming)
            await self._db.write(
                ("UPDATE watches SET moved_to = '' WHERE number = ? AND moved_to = ?", (number, new))
            )
