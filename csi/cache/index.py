"""The index of saved pages. It follows the cache from behind, so browsing never waits for it.

It holds nothing that the cache lacks, so one that is damaged is deleted and made again.

It is SQLite FTS5. Forgetting a site takes its words off the disk at once. After other removals that is done in the
background: in seconds for a small index, and in minutes for a large one.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from itertools import groupby, islice
from pathlib import Path

from artour_core.http_cache.responses import Saved
from artour_core.hypertext.text import text_type_of
from artour_core.runtime.tasks import Tasks
from artour_core.search.entries import Entry, Hit, entry_in
from artour_core.search.index import FAILURES, TextIndex, is_damage
from artour_core.search.question import Question
from artour_core.search.ranking import ranked
from artour_core.search.worker import WorkFailed, in_worker
from artour_core.storage.database import Statement, StoreError
from csi.cache.private_cache import PrivateCache
from csi.cache.schema import SOURCES_SCHEMA

log = logging.getLogger(__name__)

MAX_INDEXED_BYTES = 64 * 1024 * 1024
_LOOK_EVERY_S = 2
_SPARE_HITS = 200
_BATCH = 50
_BATCH_CHARS = 2_000_000
_SCRUB_SHARE = 0.01
"""Of the time. Scrubbing rewrites the whole index, and a full cache evicts something with every new page."""


class SavedIndex:
    """The full-text index of one person's saved pages. It follows the cache in the background."""

    def __init__(self, cache: PrivateCache, path: Path) -> None:
        self._cache, self._db, self._path = cache, cache.db, path
        self._index: TextIndex | None = None
        self._tasks = Tasks()
        self._catching_up: asyncio.Task[None] | None = None
        self._opening = asyncio.Lock()
        self._scrub_at = 0.0

    @property
    def backlog(self) -> int:
        """How many changes to the cache are not in the index yet."""
        return int(self._db.value("SELECT count(*) FROM unindexed"))

    async def run(self) -> None:
        while True:
            await self.catch_up(None)
            if time.monotonic() >= self._scrub_at:
                await self._scrub()
            await asyncio.sleep(_LOOK_EVERY_S)

    async def settle(self, timeout_s: float | None) -> None:
        """Catches up, and takes the words of removed pages off the disk. After `timeout_s` it goes on unawaited."""

        async def work() -> None:
            await self.catch_up(None)
            await self._scrub()

        await asyncio.wait([self._tasks.start(work())], timeout=timeout_s)

    async def catch_up(self, timeout_s: float | None) -> None:
        """Indexes what has changed in the cache. After `timeout_s` it goes on in the background."""
        if not self._catching_up or self._catching_up.done():
            self._catching_up = self._tasks.start(self._catch_up())
        await asyncio.wait([self._catching_up], timeout=timeout_s)

    async def search(
        self, question: Question, limit: int, offset: int, others: Sequence["SavedIndex"] = ()
    ) -> list[Hit]:
        """Searches the saved pages. Of other people's indexes, only the pages of the ship's packages count."""
        try:
            async with AsyncExitStack() as stack:
                indexes = [await stack.enter_async_context(each._opened()) for each in (self, *others)]
                findings = [
                    await each.find(question, offset + limit + _SPARE_HITS * bool(at))
                    for at, each in enumerate(indexes)
                ]
                for other, found in zip(others, findings[1:], strict=True):
                    found.candidates[:] = [
                        each for each in found.candidates if other._cache.is_ships(each.url)
                    ]
                shown = ((at, each.url) for at, each in ranked(findings) if at or self._copy_of(each.url))
                hits = []
                for at, run in groupby(islice(shown, offset, offset + limit), key=lambda pair: pair[0]):
                    hits += await indexes[at].describe([url for _, url in run], question)
                return hits
        except FAILURES as error:
            if is_damage(error):
                raise StoreError(
                    "The search index was damaged, and is being made again. Try again soon."
                ) from None
            raise

    def like(self, url: str, limit: int = 5) -> list[Hit]:
        # The stand-in page that asks must be shown whatever has become of the index.
        with suppress(*FAILURES):
            if self._index:
                return [hit for hit in self._index.like(url, limit) if self._copy_of(hit.url)]
        return []

    async def close(self) -> None:
        await self._tasks.cancel()
        if self._index:
            await self._index.db.close()

    @asynccontextmanager
    async def _opened(self) -> AsyncIterator[TextIndex]:
        index = None
        try:
            async with self._opening:
                index = self._index = self._index or await self._open()
            yield index
        except FAILURES as error:
            if is_damage(error):
                await self._discard(index)
            raise

    async def _open(self) -> TextIndex:
        index = await TextIndex.open(self._path, SOURCES_SCHEMA)
        try:
            if not index.size:
                await self._db.write(
                    ("INSERT INTO unindexed (url) SELECT url FROM responses", ()), durable=True
                )
        except BaseException:
            await index.db.close()
            raise
        return index

    async def _discard(self, index: TextIndex | None) -> None:
        async with self._opening:
            if self._index is not index:
                return
            log.warning("The search index is damaged, so it is being made again.")
            self._index = None
            if index:
                await index.db.close()
            for file in self._path.parent.glob(f"{self._path.name}*"):
                file.unlink()

    def _copy_of(self, url: str) -> Saved | None:
        """A no-store page may be kept for reading, but it is never searched."""
        for saved in self._cache.responses.of_url(url)[:1]:
            is_text = saved.status == 200 and text_type_of(saved.headers.media_type)
            if is_text and saved.size <= MAX_INDEXED_BYTES and not saved.is_no_store:
                return saved
        return None

    async def _catch_up(self) -> None:
        # A full disk stops indexing for now. The list of what is left to do stays.
        with suppress(*FAILURES):
            async with self._opened() as index:
                while rows := self._db.rows(
                    "SELECT serial, url FROM unindexed ORDER BY serial LIMIT ?", _BATCH
                ):
                    await self._follow(index, list({url: None for _, url in rows}))
                    await self._db.write(("DELETE FROM unindexed WHERE serial <= ?", (rows[-1][0],)))

    async def _scrub(self) -> None:
        started_at = time.monotonic()
        with suppress(*FAILURES):
            async with self._opened() as index:
                await index.scrub()
        self._scrub_at = started_at + (time.monotonic() - started_at) / _SCRUB_SHARE

    async def _follow(self, index: TextIndex, urls: list[str]) -> None:
        added, removed, notes = [], [], list[Statement]()
        for url in urls:
            saved = self._copy_of(url)
            if saved and saved.name == index.db.value("SELECT name FROM sources WHERE url = ?", url):
                notes.append(("UPDATE entries SET dated_at = ? WHERE url = ?", (saved.received_at, url)))
            elif saved and (entry := await self._read(saved)):
                added.append(entry)
                notes.append(("INSERT INTO sources VALUES (?, ?)", (url, saved.name)))
            elif index.has(url):
                removed.append(url)
            if sum(len(entry.text) for entry in added) > _BATCH_CHARS:
                await index.change(added, removed, *notes)
                added, removed, notes = [], [], []
        if notes or removed:
            await index.change(added, removed, *notes)

    async def _read(self, saved: Saved) -> Entry | None:
        if not (file := await self._cache.bodies.open_file(saved.name)):
            return None
        with file:
            body = await asyncio.to_thread(file.read)
        try:
            content_type = saved.headers.get("content-type")
            return await in_worker(len(body), entry_in, saved.url, body, content_type, saved.received_at)
        except WorkFailed as error:
            log.warning("A saved page is left out of searches. %s", error)
            return None
