"""Export and import, so that a package can travel on a memory stick."""

import asyncio
import io
import tempfile
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import BinaryIO

from artour_core.browsing.sites import site_of
from artour_core.http_cache.responses import Saved
from artour_core.storage.bodies import read_file
from artour_core.storage.drafts import Draft
from csi.cache.private_cache import PrivateCache, has_password_in
from csi.errors import UserError
from csi.packages import warc
from csi.packages.packages import Packages, checked_name
from csi.packages.records import AS_PAGE, Package, held_urls, is_kept_signed_in
from wire_protocol.http import REDIRECTS, Headers, Request

type OnProgress = Callable[[int, int], None]
"""Is told how much is done, and of how much."""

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
    warc.write_info(start := io.BytesIO(), package.name)
    yield start.getvalue()
    urls = await held_urls(cache.db, package)
    for done, url in enumerate(urls, 1):
        copies = [copy for copy in cache.responses.of_url(url) if copy.status < 400]
        copies = [copy for copy in copies if signed_in or not copy.is_personal]
        if copies and (body := await cache.bodies.open_file(copies[0].name)):
            with body, tempfile.TemporaryFile(dir=cache.db.path.parent) as record:
                await asyncio.to_thread(warc.write_response, record, copies[0], body)
                record.flush()
                async for chunk in read_file(record, close=False):
                    yield chunk
        on_progress(done, len(urls))


def name_for(path: str) -> str:
    return PurePath(path).name.removesuffix(".gz").removesuffix(".warc")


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
    result, package = Imported(checked_name(name)), None
    # A cancelled import leaves the generator running in its thread, where it cannot be closed from here.
    records = warc.read_responses(file, cache.bodies.draft)
    while (record := await asyncio.to_thread(next, records, None)) is not None:
        on_progress(file.tell(), size)
        if isinstance(record, str):
            result.skipped.append(record)
            continue
        saved, draft = record
        if saved.status not in (200, *REDIRECTS) or has_password_in(saved.url):
            draft.discard()
            continue
        package = package or await packages.named_or_new(name)
        result.pages += await _take(cache, package, saved, draft)
        result.files += 1
    if not package:
        raise UserError(" ".join(["That file gives no page as a WARC file.", *result.skipped[:1]]))
    await cache.db.write(durable=True)
    result.id = package.id
    return result


async def _take(cache: PrivateCache, package: Package, saved: Saved, draft: Draft) -> bool:
    """Whether it is a page. A copy that is newer than the file's stays."""
    is_page = saved.status == 200 and saved.headers.media_type in _PAGE_TYPES
    listing = package.listing("imported", saved.url) if is_page else [package.holding("imported", saved.url)]
    copies = cache.responses.of_url(saved.url)
    has_newer = any(copy.is_good and copy.received_at >= saved.received_at for copy in copies)
    if has_newer or (not saved.is_personal and is_kept_signed_in(cache.db, saved.url)):
        draft.discard()
        await cache.db.write(*listing)
    else:
        await cache.bodies.save(draft, site_of(saved.url), *cache.responses.storing(saved), *listing)
        cache.announce(Request("GET", saved.url, AS_PAGE if is_page else Headers()), saved)
    return is_page
