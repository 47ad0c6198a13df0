"""Takes in a form: sends it while the browser waits if it can, and otherwise queues it before answering.

A form that is answered at once never touches the disk. One that is not answered within `STORE_AFTER_S`, or by the time
that the CSI stops, is stored while it goes on, and is erased again if its reply reaches the browser after all. So no
form waits for a link, a site or an earlier form without being in the queue.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from artour_core.browsing.sites import site_of
from artour_core.http_cache.responses import Saved
from artour_core.hypertext.forms.accounts import is_sign_out_url
from artour_core.hypertext.forms.secrets import Secret
from artour_core.runtime.tasks import Tasks
from artour_core.storage.bodies import read_file
from artour_core.storage.database import StoreError
from artour_core.storage.drafts import Draft
from artour_core.storage.spool import Spool, too_large
from csi.cache.catalog import Catalog
from csi.cache.private_cache import PrivateCache
from csi.cache.shown_forms import ShownForms
from csi.costs.policy import CostPolicy
from csi.events import Events
from csi.forms.attempt import Attempt
from csi.forms.clicks import Clicks
from csi.forms.joining import Joining
from csi.forms.seen_records import SeenRecords
from csi.forms.sources import Source, source_of
from csi.forms.visits import Visits
from csi.link.exchanges import is_outage
from csi.link.link import SET_OFFLINE, Link, LinkDown
from csi.link.links import Links
from csi.queue.activity import Flight, Flights
from csi.queue.entries import Entry, HoldReason
from csi.queue.lines import ahead_of
from csi.queue.queue import Queue
from csi.queue.states import Concluded, Event, Held, NotSent, Postponed, apply
from csi.queue.store import Store
from csi.queue.uploads import Uploads
from csi.requests import ClientRequest
from csi.settings import OWN_HOST, CsiSettings
from wire_protocol.failures import FailureKind
from wire_protocol.forms import Verdict
from wire_protocol.http import FetchError, Response, body_of, host_of
from wire_protocol.messages import MAX_UPLOAD_BYTES
from wire_protocol.streams import StreamLost

STORE_AFTER_S = 1
_NOT_KEPT = (
    "No reply came, and it could not be queued. It may have been sent: look at the site before you reload."
)
_ANNOUNCED: dict[HoldReason | None, str] = {
    "upload": "A file is kept to go with its form",
    "repeat": "Already queued once. A second is held until you decide",
}


class SecretNotSent(FetchError):
    """A form could not be sent now, and holds a secret, so it cannot be stored for later."""

    def __init__(self, secret: Secret, kind: FailureKind, text: str, *, sent: bool) -> None:
        super().__init__(kind, text, sent=sent)
        self.secret = secret


class _Form:
    """A submission that is being taken in. It is matched to its page only when that is needed."""

    def __init__(
        self, request: ClientRequest, spool: Spool, examine: Callable[[], Awaitable[Source]]
    ) -> None:
        self.request, self.spool, self._examine = request, spool, examine
        self._source: Source | None = None
        self.unstored = AsyncExitStack()
        """What it holds until it has been answered or stored, which its site's next form waits for."""

    async def source(self) -> Source:
        self._source = self._source or await self._examine()
        return self._source


