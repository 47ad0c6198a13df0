"""One round of a view's robot: it walks the scope, and brings the index in step with what it finds.

Each page is stored with the number of the round that read it, so a round that was stopped goes on where it was.

It starts from the `around`, `under` and `starts` pages, or else from the home pages of `hosts`. It fetches only
what `hosts`, `under`, `network` and `km` allow, and passes through pages of the wrong language, type or date. Where
nothing but content, place or network bounds a view, it goes on only from pages that are in it.

A round that finds the index damaged makes it again.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from artour_core.browsing.redirects import MAX_REDIRECTS
from artour_core.browsing.sites import site_of
from artour_core.jobs.crawler import BoundReached, Crawler
from artour_core.jobs.politeness import Forbidden
from artour_core.jobs.view.conditions import Ball, Facts, Links, OnHost, Under
from artour_core.jobs.view.lenders import Lender
from artour_core.jobs.view.messages import Page, is_usable
from artour_core.jobs.view.reading import is_worth_fetching, read_document
from artour_core.jobs.view.records import View
from artour_core.jobs.view.scope import Term
from artour_core.jobs.view.store import Row, Store
from artour_core.jobs.view.views import Views
from artour_core.search.entries import Entry
from artour_core.search.worker import WorkFailed, in_worker
from wire_protocol.failures import status_sentence
from wire_protocol.http import FetchError, Headers, host_of

_BATCH_CHARS = 4_000_000
_SAVE_EVERY_S = 1
_FAILURES_KEPT = 20
_ANYWHERE = ""
"""Stands for the reference page on the walk that counts no links."""

type Step = tuple[str, str]
"""The reference page of a walk, and an address on it."""


class Robot:
    """Crawls a view's scope once, and updates its index."""

    def __init__(self, views: Views, view: View, store: Store, lenders: list[Lender]) -> None:
        self._views, self._view, self._store, self._lenders = views, view, store, lenders
        self._progress, self._region = view.progress, view.region
        self._crawler = Crawler(views.fetch, views.host.politeness, view.plan.bounds)
        self._hops: dict[str, dict[str, int]] = {each: {each: 0} for each in self._region.references}
        self._terms: dict[str, list[tuple[float, Term]]] = defaultdict(list)
        for term in self._region.terms:
            limits = [(each.around, float(each.radius)) for each in term if isinstance(each, Links)]
            for reference, radius in limits or [(_ANYWHERE, float("inf"))]:
                self._terms[reference].append((radius, term))
        if _ANYWHERE in self._terms:
            self._hops[_ANYWHERE] = dict.fromkeys(view.plan.all_starts, 0)
        self._needs_spot = any(isinstance(each, Ball) for term in self._region.terms for each in term)
        self._spots: dict[str, Facts] = {}
        self._found = {url for hops in self._hops.values() for url in hops}
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._members: set[str] = set()
        self._rows: dict[str, Row] = {}
        self._entries: dict[str, Entry | None] = {}
        self._saving = asyncio.Lock()
        self._saved_at, self._unsaved_chars = time.monotonic(), 0
        self._is_full = False

    async def run(self) -> str:
        """Which bound stopped it, if one did. Raises PeerError if a lender is lost."""
        starts = [(reference, url) for reference, hops in self._hops.items() for url in hops]
        await self._crawler.walk(starts, self._visit)
        await self._save()
        # What a round had no time for may still be there.
        if self._is_full or not self._crawler.cut_short:
            await self._store.keep_only(self._members, self._progress.round)
        return self._crawler.cut_short

    async def _visit(self, step: Step) -> Iterable[Step]:
        reference, url = step
        hops = self._hops[reference]
        depth = hops[url]
        for _ in range(MAX_REDIRECTS):
            page = await self._settle(url)
            if not (target := page.moved_to) or hops.get(target, depth + 1) <= depth:
                break
            if not await self._leads_to(reference, target, depth):
                self._note_failure(url, f"It redirects to {target}, which is outside the view.")
                break
            hops[url := target] = depth
            self._found.add(url)
        if not self._goes_on_from(reference, url):
            return []
        steps = []
        for link in page.links:
            if link not in hops and await self._leads_to(reference, link, depth + 1):
                hops.setdefault(link, depth + 1)
                steps.append((reference, link))
                for lender in self._lenders if link not in self._found else ():
                    lender.expect(link)
                self._found.add(link)
        return steps

    def _goes_on_from(self, reference: str, url: str) -> bool:
        """Where only their content bounds it, the walk goes on from members alone, or it would cover the Web."""
        if reference or url in self._members or self._hops[reference][url] == 0:
            return True
        facts = Facts(url)
        fences = (each for _, term in self._terms[reference] for each in term)
        return any(isinstance(each, OnHost | Under) and each.holds(facts, {}) for each in fences)

    async def _leads_to(self, reference: str, url: str, depth: int) -> bool:
        terms = [term for radius, term in self._terms[reference] if depth <= radius]
        if not terms or not is_worth_fetching(url) or not is_usable(url):
            return False
        facts = await self._spot_of(url) if self._needs_spot else Facts(url)
        return any(all(each.needs_page or each.holds(facts, {}) for each in term) for term in terms)

    async def _spot_of(self, url: str) -> Facts:
        if (host := host_of(url)) not in self._spots:
            self._spots[host] = await self._views.locate(url)
        return replace(self._spots[host], url=url)

    async def _settle(self, url: str) -> Page:
        """Reads a page, once in a round, and indexes it if it is in the view as far as is known by now."""
        if url not in self._locks and len(self._locks) >= (limit := self._view.plan.bounds.pages):
            self._is_full = True
            raise self._crawler.stop(f"It stopped at its limit of {limit:,} pages.")
        async with self._locks[url]:
            row, entry = self._row(url), None
            if not row or row.round != self._progress.round:
                row, entry = await self._read(url, row)
            is_member = self._is_in_view(row)
            if is_member and not entry and not self._is_searched_at_lender(row) and not self._has_text(url):
                row, entry = await self._read(url, row, needs_text=True)
                is_member = self._is_in_view(row)
            is_away = is_member and self._is_searched_at_lender(row)
            if is_member:
                self._members.add(url)
            if entry and is_member:
                self._entries[url] = entry
                self._unsaved_chars += len(entry.text)
            elif (entry or is_away or not row.page.facts) and self._has_text(url):
                self._entries[url] = None
            self._rows[url] = Row(row.page, row.lender, is_away, self._progress.round)
        is_due = time.monotonic() - self._saved_at > _SAVE_EVERY_S and not self._saving.locked()
        if is_due or self._unsaved_chars > _BATCH_CHARS:
            await self._save()
        return row.page

    def _row(self, url: str) -> Row | None:
        return self._rows.get(url) or self._store.row(url)

    def _is_in_view(self, row: Row) -> bool:
        return bool(row.page.facts and self._region.has(row.page.facts, self._hops))

    def _has_text(self, url: str) -> bool:
        return bool(self._entries[url]) if url in self._entries else self._store.index.has(url)

    def _is_searched_at_lender(self, row: Row) -> bool:
        return any(lender.id == row.lender and not lender.with_text for lender in self._lenders)

    async def _read(self, url: str, old: Row | None, *, needs_text: bool = False) -> tuple[Row, Entry | None]:
        def stamp_of(each: str) -> str:
            row = self._row(each)
            return row.page.stamp if row and not (needs_text and each == url) else ""

        for lender in self._lenders:
            if (loan := await lender.borrow(url, stamp_of)) and (page := loan.page or (old and old.page)):
                self._progress.borrowed += 1
                entry = loan.entry.cleaned() if loan.entry and lender.with_text and page.facts else None
                return Row(page, lender.id), entry
        return await self._fetch(url, old, Headers(old.page.validators if old and not needs_text else []))

    async def _fetch(self, url: str, old: Row | None, validators: Headers) -> tuple[Row, Entry | None]:
        kept = Row(old.page if old else Page())
        try:
            document = await self._crawler.get(
                url,
                validators,
                is_page=False,
                follow="nothing",
                may_follow=lambda to: site_of(to) == site_of(url),
            )
        except BoundReached:
            raise
        except FetchError as error:
            self._note_failure(url, str(error))
            return Row(Page()) if isinstance(error, Forbidden) else kept, None
        if document.status >= 400:
            self._note_failure(url, status_sentence(document.status))
        # A site that is in trouble has not said that the page is gone.
        if document.status >= 500 or document.status in (304, 408, 429):
            self._progress.unchanged += document.status == 304
            return kept, None
        try:
            page, entry = await in_worker(
                len(document.body), read_document, document, await self._spot_of(url)
            )
        except WorkFailed as error:
            self._note_failure(url, str(error))
            return kept, None
        self._progress.fetched += document.status < 400
        if page.stamp == kept.page.stamp and self._has_text(url) and kept.page.facts:
            kept.page.validators = page.validators
            return kept, None
        return Row(page), entry

    def _note_failure(self, url: str, cause: str) -> None:
        self._progress.failed += 1
        self._progress.failures = [*self._progress.failures, (url, cause)][:_FAILURES_KEPT]

    async def _save(self) -> None:
        async with self._saving:
            rows, entries = dict(self._rows), dict(self._entries)
            self._saved_at, self._unsaved_chars = time.monotonic(), 0
            await self._store.save(rows, entries)
            # What changed meanwhile is still to be saved.
            self._rows = {url: row for url, row in self._rows.items() if rows.get(url) is not row}
            self._entries = {url: e for url, e in self._entries.items() if entries.get(url, False) is not e}
            progress = self._progress
            progress.read, progress.found = len(self._locks), len(self._found)
            progress.pages = len(self._members)
            await self._views.records.set_progress(self._view.id, progress)
