"""What the CSI answers, under a site's own origin, when it has nothing from that site to give."""

from artour_core.storage.database import StoreError
from csi.answers.passthrough import Passthrough
from csi.answers.scripts import queued_answer
from csi.answers.stand_ins import StandIns
from csi.cache.private_cache import PrivateCache
from csi.forms.intake import SecretNotSent
from csi.link.link import LinkDown
from csi.queue.entries import Entry
from csi.rendering import notice_page
from csi.requests import ClientRequest
from csi.saved.copies import Copies
from csi.settings import CsiSettings
from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError, Headers, Response, plain

_STATUSES = {
    FailureKind.HTTP_REQUEST_ERROR: 400,
    FailureKind.HTTP_REQUEST_DENIED: 403,
    FailureKind.DESTINATION_IP_PROHIBITED: 403,
    FailureKind.CONNECTION_TIMEOUT: 504,
    FailureKind.HTTP_RESPONSE_TIMEOUT: 504,
}


class Notices:
    """An error or a receipt is a page for a browser that will show it, and plain text for anything else."""

    def __init__(
        self,
        settings: CsiSettings,
        cache: PrivateCache,
        copies: Copies,
        stand_ins: StandIns,
        passthrough: Passthrough,
    ) -> None:
        self._settings, self._cache, self._copies = settings, cache, copies
        self._stand_ins, self._passthrough = stand_ins, passthrough

    def failure(self, request: ClientRequest, error: FetchError) -> Response:
        kind = error.kind
        status = 504 if isinstance(error, LinkDown) else _STATUSES.get(kind, 502)
        heading, text = "This could not be fetched", str(error)
        if not isinstance(error, SecretNotSent):
            advice = self._passthrough.advice(request, error)
            offer = self._passthrough.offer(request) if advice else None
            return self._error(request, status, kind, heading, f"{text} {advice}".strip(), offer=offer)
        secret = error.secret
        heading = f"A form with a {secret.noun} needs the link"
        fate = (
            "It may have reached the site: look there before you send it again."
            if error.sent
            else "It was not sent. Keep this tab open, and reload it when the link is up to send all that you typed."
        )
        text = f"A {secret.noun} is never stored, so this cannot wait in the queue. {fate}"
        return self._error(request, 503, kind, heading, text, secret.typed, cause=str(error))

    def not_stored(self, request: ClientRequest, error: StoreError) -> Response:
        text = f"Nothing was queued or sent. {error} {error.remedy}, then reload this page."
        return self._error(request, 507, FailureKind.PROXY_INTERNAL_ERROR, "This could not be saved", text)

    def queued(
        self,
        request: ClientRequest,
        entry: Entry,
        cause: FetchError | None = None,
        **reasons: object,
    ) -> Response:
        """`reasons` tell the stand-in why no copy is shown: an `offer`, a `spent` page, or a site that is `unkept`."""
        status = 503 if request.is_navigation else 202
        if (
            self._settings.stand_in == "204"
            and entry.kind != "write"
            and not (reasons.get("offer") or reasons.get("spent"))
        ):
            response = Response(204, Headers([("Cache-Control", "no-store")]))
        elif request.wants_page:
            response = self._stand_ins.page(request, status, entry, str(cause or ""), **reasons)
        elif entry.kind == "write":
            response = queued_answer(request, entry)
        else:
            response = plain(status, f"{cause or ''} Your request is saved, as entry {entry.id}.".strip())
        return _reporting(response, 'details="queued"')

    def _error(
        self,
        request: ClientRequest,
        status: int,
        kind: FailureKind,
        heading: str,
        text: str,
        typed: tuple[tuple[str, str], ...] = (),
        offer: str | None = None,
        cause: str = "",
    ) -> Response:
        if request.wants_page:
            may_repeat = request.method == "GET"
            saved = self._cache.offline_copy(request) if request.is_navigation else None
            copy = saved and {"address": self._copies.address_of(saved), "saved_at": saved.received_at}
            response = notice_page(
                status,
                "failure.html",
                url=request.url,
                heading=heading,
                text=text,
                cause=cause,
                may_repeat=may_repeat,
                copy=copy,
                typed=typed,
                passthrough=offer,
            )
        else:
            response = plain(status, f"{cause} {text}".strip())
        return _reporting(response, f"error={kind}")


def _reporting(response: Response, proxy_status: str) -> Response:
    response.headers = response.headers.plus(("Proxy-Status", f"artour; {proxy_status}"))
    return response
