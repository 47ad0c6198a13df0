"""One errand from the CSI's side: offering entries to the SSI, and storing what comes back."""

import asyncio
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from artour_core.browsing.form_checks import sign_in_cookies
from artour_core.browsing.sites import context_of, foreign_initiator
from artour_core.http_cache.responses import Saved
from artour_core.storage.bodies import Bodies, drop_refs, retain
from artour_core.storage.database import Statement
from artour_core.storage.deleting import delete
from artour_core.storage.drafts import Draft
from csi.cache.names import title_for
from csi.cache.private_cache import PrivateCache
from csi.costs.page_loads import room_in
from csi.costs.policy import CostPolicy
from csi.link.exchanges import is_outage
from csi.link.link import Link
from csi.link.restores import Restores
from csi.page_forms.wishes import Wishes
from csi.queue.entries import Attachment, Attributes, Entry, new_errand_id
from csi.queue.outcomes import Conclusion
from csi.queue.parts import held_name_for, receive_part, store_part
from csi.queue.states import Amended, Concluded, Event, FoundLarge, HandedOver, PageArrived
from csi.queue.store import Store, adding_parts
from csi.queue.uploads import Uploads
from csi.requests import ClientRequest
from csi.sign_ins.registry import SignIns
from csi.wording import size_text
from wire_protocol.conversation import Conversation
from wire_protocol.failures import FailureKind
from wire_protocol.forms import FormCheck, Upload, Verdict
from wire_protocol.grants import Purse
from wire_protocol.greetings import RECORDS, RENEWALS
from wire_protocol.http import REDIRECTS, Body, FetchError, Headers, Request, body_of, host_of
from wire_protocol.messages import (
    REF_BYTES,
    Accepted,
    Errand,
    Failure,
    Hosts,
    Outcome,
    Part,
    Release,
    Submission,
    Wanted,
)
from wire_protocol.parties import party_of
from wire_protocol.streams import Priority, Stream, StreamLost
from wire_protocol.transfer import Base, BodyWriter

_NEEDS_NEWER_SSI = Verdict(
    "failed", "Not sent: its files can go with it only through a newer SSI. Upgrade that."
)


class NeverLeft(Exception):
    """Nothing reached the origin, for a reason that may pass."""


class ServerIsFull(Exception):
    """The SSI fetched a page, and had no room for it."""


class BodyLost(Exception):
    """The stored body of a queued request is damaged."""


async def hand_over(entry: Entry, link: Link, store: Store, restores: Restores) -> None:
    """Runs before the end of a write's body leaves, since from then on only the SSI knows whether it has gone.

    Raises StreamLost if the entry has meanwhile been held, edited or deleted.
    """
    await restores.outdate_backups()
    if not await store.report([entry], HandedOver(link.run_id)):
        raise StreamLost


async def _stretch_of(bodies: Bodies, name: bytes, span: range) -> Body:
    if not (body := await bodies.open(name, span)):
        raise FetchError(FailureKind.PROXY_INTERNAL_ERROR, "Its stored body is damaged.", sent=False)
    async for chunk in body:
        yield chunk


