"""One device's errands: accepting them, running them, and keeping their results."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from urllib.parse import urlsplit

from msgspec.structs import replace

from artour_core.browsing.cookies import Cookie, cookie_pairs
from artour_core.storage.bodies import drop_refs
from artour_core.storage.database import StoreError
from ssi.errands.collector import Collector, Oversize
from ssi.errands.quota import ErrandQuota, owner_of
from ssi.errands.results import Result
from ssi.errands.turns import Turns
from ssi.errands.uploads import Uploads
from ssi.forms.delivery import Delivery, conclude, deliver
from ssi.live_forms import LiveForm, LiveForms
from ssi.services import Services
from wire_protocol.errand_ids import moment_in
from wire_protocol.failures import FailureKind
from wire_protocol.forms import Verdict
from wire_protocol.http import FetchError, Headers, Request, host_of
from wire_protocol.messages import Accepted, Errand, Failure, Outcome, Submission, Withdraw
from wire_protocol.streams import Stream
from wire_protocol.transfer import Holdings

MAX_RUNNING = 512
_LOOK_FIRST = "Look at the site before you send it again."
_INTERRUPTED = f"The server sent this, but was interrupted before it had a reply. {_LOOK_FIRST}"
_FORGOTTEN = (
    "This was handed to a server that has since crashed, been restored or been replaced, or under an earlier "
    f"invite, so it may have been sent. {_LOOK_FIRST}"
)
_GONE_BEFORE = f"This was sent before, by a copy of this data or since its backup was made. {_LOOK_FIRST}"
_RESTORED = f"This data was restored or copied, and the form may have been sent since. {_LOOK_FIRST}"
_WITHDRAWN = "Not sent: you took it back."
_UNCHECKED = "It was not checked against its page first, and went exactly as it was made."


class Errands:
    """Runs one device's queued requests, and keeps each result until the device releases it."""

    def __init__(self, services: Services, device_id: int, live_forms: LiveForms) -> None:
        self.turns = Turns()
        self._services, self._device_id, self._live_forms = services, device_id, live_forms
        self._fetchers = services.fetchers_of(device_id)
        self._quota = ErrandQuota(services.db, services.bodies, services.settings.queue_disk_mb, device_id)
        self.uploads = Uploads(services.bodies, device_id, self._quota)
        self._running: dict[bytes, tuple[Result, asyncio.Task[None]]] = {}

    async def accept(self, stream: Stream, errand: Errand, holdings: Holdings) -> Result:
        """The errand's result so far. One that was offered before is never started again."""
        submission, result = errand.submission, self._result_of(errand.id)
        if result is None and len(self._running) >= MAX_RUNNING:
            raise FetchError(
                FailureKind.CONNECTION_LIMIT_REACHED, "The server has too much queued work.", sent=False
            )
        if submission is None:
            if errand.is_urgent:
                self.turns.hurry(errand.id)
            return result or self._start(stream, errand, self._collect)
        live = self._live_forms.get(errand.id)
        if result is None and live and live.sending:
            result = self._start_delivery(stream, errand, submission)
        elif result is None and (verdict := self._journal_verdict(errand.id, submission.run_ids)):
            result = Result([Outcome(0, verdict=verdict)])
        if result:
            stream.send(Accepted(None))
            return result
        await self.uploads.receive(stream, errand, submission, live.spool if live else None, holdings)
        return self._result_of(errand.id) or self._start_delivery(stream, errand, submission)

    async def withdraw(self, asked: Withdraw) -> bool:
        """Whether it is now certain that this id has not reached its origin and never will."""
        if not self._services.records.has_all_marks_of(self._device_id, asked.run_ids):
            return False
        try:
            earlier = await self._services.records.mark(self._device_id, asked.id, "withdrawn")
        except StoreError:
            raise FetchError(
                FailureKind.PROXY_INTERNAL_ERROR, "The server could not write its journal."
            ) from None
        if earlier != "sent":
            self.release(asked.id)
        return earlier != "sent"

    def release(self, errand_id: bytes) -> None:
        if running := self._running.pop(errand_id, None):
            running[1].cancel()
        self._live_forms.release(errand_id)
        self._services.records.release_result(self._device_id, errand_id)
        self._services.db.write_later(drop_refs(owner_of(self._device_id, errand_id)))

    async def stop(self) -> None:
        tasks = [task for _, task in self._running.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def running_ids(self) -> list[bytes]:
        return list(self._running)

    def _journal_verdict(self, errand_id: bytes, run_ids: list[bytes]) -> Verdict | None:
        """None if the journal proves that this id has neither gone nor been withdrawn."""
        mark = self._services.records.mark_of(self._device_id, errand_id)
        is_restored = any(moment_in(run_id) is not None for run_id in run_ids)
        if mark == "sent":
            return Verdict("unknown", _INTERRUPTED if run_ids and not is_restored else _GONE_BEFORE, True)
        if self._services.records.has_gone_before(self._device_id, errand_id):
            return Verdict("unknown", _GONE_BEFORE, sent=True)
        if not self._services.records.has_all_marks_of(self._device_id, run_ids):
            return Verdict("unknown", _RESTORED if is_restored else _FORGOTTEN, sent=True)
        return Verdict("failed", _WITHDRAWN) if mark else None

    def _result_of(self, errand_id: bytes) -> Result | None:
        if errand_id in self._running:
            return self._running[errand_id][0]
        packed = self._services.records.result(self._device_id, errand_id)
        return Result.unpack(packed) if packed else None

    def _start_delivery(self, stream: Stream, errand: Errand, submission: Submission) -> Result:
        live = self._live_forms.get(errand.id)
        delivering = partial(self._conclude, live) if live and live.sending else self._send
        return self._start(stream, errand, partial(self._deliver, partial(delivering, errand, submission)))

    def _start(
        self, stream: Stream, errand: Errand, work: Callable[[Errand, Collector, Result], Awaitable[None]]
    ) -> Result:
        result, owner = Result(), owner_of(self._device_id, errand.id)
        collector = Collector(
            self._services, self._fetchers, errand, result, owner, self._quota, stream.conversation.pace
        )

        async def run() -> None:
            await work(errand, collector, result)
            # What never left is not a result: offering it again tries again.
            if not result.has_never_left:
                await self._save(errand, result.pack())

        def end(task: asyncio.Task[None]) -> None:
            # Not a `finally`, which a task that is cancelled before its first step never reaches.
            collector.close()
            result.finish()
            if self._running.get(errand.id) == (result, task):
                del self._running[errand.id]

        task = self._services.tasks.start(run())
        task.add_done_callback(end)
        self._running[errand.id] = result, task
        return result

    async def _save(self, errand: Errand, packed: bytes) -> None:
        with suppress(StoreError):
            durable = errand.submission is not None
            await self._services.records.save_result(self._device_id, errand.id, packed, durable=durable)

    async def _collect(self, errand: Errand, collector: Collector, result: Result) -> None:
        async with self.turns.fetching(errand):
            await collector.collect_all()

    async def _send(self, errand: Errand, submission: Submission) -> Delivery:
        wanted = errand.wanted[0]
        request = Request(submission.method, wanted.url, wanted.headers)
        fetch = await self._fetchers.fetcher_from(wanted.url)
        send = partial(self._services.send_once, self._device_id, errand.id)
        with await self.uploads.open(errand, submission) as body:
            delivery = await deliver(
                request,
                body,
                submission.check,
                fetch,
                send,
                _page_cookies(errand),
                submission.uploads,
                submission.seen,
            )
        if (verdict := delivery.verdict).sent and not verdict.checked:
            delivery.verdict = replace(verdict, note=f"{verdict.note} {_UNCHECKED}")
        if delivery.verdict.state == "done":
            self.uploads.delete(errand, submission)
        return delivery

    async def _conclude(self, live: LiveForm, errand: Errand, submission: Submission) -> Delivery:
        try:
            reply = await live.response()
        except FetchError as error:
            if not error.sent:
                raise
            verdict = Verdict("unknown", f"No reply came. {error} {_LOOK_FIRST}", True)
            return Delivery(verdict, live.request.url, Headers(), None, [])
        fetch = await self._fetchers.fetcher_from(live.request.url)
        body = live.spool.as_file()
        return await conclude(live.request, reply, submission.check, fetch, body, _page_cookies(errand))

    async def _deliver(
        self,
        delivering: Callable[[], Awaitable[Delivery]],
        errand: Errand,
        collector: Collector,
        result: Result,
    ) -> None:
        try:
            delivery = await delivering()
        except FetchError as error:
            # Delivery raises only before the form itself has gone.
            result.add(Outcome(0, failure=Failure(error.kind, str(error), sent=False)))
            return
        set_cookies = [(url, Headers([("Set-Cookie", line)])) for url, line in delivery.set_cookies]
        outcome = Outcome(0, verdict=delivery.verdict, set_cookies=set_cookies)
        await self._save(errand, result.pack(outcome))
        if delivery.response:
            request = Request("GET", delivery.url, delivery.request_headers)
            with suppress(FetchError, Oversize):
                page = await collector.store_page(request, delivery.response)
                outcome.page_url = page.url
                await self._save(errand, result.pack(outcome))
                await collector.add_embeds(outcome, request, page, Headers())
        result.add(outcome)


def _page_cookies(errand: Errand) -> list[Cookie]:
    """A form's second Wanted is its page, with its cookies. One that the form did not get stays off its path."""
    form, *pages = errand.wanted
    shared = cookie_pairs(form.headers.get("cookie"))
    return [
        Cookie(
            *pair,
            domain=host_of(page.url),
            path="/" if pair in shared or host_of(page.url) != host_of(form.url) else urlsplit(page.url).path,
            secure=page.url.startswith("https:"),
        )
        for page in pages[:1]
        for pair in cookie_pairs(page.headers.get("cookie"))
    ]
