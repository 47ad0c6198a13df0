"""What the CSI answers, under a site's own origin, when it has nothing from that site to give."""

import secrets
from typing import TYPE_CHECKING, Any

from csi.forms.intake import PasswordNotSent
from csi.link.link import LinkDown
from csi.pages.rendering import render
from csi.queue.entries import Entry
from web_cache.database import StoreError
from web_cache.sites import is_navigation
from wire_protocol.http import FetchError, Headers, Request, Response, body_of, plain

if TYPE_CHECKING:
    from csi.interceptor import Csi

_STATUSES = {
    "http_request_error": 400,
    "http_request_denied": 403,
    "destination_ip_prohibited": 403,
    "connection_timeout": 504,
    "http_response_timeout": 504,
}


class Notices:
    def __init__(self, csi: "Csi") -> None:
        self._settings = csi.settings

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
        kind = error.kind.partition(";")[0]
        status = 504 if isinstance(error, LinkDown) else _STATUSES.get(kind, 502)
        heading, text = "This could not be fetched", str(error)
        if isinstance(error, PasswordNotSent):
            status, heading = 503, "Signing in needs the link"
            fate = "It may have reached the site" if error.sent else "It was not sent"
            text = f"{text} A password is never stored. {fate}: go back and try again when the link is up."
        return _notice(request, status, f"error={kind}", "failure.html", heading=heading, text=text)

    def not_stored(self, request: Request, error: StoreError) -> Response:
        text = f"{error} Nothing was queued or sent. Make room on the disk, then go back and try again."
        heading = "This could not be saved"
        return _notice(request, 507, "error=proxy_internal_error", "failure.html", heading=heading, text=text)

    def queued(self, request: Request, entry: Entry, cause: FetchError | None = None) -> Response:
        if self._settings.stand_in == "204" and not entry.is_unsafe:
            return Response(
                204, Headers([("Cache-Control", "no-store"), ("Proxy-Status", 'artour; details="queued"')])
            )
        text = f"{cause or ''} Your request is saved, as entry {entry.id}.".strip()
        status = 503 if is_navigation(request) else 202
        return _notice(
            request, status, 'details="queued"', "failure.html", heading="Queued for later", text=text
        )


def _notice(request: Request, status: int, proxy_status: str, template: str, **values: Any) -> Response:
    report = "Proxy-Status", f"artour; {proxy_status}"
    if not request.headers.get("accept").startswith("text/html"):
        return plain(status, values["text"], report)
    page = render(template, url=request.url, **values)
    fields = [
        ("Content-Type", "text/html; charset=utf-8"),
        ("Content-Length", str(len(page))),
        ("Cache-Control", "no-store"),
        ("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'"),
        report,
    ]
    return Response(status, Headers(fields), body_of(page))
