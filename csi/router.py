"""Decides what happens to each request for a site. `_decide` is the table in docs/architecture.md."""

from functools import partial

from artour_core.browsing.calls import has_selectors
from artour_core.browsing.sites import context_of, site_of_host
from artour_core.http_cache import rules
from artour_core.http_cache.responses import Saved
from artour_core.storage.database import StoreError
from csi.answers.notices import Notices
from csi.answers.offline import Offline
from csi.answers.online import Online
from csi.answers.passthrough import Passthrough
from csi.answers.questions import Questions
from csi.answers.scripts import Rhythms, examine
from csi.answers.upgrades import Upgrades
from csi.cache.private_cache import PrivateCache
from csi.cache.script_reads import ScriptReads
from csi.costs.consent import Consent
from csi.forms.intake import Intake
from csi.forms.seen_records import SeenRecords
from csi.forms.visits import Visits
from csi.link.exchanges import is_outage, open_duplex, response_body
from csi.link.link import SET_OFFLINE, Link, LinkDown
from csi.link.links import Links
from csi.live import Live
from csi.proxy.handler import Reset
from csi.requests import ClientRequest
from csi.saved.snapshots import Snapshots
from csi.settings import OWN_HOST, is_own_host
from wire_protocol.failures import FailureKind
from wire_protocol.http import SAFE_METHODS, FetchError, Request, Response
from wire_protocol.messages import IMAGES_FIELD, Fetch, Tunnel
from wire_protocol.pages import changed_form_of
from wire_protocol.streams import Stream, StreamLost


class Router:
    """Chooses among the cache, the link and the queue, by what a request is and by the state of its link."""

    def __init__(
        self,
        links: Links,
        live: Live,
        cache: PrivateCache,
        consent: Consent,
        snapshots: Snapshots,
        intake: Intake,
        online: Online,
        offline: Offline,
        questions: Questions,
        notices: Notices,
        upgrades: Upgrades,
        passthrough: Passthrough,
        visits: Visits,
        seen: SeenRecords,
        reads: ScriptReads,
        rhythms: Rhythms,
    ) -> None:
        self._links, self._live, self._cache = links, live, cache
        self._visits, self._seen, self._reads, self._rhythms = visits, seen, reads, rhythms
        self._consent, self._snapshots, self._intake = consent, snapshots, intake
        self._online, self._offline, self._questions = online, offline, questions
        self._notices, self._upgrades, self._passthrough = notices, upgrades, passthrough

    async def respond(self, request: ClientRequest) -> Response:
        self._upgrades.observe(request)
        try:
            if self._questions.may_only_read_copy(request) and (copy := await self._offline.copy(request)):
                return copy
            if refusal := self._questions.check_blocked(request):
                return refusal
            if request.is_call and (
                request.method != "GET" or "?" in request.url or has_selectors(request.headers)
            ):
                request.call = await examine(request)
            response = await self._snapshots.respond(request) or await self._decide(request)
            self._visits.note_reply(request, response)
            self._seen.note_reply(request, response)
            await self._passthrough.check_for_challenge(request, response)
        except FetchError as error:
            response = self._notices.failure(request, error)
        except StoreError as error:
            response = self._notices.not_stored(request, error)
        if IMAGES_FIELD in response.headers or changed_form_of(response.headers) == "fontless":
            # The browser's own cache must not pass this off as the original.
            response.headers = response.headers.without("etag", "last-modified", "expires")
            response.headers = response.headers.with_value("Cache-Control", "no-store")
        return response

    async def tunnel(self, host: str, port: int, person: str) -> Response | Stream:
        try:
            return (await open_duplex(self._open_link(host), Tunnel(host, port), site_of_host(host), person))[
                1
            ]
        except FetchError as error:
            return self._notices.failure(ClientRequest.of(Request("CONNECT", f"https://{host}/")), error)

    async def upgrade(self, request: ClientRequest) -> Response | tuple[Response, Stream]:
        opening = Fetch.of(request)
        opening.party = request.party
        try:
            head, stream = await open_duplex(
                self._open_link(request.host), opening, context_of(request), request.party
            )
        except FetchError as error:
            return self._notices.failure(request, error)
        if head.status == 101:
            return Response(101, head.headers), stream
        return Response(head.status, head.headers, response_body(stream, head, self._cache.bodies))

    async def _decide(self, request: ClientRequest) -> Response:
        link = self._links.to_host(request.host)
        if request.method not in SAFE_METHODS:
            if request.call and request.call.intent == "read":
                return await self._read_by_post(request)
            is_form = self._intake.takes(request) and not (
                request.call and self._rhythms.is_heartbeat(request.call)
            )
            return await (self._send_or_queue(request) if is_form else self._send_or_fail(request))
        saved = await self._online.copy_for(request, link)
        if saved and (hit := await self._online.if_fresh(request, saved)):
            return hit
        if "only-if-cached" in rules.directives(request.headers):
            raise LinkDown("The request asked for a cached copy only, and there is no fresh one.")
        match self._links.mode_of(link):
            case "offline":
                return await self._without_link(request, LinkDown(SET_OFFLINE))
            case "async" if (
                request.is_page_visit and link.state != "down" and await self._intake.may_store(request)
            ):
                return await self._offline.copy_or_queue(request, None)
            case _:
                return await self._fetch(request, link, saved)

    async def _fetch(self, request: ClientRequest, link: Link, saved: Saved | None) -> Response:
        try:
            return await self._online.fetch(request, link, saved, self._reads.filed(request))
        except FetchError as error:
            if self._upgrades.should_fall_back(request, error):
                raise Reset from None
            if is_outage(link, error) or isinstance(error, StreamLost):
                return await self._without_link(request, error)
            raise

    async def _without_link(self, request: ClientRequest, cause: FetchError) -> Response:
        if request.is_page_visit:
            return await self._offline.copy_or_queue(request, cause)
        return await self._offline.copy_or_fail(request, cause)

    async def _send_or_queue(self, request: ClientRequest) -> Response:
        outcome = await self._intake.take(request)
        return outcome if isinstance(outcome, Response) else self._notices.queued(request, outcome)

    async def _read_by_post(self, request: ClientRequest) -> Response:
        try:
            send = partial(self._send_or_fail, request, self._reads.filed(request))
            return await self._live.paced(request, self._links.to_host(request.host), send)
        except (LinkDown, StreamLost) as cause:
            return await self._offline.copy_or_fail(request, cause)

    async def _send_or_fail(self, request: ClientRequest, filed: ClientRequest | None = None) -> Response:
        link = self._open_link(request.host)
        if question := await self._questions.check_upload(request, link):
            return question
        try:
            return await self._cache.forward(filed or request, None, lambda _: self._live.send(request, link))
        except FetchError as error:
            raise (LinkDown(str(error)) if is_outage(link, error) else error) from None

    def _open_link(self, host: str) -> Link:
        """The link for what can neither wait in the queue nor be asked about. Raises FetchError if it is shut."""
        link = self._links.to_host(host)
        if is_own_host(host):
            raise FetchError(FailureKind.HTTP_REQUEST_DENIED, f"{OWN_HOST} speaks only HTTP.", sent=False)
        if self._links.mode_of(link) == "offline":
            raise LinkDown(SET_OFFLINE)
        self._consent.admit(host, link)
        return link
