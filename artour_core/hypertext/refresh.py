"""Where a page sends the browser: by a Refresh header or its meta tag (HTML 4.2.5.3), or a script of one line."""

import re
from dataclasses import dataclass

from artour_core.hypertext.document import media_type_of, parse
from artour_core.hypertext.links import base_of, places_in_script
from artour_core.hypertext.text import text_in
from artour_core.hypertext.urls import Base
from wire_protocol.http import Headers

# A longer wait is a time-out, such as one that ends a session, and the page is there to be read meanwhile.
_MAX_FORWARD_DELAY_S = 30
_MAX_STUB_CHARS = 1000
_META = re.compile(rb"""http-equiv\s*=\s*["']?\s*refresh""", re.IGNORECASE)
_SCRIPT = re.compile(rb"<script[^<>]{0,99}>\s*(?:\w{3,8}\.)?location\b")
_ONLY_GOING = re.compile(r"""\s*(?:\w+\.)?location[\w.]*\s*[=(]\s*(["'])[^"']+\1[\s);]*""")
_MAX_CHECK_BYTES = 64 * 1024
_MAX_CHECK_CHARS = 300
_RELOADING = re.compile(
    r"\blocation\.reload\(|\blocation(?:\.href\s*=|\s*=|\.replace\()\s*(?:\w+\.)?location\b"
)
_SETTING_COOKIE = re.compile(r"""\bdocument\.cookie\s*=(?!=)\s*(?:(["'])([^"'\n]+)\1(?!\s*\+))?""")
_VALUE = re.compile(
    r"""\s*(?=[\d.])(\d{0,9})[\d.]*(?:$|(?=[\s;,])\s*[;,]?\s*(?:url\s*=\s*)?(?:"([^"]*)|'([^']*)|(.*)))""",
    re.IGNORECASE | re.DOTALL,
)


@dataclass(frozen=True)
class Forward:
    """A page's order to the browser to go on at once, or after a short wait."""

    url: str
    """It is the page's own if that is only to be loaded again."""
    is_stub: bool
    """The page has nothing of its own to read."""


def may_forward(headers: Headers, body: bytes) -> bool:
    """A quick look, which spares nearly every page the parsing."""
    return "refresh" in headers or (headers.is_html and bool(_META.search(body) or _SCRIPT.search(body)))


def forward_of(url: str, headers: Headers, body: bytes) -> Forward | None:
    if not may_forward(headers, body):
        return None
    document = parse(body if headers.is_html else b"", headers.get("content-type"))
    orders = [(value, Base(url)) for value in headers.get_all("refresh")]
    for meta in document.select("meta[http-equiv=refresh i][content]"):
        orders.append((meta.attr("content") or "", base_of(document, url)))
    for script in document.select("script"):
        for place in places_in_script(script.text) if _ONLY_GOING.fullmatch(script.text) else ():
            orders.append((f"0; url={place}", base_of(document, url)))
    for value, base in orders:
        if (found := _VALUE.match(value)) and (delay_s := int(found[1] or 0)) <= _MAX_FORWARD_DELAY_S:
            reference = (found[2] or found[3] or found[4] or "").partition("#")[0].strip()
            if target := base.resolve(reference) if reference else url:
                has_text = len(text_in(document) if headers.is_html else body) > _MAX_STUB_CHARS
                return Forward(target, is_stub=not has_text or (not delay_s and target != url))
    return None


def cookie_check_in(body: bytes, content_type: str) -> list[str] | None:
    """None unless all that the page does is to set a cookie by script and load itself again.

    Then these are the Set-Cookie values that are written out in it. Others only running it would show.
    """
    if (
        len(body) > _MAX_CHECK_BYTES
        or b"document.cookie" not in body
        or "html" not in media_type_of(content_type)
    ):
        return None
    document = parse(body, content_type)
    code = "\n".join(script.text for script in document.select("script"))
    # With anything to press, the cookie is the reader's choice. With a script to load, it may be an application.
    if document.select_one("a[href], button, input, select, [onclick], script[src]") or not _RELOADING.search(
        code
    ):
        return None
    found = _SETTING_COOKIE.findall(code) if len(text_in(document)) <= _MAX_CHECK_CHARS else []
    return [value for _, value in found if value] if found else None
