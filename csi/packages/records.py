"""A package on the laptop, and how it keeps its pages from being evicted."""

from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from artour_core.jobs.crawler import PAGE_ACCEPT
from artour_core.jobs.job import Status
from artour_core.jobs.package.spec import Rules
from artour_core.storage.database import Database, Statement
from csi.cache.pins import package_owner
from csi.errors import UserError
from csi.jobs.records import JobRecord
from wire_protocol.http import Headers

type Source = Literal["crawled", "browsed", "imported"]

AS_PAGE = Headers([("accept", PAGE_ACCEPT), ("upgrade-insecure-requests", "1")])
"""Tells those who listen to the cache that a body is a page, not an embed."""
NOT_REPLACED = "The copy that was already on board was kept."
"""Ends the problem of a page whose new version was not taken. The next refresh brings that again."""
HELD_URLS = """SELECT url FROM url_pins WHERE owner GLOB ?1
    UNION SELECT embeds.url FROM url_pins JOIN embeds ON page_url = url_pins.url WHERE owner GLOB ?1"""


@dataclass(frozen=True)
class Package:
    id: int
    name: str
    urls: list[str]
    rules: Rules
    job_number: int | None
    is_recording: bool

    @property
    def owners(self) -> str:
        """A GLOB pattern for all that it holds."""
        return package_owner(self.id)

    def owner(self, source: Source) -> str:
        return package_owner(self.id, source)

    def holding(self, source: Source, *urls: str) -> Statement:
        sql = "INSERT OR IGNORE INTO url_pins SELECT ?, ? FROM packages WHERE id = ?"
        return sql, [(self.owner(source), url, self.id) for url in urls]

    def listing(self, source: Source, *urls: str) -> list[Statement]:
        """For pages that are not the SSI's to list."""
        sql = """REPLACE INTO package_pages (package_id, url, source, final_url)
            SELECT id, ?2, ?3, ?2 FROM packages WHERE id = ?1"""
        return [(sql, [(self.id, url, source) for url in urls]), self.holding(source, *urls)]


def question_of(job: JobRecord | None) -> Status | None:
    """What the package's job is waiting to have answered, if anything."""
    return Status("held", job.note, job.done, job.total) if job and job.state == "held" else None


def packages_where(db: Database, condition: str, *values: Any) -> list[Package]:
    return [
        Package(
            number,
            name,
            msgspec.json.decode(urls),
            msgspec.json.decode(rules, type=Rules),
            job,
            bool(is_recording),
        )
        for number, name, urls, rules, job, is_recording in db.rows(
            f"SELECT id, name, urls, rules, job_number, is_recording FROM packages WHERE {condition}", *values
        )
    ]


def package_named(db: Database, name: str) -> Package:
    for package in packages_where(db, "name = ?", name.strip()):
        return package
    raise UserError(f"There is no package named {name!r}. `artour package list` shows them.")


async def held_urls(db: Database, package: Package) -> list[str]:
    """Its pages and all that they need."""
    return [url for (url,) in await db.scan(HELD_URLS, package.owners)]


def is_kept_signed_in(db: Database, url: str) -> bool:
    """What a stranger sees must not replace a signed-in copy that the user asked to keep."""
    sql = """SELECT 1 FROM url_pins JOIN responses USING (url)
        WHERE url = ? AND is_personal AND owner NOT GLOB 'package * crawled'"""
    return bool(db.value(sql, url))
