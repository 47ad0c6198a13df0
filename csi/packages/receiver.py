"""Takes in what an SSI has gathered for a package."""

import json
from dataclasses import replace

import msgspec

from artour_core.http_cache.responses import Saved
from artour_core.jobs.package.questions import approved_bytes_for
from artour_core.jobs.package.spec import Manifest, Spec
from artour_core.storage.database import Statement
from csi.cache.private_cache import PrivateCache, has_password_in
from csi.events import Events
from csi.jobs.records import JobRecord, Receiver
from csi.packages.records import (
    AS_PAGE,
    NOT_REPLACED,
    Package,
    is_kept_signed_in,
    packages_where,
    question_of,
)
from wire_protocol.http import Headers

_PAGES_PER_EVENT = 20


class PackageReceiver(Receiver):
    entry_path = "/packages/"

    def __init__(self, cache: PrivateCache, events: Events) -> None:
        self._db, self._cache, self._events = cache.db, cache, events
        self._latest: tuple[tuple[int, int], Package] | None = None

    async def take_report(self, job: JobRecord, content: msgspec.Raw) -> list[Statement]:
        if not (package := self._package_of(job)):
            return []
        manifest, owner = msgspec.json.decode(content, type=Manifest), package.owner("crawled")
        rows = [
            {
                "package": package.id,
                "url": url,
                "final_url": [url, *listing.redirects][-1],
                "problem": listing.problem,
                "parts": json.dumps(dict.fromkeys(listing.redirects[:-1], "") | listing.parts),
            }
            for url, listing in manifest.listed.items()
        ]
        gone = [{"package": package.id, "url": url} for url in manifest.gone]
        crawled = "FROM package_pages WHERE package_id = :package AND source = 'crawled'"
        insert = """INSERT INTO package_pages
            SELECT id, :url, 'crawled', :final_url, :problem, :parts FROM packages WHERE id = :package
            ON CONFLICT (package_id, url)
            DO UPDATE SET source = 'crawled', final_url = :final_url, problem = :problem, parts = :parts
            WHERE source != 'browsed'"""
        hold = f"""INSERT INTO url_pins SELECT :owner, url {crawled} UNION SELECT :owner, final_url {crawled}
            UNION SELECT :owner, key FROM (SELECT parts {crawled}), json_each(parts)"""
        return [
            ("UPDATE packages SET link_bytes = ? WHERE id = ?", (manifest.link_bytes, package.id)),
            (f"DELETE {crawled} AND :is_whole", {"package": package.id, "is_whole": manifest.is_whole}),
            (f"DELETE {crawled} AND url = :url", gone),
            (insert, rows),
            ("DELETE FROM url_pins WHERE owner = ?", (owner,)),
            (hold, {"package": package.id, "owner": owner}),
        ]

    async def take_page(self, job: JobRecord, page: Saved, data: bytes | None) -> list[Statement]:
        arrived = """UPDATE packages SET has_arrived = 1
            WHERE job_number = ?1 AND (SELECT done = total FROM jobs WHERE number = ?1)"""
        counting: list[Statement] = [
            ("UPDATE jobs SET done = min(done + 1, total) WHERE number = ?", (job.number,)),
            (arrived, (job.number,)),
        ]
        if has_password_in(page.url) or is_kept_signed_in(self._db, page.url):
            return counting
        if package := self._package_of(job):
            noting = """UPDATE package_pages SET problem = ? WHERE package_id = ? AND url = ?
                AND (problem = '' OR instr(problem, ?))"""
            problem = await self._why_not_taken(job, package, page, data)
            counting.append((noting, (problem, package.id, page.url, NOT_REPLACED)))
            if problem:
                return counting
        # An older copy, of some sign-in or one that suits the browser's request better, would be shown in its place.
        outdated = "DELETE FROM responses WHERE url = ? AND (is_personal OR images = ?) AND ?"
        counting.append((outdated, (page.url, page.images, page.is_good)))
        # It was fetched with no credentials, whatever its headers say.
        return [*counting, *self._cache.responses.storing(replace(page, is_personal=False))]

    def committed(self, job: JobRecord, page: Saved | None) -> None:
        if not page or not (package := self._package_of(job)):
            return
        sql = "SELECT 1 FROM package_pages WHERE package_id = ? AND final_url = ?"
        self._cache.announce_if_saved(
            page, AS_PAGE if self._db.value(sql, package.id, page.url) else Headers()
        )
        if job.done % _PAGES_PER_EVENT == 0:
            self._events.publish("job", job_kind=job.kind, number=job.number, state=job.state)

    def spec_to_go_on(self, job: JobRecord) -> object:
        approved_bytes = approved_bytes_for(question) if (question := question_of(job)) else 0
        return msgspec.structs.replace(job.spec_as(Spec), approved_bytes=approved_bytes)

    def goes_on(self, job: JobRecord) -> bool:
        # A new SSI would send it all again, which only a schedule asks for.
        return job.spec_as(Spec).rules.every_s is not None

    def outlives_entry(self, job: JobRecord) -> bool:
        """The entry of an update stands for one run, and not for the schedule."""
        return super().outlives_entry(job) or (self._has_arrived(job) and self.goes_on(job))

    def deleting(self, job: JobRecord) -> list[Statement]:
        return [("UPDATE packages SET job_number = NULL WHERE job_number = ?", (job.number,))]

    async def _why_not_taken(self, job: JobRecord, package: Package, page: Saved, data: bytes | None) -> str:
        """The SSI guards the package's own copies, but cannot know of one that is kept here for another reason."""
        impostor = await self._cache.impostors.find(page, data, but_for=package.owner("crawled"))
        if not impostor or (self._has_arrived(job) and job.spec_as(Spec).approved_bytes):
            return ""
        return f"It now {impostor.sign}. {NOT_REPLACED}"

    def _has_arrived(self, job: JobRecord) -> bool:
        return bool(self._db.value("SELECT has_arrived FROM packages WHERE job_number = ?", job.number))

    def _package_of(self, job: JobRecord) -> Package | None:
        # A long list of URLs is not worth reading again for every page.
        key = job.number, job.version
        if not self._latest or self._latest[0] != key:
            found = packages_where(self._db, "job_number = ?", job.number)
            self._latest = (key, found[0]) if found else None
        return self._latest[1] if self._latest else None
