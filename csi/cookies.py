"""A mirror of the browser's cookies, so that a delayed request goes out with those of the moment it is sent.

A site's cookies are on the disk only while it has something queued or kept. A password, as in Basic
authentication, is only ever in memory.
"""

import time
from dataclasses import dataclass, field

import msgspec
from cachetools import LRUCache
from msgspec import Struct

from artour_core.browsing.cookies import Cookie, Jar, cookie_pairs, parse_set_cookie
from artour_core.browsing.form_checks import may_carry_sign_in
from artour_core.browsing.sites import foreign_initiator, site_of
from artour_core.storage.database import Database, Statement
from csi.requests import ClientRequest
from wire_protocol.http import Headers, Request, host_of, origin_of

_SITES_IN_MEMORY = 2000
_CHANGES_PER_SITE = 200
_PASSWORD_SCHEMES = ("basic ", "digest ")


class LateCookie(Struct, array_like=True):
    """A Set-Cookie that came while the browser was not listening."""

    host: str
    line: str
    cookie: Cookie
    replaces: str | None
    """The value that the browser had."""


@dataclass
class _Mirror:
    jar: Jar = field(default_factory=Jar)
    late: list[LateCookie] = field(default_factory=list)
    changed_at: dict[str, float] = field(default_factory=dict)
    """When the browser last gained, changed or lost a cookie of each name."""
    packed: bytes | None = None
    """As it is on the disk, if it is."""
    last_seen: tuple[str, str, bool] | None = None

    def pack(self) -> bytes:
        return msgspec.msgpack.encode((self.jar.cookies, self.late, self.changed_at))

    def values(self) -> set[tuple[str, str]]:
        return {(cookie.name, cookie.value) for cookie in self.jar.cookies}

    def note_changes(self, values_before: set[tuple[str, str]]) -> None:
        for name, _ in values_before ^ self.values():
            self.changed_at.pop(name, None)
            self.changed_at[name] = time.time()
        self.changed_at = dict(list(self.changed_at.items())[-_CHANGES_PER_SITE:])


