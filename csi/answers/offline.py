"""Answers a read without waiting for the link: with the newest saved copy, or with a place in the queue."""

from contextlib import suppress
from dataclasses import replace

from artour_core.http_cache import rules
from artour_core.storage.database import StoreError
from csi.answers.notices import Notices
from csi.answers.upgrades import Upgrades
from csi.answers.written_pages import WrittenPages
from csi.cache.private_cache import PrivateCache, Withheld
from csi.cache.script_reads import ScriptReads
from csi.errors import UserError
from csi.forms.intake import Intake
from csi.link.link import LinkDown
from csi.proxy.handler import Reset
from csi.queue.entries import Entry
from csi.queue.queue import Queue
from csi.requests import ClientRequest
from csi.saved.copies import Copies
from csi.saved.keep_offers import KeepOffers
from csi.sign_ins.registry import SignIns
from csi.tickets import Tickets
from wire_protocol.http import FetchError, Response, plain


class Offline:
    """Answers the reads that cannot or need not wait for the link.

    A `cause` says why the link cannot be used.
    """

    def __init__(
        self,
        cache: PrivateCache,
        sign_ins: SignIns,
        tickets: Tickets,
        copies: Copies,
        queue: Queue,
        intake: Intake,
        notices: Notices,
        upgrades: Upgrades,
        written: WrittenPages,
        reads: ScriptReads,
        keep_offers: KeepOffers,
    ) -> None:
        self._written, self._reads, self._keep_offers = written, reads, keep_offers
        self._sign_ins, self._tickets = sign_ins, tickets
        self._cache, self._copies, self._queue = cache, copies, queue
        self._intake, self._notices, self._upgrades = intake, notices, upgrades

    async def copy_or_queue(self, request: ClientRequest, cause: FetchError | None) -> Response:
        """For a page. `cause` is None in async mode, where the link is there but the user does not wait for it."""
        if withheld := self._cache.withheld_from(request):
            entry = await self._intake.queue_navigation(request)
            offer = {"address": self._offer(withheld, entry), "saved_at": withheld.saved_at}
            return self._notices.queued(request, entry, cause, offer=offer)
        if response := await self._written.waiting_edit(request):
            return response
        if spent := self._written.spent(request):
            return self._notices.queued(
                request, await self._intake.queue_navigation(request), cause, spent=spent
            )
        if response := await self.copy(request):
            if cause is None or rules.demands_revalidation(request.headers):
                with suppress(StoreError):
                    await self._queue.add([self._queue.new_entry(request, is_refresh=True)])
            return response
        if self._upgrades.has_plain_copy(request):
            raise Reset
        response = await self._copies.show_form_again(request)
        if response and cause:
            # The user has the form that they asked for, and a row for it would pass for one that they had sent.
            return response
        entry = await self._intake.queue_navigation(request)
        unkept = self._keep_offers.why_missing(request) if cause else ""
        return response or self._notices.queued(request, entry, cause, unkept=unkept)

    async def copy_or_fail(self, request: ClientRequest, cause: FetchError) -> Response:
        """Answers a read that is not for a page. Raises LinkDown if there is no copy."""
        for candidate in self._reads.candidates(request):
            if response := await self.copy(candidate):
                return response
        if request.purpose == "download":
            # It is queued, but the browser would save a stand-in as the file.
            with suppress(FetchError, StoreError):
                await self._intake.queue_navigation(request)
        raise LinkDown(str(cause))

    async def copy(self, request: ClientRequest) -> Response | None:
        saved = self._cache.offline_copy(request)
        if not saved and "?" in request.url:
            bare = self._cache.offline_copy(replace(request, url=request.url.partition("?")[0]))
            saved = bare if bare and rules.ignores_query(bare.headers) else None
        return await self._copies.show(request, saved) if saved else None

    def _offer(self, withheld: Withheld, entry: Entry) -> str:
        """The address by which the user chooses to read another sign-in's copies."""

        async def choose(request: ClientRequest, rest: str) -> Response:
            # The site's scripts can read this address. Over https, a browser says whether the user clicked.
            is_clicked = "sec-fetch-mode" not in request.headers or "sec-fetch-user" in request.headers
            if not request.is_navigation or (request.is_from_browser and not is_clicked):
                return plain(
                    403, "Only your own click can open the saved copy. Go back, and press its button."
                )
            self._sign_ins.choose(request, withheld.sign_in)
            with suppress(UserError, StoreError):
                await self._queue.delete([entry.id])
            return plain(303, "Going on.", ("Location", entry.url))

        return self._tickets.issue(entry.url, choose)
