"""HTTP's caching rules (RFC 9111) as pure functions, for a private cache and for a shared one."""

import hashlib
import re
import time
from collections.abc import Mapping
from functools import lru_cache
from http import HTTPStatus

from wire_protocol.http import SECRET_FIELD, Headers, Request, parse_date, split_url

CONDITIONALS = ("if-none-match", "if-modified-since")
_HEURISTICALLY_CACHEABLE = frozenset({200, 203, 204, 300, 301, 308, 404, 405, 410, 414, 501})
ERRORS = frozenset({500, 502, 503, 504})
"""Those that `stale-if-error` is about (RFC 5861 section 4)."""
# These answer one request and say nothing of its target (RFC 9111 section 3, RFC 6585).
_NEVER_STORED = frozenset({101, 206, 304, 412, 416, 428, 429, 431, 511})
_MAX_HEURISTIC_S = 7 * 86400
_MAX_SECONDS = 2**31
_DIRECTIVE = re.compile(r'([^\s,="]+)(?:=(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?')
_ENTITY_TAG = re.compile(r'(?:W/)?("[^"]*"|[^\s,]+)')
# These describe the stored bytes, so a 304 cannot change them (RFC 9111 section 3.2).
_OF_THE_BYTES = ("content-length", "content-encoding", "content-range", "content-md5", "etag")
# Any other field may be a credential, whatever its name.
_SENT_BY_EVERY_BROWSER = frozenset(
    {"accept", "accept-encoding", "accept-language", "user-agent", "referer", "origin", "priority"}
    | {"cache-control", "pragma", "if-none-match", "if-modified-since", "range", "if-range"}
    | {"upgrade-insecure-requests", "dnt", "sec-gpc", "save-data", "purpose", "sec-purpose"}
    | {"sec-fetch-site", "sec-fetch-mode", "sec-fetch-dest", "sec-fetch-user", "sec-fetch-storage-access"}
    | {"sec-ch-ua", "sec-ch-ua-mobile", "sec-ch-ua-platform"}
)


def directives(headers: Headers) -> Mapping[str, str]:
    return _parse_directives(headers.get("cache-control"))


@lru_cache(maxsize=1024)
def _parse_directives(text: str) -> Mapping[str, str]:
    found: dict[str, str] = {}
    for name, quoted, token in _DIRECTIVE.findall(text):
        found.setdefault(name.lower(), quoted or token)
    return found


@lru_cache(maxsize=1024)
def seconds(text: str) -> int | None:
    return min(int(text.lstrip("0")[:12] or 0), _MAX_SECONDS) if text.isdecimal() else None


def is_no_store(request: Headers, response: Headers) -> bool:
    return "no-store" in directives(response) or "no-store" in directives(request)


def is_storable_status(status: int, response: Headers) -> bool:
    """Whether a response with this status may be cached (RFC 9111 sections 3 and 5.2.2.3)."""
    is_understood = status in HTTPStatus or "must-understand" not in directives(response)
    return is_understood and status not in _NEVER_STORED


def is_personal(request: Headers, response: Headers) -> bool:
    """Whether the response may be meant for one user alone."""
    control = directives(response)
    credentials = request.has_credentials or "set-cookie" in response
    is_tailored = "public" not in control or any(map(SECRET_FIELD.search, response.tokens("vary")))
    return "private" in control or (credentials and is_tailored)


def is_personal_reply(request: Request, response: Headers) -> bool:
    """As `is_personal`, for a request whose connection may have signed in with nothing to show in its fields."""
    return bool(request.connection_name) or is_personal(request.headers, response)


def is_anonymous(request: Request) -> bool:
    """Whether nothing in the request could have had the reply tailored to whoever sent it."""
    return (
        all(name.lower() in _SENT_BY_EVERY_BROWSER for name, _ in request.headers)
        and not request.connection_sign_in
        and request.body is None
        and "@" not in split_url(request.url)[1]
    )


def has_explicit_lifetime(response: Headers) -> bool:
    """Whether the origin itself says that a shared cache may use this again for a time (RFC 9111 section 4.2.1)."""
    is_stated = "expires" in response or not directives(response).keys().isdisjoint(("max-age", "s-maxage"))
    return is_stated and lifetime_s(200, response, time.time(), shared=True) > 0


def lifetime_s(status: int, response: Headers, received_at: float, *, shared: bool = False) -> float:
    """How long a response is fresh (RFC 9111 section 4.2.1)."""
    control = directives(response)
    if "no-cache" in control or "no-store" in control or "*" in response.tokens("vary"):
        return 0
    for name in ("s-maxage", "max-age") if shared else ("max-age",):
        if name in control:
            return seconds(control[name]) or 0
    date = parse_date(response.get("date")) or received_at
    if "expires" in response:
        return max(0, (parse_date(response.get_all("expires")[0]) or 0) - date)
    modified = parse_date(response.get("last-modified"))
    if modified is None or not (status in _HEURISTICALLY_CACHEABLE or "public" in control):
        return 0
    if not control and "no-cache" in response.tokens("pragma"):
        return 0
    return min(max(0, date - modified) / 10, _MAX_HEURISTIC_S)


