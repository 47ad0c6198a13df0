"""What will work offline, judged by what is on the disk now."""

import json
from dataclasses import dataclass
from typing import Literal

from artour_core.browsing.redirects import ENDLESS, chain_from, target_of
from artour_core.browsing.sites import site_of
from artour_core.http_cache.responses import Saved
from artour_core.storage.database import Database
from csi.cache.private_cache import PrivateCache
from csi.costs.policy import CostPolicy
from csi.packages.records import HELD_URLS, Package
from csi.queue.store import Store
from wire_protocol.http import host_of

_NOT_HERE = "It has not arrived."
_PAGES = """
SELECT own.url, final_url, source, coalesce(title, ''), problem,
    (SELECT max(received_at) FROM responses WHERE url = final_url AND status < 300),
    (SELECT json_group_object(needed, reason) FROM (
        SELECT key AS needed, value AS reason FROM json_each(parts)
        UNION SELECT value, '' FROM json_each(needs) WHERE source != 'crawled'
    ) WHERE NOT EXISTS (SELECT 1 FROM responses WHERE url = needed AND status < 400)),
    (SELECT json_group_array(value) FROM json_each(needs) WHERE source != 'crawled'
        AND EXISTS (SELECT 1 FROM responses WHERE url = value AND status BETWEEN 300 AND 399))
FROM package_pages AS own LEFT JOIN pages ON pages.url = final_url WHERE package_id = ?"""
_STORED = f"""SELECT coalesce(sum(size), 0), coalesce(sum(is_personal), 0) FROM responses
    WHERE status < 400 AND url IN ({HELD_URLS})"""
_WORST_FIRST = ("missing", "partial", "ready")


@dataclass
class PageState:
    url: str
    title: str
    source: str
    state: Literal["ready", "partial", "missing"]
    problem: str
    """Why it is missing, or why it could not be refreshed."""
    missing: dict[str, str]
    """What it needs and lacks, each with the reason."""
    saved_at: float | None


async def page_states(
    cache: PrivateCache, store: Store, policy: CostPolicy, package: Package
) -> list[PageState]:
    """Those that need attention first."""

    def why_not_here(url: str, page_url: str) -> str:
        return policy.why_blocked(host_of(url), site_of(page_url)) or _NOT_HERE

    pages = []
    rows = await cache.db.scan(_PAGES, package.id)
    refreshes = store.with_urls("refresh", [row["url"] for row in rows if row["source"] == "browsed"])
    notes = {entry.url: entry.explanation for entry in refreshes if entry.state != "done"}
    for url, final_url, source, title, crawl_problem, saved_at, lacked, moved in rows:
        problem = crawl_problem or notes.get(url, "")
        if saved_at is None:
            pages.append(
                PageState(
                    url, title, source, "missing", problem or why_not_here(final_url, final_url), {}, None
                )
            )
        else:
            missing = {
                part: reason or why_not_here(part, final_url) for part, reason in json.loads(lacked).items()
            }
            missing |= {
                f"{part}#redirects": ENDLESS for part in json.loads(moved) if _never_ends(cache, part)
            }
            pages.append(
                PageState(url, title, source, "partial" if missing else "ready", problem, missing, saved_at)
            )
    return sorted(pages, key=lambda page: (_WORST_FIRST.index(page.state), not page.problem, page.url))


def _never_ends(cache: PrivateCache, url: str) -> bool:
    """For a page that was recorded or imported. A crawl finds that out by itself."""

    def find(hop: str) -> Saved | None:
        return next(iter(cache.responses.of_url(hop)), None)

    end = find(chain_from(url, find)[-1])
    return bool(end and target_of(end))


async def stored(db: Database, package: Package) -> tuple[int, int]:
    """Its size on the disk, and how many of its files are signed-in copies."""
    size, signed_in = (await db.scan(_STORED, package.owners))[0]
    return size, signed_in
