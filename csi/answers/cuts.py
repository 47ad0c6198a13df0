"""What becomes of a page or a download that the link breaks off on its way to the browser."""

import asyncio
from contextlib import suppress

from artour_core.runtime.tasks import Tasks
from artour_core.storage.database import StoreError
from csi.events import Events
from csi.forms.intake import Intake
from csi.link.link import Link, LinkDown
from csi.link.pushes import Pushes
from csi.queue.activity import Flight, Flights
from csi.queue.entries import Entry
from csi.rendering import render
from csi.requests import ClientRequest
from wire_protocol.http import Body, ClosingBody, FetchError, Response, close_body
from wire_protocol.streams import StreamLost

# A connection that breaks and is made again within this time goes unnoticed.
_DOWN_S = 3
# A browser drops what it has not yet read of a response that fails.
_READING_S = 0.5


class Cuts:
    """Queues what is cut. A page's tab is told so at once, while a download waits for the link."""

    def __init__(
        self, intake: Intake, pushes: Pushes, flights: Flights, events: Events, tasks: Tasks
    ) -> None:
        self._intake, self._pushes, self._flights = intake, pushes, flights
        self._events, self._tasks = events, tasks

    def watch(self, request: ClientRequest, link: Link, response: Response) -> Body:
        headers = response.headers
        is_shown = request.is_navigation and headers.is_html and not headers.is_attachment
        body = response.body
        if is_shown and "content-encoding" not in headers:
            body = self._telling_the_tab(request, link, body, headers.content_length)
        return self._queued_if_cut(request, link, body)

    def _queued_if_cut(self, request: ClientRequest, link: Link, body: Body) -> Body:
        """Queues what the link broke off for good, or what the user gave up on while it was down."""
        is_whole = is_cut = False

        async def chunks() -> Body:
            nonlocal is_whole, is_cut
            try:
                async for chunk in body:
                    yield chunk
            except StreamLost:
                is_cut = True
                raise
            is_whole = True

        async def clean_up() -> None:
            await close_body(body)
            if not is_whole and (is_cut or link.state == "down"):
                self._tasks.start(self._queue(request))

        return ClosingBody(chunks(), clean_up)

    def _telling_the_tab(self, request: ClientRequest, link: Link, body: Body, size: int | None) -> Body:
        """Once the link is down, the page gets a notice and then fails, so that no cache takes it for whole."""
        reading: asyncio.Future[bytes | None] | None = None
        is_handed_on = False

        async def chunks() -> Body:
            nonlocal reading, is_handed_on
            passed_bytes = 0
            try:
                while True:
                    reading = asyncio.ensure_future(anext(body, None))
                    async with link.outage_timeout(_DOWN_S):
                        await asyncio.wait([reading])
                    if (chunk := reading.result()) is None:
                        return
                    passed_bytes += len(chunk)
                    yield chunk
            except LinkDown:
                assert reading
                if entry := await self._queue(request):
                    is_handed_on = True
                    self._finish_later(entry, reading, body)
                # A stylesheet that is on its way would keep the tab blank.
                self._pushes.give_up_page(request.url)
                notice = render("cut_notice.html", entry=entry)
                if size is None or passed_bytes + len(notice) < size:
                    yield notice
                raise

        async def clean_up() -> None:
            if not is_handed_on:
                await _close(reading, body)

        return ClosingBody(chunks(), clean_up)

    def _finish_later(self, entry: Entry, reading: "asyncio.Future[bytes | None]", body: Body) -> None:
        """Reads the rest into the cache when the link is back. The entry goes after that, and costs only a name."""

        async def read_rest() -> None:
            try:
                with suppress(FetchError):
                    await reading
                    async for _ in body:
                        pass
            finally:
                await _close(reading, body)

        task = self._tasks.start(read_rest())
        if self._flights.progress_of(entry) is None:
            self._flights.add(flight := Flight([entry], task.cancel))
            task.add_done_callback(lambda _: self._flights.remove(flight))
            task.add_done_callback(lambda _: self._events.publish("retry"))

    async def _queue(self, request: ClientRequest) -> Entry | None:
        with suppress(FetchError, StoreError):
            return await self._intake.queue_navigation(request)
        return None


async def _close(reading: "asyncio.Future[bytes | None] | None", body: Body) -> None:
    if reading:
        reading.cancel()
        await asyncio.gather(reading, return_exceptions=True)
    await close_body(body)


def lingering(body: Body) -> Body:
    """Gives the browser time to read what has come of a page, before it learns that the rest will not."""

    async def chunks() -> Body:
        try:
            async for chunk in body:
                yield chunk
        except FetchError:
            await asyncio.sleep(_READING_S)
            raise

    return ClosingBody(chunks(), lambda: close_body(body))
