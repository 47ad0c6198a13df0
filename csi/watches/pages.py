"""How a package's other pages have changed. They arrive ahead of the news, which has the text of the first alone."""

import asyncio
from contextlib import suppress

from artour_core.http_cache.responses import Saved
from artour_core.jobs.watch.filter import Unreadable
from artour_core.jobs.watch.reading import read
from artour_core.jobs.watch.spec import Spec
from artour_core.storage.database import Statement
from csi.cache.private_cache import PrivateCache
from csi.difference import Passage, difference
from csi.jobs.records import JobRecord

_PAGES_SHOWN = 20
_OF_WATCH = "FROM watch_replaced_texts WHERE number = ?"


async def keeping_text(cache: PrivateCache, job: JobRecord, old: Saved) -> list[Statement]:
    """Keeps the text of a copy that is about to be replaced, so that a notice can show what changed."""
    if not old.headers.is_html or cache.db.value(f"SELECT count(*) {_OF_WATCH}", job.number) >= _PAGES_SHOWN:
        return []
    spec = job.spec_as(Spec)
    if old.url not in spec.pages or (text := await _text_of(cache, spec, old)) is None:
        return []
    sql = "INSERT OR IGNORE INTO watch_replaced_texts SELECT number, ?, ? FROM watches WHERE number = ?"
    return [(sql, (old.url, text, job.number))]


async def differences(cache: PrivateCache, number: int, spec: Spec) -> tuple[list[Passage], Statement]:
    """Each page's under its URL, and the statement that forgets the texts."""
    passages = []
    for url, old in cache.db.rows(f"SELECT url, text {_OF_WATCH} ORDER BY url", number):
        for copy in cache.responses.of_url(url)[:1]:
            new = await _text_of(cache, spec, copy)
            if new is not None and (found := await asyncio.to_thread(difference, old, new)):
                passages += [[(0, f"{url}\n"), *found[0]], *found[1:]]
    return passages, (f"DELETE {_OF_WATCH}", (number,))


async def _text_of(cache: PrivateCache, spec: Spec, copy: Saved) -> str | None:
    with suppress(Unreadable):
        if copy.status == 200 and (body := cache.bodies.find(copy.name)):
            return (await read(body, copy.headers.get("content-type"), copy.url, spec.terms.filter)).text
    return None
