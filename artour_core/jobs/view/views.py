"""What an SSI has of views while it runs."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path

from msgspec.structs import replace

from artour_core.http_cache.cache import Fetcher
from artour_core.jobs.crawler import Bounds, Crawler
from artour_core.jobs.host import Host
from artour_core.jobs.view.conditions import Facts
from artour_core.jobs.view.reading import read_document
from artour_core.jobs.view.records import ViewRecords
from artour_core.jobs.view.scope import Scope
from artour_core.jobs.view.store import Store
from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError, host_of

OPERATOR = -1
"""Owns the robots' jobs. No device has this id."""
_REFERENCE_BOUNDS = Bounds(pages=1, seconds=30)


class Views:
    """Owns this SSI's views: their records, and the index of each, which is opened when first used."""

    def __init__(
        self,
        host: Host,
        folder: Path,
        fetch: Fetcher,
        locate: Callable[[str], Awaitable[Facts]],
        timeout_s: float,
    ) -> None:
        """`fetch` must go past every cache: a copy there may be what a site showed a signed-in user."""
        self.host, self.fetch, self.locate, self.timeout_s = host, fetch, locate, timeout_s
        self.records = ViewRecords(host.db)
        self._folder = folder
        self._stores: dict[str, Store] = {}
        self._lock = asyncio.Lock()

    async def store(self, view_id: str) -> Store:
        async with self._lock:
            if view_id not in self._stores:
                self._stores[view_id] = await Store.open(self._folder / f"{view_id}.db")
            return self._stores[view_id]

    async def keep_only(self, view_ids: set[str]) -> None:
        """Deletes the other views' files."""
        stored = {file.name.partition(".")[0] for file in self._folder.glob("*.db*")}
        for view_id in (stored | self._stores.keys()) - view_ids:
            await self.discard(view_id)

    async def discard(self, view_id: str) -> None:
        """Deletes the view's files. If it is used again, it starts empty."""
        async with self._lock:
            if store := self._stores.pop(view_id, None):
                await store.index.db.close()
            for file in self._folder.glob(f"{view_id}.db*"):
                file.unlink()

    async def close(self) -> None:
        for store in self._stores.values():
            await store.index.db.close()

    async def anchored(self, scope: Scope) -> Scope:
        """With its reference pages' addresses, places and words filled in. Raises FetchError."""
        centres = {
            ball.fact: await self._centre(ball.fact, ball.around)
            for ball in scope.balls()
            if ball.centre is None
        }
        return replace(
            scope,
            **centres,
            any=tuple([await self.anchored(each) for each in scope.any]),
            all=tuple([await self.anchored(each) for each in scope.all]),
        )

    async def _centre(self, fact: str, url: str) -> object:
        facts: Facts | None = await self.locate(url)
        if facts and fact == "words":
            document = await Crawler(self.fetch, self.host.politeness, _REFERENCE_BOUNDS).get(
                url, is_robot=False
            )
            facts = (await asyncio.to_thread(read_document, document, facts))[0].facts
        if centre := getattr(facts, fact, None):
            return centre
        causes = {
            "address": f"The name {host_of(url)} could not be found.",
            "place": f"Where {host_of(url)} stands is not known. Give `place`, or set `places` or `geoip`.",
            "words": f"{url} has no public text to compare other pages with.",
        }
        raise FetchError(FailureKind.HTTP_REQUEST_DENIED, causes[fact], sent=False)
