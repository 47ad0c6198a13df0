"""Takes in a form: sends it while the browser waits if it can, and otherwise queues it before answering."""

import asyncio
import hashlib
import secrets
import time
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from weakref import WeakValueDictionary

from artour_core.browsing.sites import site_of
from artour_core.http_cache.responses import Saved
from artour_core.hypertext.forms.accounts import is_sign_out_url
from artour_core.runtime.tasks import Tasks
from artour_core.storage.bodies import read_file
from artour_core.storage.database import StoreError
from artour_core.storage.spool import Spool, too_large
from csi.forms.shown import ShownForms
from csi.forms.sources import Source, source_of
from csi.link.exchanges import is_outage
from csi.link.link import Link, LinkDown
from csi.link.links import Links
from csi.live import Live
from csi.private_cache import PrivateCache
from csi.queue.entries import Entry, keeping_page
from csi.queue.queue import Queue
from csi.settings import CsiSettings
from wire_protocol.failures import FailureKind
from wire_protocol.forms import Verdict
from wire_protocol.http import FetchError, Request, Response, body_of, close_body
from wire_protocol.messages import MAX_UPLOAD_BYTES
from wire_protocol.streams import StreamLost

DOUBLE_CLICK_S = 1
_CANCELLING_S = 0.5
# Holding back a body's end costs a packet, and a short body is not on its way for long.
_SHORT_BODY_BYTES = 16 * 1024
_NOT_KEPT = (
    "No reply came, and it could not be queued. It may have been sent: look at the site before you reload."
)


class PasswordNotSent(FetchError):
    """It could not be sent now, and cannot be stored for later."""


@dataclass
class _Attempt:
    """A form that is sent while the browser waits."""

    form_id: bytes = field(default_factory=lambda: secrets.token_bytes(8))
    left_at: float = 0
    run_ids: list[bytes] = field(default_factory=list)
    """The run of the SSI that was given all of it, if any was."""
    failure: str = ""
    """How the origin failed, unless it was the link that did."""


@dataclass
class _Click:
    taking: asyncio.Task[Response | Entry]
    is_awaited: bool = True
    is_collected: bool = False


