"""Recognises what a site sends in the place of a page, or of a script's data, after a failure or a lapsed sign-in."""

import re

from artour_core.http_cache.responses import Saved
from artour_core.hypertext.document import decoded
from artour_core.hypertext.forms.accounts import is_sign_in_page, is_sign_in_url
from artour_core.hypertext.forms.data_remarks import remarks_in_text
from artour_core.hypertext.forms.page_remarks import remarks_in_page
from artour_core.hypertext.forms.pages import parse_page
from wire_protocol.http import Response, location_of

_SHORT_BYTES = 8192
_MAY_ASK = re.compile(rb"""(?i)type\s*=\s*["']?password""")


def may_ask_to_sign_in(saved: Saved, data: bytes) -> bool:
    """A quick test that spares nearly every reply the full one."""
    media_type = saved.headers.media_type
    is_short_text = len(data) <= _SHORT_BYTES and (saved.headers.is_html or "json" in media_type)
    return (
        300 <= saved.status < 400 or is_short_text or (saved.headers.is_html and bool(_MAY_ASK.search(data)))
    )


def asks_to_sign_in(saved: Saved, data: bytes) -> bool:
    """Whether the reply is a sign-in page, a redirect to one, or a message that says to sign in."""
    if not may_ask_to_sign_in(saved, data):
        return False
    if target := location_of(saved.url, Response(saved.status, saved.headers)):
        return is_sign_in_url(target)
    content_type = saved.headers.get("content-type")
    if not saved.headers.is_html or data.lstrip().startswith(b"{"):
        return remarks_in_text(decoded(data, content_type), saved.headers.media_type).asks_to_sign_in
    page = parse_page(data, content_type, saved.url)
    return is_sign_in_page(page) or remarks_in_page(page).asks_to_sign_in


def is_failure(saved: Saved, data: bytes) -> bool:
    """Whether the reply asks to sign in, or is a script's data that reports an error."""
    if asks_to_sign_in(saved, data):
        return True
    content_type, media_type = saved.headers.get("content-type"), saved.headers.media_type
    is_short_data = "json" in media_type and len(data) <= _SHORT_BYTES
    return is_short_data and bool(remarks_in_text(decoded(data, content_type), media_type).errors)
