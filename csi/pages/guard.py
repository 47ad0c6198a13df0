"""Keeps Web pages from driving or reading artour.web.express.

Any site can send the browser to one of its pages, so a GET changes nothing and shows nothing to that site.
Over plain http a browser sends no Sec-Fetch fields, so none of this rests on them.
"""

import hashlib
import hmac
from functools import cached_property
from pathlib import Path

from artour_core.browsing.sites import is_navigation
from csi.proxy.authority import authority_file
from wire_protocol.http import Field, Request, origin_of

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


def is_admitted(request: Request) -> bool:
    """Whether it comes from our own pages, opens a page for the user, or is from no browser at all."""
    headers, own = request.headers, origin_of(request.url)
    if request.method not in ("GET", "HEAD"):
        return headers.get("origin") == own
    if "origin" in headers:
        return headers.get("origin") == own
    if is_navigation(request) or headers.get("referer").startswith(f"{own}/"):
        return True
    return "referer" not in headers and not headers.get("user-agent").startswith("Mozilla/")


class Signer:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @cached_property
    def _key(self) -> bytes:
        # Derived from a key that lasts, so that a page left open across a restart still works.
        return hashlib.sha256(b"pages" + authority_file(self._folder).read_bytes()).digest()

    def sign(self, purpose: str) -> str:
        return hmac.digest(self._key, purpose.encode(), "sha256")[:16].hex()

    def is_signed(self, purpose: str, signature: object) -> bool:
        return hmac.compare_digest(self.sign(purpose).encode(), str(signature).encode())
