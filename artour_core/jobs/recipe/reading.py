"""Reads a recipe's pages, each once for each step, and then joins what they gave into rows."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from typing import NamedTuple

from artour_core.http_cache.cache import Fetcher
from artour_core.hypertext.outages import sign_of_absence
from artour_core.jobs.crawler import BoundReached, Crawler
from artour_core.jobs.recipe.messages import Outcome
from artour_core.jobs.recipe.recipe import FIRST, Recipe
from artour_core.jobs.recipe.steps import MAX_TEXT_BYTES, Harvest, Matches, harvest
from artour_core.jobs.way import Document
from artour_core.jobs.workers import MEMORY_GIB, TooHard, get_ready, isolated
from wire_protocol.failures import status_sentence
from wire_protocol.http import FetchError

log = logging.getLogger(__name__)

_FAILURES_LISTED = 5
_MAX_JOINS = 1_000_000
_TIMEOUT_S = 30
_TOO_HARD = f"Its queries took over {_TIMEOUT_S} seconds or {MEMORY_GIB} GiB of memory."


class Visit(NamedTuple):
    url: str
    step: str
    fetch: Fetcher | None
    """That of the start which led here, so that a public page gets no rights from a private one."""


class Found(NamedTuple):
    cells: list[str]
    fetch: Fetcher | None


class _Full(Exception):
    pass


class Reading:
    """One pass over a recipe's pages. It also notes what each query matched and which pages failed."""

    def __init__(self, recipe: Recipe, crawler: Crawler, fetchers: dict[str, Fetcher]) -> None:
        """With no `fetchers`, the crawler is reading saved copies."""
        self.matches: dict[str, Matches] = {}
        """By the query's key in the file."""
        self.failures: dict[str, str] = {}
        self.read_count = 0
        self.has_reached_a_site = False
        self.cut_short = ""
        self._recipe, self._crawler, self._fetchers = recipe, crawler, fetchers
        self._start_urls = {url for url, _ in recipe.starts}
        self._harvests: dict[Visit, Harvest] = {}
        self._landed: dict[Visit, str] = {}
        """Where each visit's redirects ended."""
        self._lock = asyncio.Lock()
        """One page is worked on at a time, so that this run cannot keep others out."""
        self._deadline = time.monotonic() + recipe.limits.seconds
        self._text_bytes = self._joins = 0
        get_ready(harvest)

    async def rows(self, on_page: Callable[[], Awaitable[None]] | None = None) -> list[Found]:
        """In the order of the pages' own links, however the fetches were timed."""

        async def visit(each: Visit) -> list[Visit]:
            onward = await self._visit(each)
            if on_page:
                await on_page()
            return onward

        starts = [(Visit(url, FIRST, self._fetchers.get(url)), cells) for url, cells in self._recipe.starts]
        await self._crawler.walk([start for start, _ in starts], visit)
        self.cut_short = self._crawler.cut_short
        return await asyncio.to_thread(self._joined, starts)

    async def get(self, url: str, fetch: Fetcher | None, *, is_page: bool = True) -> Document | None:
        """None if it failed, which is noted. Raises BoundReached."""
        try:
            is_robot = url not in self._start_urls
            document = await self._crawler.get(url, is_robot=is_robot, is_page=is_page, fetch=fetch)
        except BoundReached:
            raise
        except FetchError as error:
            # Looking for a saved copy that is not there costs nothing.
            if is_page and not self._fetchers:
                self._crawler.pages -= 1
            self.failures[url] = str(error)
            return None
        self.has_reached_a_site = True
        if document.status >= 300:
            self.failures[url] = status_sentence(document.status)
            return None
        return document

    def outcome(self) -> Outcome:
        return Outcome(
            self.read_count,
            sorted(self.failures.items())[:_FAILURES_LISTED],
            len(self.failures),
            # A last page has no next one.
            sorted(key for key, found in self.matches.items() if not found.count and not _is_next(key)),
            self.cut_short,
        )

    async def _visit(self, visit: Visit) -> list[Visit]:
        if not (document := await self.get(visit.url, visit.fetch)):
            return []
        step, page = self._recipe.steps[visit.step], (document.url, document.body, document.content_type)
        try:
            async with asyncio.timeout(self._deadline - time.monotonic()), self._lock:
                taken = await isolated(harvest, step, *page, timeout_s=_TIMEOUT_S)
        except TimeoutError:
            raise self._stop(f"{self._recipe.limits.seconds:g} seconds") from None
        except (TooHard, ValueError, RecursionError) as error:
            self.failures[visit.url] = _TOO_HARD if isinstance(error, TooHard) else str(error)[:300]
            return []
        except Exception:
            # One page that trips a parser must not cost the other rows, or end a schedule.
            log.exception("A recipe's page could not be read")
            self.failures[visit.url] = "artour failed to read it. The server's log has the details."
            return []
        if not taken.entries and (
            sign := await asyncio.to_thread(sign_of_absence, visit.url, document.reply)
        ):
            self.failures[visit.url] = f"It {sign}."
            return []
        self.read_count += 1
        self._harvests[visit], self._landed[visit] = taken, document.url
        for key, found in taken.matches.items():
            full_key = f"steps.{visit.step}.{key}" if visit.step else key
            self.matches.setdefault(full_key, Matches()).add(found.count, found.samples)
        self._text_bytes += taken.size
        if self._text_bytes > 4 * MAX_TEXT_BYTES:
            raise self._stop(f"{4 * MAX_TEXT_BYTES // 10**6} MB of text and links")
        onward = [(url, name) for entry in taken.entries for name in entry.links for url in entry.links[name]]
        return [Visit(*each, visit.fetch) for each in (*onward, *((url, visit.step) for url in taken.next))]

    def _stop(self, limit: str) -> BoundReached:
        return self._crawler.stop(f"It stopped at its limit of {limit}.")

    def _joined(self, starts: list[tuple[Visit, dict[str, str]]]) -> list[Found]:
        rows: list[Found] = []
        size, limit = 0, self._recipe.limits.rows
        read: dict[tuple[str, ...], set[str]] = {}
        try:
            for start, inherited in starts:
                for cells in self._rows_from(
                    [start], inherited, read.setdefault((*inherited.values(),), set())
                ):
                    row = [cells.get(name, "") for name in self._recipe.columns]
                    size += sum(map(len, row)) + 3 * len(row)
                    if len(rows) == limit or size > MAX_TEXT_BYTES:
                        raise _Full
                    rows.append(Found(row, start.fetch))
        except _Full:
            reason = f"its limit of {limit:,}" if len(rows) == limit else "as much as one result can hold"
            self.cut_short = f"{self.cut_short} It found more rows than {reason}.".strip()
        return rows

    def _rows_from(
        self, visits: list[Visit], inherited: dict[str, str], read: set[str]
    ) -> Iterator[dict[str, str]]:
        waiting = visits[::-1]
        while waiting:
            visit = waiting.pop()
            self._count_join()
            if visit not in self._harvests or self._landed[visit] in read:
                continue
            read.add(self._landed[visit])
            taken = self._harvests[visit]
            waiting += (visit._replace(url=url) for url in reversed(taken.next))
            for entry in taken.entries:
                self._count_join()
                cells = inherited | entry.cells
                if not any(entry.links.values()):
                    yield cells
                for step, urls in entry.links.items():
                    onward = [Visit(url, step, visit.fetch) for url in urls]
                    rows = self._rows_from(onward, cells, set())
                    if first := next(rows, None):
                        yield first
                        yield from rows
                    elif urls and any(entry.cells.values()) and not self._recipe.every_s:
                        # What was found stays, though its links gave nothing. A schedule waits for the whole row.
                        yield cells

    def _count_join(self) -> None:
        self._joins += 1
        if self._joins > _MAX_JOINS:
            raise _Full


def _is_next(key: str) -> bool:
    return key == "next" or (key.startswith("steps.") and key.split(".")[2:] == ["next"])
