"""Export and import, so that a package can travel on a memory stick."""

import asyncio
import hashlib
import io
import re
import tempfile
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePath
from typing import Any, BinaryIO, cast

from artour_core.browsing.sites import site_of
from artour_core.http_cache.responses import Saved
from artour_core.storage.bodies import read_file
from artour_core.storage.database import Statement
from csi.cache.private_cache import PrivateCache, has_password_in
from csi.errors import UserError
from csi.packages.archives import writing
from csi.packages.archives.responses import Capture, Revisit, read_responses
from csi.packages.packages import Packages, checked_name
from csi.packages.records import AS_PAGE, Package, held_urls, is_kept_signed_in
from wire_protocol.http import REDIRECTS, Headers, Response, location_of

type OnProgress = Callable[[int, int], None]
"""Is told how much is done, and of how much."""

_SPOOLED_BYTES = 8 * 1024 * 1024
_PAGE_TYPES = ("text/html", "application/xhtml+xml", "application/pdf", "text/plain")


@dataclass
class Imported:
    name: str
    id: int = 0
    pages: int = 0
    files: int = 0
    """With the pages."""
    skipped: list[str] = field(default_factory=list)


async def export(
    cache: PrivateCache,
    package: Package,
    *,
    signed_in: bool,
    on_progress: OnProgress = lambda done, total: None,
) -> AsyncGenerator[bytes]:
    """Its progress is in files. The catalog must have settled."""
    writing.write_info(start := io.BytesIO(), package.name)
    yield start.getvalue()
    urls = await held_urls(cache.db, package)
    for done, url in enumerate(urls, 1):
        copies = [copy for copy in cache.responses.of_url(url) if copy.status < 400]
        copies = [copy for copy in copies if signed_in or not copy.is_personal]
        if copies and (body := await cache.bodies.open_file(copies[0].name)):
            with body, tempfile.TemporaryFile(dir=cache.db.path.parent) as file:
                # On Windows it is a wrapper with the same methods.
                record: BinaryIO = cast(Any, file)
                await asyncio.to_thread(writing.write_response, record, copies[0], body)
                record.flush()
                async for chunk in read_file(record, close=False):
                    yield chunk
        on_progress(done, len(urls))


def name_for(path: str) -> str:
    return re.sub(r"(?i)(\.(warc|wacz|arc|zip))?(\.gz)?$", "", PurePath(path).name, count=1)


async def import_file(
    cache: PrivateCache,
    packages: Packages,
    name: str,
    file: BinaryIO,
    *,
    on_progress: OnProgress = lambda done, total: None,
) -> Imported:
    """Its progress is in bytes."""
    if not (size := file.seek(0, io.SEEK_END)):
        raise UserError("That file is empty.")
    importing = _Import(cache, packages, Imported(checked_name(name)))
    new_file = partial(tempfile.SpooledTemporaryFile, _SPOOLED_BYTES, dir=str(cache.db.path.parent))
    # A cancelled import leaves the generator running in its thread, where it cannot be closed from here.
    records = read_responses(file, cache.bodies.draft, new_file)
    revisits = []
    while (record := await asyncio.to_thread(next, records, None)) is not None:
        on_progress(file.tell(), size)
        if isinstance(record, Capture):
            await importing.take_capture(record)
        elif isinstance(record, Revisit):
            revisits.append(record)
        else:
            importing.result.skipped.append(record)
    for revisit in revisits:
        await importing.take_revisit(revisit)
    if not importing.result.files:
        raise UserError(
            " ".join(["That file gives no page as a WARC, WACZ or ARC file.", *importing.result.skipped[:1]])
        )
    await cache.db.write(durable=True)
    return importing.result


class _Import:
    """Stores one archive's responses in a package, which is made when the first of them comes."""

    def __init__(self, cache: PrivateCache, packages: Packages, result: Imported) -> None:
        self.result = result
        self._cache, self._packages = cache, packages
        self._package: Package | None = None
        self._originals: dict[object, Saved] = {}
        self._urls: set[str] = set()
        self._pages: set[str] = set()

    async def take_capture(self, capture: Capture) -> None:
        """Even a body that is no copy of its own address is stored for now, since a revisit may name it."""
        if has_password_in(capture.saved.url):
            return capture.draft.discard()
        self._originals |= dict.fromkeys(capture.keys, capture.saved)
        statements = await self._keeping(capture.saved) if capture.answers_get else []
        await self._cache.bodies.save(capture.draft, site_of(capture.saved.url), *statements)
        self._announce(capture.saved, statements)

    async def take_revisit(self, revisit: Revisit) -> None:
        if not revisit.answers_get or revisit.saved.status >= 400 or has_password_in(revisit.saved.url):
            return
        named = (self._originals.get(key) for key in revisit.keys)
        original = next(filter(None, named), None) or self._on_board(revisit)
        if original and self._cache.bodies.has(original.name):
            statements = await self._keeping(saved := revisit.with_body_of(original))
            await self._cache.db.write(*statements)
            self._announce(saved, statements)
        else:
            self.result.skipped.append(
                f"The record of {revisit.saved.url} refers to a body that is not in this file. "
                "Import the earlier archive first."
            )

    def _on_board(self, revisit: Revisit) -> Saved | None:
        """A crawl that is repeated refers to the files of the one before, which may have been imported."""
        for copy in self._cache.responses.of_url(revisit.original_url):
            digest, data = revisit.digest, self._cache.bodies.find(copy.name)
            is_same = digest and data is not None and hashlib.new(digest[0], data).digest() == digest[1]
            if not copy.is_personal and (is_same or copy.received_at == revisit.original_at):
                return copy
        return None

    async def _keeping(self, saved: Saved) -> list[Statement]:
        """A copy that is newer than the file's stays."""
        is_loop = location_of(saved.url, Response(saved.status, saved.headers)) == saved.url
        if saved.status not in (200, *REDIRECTS) or is_loop:
            return []
        package = self._package = self._package or await self._packages.named_or_new(self.result.name)
        self._urls.add(saved.url)
        if _is_page(saved):
            self._pages.add(saved.url)
        self.result.id, self.result.pages, self.result.files = package.id, len(self._pages), len(self._urls)
        listing = (
            package.listing("imported", saved.url)
            if _is_page(saved)
            else [package.holding("imported", saved.url)]
        )
        copies = self._cache.responses.of_url(saved.url)
        has_newer = any(copy.is_good and copy.received_at > saved.received_at for copy in copies)
        if has_newer or (not saved.is_personal and is_kept_signed_in(self._cache.db, saved.url)):
            return listing
        return [*self._cache.responses.storing(saved), *listing]

    def _announce(self, saved: Saved, statements: list[Statement]) -> None:
        if statements:
            self._cache.announce_if_saved(saved, AS_PAGE if _is_page(saved) else Headers())


def _is_page(saved: Saved) -> bool:
    return saved.status == 200 and saved.headers.media_type in _PAGE_TYPES
