"""One browser's standing with one site, from one signing in or out to the next."""

import secrets
import time
from copy import deepcopy
from dataclasses import dataclass, field

import msgspec
from msgspec import Struct

from artour_core.browsing.cookies import Cookie, Jar, cookie_pairs, parse_set_cookie
from csi.sign_ins.marks import Marks
from wire_protocol.http import Request, host_of

_CHANGES_REMEMBERED = 200


class LateCookie(Struct, array_like=True):
    """A Set-Cookie that came while the browser was not listening."""

    host: str
    line: str
    cookie: Cookie
    replaces: str | None
    """The value that the browser had."""


@dataclass(eq=False)
class SignIn:
    """A mirror of that browser's cookies, so that a delayed request goes with those of the moment it is sent."""

    id: str = field(default_factory=lambda: secrets.token_hex(4))
    marks: Marks = field(default_factory=Marks)
    jar: Jar = field(default_factory=Jar)
    late: list[LateCookie] = field(default_factory=list)
    changed_at: dict[str, float] = field(default_factory=dict)
    """When the browser last gained, changed or lost a cookie of each name."""
    began_at: float = field(default_factory=time.time)
    seen_at: float = 0
    successor_id: str = ""
    """Once its browser has signed in or out, the sign-in that it had next."""
    stored: tuple[bytes, bytes] | None = None
    """The marks and the jar as they were last written, if it has a row."""

    @classmethod
    def unpack(cls, sign_in_id: str, seen_at: float, marks: bytes | None, jar: bytes | None) -> "SignIn":
        made = cls(sign_in_id, began_at=seen_at, seen_at=seen_at, stored=(marks or b"", jar or b""))
        if jar:
            cookies, made.late, made.changed_at = msgspec.msgpack.decode(
                jar, type=tuple[list[Cookie], list[LateCookie], dict[str, float]]
            )
            made.jar = Jar(cookies)
        if marks:
            made.marks, made.began_at, made.successor_id = msgspec.msgpack.decode(
                marks, type=tuple[Marks, float, str]
            )
        else:
            made._mark_jar()
        return made

    def pack(self) -> tuple[bytes, bytes]:
        encode = msgspec.msgpack.encode
        return encode((self.marks, self.began_at, self.successor_id)), encode(
            (self.jar.cookies, self.late, self.changed_at)
        )

    @property
    def is_known_to_site(self) -> bool:
        """False for a visitor who has no cookie that could say who they are."""
        return bool(self.marks.telling())

    def take_request(self, request: Request, *, is_complete: bool) -> list[LateCookie]:
        """Learns from a request, and brings it up to date with late cookies. Returns those that its browser is owed.

        A request `is_complete` if it is sure to carry every cookie that the browser has for its address.
        """
        header, before = request.headers.get("cookie"), self._values()
        self.marks.take_header(request.url, header)
        self.jar.take_header(request.url, header, complete=is_complete)
        due = self._apply_late(request, is_complete) if self.late else []
        self._note_changes(before)
        return due

    def take_cookies(
        self, url: str, cookies: list[tuple[str, Cookie]], *, is_routine: bool, is_granted: bool
    ) -> None:
        """Takes the cookies that a reply gave the browser, each with its Set-Cookie line."""
        before = self._values()
        for line, cookie in cookies:
            self.late = [late for late in self.late if late.cookie.name != cookie.name]
            self._put(cookie, url)
            if cookie.is_expired(time.time()):
                self.marks.by_name.pop(cookie.name, None)
            else:
                self.marks.take_cookie(
                    cookie, is_http_only=_is_http_only(line), is_routine=is_routine, is_granted=is_granted
                )
        self._note_changes(before)

    def take_late(self, url: str, line: str, left_at: float) -> None:
        """Takes a cookie that a delayed request was given, unless the browser's has changed since that left."""
        cookie = parse_set_cookie(url, line, now := time.time())
        if not cookie or self.changed_at.get(cookie.name, 0) > left_at:
            return
        replaces = dict(cookie_pairs(self.jar.header_for(url, now))).get(cookie.name)
        if earlier := next((late for late in self.late if late.cookie.key == cookie.key), None):
            self.late.remove(earlier)
            replaces = earlier.replaces
        self.late.append(LateCookie(host_of(url), f"{line}; Path={cookie.path}", cookie, replaces))
        self._put(cookie, url)
        if not cookie.is_expired(now):
            self.marks.take_cookie(cookie, is_http_only=_is_http_only(line), is_routine=False)

    def hand_over(self, due: list[LateCookie]) -> list[str]:
        """The Set-Cookie lines of those still owed. Until now they stayed, since the request might get no response."""
        lines = [late.line for late in due if late in self.late]
        self.late = [late for late in self.late if late not in due]
        return lines

    def end(self) -> "SignIn":
        """Returns the browser's next sign-in, which takes the cookies with it."""
        successor = SignIn(marks=deepcopy(self.marks), jar=Jar(self.jar.cookies), seen_at=time.time())
        self.successor_id, self.late = successor.id, []
        if self.is_known_to_site:
            self.jar = Jar()
        return successor

    def _apply_late(self, request: Request, is_complete: bool) -> list[LateCookie]:
        held, due, is_changed = dict(cookie_pairs(request.headers.get("cookie"))), [], False
        for late in [late for late in self.late if late.cookie.goes_to(request.url)]:
            name = late.cookie.name
            if name not in held and not is_complete:
                continue
            if held.get(name) != late.replaces:
                self.late.remove(late)
                continue
            self._put(late.cookie, request.url)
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

    def _put(self, cookie: Cookie, url: str) -> None:
        # One that was learned from a Cookie header has a guessed scope, and is most likely this same cookie.
        guessed = cookie.name, host_of(url), "/"
        is_wider = cookie.path == "/" and not cookie.host_only
        self.jar = Jar(held for held in self.jar.cookies if not (is_wider and held.key == guessed))
        self.jar.put(cookie, time.time())

    def _mark_jar(self) -> None:
        owed = {late.cookie.name: late.replaces for late in self.late}
        for cookie in self.jar.cookies:
            # The browser has the value that a late cookie replaces.
            if (value := owed.get(cookie.name, cookie.value)) is not None:
                self.marks.take_header(f"http://{cookie.domain}/", f"{cookie.name}={value}")
            self.marks.take_cookie(cookie, is_http_only=False, is_routine=False)

    def _values(self) -> set[tuple[str, str]]:
        return {(cookie.name, cookie.value) for cookie in self.jar.cookies}

    def _note_changes(self, values_before: set[tuple[str, str]]) -> None:
        for name, _ in values_before ^ self._values():
            self.changed_at.pop(name, None)
            self.changed_at[name] = time.time()
        self.changed_at = dict(list(self.changed_at.items())[-_CHANGES_REMEMBERED:])


def _is_http_only(line: str) -> bool:
    return "httponly" in (attribute.strip().lower() for attribute in line.split(";")[1:])
