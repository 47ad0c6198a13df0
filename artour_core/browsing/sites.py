"""Sites: registrable domains, the unit that nothing may pass between."""

import hashlib
from functools import cache, lru_cache
from ipaddress import ip_address

from publicsuffixlist import PublicSuffixList

from wire_protocol.http import Request, host_of
from wire_protocol.streams import Priority


@cache
def _suffixes() -> PublicSuffixList:
    return PublicSuffixList()


@lru_cache(maxsize=4096)
def site_of_host(host: str) -> str:
    try:
        return str(ip_address(host))
    except ValueError:
        return str(_suffixes().privatesuffix(host) or host)


def site_of(url: str) -> str:
    return site_of_host(host_of(url))


def site_digest(site: str) -> bytes:
    """Stands for a site that has been forgotten, whose name should not stay on the disk."""
    return hashlib.sha256(site.encode()).digest()[:8]


def foreign_initiator(request: Request) -> str | None:
    """The other site that started this request ("?" if it hides its name), or None if none did."""
    relation = request.headers.get("sec-fetch-site")
    if relation and relation != "cross-site":
        return None
    source = request.headers.get("origin") or request.headers.get("referer")
    if not source:
        # Plain http has no Sec-Fetch-Site. With no referrer, only a navigation is likely to be the user's own.
        return "?" if relation or (is_from_browser(request) and not is_navigation(request)) else None
    try:
        initiator = site_of(source) or "?"
    except ValueError:
        return "?"
    return initiator if relation or initiator != site_of(request.url) else None


def context_of(request: Request) -> str:
    """The header context that an exchange belongs to."""
    return f"{site_of(request.url)} {foreign_initiator(request) or ''}"


def destination_of(request: Request) -> str:
    """What the browser wants the response for, as in Sec-Fetch-Dest. Empty if that cannot be told."""
    if destination := request.headers.get("sec-fetch-dest"):
        return destination
    accept = request.headers.get("accept")
    starts = {"image/": "image", "text/css": "style", "text/html": "document"}
    return next((name for start, name in starts.items() if accept.startswith(start)), "")


def priority_of(request: Request) -> Priority:
    destination = destination_of(request)
    if destination in ("document", "style"):
        return Priority.PAGE
    return Priority.IMAGE if destination in ("image", "video", "audio") else Priority.EMBED


def is_navigation(request: Request) -> bool:
    """Whether the user asked for this as a page, as opposed to a frame, an embed or a prefetch."""
    headers = request.headers
    if "sec-purpose" in headers or "purpose" in headers or not headers.get("accept").startswith("text/html"):
        return False
    if "sec-fetch-mode" in headers:
        # A service worker passes a navigation on with the destination "empty".
        passed_on = headers.get("sec-fetch-dest") == "empty" and "upgrade-insecure-requests" in headers
        return passed_on or headers.get("sec-fetch-dest") == "document"
    return "upgrade-insecure-requests" in headers


def is_marked_download(request: Request) -> bool:
    """A link with the `download` attribute, which Chromium alone tells from a page: it sends no Accept."""
    headers = request.headers
    # Over plain http there is no Sec-Fetch-Mode, and the browser's own chores lack Accept too.
    mode = headers.get("sec-fetch-mode") or ("navigate" if "referer" in headers else "")
    return (
        request.method == "GET"
        and mode == "navigate"
        and "accept" not in headers
        and is_from_browser(request)
    )


def is_from_browser(request: Request) -> bool:
    return request.headers.get("user-agent").startswith("Mozilla/")