class Intake:
    def __init__(
        self, settings: CsiSettings, links: Links, live: Live, cache: PrivateCache, queue: Queue, tasks: Tasks
    ) -> None:
        self._settings, self._links, self._live = settings, links, live
        self._cache, self._queue, self._tasks = cache, queue, tasks
        self.shown = ShownForms(cache)
        self._clicks: dict[bytes, _Click] = {}
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def take(self, request: Request) -> Response | Entry:
        """The origin's reply, or the entry that now holds the form. Carries on if the browser stops waiting."""
        if (request.headers.content_length or 0) > MAX_UPLOAD_BYTES:
            raise too_large()
        spool = await Spool.of(request.body or body_of(), self._cache.db.path.parent)
        key = await asyncio.to_thread(_fingerprint, request, spool)
        # A script that writes the same thing twice means it twice.
        is_clicked = request.headers.get("accept").startswith("text/html")
        if not (click := await self._earlier_click(key) if is_clicked else None):
            click = self._clicks[key] = _Click(
                self._tasks.start(self._take_in_turn(request, spool, is_clicked), quiet=True)
            )
            self._tasks.start(self._expire(key, click))
        click.is_awaited = True
        try:
            outcome = await asyncio.shield(click.taking)
        except Exception:
            click.is_collected = True
            raise
        finally:
            click.is_awaited = False
        click.is_collected = isinstance(outcome, Response)
        return outcome

    async def queue_navigation(self, request: Request) -> Entry:
        """Queues a GET, with the page that it came from if a form made it."""
        source = await self.source_of_navigation(request)
        if source.has_password:
            raise PasswordNotSent(FailureKind.HTTP_REQUEST_DENIED, "The link is down.", sent=False)
        entry = self._queue.new_entry(request)
        if source.page and self._queue.holds_forms:
            entry.state = "held"
        return (await self._queue.add([entry], await self._snapshot(entry, source)))[0]

    async def source_of_navigation(self, request: Request) -> Source:
        return await source_of(request, None, self.shown, []) if "?" in request.url else Source(False)

    async def _earlier_click(self, key: bytes) -> _Click | None:
        """A second click cancels the first one's wait. Two that stay awaited come from two tabs."""
        deadline = time.monotonic() + _CANCELLING_S
        while (click := self._clicks.get(key)) and click.is_awaited:
            if time.monotonic() > deadline:
                return None
            await asyncio.sleep(0.01)
        return click if click and not click.is_collected else None

    async def _expire(self, key: bytes, click: _Click) -> None:
        await asyncio.wait([click.taking])
        await asyncio.sleep(DOUBLE_CLICK_S)
        if self._clicks.get(key) is click:
            del self._clicks[key]
        if not click.is_collected and not click.taking.exception():
            outcome = click.taking.result()
            await close_body(outcome.body if isinstance(outcome, Response) else None)

    async def _take_in_turn(self, request: Request, spool: Spool, is_clicked: bool) -> Response | Entry:
        """A small form must not overtake a large one that is still going out. A script keeps its own order."""
        turn = self._turns.setdefault(site_of(request.url), asyncio.Lock())
        async with turn if is_clicked else nullcontext():
            return await self._take(request, spool)

    async def _take(self, request: Request, spool: Spool) -> Response | Entry:
        link, source = self._links.to(request.url), None
        ahead = self._queue.entries.first_in_line(site_of(request.url))
        mode = self._links.mode_of(link)
        if ahead or mode != "sync" or self._queue.holds_forms:
            source = await self._source_of(request, spool)
            is_urgent = mode != "offline" and _changes_sign_in(request, source, ahead)
            if not source.has_password and not is_urgent:
                return await self._enqueue(request, spool, source)
            if mode == "offline":
                raise PasswordNotSent(
                    FailureKind.DESTINATION_UNAVAILABLE, "artour is set to stay offline.", sent=False
                )
        attempt = _Attempt()
        try:
            return await self._cache.forward(request, None, partial(self._send, spool, link, attempt))
        except FetchError as error:
            is_link = isinstance(error, StreamLost) or is_outage(link, error)
            if not is_link and not error.sent:
                raise
            source = source or await self._source_of(request, spool)
            is_in_doubt = bool(attempt.run_ids) and error.sent
            if source.has_password:
                raise PasswordNotSent(error.kind, str(error), sent=is_in_doubt) from None
            if is_in_doubt and not isinstance(error, LinkDown | StreamLost):
                attempt.failure = str(error)
            has_left = bool(attempt.left_at) and error.sent
        try:
            return await self._enqueue(request, spool, source, attempt if has_left else None)
        except StoreError as error:
            if is_in_doubt:
                raise FetchError(FailureKind.PROXY_INTERNAL_ERROR, f"{error} {_NOT_KEPT}") from None
            raise

    async def _send(self, spool: Spool, link: Link, attempt: _Attempt, request: Request) -> Response:
        async def note_run() -> None:
            attempt.run_ids.append(link.run_id)

        await link.ready()
        attempt.left_at = time.time()
        outgoing = replace(request, body=read_file(spool.as_file()) if spool.size else None)
        if spool.size > _SHORT_BODY_BYTES:
            return await self._live.send(outgoing, link, attempt.form_id, note_run)
        await note_run()
        return await self._live.send(outgoing, link, attempt.form_id)

    async def _source_of(self, request: Request, spool: Spool) -> Source:
        return await source_of(request, spool.as_file(), self.shown, self._settings.token_names)

    async def _enqueue(
        self, request: Request, spool: Spool, source: Source, attempt: _Attempt | None = None
    ) -> Entry:
        body = await self._cache.bodies.draft_of(read_file(spool.as_file()))
        entry = self._queue.new_entry(request)
        details = entry.details
        details.check = source.check
        if attempt and attempt.failure:
            note = f"No reply came. {attempt.failure} Look at the site before you send it again."
            entry.state, entry.note, entry.finished_at = "unknown", note, time.time()
            details.verdict = Verdict("unknown", note, sent=True)
        elif attempt:
            entry.state = "sending" if attempt.run_ids else entry.state
            details.errand_id, details.run_ids = attempt.form_id, attempt.run_ids
            details.left_at, details.was_offered = attempt.left_at, True
        await self._queue.add_with_body(
            entry, body, *keeping_page(entry, await self._snapshot(entry, source))
        )
        return entry

    async def _snapshot(self, entry: Entry, source: Source) -> dict[str, Saved]:
        if not source.page:
            return {}
        page, bodies = source.page.saved, self._cache.bodies
        entry.details.form_url, entry.title = page.url, source.title
        await bodies.save(bodies.draft(source.data), site_of(page.url))
        await self._cache.settle_embeds()
        return self._cache.with_embeds(page)


def _changes_sign_in(request: Request, source: Source, ahead: Entry | None) -> bool:
    """Signing out, and the steps of signing in, cannot wait behind a form that is waiting for them."""
    if not ahead or ahead.state != "needs-sign-in":
        return source.is_sign_in_step
    was_inside = bool(ahead.details.check and ahead.details.check.sign_in.signed_in)
    return source.is_sign_in_step or is_sign_out_url(request.url) or (was_inside and source.is_outside)


def _fingerprint(request: Request, spool: Spool) -> bytes:
    """The same for two clicks on one form, though each multipart body has a boundary of its own."""
    boundary = request.headers.get("content-type").partition("boundary=")[2].encode("latin-1")
    digest, file = hashlib.sha256(f"{request.method} {request.url}".encode()), spool.as_file()
    # Boundaries have one length, so they lie at the same offsets, and one that a chunk's edge cuts is rare.
    while chunk := file.read(4 * 1024 * 1024):
        digest.update(chunk.replace(boundary, b"") if boundary else chunk)
    return digest.digest()
