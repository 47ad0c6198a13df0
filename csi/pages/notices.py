"""What the CSI answers, under a site's own origin, when it has nothing from that site to give."""

import secrets
from typing import TYPE_CHECKING, Any

from artour_core.browsing.sites import is_navigation
from artour_core.storage.database import StoreError
from csi.forms.intake import PasswordNotSent
from csi.link.link import LinkDown
from csi.pages.rendering import render
from csi.pages.stand_ins import StandIns
from csi.queue.entries import Entry
from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError, Headers, Request, Response, body_of, plain

if TYPE_CHECKING:
    from csi.interceptor import Csi

_STATUSES = {
    FailureKind.HTTP_REQUEST_ERROR: 400,
    FailureKind.HTTP_REQUEST_DENIED: 403,
    FailureKind.DESTINATION_IP_PROHIBITED: 403,
    FailureKind.CONNECTION_TIMEOUT: 504,
    FailureKind.HTTP_RESPONSE_TIMEOUT: 504,
}


class Notices:
    def __init__(self, csi: "Csi") -> None:
        self._csi, self._settings, self._stand_ins = csi, csi.settings, StandIns(csi)

    def page(self, request: Request, status: int, template: str, /, **values: Any) -> Response:
        """A page that needs no other request. That site's scripts can read it, so it tells of no other site."""
        nonce = secrets.token_urlsafe(12)
        page = render(template, **{"url": request.url, "nonce": nonce} | values)
        policy = (
            f"default-src 'none'; style-src 'nonce-{nonce}'; script-src 'nonce-{nonce}'; img-src data:; "
            "connect-src 'self'; base-uri 'none'; frame-ancestors 'self'"
        )
        fields = [
            ("Content-Type", "text/html; charset=utf-8"),
            ("Content-Length", str(len(page))),
            ("Cache-Control", "no-store"),
            ("Content-Security-Policy", policy),
        ]
        return Response(status, Headers(fields), body_of(page))

    def failure(self, request: Request, error: FetchError) -> Response:
        kind = error.kind
        status = 504 if isinstance(error, LinkDown) else _STATUSES.get(kind, 502)
        heading, text = "This could not be fetched", str(error)
        if isinstance(error, PasswordNotSent):
            status, heading = 503, "Signing in needs the link"
            fate = (
                "It may have reached the site: go back" if error.sent else "It was not sent: reload this page"
            )
            text = f"{text} A password is never stored. {fate} to try again when the link is up."
        return self._error(request, status, kind, heading, text)

    def not_stored(self, request: Request, error: StoreError) -> Response:
        text = f"{error} Nothing was queued or sent. Make room on the disk, then reload this page."
        return self._error(request, 507, FailureKind.PROXY_INTERNAL_ERROR, "This could not be saved", text)

    def queued(self, request: Request, entry: Entry, cause: FetchError | None = None) -> Response:
        status = 503 if is_navigation(request) else 202
        if self._settings.stand_in == "204" and not entry.is_unsafe:
            response = Response(204, Headers([("Cache-Control", "no-store")]))
        elif _wants_page(request):
            response = self._stand_ins.page(request, status, entry, str(cause or ""))
        else:
            response = plain(status, f"{cause or ''} Your request is saved, as entry {entry.id}.".strip())
        return _reporting(response, 'details="queued"')

    def _error(self, request: Request, status: int, kind: FailureKind, heading: str, text: str) -> Response:
        if _wants_page(request):
            may_repeat = request.method == "GET"
            saved = self._csi.cache.offline_copy(request) if is_navigation(request) else None
            copy = saved and {"address": self._csi.copies.address(saved.url), "saved_at": saved.received_at}
            response = self.page(
                request, status, "failure.html", heading=heading, text=text, may_repeat=may_repeat, copy=copy
            )
        else:
            response = plain(status, text)
        return _reporting(response, f"error={kind}")


def _wants_page(request: Request) -> bool:
    return request.headers.get("accept").startswith("text/html")


def _reporting(response: Response, proxy_status: str) -> Response:
    response.headers = response.headers.plus(("Proxy-Status", f"artour; {proxy_status}"))
    return response