class CookieMirror:
    """Learns each site's cookies from the requests and responses that pass."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._mirrors: LRUCache[str, _Mirror] = LRUCache(_SITES_IN_MEMORY)
        self._passwords: dict[str, str] = {}

    def header_for(self, url: str) -> str:
        return self._mirror(site_of(url)).jar.header_for(url, time.time())

    def is_same_everywhere(self, url: str) -> bool:
        """Whether, as far as has been seen, no cookie of this site is limited to a path."""
        return all(cookie.path == "/" for cookie in self._mirror(site_of(url)).jar.cookies)

    def observe_request(self, request: ClientRequest) -> list[LateCookie]:
        """Brings the request up to date with late cookies, and returns those to `hand_over` with its response."""
        site, header = request.site, request.headers.get("cookie")
        if (authorization := request.headers.get("authorization")).lower().startswith(_PASSWORD_SCHEMES):
            self._passwords[origin_of(request.url)] = authorization
        # Only a navigation within the site is sure to carry every cookie.
        is_complete = request.is_navigation and request.initiator is None
        if not header and not is_complete:
            return []
        mirror, seen = self._mirror(site), (host_of(request.url), header, is_complete)
        if seen == mirror.last_seen and not mirror.late:
            return []
        mirror.last_seen, before = seen, mirror.values()
        mirror.jar.take_header(request.url, header, complete=is_complete)
        due = self._apply_late(mirror, request, is_complete) if mirror.late else []
        mirror.note_changes(before)
        self._save_if_on_disk(site, mirror)
        return due

    def hand_over(self, url: str, due: list[LateCookie]) -> list[str]:
        """The Set-Cookie lines of those still owed. Until now they stayed, since the request might get no response."""
        mirror = self._mirror(site := site_of(url))
        lines = [late.line for late in due if late in mirror.late]
        mirror.late = [late for late in mirror.late if late not in due]
        self._save_if_on_disk(site, mirror)
        return lines

    def observe_response(self, url: str, headers: Headers) -> None:
        if lines := headers.get_all("set-cookie"):
            site, now = site_of(url), time.time()
            mirror = self._mirror(site)
            before = mirror.values()
            for cookie in filter(None, (parse_set_cookie(url, line, now) for line in lines)):
                mirror.late = [late for late in mirror.late if late.cookie.name != cookie.name]
                _put(mirror, cookie, url)
            mirror.note_changes(before)
            self._save_if_on_disk(site, mirror)

    def take_late(self, url: str, headers: Headers, left_at: float) -> None:
        """Takes the cookies that a delayed request was given, but for those changed in the browser since it left."""
        site, now = site_of(url), time.time()
        mirror = self._mirror(site)
        for line in headers.get_all("set-cookie"):
            cookie = parse_set_cookie(url, line, now)
            if not cookie or mirror.changed_at.get(cookie.name, 0) > left_at:
                continue
            earlier = next((late for late in mirror.late if late.cookie.key == cookie.key), None)
            current = dict(cookie_pairs(mirror.jar.header_for(url, now))).get(cookie.name)
            if earlier:
                mirror.late.remove(earlier)
            pinned = f"{line}; Path={cookie.path}"
            mirror.late.append(
                LateCookie(host_of(url), pinned, cookie, earlier.replaces if earlier else current)
            )
            _put(mirror, cookie, url)
        self._save_if_on_disk(site, mirror)

    def has_other_sign_in(self, request: Request, since: float) -> bool:
        """Whether the browser has since changed or lost a cookie that may have carried this request's sign-in."""
        changed_at = self._mirror(site_of(request.url)).changed_at
        now = dict(cookie_pairs(self.header_for(request.url)))
        return any(
            changed_at.get(name, 0) > since and may_carry_sign_in(name, now.get(name))
            for name, _ in cookie_pairs(request.headers.get("cookie"))
        )

    def saving(self, site: str) -> Statement:
        """Puts a site's cookies on the disk, where they are then kept current."""
        mirror = self._mirror(site)
        mirror.packed = mirror.pack()
        return "REPLACE INTO cookies VALUES (?, ?)", (site, mirror.packed)

    def tidying(self, sites_with_entries: str) -> Statement:
        """Takes off the disk the cookies of sites that are neither kept nor found by this subquery."""
        sql = f"""DELETE FROM cookies WHERE site NOT IN (SELECT site FROM sites WHERE is_kept)
            AND site NOT IN ({sites_with_entries})"""
        return sql, ()

    def forget(self, site: str) -> None:
        self._mirrors.pop(site, None)

    def stripped(self, request: Request) -> Headers:
        """The request's fields as they may be stored: the cookies' names without their values, and no password."""
        headers = request.headers
        names = "; ".join(f"{name}=" for name, _ in cookie_pairs(headers.get("cookie")))
        if headers.get("authorization").lower().startswith(_PASSWORD_SCHEMES):
            headers = headers.with_value("authorization", "?")
        return headers.with_value("Cookie", names)

    def filled(self, request: Request) -> Headers:
        """Stripped fields, with the cookies and the password of this moment."""
        headers, cookies = request.headers, self.header_for(request.url)
        if foreign_initiator(request) is not None:
            # The browser held some back from this request, and they must stay back.
            allowed = dict(cookie_pairs(headers.get("cookie")))
            cookies = "; ".join(f"{name}={value}" for name, value in cookie_pairs(cookies) if name in allowed)
        if headers.get("authorization") == "?":
            headers = headers.with_value("authorization", self._passwords.get(origin_of(request.url), ""))
        return headers.with_value("Cookie", cookies)

    def _apply_late(self, mirror: _Mirror, request: Request, is_complete: bool) -> list[LateCookie]:
        held, due, is_changed = dict(cookie_pairs(request.headers.get("cookie"))), [], False
        for late in [late for late in mirror.late if late.cookie.goes_to(request.url)]:
            name = late.cookie.name
            if name not in held and not is_complete:
                continue
            if held.get(name) != late.replaces:
                mirror.late.remove(late)
                continue
            _put(mirror, late.cookie, request.url)
            is_changed = True
            if late.cookie.is_expired(time.time()):
                held.pop(name, None)
            else:
                held[name] = late.cookie.value
            if is_complete and (late.host == host_of(request.url) or not late.cookie.host_only):
                due.append(late)
        if is_changed:
            header = "; ".join(f"{name}={value}" if name else value for name, value in held.items())
            request.headers = request.headers.with_value("Cookie", header)
        return due

    def _mirror(self, site: str) -> _Mirror:
        if site not in self._mirrors:
            mirror = self._mirrors[site] = _Mirror()
            if packed := self._db.value("SELECT mirror FROM cookies WHERE site = ?", site):
                cookies, mirror.late, mirror.changed_at = msgspec.msgpack.decode(
                    packed, type=tuple[list[Cookie], list[LateCookie], dict[str, float]]
                )
                mirror.jar, mirror.packed = Jar(cookies), packed
        return self._mirrors[site]

    def _save_if_on_disk(self, site: str, mirror: _Mirror) -> None:
        if mirror.packed is not None and (packed := mirror.pack()) != mirror.packed:
            mirror.packed = packed
            self._db.write_later(("UPDATE cookies SET mirror = ? WHERE site = ?", (packed, site)))


def _put(mirror: _Mirror, cookie: Cookie, url: str) -> None:
    # One that was learned from a Cookie header has a guessed scope, and is most likely this same cookie.
    guessed = cookie.name, host_of(url), "/"
    is_wider = cookie.path == "/" and not cookie.host_only
    mirror.jar = Jar(held for held in mirror.jar.cookies if not (is_wider and held.key == guessed))
    mirror.jar.put(cookie, time.time())
    mirror.last_seen = None
