"""Turns templates into text."""

import re
import secrets
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from csi import wording
from csi.caveats import caveat_in
from csi.edits import editing
from csi.settings import OWN_HOST
from wire_protocol.http import Headers, Response, body_of

_PACKAGE = Path(__file__).parent
TEMPLATES = next(folder for above in (_PACKAGE, _PACKAGE.parent) if (folder := above / "templates").is_dir())
"""Inside `csi` once it is installed, and beside it in a checkout."""


def for_page(message: str) -> Markup:
    """Messages are shared with the terminal. A page leaves out each sentence that names an `artour` command,
    or a setting that only the server's operator can change.
    """
    sentences = re.split(r"(?<=[.?!]) (?=[A-Z`])", message)
    kept = (
        " ".join(each for each in sentences if not re.search(r"`artour[ `]|operator .*(\w_\w| --\w)", each))
        or message
    )
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", escape(kept)))


_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.FileSystemLoader(TEMPLATES),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.globals["home"] = f"http://{OWN_HOST}"
_ENVIRONMENT.filters.update(
    for_page=for_page,
    editing=editing,
    caveat=caveat_in,
    size=wording.size_text,
    span=wording.span_text,
    ago=wording.ago_text,
    until=wording.until_text,
    when=wording.when_text,
    clock=wording.clock_text,
    counted=wording.count_text,
)


def render(template: str, /, **values: Any) -> bytes:
    return _ENVIRONMENT.get_template(template).render(values).encode(errors="replace")


def notice_page(status: int, template: str, /, **values: Any) -> Response:
    """A page that is shown under a site's own origin, and needs no other request.

    That site's scripts can read it, so it must tell of no other site.
    """
    nonce = secrets.token_urlsafe(12)
    page = render(template, nonce=nonce, **values)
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
