"""Keeps what the laptop has in step with its watches: the parts of logical resources, and addresses that move."""

import json
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec.structs import replace

from artour_core.browsing.sites import site_of
from artour_core.http_cache.responses import Saved
from artour_core.jobs.watch.spec import MAX_PAGES, Spec
from artour_core.storage.database import Statement, StoreError
from csi.errors import UserError
from csi.jobs.records import JobRecord
from csi.packages.records import packages_where
from csi.queue.entries import Details, Entry
from csi.saved.listing import PIN
from csi.settings import OWN_HOST
from wire_protocol.http import Headers, Request

if TYPE_CHECKING:
    from csi.interceptor import Csi

_HELD_HEX = 8


class Repository:
    def __init__(self, csi: "Csi") -> None:
        self._csi, self._db = csi, csi.db
        self.being_placed: set[int] = set()
        """Watches whose user is waiting, and so hears of a refusal at first hand."""

    async def run(self) -> None:
        async for batch in self._csi.events.batches():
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
        await self._csi.catalog.settle()
        sql = """SELECT url, name, images FROM responses WHERE url IN (SELECT value FROM json_each(?1)
            UNION SELECT url FROM embeds WHERE page_url IN (SELECT value FROM json_each(?1))) ORDER BY rowid"""
        rows = await self._db.scan(sql, json.dumps(pages))
        return {url: name.hex()[:_HELD_HEX] * (images == "original") for url, name, images in rows}

    async def tell(self, job: JobRecord, name: str, text: str) -> None:
        """A watch has one line in the queue, for its latest notice. Deleting the line leaves the watch alone."""
        queue = self._csi.queue
        async with queue.turn:
            if not self._db.value("SELECT 1 FROM watches WHERE number = ?", job.number):
                return
            if lines := self._lines_of(job.number):
                entry = lines[0]
            else:
                entry = Entry("JOB", _page_of(job.number), Details([]))
                entry.id = entry.position = queue.entries.new_id()
            entry.title, entry.note, entry.state = f"Watch: {name}", text, "done"
            entry.is_unread, entry.finished_at = True, time.time()
            await queue.entries.save([entry])

    async def delete(self, job: JobRecord) -> None:
        await self._csi.jobs.delete(job)
        if lines := self._lines_of(job.number):
            await self._csi.queue.delete([line.id for line in lines])

    def _lines_of(self, number: int) -> list[Entry]:
        return self._csi.queue.entries.where("url = ?", _page_of(number))

    async def _tell_of_refusal(self, number: int) -> None:
        if number in self.being_placed:
            return self.being_placed.remove(number)
        for job in self._csi.jobs.where("number = ? AND state = 'failed' AND NOT is_deleted", number):
            await self.tell(job, job.name, f"The server has refused its terms. {job.note}")

    async def _follow_packages(self) -> None:
        for number, package_id in self._db.rows(
            "SELECT number, package_id FROM watches WHERE package_id NOT NULL"
        ):
            with suppress(UserError):
                job = self._csi.jobs.get("watch", number)
                if not packages_where(self._db, "id = ?", package_id):
                    await self.delete(job)
                    continue
                spec, pages = job.spec_as(Spec), self.pages_of(package_id)
                if {*pages} != {spec.url, *spec.pages}:
                    url = spec.url if spec.url in pages else pages[0]
                    others, held = [page for page in pages if page != url], await self.held_of(pages)
                    # Its terms may have been changed meanwhile.
                    spec = self._csi.jobs.get("watch", number).spec_as(Spec)
                    await self._csi.jobs.update(job, replace(spec, url=url, pages=others, held=held))

    async def _follow_moves(self) -> None:
        for number, new in self._db.rows("SELECT number, moved_to FROM watches WHERE moved_to != ''"):
            with suppress(UserError):
                old = self._csi.jobs.get("watch", number).spec_as(Spec).url
                if old != new:
                    await self.redirect(old, new)
                    job = self._csi.jobs.get("watch", number)
                    renaming = "UPDATE jobs SET name = ? WHERE number = ? AND name = ?", (new, number, old)
                    await self._csi.jobs.update(job, replace(job.spec_as(Spec), url=new), renaming)
            await self._db.write(
                ("UPDATE watches SET moved_to = '' WHERE number = ? AND moved_to = ?", (number, new))
            )

    async def redirect(self, old: str, new: str) -> None:
        """Pins and packages follow. The old saved copy gives way only to a new one, and never if it was signed in."""
        responses, draft = self._csi.cache.responses, self._csi.bodies.draft()
        holding = """INSERT OR IGNORE INTO url_pins
            SELECT owner, ?2 FROM url_pins WHERE url = ?1 AND owner NOT LIKE 'site %'"""
        statements: list[Statement] = [(holding, (old, new))]
        copies = responses.of_url(old)
        if copies and not any(copy.is_personal for copy in copies) and responses.of_url(new):
            redirect = Saved.of(Request("GET", old), 301, Headers([("Location", new)]), draft.name, 0)
            statements += [("DELETE FROM responses WHERE url = ?", (old,)), *responses.storing(redirect)]
            statements.append(("DELETE FROM pages WHERE url = ?", (old,)))
        statements.append(("UPDATE package_pages SET final_url = ?2 WHERE final_url = ?1", (old, new)))
        await self._csi.bodies.save(draft, site_of(old), *statements, durable=True)
        for package in packages_where(self._db, "instr(urls, ?)", json.dumps(old)):
            urls = list(dict.fromkeys(new if url == old else url for url in package.urls))
            await self._db.write(
                ("UPDATE packages SET urls = ? WHERE id = ?", (json.dumps(urls), package.id))
            )


def _page_of(number: int) -> str:
    return f"http://{OWN_HOST}/watches/{number}"
