"""What is saved, by site and by page."""

from dataclasses import dataclass

from artour_core.browsing.sites import site_of
from artour_core.storage.database import Database
from csi.cache.catalog import COUNT_MISSING, LACKS_DATA
from csi.cache.pins import PIN
from csi.filtering import having_words
from csi.queue.entries import PENDING, Entry
from csi.queue.store import Store

_PAGES = f"""
SELECT url, site, title, saved_at,
    coalesce((SELECT max(size) FROM responses WHERE url = page.url), 0) + (
        SELECT coalesce(sum((SELECT max(size) FROM responses WHERE url = embeds.url)), 0)
        FROM embeds WHERE page_url = page.url
    ),
    ({COUNT_MISSING}),
    EXISTS (SELECT 1 FROM url_pins WHERE owner = '{PIN}' AND url = page.url),
    {LACKS_DATA}
FROM (SELECT * FROM pages WHERE {{}} ORDER BY saved_at DESC LIMIT ? OFFSET ?) AS page
ORDER BY saved_at DESC"""
_SITES = """
SELECT site, pages, (SELECT coalesce(sum(size), 0) FROM responses WHERE site = listed.site), saved_at, is_kept
FROM (
    SELECT site, sum(pages) AS pages, max(saved_at) AS saved_at, max(is_kept) AS is_kept FROM (
        SELECT site, count(*) AS pages, max(saved_at) AS saved_at, 0 AS is_kept FROM pages GROUP BY site
        UNION ALL SELECT site, 0, NULL, 1 FROM sites WHERE is_kept
    ) WHERE ?3 IN ('', site) GROUP BY site ORDER BY is_kept DESC, saved_at DESC LIMIT ?1 OFFSET ?2
) AS listed ORDER BY is_kept DESC, saved_at DESC"""


@dataclass
class SavedPage:
    url: str
    site: str
    title: str
    saved_at: float
    size: int
    """With its embeds."""
    missing: int
    """How many embeds that it needs are not saved."""
    is_pinned: bool
    lacks_data: bool
    """Its scripts fill it with data that is not saved, so it would open empty."""
    refresh: str | None = None
    """The state of its last refresh."""
    note: str | None = None

    def __post_init__(self) -> None:
        self.is_pinned = bool(self.is_pinned)
        self.lacks_data = bool(self.lacks_data)


@dataclass
class SavedSite:
    site: str
    pages: int
    size: int
    saved_at: float | None
    is_kept: bool

    def __post_init__(self) -> None:
        self.is_kept = bool(self.is_kept)


@dataclass
class UnsavedPin:
    url: str
    is_waiting: bool
    note: str


async def unsaved_pins(db: Database, store: Store, site: str = "") -> list[UnsavedPin]:
    """The pinned addresses that have not brought a page: not yet, or because fetching them failed."""
    sql = f"""SELECT url FROM url_pins AS pin WHERE owner = '{PIN}'
        AND NOT EXISTS (SELECT 1 FROM responses WHERE url = pin.url AND status < 400)"""
    urls = [url for (url,) in await db.scan(sql) if site in ("", site_of(url))]
    refreshes = {entry.url: entry for entry in store.with_urls("refresh", urls)}
    return [_unsaved_pin(url, refreshes.get(url)) for url in urls]


def _unsaved_pin(url: str, refresh: Entry | None) -> UnsavedPin:
    if refresh and refresh.state in PENDING:
        return UnsavedPin(url, True, refresh.explanation or "It is waiting to be fetched.")
    return UnsavedPin(url, False, (refresh and refresh.explanation) or "No copy of it is saved.")


async def saved_pages(
    db: Database,
    store: Store,
    site: str = "",
    search: str = "",
    pinned: bool = False,
    limit: int = -1,
    offset: int = 0,
) -> list[SavedPage]:
    """Newest first."""
    where, values = _filter(site, search, pinned)
    pages = {row[0]: SavedPage(*row) for row in await db.scan(_PAGES.format(where), *values, limit, offset)}
    for refresh in store.with_urls("refresh", list(pages)):
        page = pages[refresh.url]
        page.refresh = refresh.state
        if not refresh.finished_at or refresh.finished_at >= page.saved_at:
            page.note = refresh.explanation
    return list(pages.values())


async def count_pages(db: Database, site: str, search: str, pinned: bool) -> int:
    where, values = _filter(site, search, pinned)
    return int((await db.scan(f"SELECT count(*) FROM pages WHERE {where}", *values))[0][0])


async def saved_sites(db: Database, site: str = "", limit: int = -1, offset: int = 0) -> list[SavedSite]:
    """Those kept offline first, then the newest."""
    return [SavedSite(*row) for row in await db.scan(_SITES, limit, offset, site)]


def _filter(site: str, search: str, pinned: bool) -> tuple[str, list[str]]:
    conditions = [
        ("site = ?", site),
        ("url IN (SELECT url FROM url_pins WHERE owner = ?)", PIN if pinned else ""),
        *having_words(search),
    ]
    asked = [(sql, value) for sql, value in conditions if value]
    return " AND ".join(sql for sql, _ in asked) or "1", [value for _, value in asked]
