"""Recognises what a site sends in the place of a page, or of a script's data, after a failure or a lapsed sign-in."""

from artour_core.http_cache.responses import Saved
from artour_core.hypertext.document import decoded
from artour_core.hypertext.forms.accounts import is_sign_in_page, is_sign_in_url
from artour_core.hypertext.forms.data_remarks import remarks_in_text
from artour_core.hypertext.forms.page_remarks import remarks_in_page
from artour_core.hypertext.forms.pages import parse_page
from artour_core.hypertext.outages import PASSWORD_FIELD, SHORT_BYTES, Reply, reports_error
from wire_protocol.http import Response, location_of


def may_ask_to_sign_in(saved: Saved, data: bytes) -> bool:
    """A quick test that spares nearly every reply the full one."""
    media_type = saved.headers.media_type
    is_short_text = len(data) <= SHORT_BYTES and (saved.headers.is_html or "json" in media_type)
    return (
        300 <= saved.status < 400
        or is_short_text
        or (saved.headers.is_html and bool(PASSWORD_FIELD.search(data)))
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
    return asks_to_sign_in(saved, data) or reports_error(
        Reply(saved.url, saved.headers.get("content-type"), data)
    )
