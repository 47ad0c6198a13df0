"""The one rule, at both ends, for a response that is too large to send without asking."""

from artour_core.http_cache.cache import is_endless
from wire_protocol.http import Headers


def is_oversize(status: int, headers: Headers, max_bytes: int) -> bool:
    """Whether a response may exceed a limit.

    Zero is no limit. The SSI states the length of all that ends promptly, so one without is long or slow.
    """
    is_page = headers.is_html and not headers.is_attachment
    if not max_bytes or status not in (200, 206) or is_page or is_endless(headers):
        return False
    return headers.content_length is None or headers.content_length > max_bytes
