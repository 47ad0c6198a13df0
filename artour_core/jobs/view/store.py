"""One view's database: its text index, and what its robot remembers of each page."""

import asyncio
import json
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import batched
from pathlib import Path

import msgspec
import zstandard
from cachetools import FIFOCache

from artour_core.jobs.view.conditions import Facts, Hops
from artour_core.jobs.view.messages import Found, Page
from artour_core.jobs.view.schema import VIEW_SCHEMA
from artour_core.jobs.view.scope import Region
from artour_core.search.entries import Entry
from artour_core.search.index import TextIndex

_KEPT_WALKS = 16
_REMOVED_AT_ONCE = 250
_DECODER = msgspec.msgpack.Decoder(Page)


@dataclass
class Row:
    page: Page
    lender: str = ""
    is_away: bool = False
    round: int = 0


class Store:
    """Saves what a view's robot reads, and answers questions about its pages and their links."""

    def __init__(self, index: TextIndex) -> None:
        self.index, self._db = index, index.db
        self._walks: FIFOCache[tuple[str, int], dict[str, int]] = FIFOCache(_KEPT_WALKS)

    @classmethod
    async def open(cls, path: Path) -> "Store":
        return cls(await TextIndex.open(path, VIEW_SCHEMA))

    @property
    def size_bytes(self) -> int:
        return int(self._db.value("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"))

    def row(self, url: str) -> Row | None:
        for lender, is_away, its_round, page in self._db.rows(
            "SELECT lender, is_away, round, page FROM pages WHERE url = ?", url
        ):
            return Row(_DECODER.decode(zstandard.decompress(page)), lender, bool(is_away), its_round)
        return None

    async def save(self, rows: dict[str, Row], entries: dict[str, Entry | None]) -> None:
        """All or nothing. An entry of None leaves the index."""
        added = [entry for entry in entries.values() if entry]
        removed = [url for url, entry in entries.items() if not entry]
        values = [
            (url, row.lender, row.is_away, row.round, zstandard.compress(msgspec.msgpack.encode(row.page)))
            for url, row in rows.items()
        ]
        await self.index.change(added, removed, ("REPLACE INTO pages VALUES (?, ?, ?, ?, ?)", [*values]))
        self._walks = FIFOCache(_KEPT_WALKS)

    async def keep_only(self, members: set[str], its_round: int) -> None:
        """Forgets the other entries, and the pages that other rounds read."""
        strays = [url for (url,) in await self._db.scan("SELECT url FROM entries") if url not in members]
        for batch in batched(strays, _REMOVED_AT_ONCE):
            await self.index.change([], batch)
        await self._db.write(("DELETE FROM pages WHERE round != ?", (its_round,)))
        self._walks = FIFOCache(_KEPT_WALKS)

    def lenders(self) -> list[str]:
        """The peers' views that some of this one is searched at."""
        return [lender for (lender,) in self._db.rows("SELECT DISTINCT lender FROM pages WHERE is_away")]

    def is_away(self, url: str) -> bool:
        return bool(self._db.value("SELECT is_away FROM pages WHERE url = ?", url))

    def away_at(self, lender: str, limit: int) -> list[str]:
        sql = "SELECT url FROM pages WHERE is_away AND lender = ? LIMIT ?"
        return [url for (url,) in self._db.rows(sql, lender, limit)]

    def links_of(self, url: str) -> list[Found] | None:
        if (row := self.row(url)) and row.page.moved_to:
            row = self.row(row.page.moved_to)
        if not row or not row.page.stamp:
            return None
        sql = "SELECT url, title FROM entries WHERE url IN (SELECT value FROM json_each(?))"
        titles = {row[0]: row[1] for row in self._db.rows(sql, json.dumps(row.page.links))}
        return [Found(link, titles.get(link, "")[:200]) for link in row.page.links]

    def among(self, urls: Iterable[str], region: Region, hops: Hops) -> set[str]:
        def is_in(url: str) -> bool | None:
            # Often the address is enough to tell, which saves reading the row.
            if (answer := region.has(Facts(url), hops)) is not None:
                return answer
            row = self.row(url)
            return region.has(row.page.facts, hops) if row and row.page.facts else False

        return set(filter(is_in, urls))

    async def hops_from(self, references: dict[str, int]) -> Hops:
        """By the links that this view knows, out to the given distance from each page."""
        # A walk that a save overtakes is kept only in the dictionary that the save has replaced.
        hops, walks = {}, self._walks
        for start, radius in references.items():
            hops[start] = walks[start, radius] = walks.get((start, radius)) or await self._walk(start, radius)
        return hops

    async def _walk(self, start: str, radius: int) -> dict[str, int]:
        hops, level = {start: 0}, [start]
        for depth in range(radius + 1):
            following = []
            # A redirect is no step, so its target joins the level that is being read.
            for at, url in enumerate(level):
                page = row.page if (row := self.row(url)) else Page()
                if page.moved_to and hops.get(page.moved_to, depth + 1) > depth:
                    hops[page.moved_to] = depth
                    level.append(page.moved_to)
                for link in page.links if depth < radius else ():
                    if link not in hops:
                        hops[link] = depth + 1
                        following.append(link)
                if at % 100 == 99:
                    await asyncio.sleep(0)
            level = following
        return hops
