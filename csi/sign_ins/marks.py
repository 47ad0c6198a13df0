"""How a sign-in is known again by its cookies, without their values being kept. There is no I/O here.

No rule can say for certain which cookies tell a site who is asking. Taking one user for two costs a click, and taking
two for one is a leak, so every doubt is settled the first way.
"""

import re
from collections import defaultdict
from hashlib import blake2s

from msgspec import Struct
from msgspec.structs import replace

from artour_core.browsing.cookies import MAX_COOKIES, Cookie, cookie_pairs
from artour_core.browsing.form_checks import MIN_SIGN_IN_COOKIE_CHARS, is_incidental
from csi.sign_ins.tokens import has_token, lasting_part
from wire_protocol.http import host_of

_SESSION_NAME = re.compile(r"(?i)sess|sid\b|auth|token|jwt|log+(ed)?.?in|user|remember|identity|account")
_TOKEN_NAME = re.compile(r"(?i)auth|jwt|^((access|id|api|user)[_.-]?)?token$")
_UNIQUE_CHARS = 16
_VALUES_REMEMBERED = 16
_CLOCK_SLACK_S = 5

type Given = dict[str, set[bytes]]
"""The digests of a request's cookies, by name."""


class Mark(Struct, array_like=True):
    """What is known of the cookie of one name."""

    scope: Cookie
    """The cookie without its value."""
    digests: list[bytes]
    """Of its latest values. A request that left before the site rotated the cookie still has an earlier one."""
    chars: int
    is_shown: bool = False
    """The browser has sent it, so a request that lacks it is not from that browser as it was."""
    is_issued: bool = False
    """The site was seen to set it."""
    is_http_only: bool = False
    is_rotated: bool = False
    """The site gives it new values as a matter of course."""
    is_scripted: bool = False
    """A script set it, beside an anchor that the site itself had set. Its name then says nothing."""
    is_granted: bool = False
    """It came with signing in, or it is a token, so it may name the user whatever else there is."""

    @property
    def has_session_name(self) -> bool:
        name = self.scope.name
        return bool(_SESSION_NAME.search(name)) and not is_incidental(name) and not self.is_scripted

    @property
    def is_anchor(self) -> bool:
        """True if no other browser would have this value, and it is likely to be what the site goes by."""
        if self.has_session_name:
            return self.chars >= MIN_SIGN_IN_COOKIE_CHARS
        return self.is_http_only and self.chars >= _UNIQUE_CHARS and not is_incidental(self.scope.name)


def digests_in(header: str) -> Given:
    given: Given = defaultdict(set)
    for name, value in cookie_pairs(header):
        given[name].add(digest_of(name, value))
    return dict(given)


def digest_of(name: str, value: str) -> bytes:
    return blake2s(f"{name}={lasting_part(value)}".encode(errors="replace"), digest_size=12).digest()


