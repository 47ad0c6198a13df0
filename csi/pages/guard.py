"""Keeps Web pages from driving or reading artour.web.express.

Any site can send the browser to one of its pages, so a GET changes nothing and shows nothing to that site.
Over plain http a browser sends no Sec-Fetch fields, so none of this rests on them.
"""

from csi.requests import ClientRequest
from wire_protocol.http import Field, origin_of

_POLICY = (
    "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self' data:; connect-src 'self'; "
    # Browsers hold a form's redirect to this too, and some actions end on a page of the site concerned.
    "form-action http: https:; frame-ancestors 'none'; base-uri 'none'"
)
SAFETY_FIELDS: tuple[Field, ...] = (
    ("Content-Security-Policy", _POLICY),
    ("X-Frame-Options", "DENY"),
    ("X-Content-Type-Options", "nosniff"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("Referrer-Policy", "same-origin"),
)


def is_admitted(request: ClientRequest) -> bool:
    """Whether it comes from our own pages, opens a page for the user, or is from no browser at all."""
    headers, own = request.headers, origin_of(request.url)
    if request.method not in ("GET", "HEAD"):
        return headers.get("origin") == own
    if "origin" in headers:
        return headers.get("origin") == own
    if request.is_navigation or headers.get("referer").startswith(f"{own}/"):
        return True
    return "referer" not in headers and not request.is_from_browser