class Intake:
    """Decides whether a form goes now or waits, and sees that it is in the queue before it waits."""

    def __init__(
        self,
        settings: CsiSettings,
        links: Links,
        new_attempt: Callable[[Spool, Link], Attempt],
        cache: PrivateCache,
        catalog: Catalog,
        shown: ShownForms,
        visits: Visits,
        joining: Joining,
        seen: SeenRecords,
        store: Store,
        queue: Queue,
        uploads: Uploads,
        policy: CostPolicy,
        flights: Flights,
        events: Events,
        tasks: Tasks,
    ) -> None:
        self._settings, self._links, self._new_attempt = settings, links, new_attempt
        self._cache, self._catalog, self._shown = cache, catalog, shown
        self._store, self._queue, self._flights = store, queue, flights
        self._visits, self._joining, self._seen = visits, joining, seen
        self._events, self._tasks = events, tasks
        self._uploads, self._policy = uploads, policy
        self._clicks = Clicks(tasks)
        self._site_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._unstored: set[_Form] = set()
        self._stopping = asyncio.Event()

    def takes(self, request: ClientRequest) -> bool:
        """True for a page's form, a form in a frame of its own site, and a script's write where the user opted in.

        On a kept site, so is a script's upload, which may turn out to belong to a form.
        """
        if request.is_navigation or request.initiator is not None:
            return request.is_navigation
        if request.purpose == "frame":
            return True
        if request.call and request.call.intent != "write":
            return False
        is_upload = (
            request.headers.media_type == "multipart/form-data" and request.site in self._cache.kept_sites
        )
        return is_upload or self._queues_scripts(request.site)

    def _queues_scripts(self, site: str) -> bool:
        return bool(self._cache.db.value("SELECT queues_scripts FROM sites WHERE site = ?", site))

    async def take(self, request: ClientRequest) -> Response | Entry:
        """The origin's reply, or the entry that now holds the form. It carries on if the browser stops waiting."""
        if (request.headers.content_length or 0) > MAX_UPLOAD_BYTES:
            raise too_large()
        spool = await Spool.of(request.body or body_of(), self._cache.db.path.parent)

        def examine() -> Awaitable[Source]:
            return source_of(request, spool.as_file(), self._shown, self._settings.token_names)

        return await self._clicks.share(request, spool, partial(self._take, _Form(request, spool, examine)))

    async def store_all(self) -> None:
        """Stores the forms that are still waiting, before the CSI stops."""
        self._stopping.set()
        while self._unstored:
            await asyncio.sleep(0.01)

    async def may_store(self, request: ClientRequest) -> bool:
        """False for a GET whose address holds a password or a card number."""
        return not (await self._source_of_navigation(request)).secret

    async def queue_navigation(self, request: ClientRequest) -> Entry:
        """Queues a GET, with the page that it came from if a form made it."""
        source = await self._source_of_navigation(request)
        if source.secret:
            raise SecretNotSent(
                source.secret, FailureKind.HTTP_REQUEST_DENIED, "The link is down.", sent=False
            )
        page = await self._snapshot_of(source, request)
        entry = self._queue.new_entry(request, title=source.title, form_url=source.url, typed=source.typed)
        return (await self._queue.add([entry], page))[0]

    async def _source_of_navigation(self, request: ClientRequest) -> Source:
        return await source_of(request, None, self._shown, []) if "?" in request.url else Source(None)

    async def _take(self, form: _Form, abandoned: asyncio.Event) -> Response | Entry:
        request, link = form.request, self._links.to_host(form.request.host)
        async with form.unstored:
            self._unstored.add(form)
            form.unstored.callback(self._unstored.remove, form)
            if request.wants_page:
                # A small form must not overtake a large one. A script keeps its own order.
                await form.unstored.enter_async_context(
                    self._site_locks.setdefault(request.site, asyncio.Lock())
                )
            question = await self._question_about(form, link)
            is_waiting = question or await self._must_wait(form, link)
            outcome = await (
                self._enqueue(form, question) if is_waiting else self._send(form, link, abandoned)
            )
        if request.wants_page:
            self._visits.note_form(request, outcome.details.form_url if isinstance(outcome, Entry) else "")
        elif isinstance(outcome, Response) and outcome.status < 400:
            with suppress(StoreError):
                await self._joining.note_sent_live(request, form.source)
        return outcome

    async def _question_about(self, form: _Form, link: Link) -> Event | None:
        """A form that cannot be stored cannot wait for an answer either."""
        if not self._uploads.may_ask_about(form.spool.size, link) or not await self._may_store(form):
            return None
        if (await form.source()).tie:
            # Its page waits for the site's word on it, and nothing would send it until the form went.
            return None
        upload = await self._uploads.of_request(form.request, form.spool.as_file(), link)
        return self._uploads.question_about(upload, link)

    async def _must_wait(self, form: _Form, link: Link) -> bool:
        request, mode = form.request, self._links.mode_of(link)
        first = self._store.first_in_line(request.site)
        # A script has no use for a receipt, so it goes live in async mode too.
        is_live = (
            mode == "sync" or (mode == "async" and not request.wants_page)
        ) and not self._queue.holds_forms
        is_plain = not request.chosen and not self._visits.behind(request).is_reused
        if is_live and not first and is_plain and not self._joining.may_join(request):
            return False
        source = await form.source()
        if source.secret and mode == "offline":
            raise SecretNotSent(source.secret, FailureKind.DESTINATION_UNAVAILABLE, SET_OFFLINE, sent=False)
        if source.secret or (mode != "offline" and _changes_sign_in(request.url, source, first)):
            return False
        if not self._may_queue(request, source):
            return mode == "offline"
        # A form from the saved page of a sign-in that the browser has lost must go with that sign-in's cookies.
        if not is_live or (request.chosen and _is_from_chosen(request, source)):
            return True
        # These must be checked against a new page, which only the queue does.
        check = self._visits.check_for(request, source)
        if (check and check.page_use == "new") or await self._joining.attachments_for(request.site, source):
            return True
        if self._joining.repeated_by(request, source) or await self._joining.question_about(request, source):
            return True
        new = self._queue.trial_entry(request, subject=source.subject, form_url=source.url)
        return ahead_of(new, self._store.line_of(request.site)) is not None

    async def _may_store(self, form: _Form) -> bool:
        source = await form.source()
        return not source.secret and self._may_queue(form.request, source)

    def _may_queue(self, request: ClientRequest, source: Source) -> bool:
        if source.needs_reply:
            # After status 202 the page would show the file as attached, and its form would go without it.
            return False
        return request.wants_page or bool(source.tie) or self._queues_scripts(request.site)

    async def _send(self, form: _Form, link: Link, abandoned: asyncio.Event) -> Response | Entry:
        attempt = self._new_attempt(form.spool, link)
        sending = self._tasks.start(self._cache.forward(form.request, None, attempt.send), quiet=True)
        async with AsyncExitStack() as in_flight:

            async def store() -> None:
                entry, body, page = await self._prepare(form, errand_id=attempt.errand_id, was_offered=True)
                # The dispatcher leaves the entry alone until this attempt has ended.
                self._flights.add(flight := Flight([entry], sending.cancel))
                in_flight.callback(self._events.publish, "retry")
                in_flight.callback(self._flights.remove, flight)
                await attempt.become(entry, partial(self._queue.add_write, body=body, page=page))

            # A script's slow write, such as a long poll, must not put the site's others in line behind it.
            await _wait_for(sending, self._stopping, STORE_AFTER_S if form.request.wants_page else None)
            if not sending.done() and await self._may_store(form):
                # With no room on the disk, the reply may still come.
                with suppress(StoreError):
                    await store()
            await form.unstored.aclose()
            if attempt.entry:
                await self._wait_while_it_moves(sending, link, abandoned)
            else:
                await asyncio.wait([sending])
            if attempt.entry and (not sending.done() or sending.cancelled()):
                # The user has left, has held or deleted the entry, or has no allowance left.
                # The queue collects any outcome.
                sending.cancel()
                await asyncio.wait([sending])
                return self._store.get(attempt.entry.id) or attempt.entry
            try:
                response = sending.result()
            except FetchError as error:
                return await self._after_failure(form, link, attempt, error, store)
            if attempt.entry:
                with suppress(StoreError):
                    names = await self._queue.drop_answered(attempt.entry)
                    self._tasks.start(self._queue.scrub([attempt.entry], names))
            return response

    async def _wait_while_it_moves(
        self, sending: asyncio.Task[Response], link: Link, abandoned: asyncio.Event
    ) -> None:
        """A spent allowance pauses a stream and leaves the link up, so no error would end the tab's wait."""
        while not (sending.done() or abandoned.is_set() or self._policy.spent_limit(link) == "allowance"):
            await _wait_for(sending, abandoned, STORE_AFTER_S)

    async def _after_failure(
        self,
        form: _Form,
        link: Link,
        attempt: Attempt,
        error: FetchError,
        store: Callable[[], Awaitable[None]],
    ) -> Entry:
        """Queues a form whose attempt has failed. One that its site refused outright is answered with the error."""
        is_cut = isinstance(error, StreamLost) or is_outage(link, error)
        is_in_doubt = attempt.run_id is not None and error.sent
        if not attempt.entry:
            if not is_cut and not error.sent:
                raise error
            if secret := (source := await form.source()).secret:
                raise SecretNotSent(secret, error.kind, str(error), sent=is_in_doubt)
            if not self._may_queue(form.request, source):
                raise LinkDown(str(error)) if is_cut else error
            if not attempt.left_at or not error.sent or (source.tie and not is_in_doubt):
                return await self._enqueue(form)
            try:
                await store()
            except StoreError as full:
                if is_in_doubt:
                    raise FetchError(FailureKind.PROXY_INTERNAL_ERROR, f"{full} {_NOT_KEPT}") from None
                raise
        assert attempt.entry
        event: Event = Postponed() if error.sent else NotSent()
        if is_in_doubt and not isinstance(error, LinkDown | StreamLost):
            note = f"No reply came. {error} Look at the site before you send it again."
            event = Concluded.by(Verdict("unknown", note, sent=True))
        # Left as it is, the entry is offered again, and the SSI then tells its outcome.
        with suppress(StoreError):
            await self._store.report([attempt.entry], event)
            if self._queue.holds_new:
                await self._store.apply([attempt.entry.id], Held("new"))
        return self._store.get(attempt.entry.id) or attempt.entry

    async def _enqueue(self, form: _Form, question: Event | None = None) -> Entry:
        request, source = form.request, await form.source()
        if not self._may_queue(request, source):
            raise LinkDown(SET_OFFLINE)
        attachments = await self._joining.attachments_for(request.site, source)
        if not attachments and (earlier := self._joining.repeated_by(request, source)):
            self._announce(
                "Already delivered" if earlier.state == "done" else "Already queued", request, earlier
            )
            return earlier
        seen = await self._seen.seen_by(request)
        entry, body, page = await self._prepare(form, attachments=attachments, tie=source.tie, seen=seen)
        if earlier := await self._joining.collapse(entry, body, request.call):
            body.discard()
            return earlier
        if alike := await self._joining.question_about(request, source):
            entry = apply(entry, alike, time.time())
        entry = apply(entry, Held("upload"), time.time()) if source.tie else self._queue.as_configured(entry)
        if question and entry.state == "queued":
            entry = apply(entry, question, time.time())
        await self._queue.add_write(entry, body, page)
        await self._joining.let_go_of_uploads(entry, source)
        await self._joining.overtake_autosaves(entry)
        self._announce(_ANNOUNCED.get(entry.hold_reason, "Queued, and not yet sent"), request, entry)
        return entry

    def _announce(self, what: str, request: ClientRequest, entry: Entry) -> None:
        """A page whose script or frame wrote may show nothing of the queue, or an error."""
        if not request.is_navigation:
            self._events.publish(
                "announcement", text=f"{what}: {entry.title or entry.site}. See {OWN_HOST}/HTEP/"
            )

    async def _prepare(self, form: _Form, **details: Any) -> tuple[Entry, Draft, dict[str, Saved]]:
        """A new entry for the form, with its body and its page, none of which is stored yet."""
        source = await form.source()
        page = await self._snapshot_of(source, form.request)
        body = await self._cache.bodies.draft_of(read_file(form.spool.as_file()))
        details.update(body_name=body.name, body_size=body.size, form_url=source.url, subject=source.subject)
        details["typed"] = source.typed
        details["check"] = self._visits.check_for(
            form.request, source, has_files=bool(details.get("attachments"))
        )
        if source.page:
            details["is_page_own"] = form.request.may_have(source.page.saved, is_offline=True)
            if not details["is_page_own"] and host_of(source.url) != form.request.host:
                details["page_author"] = source.page.saved.sign_in
        entry = self._queue.new_entry(form.request, is_refresh=False, title=source.title, **details)
        return entry, body, page

    async def _snapshot_of(self, source: Source, request: ClientRequest) -> dict[str, Saved]:
        """Stores the page that a form came from, and returns it with its embeds."""
        if not source.page:
            return {}
        bodies = self._cache.bodies
        await bodies.save(bodies.draft(source.data), site_of(source.url))
        await self._catalog.settle()
        return self._cache.with_embeds(source.page.saved, request.chosen or request.sign_in)


async def _wait_for(
    task: asyncio.Task[Response], event: asyncio.Event, timeout_s: float | None = None
) -> None:
    """Returns when the task is done or the event is set."""
    waiting = asyncio.create_task(event.wait())
    try:
        await asyncio.wait([task, waiting], timeout=timeout_s, return_when=asyncio.FIRST_COMPLETED)
    finally:
        waiting.cancel()


def _is_from_chosen(request: ClientRequest, source: Source) -> bool:
    return not source.secret and bool(source.page and source.page.saved.sign_in == request.chosen)


def _changes_sign_in(url: str, source: Source, ahead: Entry | None) -> bool:
    """Signing out, and the steps of signing in, cannot wait behind a form that is waiting for them."""
    if not ahead or ahead.state != "needs-sign-in":
        return source.is_sign_in_step
    was_inside = bool(ahead.details.check and ahead.details.check.sign_in.signed_in)
    return source.is_sign_in_step or is_sign_out_url(url) or (was_inside and source.is_outside)
