"""A cookie jar for one site (RFC 6265 section 5), fed by what the browser sends and what origins set."""

from collections.abc import Iterable
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from artour_core.browsing.sites import site_of, site_of_host
from wire_protocol.http import host_of, parse_date, split_url

# Both are what Chromium and Firefox keep to, so a cookie past them is one that the browser lacks too.
MAX_COOKIES = 180
MAX_COOKIE_BYTES = 4096


class Cookie(Struct, frozen=True, array_like=True):
    name: str
    value: str
    domain: str
    path: str = "/"
    host_only: bool = True
    secure: bool = False
    expires_at: float | None = None

    @property
    def key(self) -> tuple[str, str, str]:
        return self.name, self.domain, self.path

    def is_expired(self, now: float) -> bool:
        return self.expires_at is not None and self.expires_at <= now

    def goes_to(self, url: str) -> bool:
        host, path = host_of(url), _path_of(url)
        return (
            (host == self.domain or (not self.host_only and host.endswith(f".{self.domain}")))
            and (path == self.path or path.startswith(self.path.removesuffix("/") + "/"))
            and (not self.secure or url.startswith("https:"))
        )


def cookie_pairs(header: str) -> list[tuple[str, str]]:
    return [_pair(part) for part in header.split(";") if part.strip()]


def parse_set_cookie(url: str, line: str, now: float) -> Cookie | None:
    """The cookie that a browser would take from this line, or None if it would refuse it."""
    first, *rest = line.split(";")
    attributes = {name.strip().lower(): value.strip() for name, _, value in (p.partition("=") for p in rest)}
    host, domain = host_of(url), attributes.get("domain", "").lstrip(".").lower()
    if domain and not (f".{host}".endswith(f".{domain}") and site_of_host(domain) == site_of(url)):
        return None
    if sum(map(len, _pair(first))) > MAX_COOKIE_BYTES:
        return None
    if not _keeps_its_promises(url, _pair(first)[0].lower(), attributes):
        return None
    path = attributes.get("path", "")
    expires_at = parse_date(attributes.get("expires", ""))
    with suppress(KeyError, ValueError, OverflowError):
        expires_at = now + int(attributes["max-age"])
    return Cookie(
        *_pair(first),
        domain=domain or host,
        path=path if path.startswith("/") else _path_of(url).rpartition("/")[0] or "/",
        host_only=not domain,
        secure="secure" in attributes,
        expires_at=expires_at,
    )


class Jar:
    """Holds cookies as a browser would, and says which of them go with a request."""

    def __init__(self, cookies: Iterable[Cookie] = ()) -> None:
        self._cookies = {cookie.key: cookie for cookie in cookies}

    @property
    def cookies(self) -> list[Cookie]:
        return list(self._cookies.values())

    def header_for(self, url: str, now: float) -> str:
        sent = [cookie for cookie in self.cookies if cookie.goes_to(url) and not cookie.is_expired(now)]
        sent.sort(key=lambda cookie: -len(cookie.path))
        return "; ".join(f"{cookie.name}={cookie.value}" if cookie.name else cookie.value for cookie in sent)

    def take_set_cookies(self, url: str, lines: Iterable[str], now: float) -> None:
        for line in lines:
            if cookie := parse_set_cookie(url, line, now):
                self.put(cookie, now)

    def put(self, cookie: Cookie, now: float) -> None:
        if cookie.is_expired(now):
            self._cookies.pop(cookie.key, None)
            return
        self._cookies[cookie.key] = cookie
        if len(self._cookies) > MAX_COOKIES:
            # RFC 6265 section 5.3: what has expired goes first.
            expired = (key for key, held in self._cookies.items() if held.is_expired(now))
            del self._cookies[next(expired, next(iter(self._cookies)))]

    def take_header(self, url: str, header: str, *, complete: bool = True) -> None:
        """Learns from a request's Cookie header. A `complete` one also shows which cookies are gone."""
        unseen = sorted((c for c in self.cookies if c.goes_to(url)), key=lambda cookie: -len(cookie.path))
        for name, value in cookie_pairs(header):
            if known := next((cookie for cookie in unseen if cookie.name == name), None):
                unseen.remove(known)
                if known.value != value:
                    self._cookies[known.key] = replace(known, value=value, expires_at=None)
            else:
                # Its scope is unknown, so it goes to no other host and never from https to plain http.
                cookie = Cookie(name, value, host_of(url), secure=url.startswith("https:"))
                self._cookies[cookie.key] = cookie
        if complete:
            for cookie in unseen:
                self._cookies.pop(cookie.key, None)


def _keeps_its_promises(url: str, name: str, attributes: dict[str, str]) -> bool:
    """RFC 6265bis section 5.7: what `Secure`, `SameSite=None` and the two prefixes demand of a cookie."""
    is_secure = "secure" in attributes
    if is_secure and not url.startswith("https:") and host_of(url) not in ("localhost", "127.0.0.1", "::1"):
        return False
    if name.startswith("__host-") and (attributes.get("domain") or attributes.get("path") != "/"):
        return False
    needs_secure = (
        name.startswith(("__secure-", "__host-")) or attributes.get("samesite", "").lower() == "none"
    )
    return is_secure or not needs_secure


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    return (name.strip(), value.strip()) if equals else ("", name.strip())


def _path_of(url: str) -> str:
    return split_url(url)[2].partition("?")[0]
