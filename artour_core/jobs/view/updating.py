"""Brings one page of the views up to date between their robots' rounds, when a watch has seen it change."""

from contextlib import suppress

from artour_core.jobs.crawler import Bounds, Crawler
from artour_core.jobs.view.reading import read_document
from artour_core.jobs.view.store import Row
from artour_core.jobs.view.views import Views
from artour_core.search.worker import WorkFailed, in_worker
from artour_core.storage.database import StoreError
from wire_protocol.http import FetchError

_BOUNDS = Bounds(pages=1, seconds=60)


async def update_page(views: Views, url: str) -> None:
    """The robot fetches it itself, so a view holds only what a robot may see. A failure waits for the next round."""
    stores = [await views.store(view.id) for view in views.records.all()]
    if not (holding := [store for store in stores if store.index.has(url)]):
        return
    with suppress(FetchError, WorkFailed, StoreError):
        document = await Crawler(views.fetch, views.host.politeness, _BOUNDS).get(url, follow="nothing")
        if document.status == 200:
            page, entry = await in_worker(
                len(document.body), read_document, document, await views.locate(url)
            )
            for store in holding:
                # It keeps its round, so that a round which is under way neither skips it nor drops it.
                if old := store.row(url):
                    await store.save({url: Row(page, round=old.round)}, {url: entry})