def age_s(response: Headers, received_at: float, now: float) -> float:
    """The response's current age (RFC 9111 section 4.2.3)."""
    stated = response.get("age")
    stated_s = seconds(stated) if stated else 0
    if stated_s is None or now < received_at - 1:
        # An age that cannot be known (malformed, given twice, or the clock was set back) is no ground for reuse.
        return _MAX_SECONDS
    # Date has whole seconds, so up to one of them is rounding and not age.
    apparent_s = received_at - (parse_date(response.get("date")) or received_at) - 1
    return max(stated_s, apparent_s) + max(0, now - received_at)


def demands_revalidation(request: Headers) -> bool:
    control = directives(request)
    return is_hard_reload(request) or control.get("max-age") == "0"


def ignores_query(response: Headers) -> bool:
    """Whether it says that it is the same whatever query its address has (the No-Vary-Search draft)."""
    return response.tokens("no-vary-search") == ["params"]


def is_hard_reload(request: Headers) -> bool:
    control = directives(request)
    return "no-cache" in control or (not control and "no-cache" in request.tokens("pragma"))


def may_reuse(
    request: Headers, response: Headers, age: float, lifetime: float, *, shared: bool = False
) -> bool:
    """Whether a stored response answers this request without validation (RFC 9111 sections 4.2 and 5.2.1)."""
    asked, control = directives(request), directives(response)
    if is_hard_reload(request) or "no-store" in asked:
        return False
    if age < lifetime and "immutable" in control:  # RFC 8246
        return True
    if (max_age := seconds(asked.get("max-age", ""))) is not None and age >= max_age:
        return False
    if "max-stale" in asked and _may_be_stale(response, shared):
        lifetime += seconds(asked["max-stale"] or str(_MAX_SECONDS)) or 0
    return age + (seconds(asked.get("min-fresh", "")) or 0) < lifetime


def may_replace_error(response: Headers, age: float, lifetime: float, *, shared: bool = False) -> bool:
    """Whether the origin allows this stale response in place of an error (RFC 5861 section 4)."""
    allowance = seconds(directives(response).get("stale-if-error", ""))
    return allowance is not None and age < lifetime + allowance * _may_be_stale(response, shared)


def _may_be_stale(response: Headers, shared: bool) -> bool:
    """Whether the response may ever be used once it is stale (RFC 9111 sections 4.1 and 4.2.4)."""
    bans = {"must-revalidate", "no-cache", "no-store", *(("proxy-revalidate", "s-maxage") if shared else ())}
    return bans.isdisjoint(directives(response)) and "*" not in response.tokens("vary")


def variant_of(request: Headers, response: Headers) -> bytes:
    """A digest of the request fields that `Vary` names, so that no cookie is stored. Empty if it names none."""
    names = set(response.tokens("vary"))
    if "content-encoding" not in response:
        # Bodies are held decoded, which suits every Accept-Encoding.
        names.discard("accept-encoding")
    if not names:
        return b""
    given = [name for name in sorted(names) if name in request]
    text = "".join(f"{name}:{','.join(_comparable(name, request.get(name)))}\n" for name in given)
    return hashlib.sha256(text.encode("latin-1")).digest()[:8]


def _comparable(name: str, value: str) -> list[str]:
    if name == "cookie":
        return sorted(value.split("; "))
    return [part.strip() for part in (value.lower() if name.startswith("accept") else value).split(",")]


def validators(response: Headers) -> Headers:
    """The fields that ask an origin whether this response is still current."""
    pairs = (("If-None-Match", response.get("etag")), ("If-Modified-Since", response.get("last-modified")))
    return Headers(pair for pair in pairs if pair[1])


def is_not_modified(request: Headers, response: Headers) -> bool:
    """Whether the client's conditional request earns a 304 (RFC 9110 section 13.2.2, RFC 9111 section 4.3.2)."""
    if wanted := request.get("if-none-match"):
        held = _ENTITY_TAG.findall(response.get("etag"))
        return wanted == "*" or any(tag in held for tag in _ENTITY_TAG.findall(wanted))
    since = parse_date(request.get("if-modified-since"))
    modified = parse_date(response.get("last-modified") or response.get("date"))
    return since is not None and modified is not None and modified <= since


def freshened(stored: Headers, not_modified: Headers) -> Headers:
    """The stored fields, updated by a 304 (RFC 9111 section 3.2)."""
    news = not_modified.without(*_OF_THE_BYTES)
    return stored.without("age", "date", "clear-site-data", *(name.lower() for name, _ in news)).plus(*news)


def wanted_range(request: Headers, response: Headers, size: int) -> range | None:
    """The one byte range to answer with, empty if none can be, or None to send it all (RFC 9110 section 14)."""
    match = re.fullmatch(r"bytes=(\d{0,18})-(\d{0,18})", request.get("range").strip().lower())
    if not match or not any(match.groups()):
        return None
    condition = request.get("if-range")
    if condition and (
        condition.startswith("W/") or condition not in (response.get("etag"), response.get("last-modified"))
    ):
        return None
    first, last = match.groups()
    if not first:
        return range(max(0, size - int(last)), size)
    if last and int(last) < int(first):
        return None
    return range(int(first), min(size, int(last) + 1) if last else size)