class Marks(Struct, array_like=True):
    """The marks of one sign-in, by the cookies' names."""

    by_name: dict[str, Mark] = {}

    @property
    def is_anchored(self) -> bool:
        return any(mark.is_anchor for mark in self.by_name.values())

    def telling(self) -> dict[str, Mark]:
        """The cookies that must agree. Beside an anchor, those that only scripts use may come and go."""
        marks = {name: mark for name, mark in self.by_name.items() if not is_incidental(name)}
        if not any(mark.is_anchor and mark.is_shown for mark in marks.values()):
            return marks
        return {
            name: mark
            for name, mark in marks.items()
            if mark.is_http_only or mark.has_session_name or mark.is_granted
        }

    def agreement(self, url: str, given: Given, now: float) -> int:
        """How strongly these cookies are this sign-in's. It is 0 if they may be another's."""
        telling = self.telling()
        for name, mark in telling.items():
            is_owed = (
                mark.is_shown and mark.scope.goes_to(url) and not mark.scope.is_expired(now + _CLOCK_SLACK_S)
            )
            if not self._knows(name, given) and (name in given or is_owed):
                return 0
        agreed = [mark for name, mark in telling.items() if name in given]
        has_strangers = any(name not in telling and not is_incidental(name) for name in given)
        if has_strangers and not any(mark.is_anchor for mark in agreed):
            return 0
        if agreed:
            return 1 + len(agreed)
        # A visitor whom the site does not know is followed by such cookies as a guard against forgery.
        known = [self.by_name[name] for name in given if self._knows(name, given)]
        is_same = len(known) == len(given) or any(mark.chars >= _UNIQUE_CHARS for mark in known)
        return int(is_same and not any(mark.is_shown for mark in telling.values()))

    def take_header(self, url: str, header: str) -> None:
        is_sure = any(mark.is_anchor and mark.is_issued for mark in self.by_name.values())
        for name, value in cookie_pairs(header):
            is_new = name not in self.by_name
            mark = self._with_value(Cookie(name, value, host_of(url), secure=url.startswith("https:")))
            mark.is_granted |= is_new and (bool(_TOKEN_NAME.search(name)) or has_token(value))
            mark.is_scripted |= is_new and is_sure and not mark.is_granted
            mark.is_shown = True

    def take_cookie(
        self, cookie: Cookie, *, is_http_only: bool, is_routine: bool, is_granted: bool = False
    ) -> None:
        """Learns of a cookie that the site has set. `is_routine` if the reply was a plain page or file."""
        is_rotation = self.is_replaced_by(cookie)
        mark = self._with_value(cookie)
        mark.scope = replace(cookie, value="")
        mark.is_issued, mark.is_scripted, mark.is_http_only = True, False, is_http_only
        mark.is_rotated |= is_rotation and is_routine
        mark.is_granted |= is_granted

    def allow_value(self, cookie: Cookie) -> None:
        """Accepts a new value for a known cookie, in case the browser took it."""
        if cookie.name in self.by_name:
            self._with_value(cookie)

    def is_replaced_by(self, cookie: Cookie) -> bool:
        mark = self.by_name.get(cookie.name)
        return bool(mark and mark.is_shown and digest_of(cookie.name, cookie.value) not in mark.digests)

    def is_steady_anchor(self, cookie: Cookie) -> bool:
        """Whether this takes the place of an anchor that the site has never been seen to rotate."""
        mark = self.telling().get(cookie.name)
        if not mark or not mark.is_anchor or mark.is_rotated:
            return False
        # Another application on the site may have a cookie of the same name, under its own host or path.
        return not mark.is_issued or mark.scope.key == cookie.key

    def are_lost_with(self, withdrawn: list[Cookie], *, is_routine: bool) -> bool:
        """Whether the site no longer knows the browser once it has taken these cookies away."""
        telling = self.telling()
        gone = [telling[each.name] for each in withdrawn if each.name in telling]
        gone = [mark for mark in gone if mark.is_shown]
        # A welcome that came with signing in is taken away by the ordinary page that shows it.
        return (bool(gone) and len(gone) == len(telling)) or any(
            mark.has_session_name or mark.is_anchor or (mark.is_granted and not is_routine) for mark in gone
        )

    def forget_earlier_values(self) -> None:
        for mark in self.by_name.values():
            del mark.digests[:-1]

    def _knows(self, name: str, given: Given) -> bool:
        return name in self.by_name and not given.get(name, set()).isdisjoint(self.by_name[name].digests)

    def _with_value(self, cookie: Cookie) -> Mark:
        if not (mark := self.by_name.get(cookie.name)):
            mark = self.by_name[cookie.name] = Mark(replace(cookie, value=""), [], 0)
            if len(self.by_name) > MAX_COOKIES:
                del self.by_name[
                    next(name for name, each in self.by_name.items() if not each.is_anchor or each is mark)
                ]
        if (digest := digest_of(cookie.name, cookie.value)) not in mark.digests:
            mark.digests = [*mark.digests, digest][-_VALUES_REMEMBERED:]
            mark.chars = len(cookie.value)
        return mark
