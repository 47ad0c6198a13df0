"""The address that opens a stored page, under its own origin and real URL.

It is a page of ours that posts a ticket to the real URL. No HTTP cache answers a POST, and service workers
pass one on, since the site's own forms depend on that. So the stored page answers that one navigation and no
other, and reloading it posts the ticket again, which is never forwarded.
"""

import secrets
from collections.abc import Awaitable, Callable
from email.utils import encode_rfc2231

from artour_core.http_cache.responses import Saved
from csi.cache.names import file_name_of
from csi.rendering import render
from csi.requests import ClientRequest
from csi.settings import OWN_HOST
from csi.tickets import Tickets
from wire_protocol.http import Headers, Response, body_of, plain

_SHOWN_TYPES = ("text/html", "text/plain", "application/xhtml+xml", "application/json", "image/")


def snapshot_url(
    tickets: Tickets, page: Saved, answer: Callable[[ClientRequest], Awaitable[Response | None]]
) -> str:
    """An address that leads the browser to the page's URL, where it gets what `answer` gives."""

    async def posting(request: ClientRequest, rest: str) -> Response:
        return _posting(page, tickets.issue_for_posting(page.url, opened))

    async def opened(request: ClientRequest, rest: str) -> Response:
        return await answer(request) or plain(410, "This has been deleted.")

    # An https site's service worker could answer any GET under its origin. A plain site has none,
    # and browsers warn of a form that is posted to one from an https page.
    return tickets.issue(f"https://{OWN_HOST}" if page.url.startswith("https:") else page.url, posting)


def is_download(page: Saved) -> bool:
    return page.headers.is_attachment or not (page.headers.media_type or "text/html").startswith(_SHOWN_TYPES)


def as_attachment(response: Response, page: Saved) -> Response:
    name = encode_rfc2231(file_name_of(page) or "download", "utf-8")
    response.headers = response.headers.with_value("Content-Disposition", f"attachment; filename*={name}")
    return response


def _posting(page: Saved, ticket: str) -> Response:
    nonce = secrets.token_urlsafe()
    file_name = (file_name_of(page) or "download") if is_download(page) else ""
    body = render(
        "snapshot_url.html", url=page.url, host=OWN_HOST, ticket=ticket, nonce=nonce, file_name=file_name
    )
    policy = (
        f"default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; img-src data:; "
        "frame-ancestors 'none'"
    )
    fields = [
        ("Content-Type", "text/html; charset=utf-8"),
        ("Content-Security-Policy", policy),
        ("Cache-Control", "no-store"),
        ("Referrer-Policy", "no-referrer"),
    ]
    return Response(200, Headers(fields), body_of(body))
