"""What can be done to a package."""

import asyncio
import json
from collections.abc import Set

import msgspec

from artour_core.jobs.package.spec import MAX_URLS, Rules, Spec
from artour_core.storage.database import Database, Statement
from csi.cache.catalog import Catalog
from csi.errors import UserError
from csi.events import Events
from csi.jobs.jobs import Jobs, encoded_spec
from csi.jobs.records import JobRecord
from csi.link.links import Links
from csi.packages.records import NOT_REPLACED, Package, Source, held_urls, package_named, packages_where
from csi.saved.keeping import Keeping
from wire_protocol.http import host_of

_MAX_NAME_CHARS = 80


def checked_name(name: str) -> str:
    name = name.strip()
    if not 0 < len(name) <= _MAX_NAME_CHARS or not name.isprintable():
        raise UserError(f"A package needs a name, of at most {_MAX_NAME_CHARS} characters on one line.")
    return name


class Packages:
    """Keeps each package in step with the job that gathers it."""

    def __init__(
        self, db: Database, jobs: Jobs, keeping: Keeping, catalog: Catalog, links: Links, events: Events
    ) -> None:
        self._db, self._jobs, self._keeping = db, jobs, keeping
        self._catalog, self._links, self._events = catalog, links, events
        self._lock = asyncio.Lock()
        """Held from reading a package's addresses or job until they are written."""

    async def named_or_new(self, name: str) -> Package:
        name = checked_name(name)
        sql = """INSERT INTO packages (name, urls, rules) SELECT ?1, '[]', '{}'
            WHERE NOT EXISTS (SELECT 1 FROM packages WHERE name = ?1)"""
        await self._db.write((sql, (name,)), durable=True)
        return package_named(self._db, name)

    def job_of(self, package: Package) -> JobRecord | None:
        return next(iter(self._jobs.where("number = ? AND NOT is_deleted", package.job_number)), None)

    async def add(self, name: str, urls: list[str], rules: Rules) -> None:
        """Adds to the package of this name, if there is one."""
        async with self._lock:
            await self._add(name, urls, rules)

    async def edit(self, name: str, rules: Rules, added: list[str], removed: list[str]) -> None:
        """What only the removed addresses led to leaves the package with the run that this starts."""
        async with self._lock:
            package = package_named(self._db, name)
            own = {*self.pages_from(package, "browsed"), *self.pages_from(package, "imported")}
            if stray := next((url for url in removed if url not in own and url not in package.urls), None):
                raise UserError(
                    f"{stray} is not one of the addresses of {package.name}. "
                    "To leave out a page that a link leads to, exclude it."
                )
            await self._add(name, added, rules, {*removed})

    async def add_signed_in(self, name: str, urls: list[str]) -> None:
        """These go through the queue, as the user's own requests, so no job ever has a cookie."""
        package = await self.named_or_new(name)
        await self._db.write(*package.listing("browsed", *urls), durable=True)
        await self._keeping.refresh(urls)

    async def refresh(self, name: str) -> None:
        async with self._lock:
            package = package_named(self._db, name)
            await self._keeping.refresh(self.pages_from(package, "browsed"))
            # Someone else may have chosen what a file holds, so it is never fetched with the user's cookies.
            await self._add(name, self.pages_from(package, "imported"), package.rules)

    async def set_paused(self, name: str, is_paused: bool) -> None:
        package = package_named(self._db, name)
        if not (job := self.job_of(package)) or (is_paused and not package.rules.every_s):
            raise UserError(f"The package {name!r} has no schedule.")
        await self._jobs.set_paused(job, is_paused)

    async def approve(self, name: str) -> None:
        job = self.job_of(package_named(self._db, name))
        if not job or job.state != "held":
            raise UserError(f"The package {name!r} is not waiting for an answer.")
        await self._jobs.update(job, self._jobs.receivers[job.kind].spec_to_go_on(job))

    async def delete(self, name: str) -> None:
        """Takes off the disk what nothing else holds, except embeds that other saved pages use."""
        async with self._lock:
            package = package_named(self._db, name)
            if job := self.job_of(package):
                await self._jobs.delete(job)
            await self._catalog.settle()
            urls = await held_urls(self._db, package)
            await self._db.write(
                ("DELETE FROM packages WHERE id = ?", (package.id,)),
                ("DELETE FROM url_pins WHERE owner GLOB ?", (package.owners,)),
                durable=True,
            )
        shared = """SELECT url FROM embeds WHERE url IN (SELECT value FROM json_each(?1))
            AND page_url NOT IN (SELECT value FROM json_each(?1))"""
        spared = {url for (url,) in await self._db.scan(shared, json.dumps(urls))}
        await self._keeping.remove([url for url in urls if url not in spared])
        self._events.publish("job", job_kind="package", number=package.job_number, state="deleted")

    def pages_from(self, package: Package, source: Source) -> list[str]:
        sql = "SELECT url FROM package_pages WHERE package_id = ? AND source = ?"
        return [url for (url,) in self._db.rows(sql, package.id, source)]

    async def _add(self, name: str, urls: list[str], rules: Rules, removed: Set[str] = frozenset()) -> None:
        known = packages_where(self._db, "name = ?", name.strip())
        urls = [
            url for url in dict.fromkeys([*(known[0].urls if known else ()), *urls]) if url not in removed
        ]
        if len(urls) > MAX_URLS:
            raise UserError(f"A package starts from at most {MAX_URLS:,} addresses. Split the list.")
        spec = Spec(urls, rules, lacking=await self._lacking(known[0]) if known else [])
        # What is too long for a job must be refused before the package has it.
        encoded_spec(spec)
        package = await self.named_or_new(name)
        row = json.dumps(urls), msgspec.json.encode(rules), package.id
        changing = "UPDATE packages SET urls = ?, rules = ?, link_bytes = 0 WHERE id = ?", row
        await self._db.write(changing, *_taking_out(package, removed, is_last=not urls), durable=True)
        if urls:
            await self._run(package, spec)
        elif job := self.job_of(package):
            await self._jobs.delete(job)

    async def _run(self, package: Package, spec: Spec) -> None:
        if job := self.job_of(package):
            ending_pause = (
                "UPDATE jobs SET is_paused = 0 WHERE number = ? AND ?",
                (job.number, not spec.rules.every_s),
            )
            await self._jobs.update(job, spec, ending_pause)
            return
        await self._jobs.add(
            "package",
            f"Package: {package.name}",
            spec,
            page=f"/packages/{package.id}",
            is_local=all(map(self._links.is_direct, set(map(host_of, spec.urls)))),
            is_standing=True,
            also=lambda number: [("UPDATE packages SET job_number = ? WHERE id = ?", (number, package.id))],
        )

    async def _lacking(self, package: Package) -> list[str]:
        """What the SSI had and is not here, as after damage to the disk. What is on its way is not lacking."""
        job = self.job_of(package)
        if not job or job.state == "partial":
            return []
        sql = """SELECT final_url FROM package_pages WHERE package_id = ?1 AND problem = '' AND source = 'crawled'
            UNION SELECT key FROM package_pages, json_each(parts) WHERE package_id = ?1 AND value = ''
            EXCEPT SELECT url FROM responses
            UNION SELECT final_url FROM package_pages WHERE package_id = ?1 AND instr(problem, ?2)"""
        return [url for (url,) in await self._db.scan(sql, package.id, NOT_REPLACED)]


def _taking_out(package: Package, urls: Set[str], *, is_last: bool) -> list[Statement]:
    """A crawled page that is here stays until the SSI says so, since another page may link to it."""
    pages = "DELETE FROM package_pages WHERE package_id = ? AND url = ? AND (source != 'crawled' OR problem != '')"
    pins = "DELETE FROM url_pins WHERE owner IN (?, ?) AND url = ?"
    return [
        (pages, [(package.id, url) for url in urls]),
        (pins, [(package.owner("browsed"), package.owner("imported"), url) for url in urls]),
        (
            "DELETE FROM package_pages WHERE package_id = ? AND source = 'crawled' AND ?",
            (package.id, is_last),
        ),
        ("DELETE FROM url_pins WHERE owner = ? AND ?", (package.owner("crawled"), is_last)),
    ]