class Offer:
    """One attempt at an entry, or at a batch of refreshes, which share an errand."""

    def __init__(
        self,
        entries: list[Entry],
        link: Link,
        person: str,
        store: Store,
        restores: Restores,
        cache: PrivateCache,
        sign_ins: SignIns,
        policy: CostPolicy,
        wishes: Wishes,
        uploads: Uploads,
    ) -> None:
        self._wishes = wishes
        self.entries, self.link = entries, link
        self.stream: Stream | None = None
        self._total_bytes = 0
        self._store, self._cache, self._sign_ins, self._policy = store, cache, sign_ins, policy
        self._person, self._restores = person, restores
        self._uploads = uploads
        self._first = entries[0]
        self._is_main = self._first.queue == "main"
        self._id = self._first.details.errand_id if self._is_main else new_errand_id()
        self._owner = self._first.owner("result") if self._is_main else f"refresh {self._id.hex()}"
        self._parts: dict[str, Saved] = {}
        self._draft: Draft | None = None
        self._sent_bytes = self._oversize_bytes = 0

    def progress(self) -> tuple[int, int]:
        """The bytes so far and in all: of the request while it goes out, and then of the result."""
        received = sum(part.size for part in self._parts.values())
        if self._draft and self.stream:
            received += self._draft.size + max(0, self.stream.undecoded_bytes)
        return received or self._sent_bytes, self._total_bytes

    async def run(self, conversation: Conversation, attributes: Attributes, max_bytes: int) -> None:
        details, request = self._first.details, self._first.request
        wanted = [*map(self._want, self.entries), *self._form_page()]
        errand = Errand(self._id, wanted, attributes.embeds is not False, attributes.images or "original")
        errand.party = party_of(self._person, self._request_of(self._first).sign_in)
        errand.max_bytes, errand.is_urgent = max_bytes, details.is_urgent
        if details.partial_name and (path := self._cache.bodies.partial_path(str(self._first.id))).exists():
            errand.partial_name, errand.partial_size = details.partial_name, path.stat().st_size
        if self._first.kind == "write":
            if await self._is_too_costly():
                return
            can_renew = self.link.is_embedded or RENEWALS in conversation.pace.features
            if details.attachments and not can_renew and not self._first.is_handed_over:
                await self._store.report(self.entries, Concluded.by(_NEEDS_NEWER_SSI))
                return
            errand.submission = Submission(
                request.method,
                *await self._whole_body(),
                self._check() if can_renew else _without_renewals(self._check()),
                details.was_offered,
                details.run_ids
                + self._restores.forgotten_runs(
                    self._id, self._first.created_at, is_embedded=self.link.is_embedded
                ),
            )
            errand.submission.uploads = list(map(self._upload_of, details.attachments if can_renew else ()))
            if self.link.is_embedded or RECORDS in conversation.pace.features:
                errand.submission.seen = details.seen
            if not details.was_offered:
                await self._update(Amended(was_offered=True))
        stream = self.stream = conversation.open(
            errand, Priority.BULK, context_of(request), party=errand.party
        )
        if self._first.kind != "write" and len(self.entries) == 1 and max_bytes:
            self._limit(stream, max_bytes)
        try:
            if errand.submission:
                await self._upload(stream, errand.submission)
            await self._collect(stream)
            stream.end()
            self.link.notify(Release(self._id), hurry=self.link.is_embedded)
        except BaseException as error:
            stream.reset()
            if not (isinstance(error, StreamLost) and self._oversize_bytes):
                raise
            self.link.notify(Release(self._id))
            note = f"It has brought {size_text(self._oversize_bytes)}, and has more. Release it to fetch the rest."
            await self._store.report(self.entries, FoundLarge(note))
        finally:
            if not self._is_main:
                self._cache.db.write_later(drop_refs(self._owner))

    async def _whole_body(self) -> tuple[int, bytes]:
        """The size and the name of what crosses the link, which is the write's body and then its attachments'."""
        entry, bodies = self._first, self._cache.bodies
        if not entry.details.attachments:
            return entry.details.body_size, entry.details.body_name

        async def chunks() -> Body:
            for name in entry.body_names:
                if (body := await bodies.open(name)) is None:
                    raise BodyLost
                async for chunk in body:
                    yield chunk

        whole = await bodies.draft_of(chunks())
        await bodies.save(whole, entry.site, retain(entry.owner("request"), whole.name))
        return whole.size, whole.name

    def _upload_of(self, attachment: Attachment) -> Upload:
        request = Request(attachment.method, attachment.url, Headers(attachment.fields))
        headers = self._sign_ins.filled(self._first.details.author, request).without("cookie")
        return Upload(attachment.method, attachment.url, list(headers), attachment.body_size)

    def _request_of(self, entry: Entry) -> ClientRequest:
        return self._sign_ins.as_from(entry.details.author, entry.request)

    def _page_author(self) -> str:
        return self._first.details.page_author or self._first.details.author

    def _check(self) -> FormCheck | None:
        """The form's check. Cookies that the site has renewed under one sign-in are no reason to stop."""
        details, request = self._first.details, self._first.request
        if (
            not details.check
            or not details.is_page_own
            or self._sign_ins.has_lost_cookie(details.author, request)
        ):
            return details.check
        cookies = sign_in_cookies(
            self._sign_ins.header_for(self._page_author(), details.check.page_url or request.url)
        )
        return replace(details.check, sign_in=replace(details.check.sign_in, cookies=b"".join(cookies)))

    async def _is_too_costly(self) -> bool:
        """Holds a form that was queued under another profile, or has grown since."""
        entry, uploads = self._first, self._uploads
        if (
            entry.is_handed_over
            or entry.details.is_any_size
            or not uploads.may_ask_about(entry.upload_bytes, self.link)
        ):
            return False
        if question := uploads.question_about(await uploads.of_entry(entry, self.link), self.link):
            await self._store.report([entry], question)
        return question is not None

    def _limit(self, stream: Stream, max_bytes: int) -> None:
        """Stops a page that is over the limit together with its embeds."""

        def stop() -> None:
            self._oversize_bytes = purse.drawn_bytes
            stream.reset()

        purse: Purse = Purse(lambda: room_in(purse, max_bytes), is_two_way=False, on_empty=stop)
        stream.conversation.charge(stream, purse)

    def _want(self, entry: Entry) -> Wanted:
        request = self._request_of(entry)
        headers = request.headers = self._sign_ins.filled(entry.details.author, entry.request)
        if entry.kind != "write":
            headers = self._wishes.for_queued(request, self.link)
        if entry.kind == "refresh":
            headers = headers.plus(("cache-control", "max-age=0"))
        return Wanted(entry.url, headers, held_name_for(self._cache, entry, self._request_of(entry)))

    def _form_page(self) -> list[Wanted]:
        """The page that the SSI will check the form against, if it gets cookies that the form does not."""
        check, request = self._first.details.check, self._first.request
        if not check or not check.page_url or foreign_initiator(request) is not None:
            return []
        cookies = self._sign_ins.header_for(self._page_author(), check.page_url)
        is_covered = host_of(check.page_url) == host_of(request.url) and cookies == self._sign_ins.header_for(
            self._first.details.author, request.url
        )
        return [Wanted(check.page_url, Headers([("Cookie", cookies)]))] if cookies and not is_covered else []

    async def _upload(self, stream: Stream, submission: Submission) -> None:
        offset = (await stream.expect(Accepted)).offset if submission.is_repeat else 0
        if offset is None:
            return
        bodies, rest = self._cache.bodies, range(offset, submission.size)
        if (body := await bodies.open(submission.name, rest) if rest else body_of()) is None:
            raise BodyLost
        page = self._store.part(self._first.id, "page", self._first.details.form_url or self._first.url)
        data = bodies.find(page.name) if page and self._first.details.check else None
        upload = await self._uploads.of_entry(self._first, self.link)
        held = upload.held_runs(partial(_stretch_of, bodies, submission.name), offset)
        writer = BodyWriter(stream, [Base(page.name[:REF_BYTES], data)] if page and data else [], held)
        self._total_bytes = submission.size
        sending = asyncio.create_task(
            writer.write_all(body, partial(hand_over, self._first, self.link, self._store, self._restores))
        )
        try:
            # An SSI that has ended the stream has refused the body, and says why in what is waiting to be read.
            while not sending.done() and not stream.peer_ended:
                await asyncio.wait([sending], timeout=0.5)
                self._sent_bytes = offset + writer.sent_bytes
        finally:
            sending.cancel()
            with suppress(asyncio.CancelledError, FetchError):
                await sending

    async def _collect(self, stream: Stream) -> None:
        unanswered = dict(enumerate(self.entries))
        while unanswered:
            message: Part | Outcome | Hosts | Accepted = await stream.expect(Part, Outcome, Hosts, Accepted)
            if isinstance(message, Part):
                await self._take_part(stream, message)
            elif isinstance(message, Hosts):
                stream.send(self._policy.answer(message))
            elif isinstance(message, Outcome) and (entry := unanswered.pop(message.wanted, None)):
                await self._conclude(entry, message)

    async def _take_part(self, stream: Stream, part: Part) -> None:
        bodies, is_page = self._cache.bodies, all(saved.status in REDIRECTS for saved in self._parts.values())
        if is_page:
            self._total_bytes = part.head.headers.content_length or 0
        if part.name and self._is_main:
            if not part.offset:
                delete(bodies.partial_path(str(self._first.id)))
                await self._update(Amended(partial_name=part.name))
            self._draft = await bodies.resume_draft(str(self._first.id))
        else:
            self._draft = bodies.draft()
        saved = await receive_part(stream, part, bodies, self._draft)
        statements = [adding_parts(self._first, "result", {saved.url: saved})] if self._is_main else []
        await store_part(bodies, self._draft, saved, self._owner, *statements)
        self._parts[saved.url], self._draft = saved, None
        if is_page and self._first.kind == "page" and saved.status not in REDIRECTS:
            self._total_bytes = 0
            await self._update(PageArrived(saved.url, await title_for(bodies, saved)))

    async def _conclude(self, offered: Entry, outcome: Outcome) -> None:
        self._sign_ins.take_late(
            offered.site, offered.details.author, outcome.set_cookies, offered.details.left_at
        )
        if outcome.failure and outcome.failure.kind.is_own_fault and offered.kind != "write":
            self.link.notify(Release(self._id))
            raise ServerIsFull(outcome.failure.message)
        await self._note_https(offered, outcome.failure)
        if outcome.failure and not outcome.failure.sent:
            error = outcome.failure.as_error()
            if is_outage(self.link, error) or (
                offered.kind == "write" and error.kind is not FailureKind.DESTINATION_IP_PROHIBITED
            ):
                self.link.notify(Release(self._id))
                raise NeverLeft(str(error))
        conclusion = Conclusion(
            self._cache, offered, self._request_of(offered), outcome, self._parts, self._policy.why_blocked
        )
        event, statements = await conclusion.draw()
        if outcome.verdict:
            statements += await self._settle_files(offered, outcome.verdict)
        if await self._store.report([offered], event, *statements, durable=self._is_main):
            conclusion.announce()

    async def _settle_files(self, offered: Entry, verdict: Verdict) -> list[Statement]:
        """Until a form is delivered, the SSI keeps its body, and this end the originals of its photographs."""
        if verdict.state == "done":
            self._uploads.sent.forget(offered.details.body_name)
            return [drop_refs(offered.owner("original"))]
        if files := (await self._uploads.of_entry(offered, self.link)).files:
            self._uploads.sent.note(offered.site, files)
            await self._update(Amended(sent_files=files))
        return []

    async def _note_https(self, offered: Entry, failure: Failure | None) -> None:
        # With no SSI between, silence is likelier to be the laptop's own network.
        is_lacking = (
            failure is not None
            and not failure.sent
            and (
                failure.kind.rejects_https
                or (failure.kind is FailureKind.CONNECTION_TIMEOUT and not self.link.is_embedded)
            )
        )
        if self._is_main and is_lacking != offered.details.lacks_https:
            await self._update(Amended(lacks_https=is_lacking))

    async def _update(self, event: Event) -> None:
        await self._store.report(self.entries, event, durable=False)


def _without_renewals(check: FormCheck | None) -> FormCheck | None:
    """The check as an SSI without that feature knows it."""
    if not check or check.is_scripts:
        return None
    return replace(check, lead_in="", page_use="any", lifted=())
