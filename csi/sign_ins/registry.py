"""One person's sign-ins: which of them each request is from, and the cookies with which a delayed one goes.

A request's *author* is written `ID+CREDENTIAL`: the `SignIn` that its cookies belong to, and a name for its other
credentials, either of which may be missing. Its *sign-in* is the same, less an id that the site could not tell from any
other visitor's. Entries belong to an author, and personal copies to a sign-in.

Cookies are on the disk only while their site has something queued or is kept. A password, as in Basic authentication,
is only ever in memory.
"""

import time
from dataclasses import dataclass, field
from typing import NamedTuple

from cachetools import LRUCache, TTLCache

from artour_core.browsing.cookies import cookie_pairs, parse_set_cookie
from artour_core.browsing.sites import foreign_initiator, site_of
from artour_core.storage.database import Database, Statement
from csi.requests import ClientRequest
from csi.sign_ins.changes import ends_sign_in, is_routine, is_uneventful
from csi.sign_ins.credentials import PASSWORD_LEFT_OUT, credential_of, has_password
from csi.sign_ins.marks import Marks, digests_in
from csi.sign_ins.sign_in import LateCookie, SignIn
from wire_protocol.http import Headers, Request, Response, normal_url

SIGN_INS_PER_SITE = 24
_SITES_IN_MEMORY = 2000
_RECENT_HEADERS = 32
_PASSWORDS = 1000
_LENT_PAGES = 100
_LENT_S = 300
_COLUMNS = "id, seen_at, marks, jar"


class _Choice(NamedTuple):
    chosen: str
    chooser: str


@dataclass
class _Site:
    sign_ins: list[SignIn]
    choice: _Choice | None
    recent: dict[tuple[str, str, bool], SignIn] = field(default_factory=dict)
    """Whose the latest Cookie headers were, until anything changes."""
    last_password: str = ""
    """The author of the latest request with a password."""


class SignIns:
    """Learns each site's sign-ins from the requests and responses that pass."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._sites: LRUCache[str, _Site] = LRUCache(_SITES_IN_MEMORY)
        self._passwords: LRUCache[str, str] = LRUCache(_PASSWORDS)
        self._lent: TTLCache[str, str] = TTLCache(_LENT_PAGES, _LENT_S)

    # Requests and responses that pass

    def identify(self, request: ClientRequest) -> list[LateCookie]:
        """Says in the request whose it is, and gives it any late cookies. Returns those to `hand_over`."""
        site = self._site(request.site)
        sign_in, due = self._owner_of_cookies(site, request)
        credential = credential_of(request, request.site)
        request.author = _joined(sign_in.id if sign_in else "", credential)
        request.sign_in = _joined(sign_in.id if sign_in and sign_in.is_known_to_site else "", credential)
        if has_password(request.headers):
            self._passwords[credential], site.last_password = (
                request.headers.get("authorization"),
                request.author,
            )
        if site.choice and site.choice.chosen != request.sign_in and request.purpose != "program":
            is_signed_in = bool(credential) or bool(sign_in and sign_in.marks.is_anchored)
            if not is_signed_in or request.sign_in == site.choice.chooser:
                request.chosen = site.choice.chosen
        if self._lent and request.is_navigation:
            self._lent.pop(normal_url(request.url), None)
        elif self._lent:
            request.chosen = self._lent.get(request.headers.get("referer"), request.chosen)
        return due

    def hand_over(self, request: ClientRequest, due: list[LateCookie], response: Response) -> None:
        """Gives the browser its late cookies, ahead of any that the response itself sets."""
        if due and (sign_in := self._find(request.site, request.author or "")):
            lines = sign_in.hand_over(due) + response.headers.get_all("set-cookie")
            response.headers = response.headers.without("set-cookie").plus(
                *(("Set-Cookie", each) for each in lines)
            )
            self._changed(request.site, sign_in)

    def observe_response(self, request: ClientRequest, response: Response, body_start: bytes = b"") -> None:
        if is_uneventful(request, response):
            return
        now = time.time()
        lines = response.headers.get_all("set-cookie")
        cookies = [(line, cookie) for line in lines if (cookie := parse_set_cookie(request.url, line, now))]
        sign_in = self._find(request.site, request.author or "")
        if request.initiator is not None and not request.is_navigation:
            # Browsers refuse most cookies that another site's embed sets. One that was taken will be seen in a request.
            if sign_in:
                for _, cookie in cookies:
                    sign_in.marks.allow_value(cookie)
            return
        if sign_in and sign_in.successor_id:
            # The browser has since signed in or out, and the next sign-in must not be given this one's cookies.
            return
        marks = sign_in.marks if sign_in else Marks()
        is_end = ends_sign_in(marks, request, body_start, response, [cookie for _, cookie in cookies])
        if is_end:
            self._choose(request.site, None)
        if is_end and sign_in:
            ended, sign_in = sign_in, self._add(request.site, sign_in.end())
            self._changed(request.site, ended)
        if sign_in or cookies:
            sign_in = sign_in or self._add(request.site, SignIn())
            sign_in.take_cookies(
                request.url,
                cookies,
                is_routine=not is_end and is_routine(request, response),
                is_granted=is_end,
            )
            if is_end:
                # A request with the cookies of before is not this sign-in's.
                sign_in.marks.forget_earlier_values()
            self._changed(request.site, sign_in)

    # Delayed requests

    def header_for(self, author: str, url: str) -> str:
        sign_in = self._find(site_of(url), author)
        return sign_in.jar.header_for(url, time.time()) if sign_in else ""

    def filled(self, author: str, request: Request) -> Headers:
        """Stripped fields, with the cookies and the password that their author has at this moment."""
        headers, cookies = request.headers, self.header_for(author, request.url)
        if foreign_initiator(request) is not None:
            # The browser held some back from this request, and they must stay back.
            allowed = dict(cookie_pairs(headers.get("cookie")))
            cookies = "; ".join(f"{name}={value}" for name, value in cookie_pairs(cookies) if name in allowed)
        if headers.get("authorization") == PASSWORD_LEFT_OUT:
            headers = headers.with_value("authorization", self._passwords.get(author.partition("+")[2], ""))
        return headers.with_value("Cookie", cookies)

    def has_ended(self, site: str, author: str) -> bool:
        """Whether a request can no longer go as this author, whose browser has since signed in or out."""
        sign_in = self._find(site, author)
        return bool(sign_in and sign_in.is_known_to_site and not sign_in.jar.cookies)

    def has_lost_cookie(self, author: str, request: Request) -> bool:
        """Whether a cookie that may have carried this stripped request's sign-in has expired or been withdrawn."""
        if not (sign_in := self._find(site_of(request.url), author)):
            return False
        held, marks = dict(cookie_pairs(self.header_for(author, request.url))), sign_in.marks.telling()
        names = (name for name, _ in cookie_pairs(request.headers.get("cookie")) if name not in held)
        return any(
            name in marks and (marks[name].is_anchor or marks[name].has_session_name) for name in names
        )

    def for_write(self, author: str) -> str:
        """An author that has an id, so that there is somewhere to keep the cookies that a form's reply sets."""
        return author if _id_in(author) else _joined(SignIn().id, author.partition("+")[2])

    def take_late(
        self, site: str, author: str, set_cookies: list[tuple[str, Headers]], left_at: float
    ) -> None:
        """Takes the cookies that a delayed request was given. Whose another site's would be is not known."""
        lines = [
            (url, line)
            for url, fields in set_cookies
            for line in fields.get_all("set-cookie")
            if site_of(url) == site
        ]
        if not lines or not _id_in(author):
            return
        sign_in = self._find(site, author) or self._add(site, SignIn(_id_in(author)))
        if not sign_in.successor_id:
            for url, line in lines:
                sign_in.take_late(url, line, left_at)
            self._site(site).recent.clear()
            self._db.write_later(*self.saving(site, author, with_cookies=True))

    def first_cookies_of(self, site: str, author: str) -> list[str]:
        """The Set-Cookie lines that are owed to a browser which had no cookie when it made its request."""
        if not (sign_in := self._find(site, author)) or sign_in.seen_at:
            return []
        lines = sign_in.hand_over(list(sign_in.late))
        self._changed(site, sign_in)
        return lines

    def sign_in_of(self, site: str, author: str) -> str:
        sign_in = self._find(site, author)
        return _joined(sign_in.id if sign_in and sign_in.is_known_to_site else "", author.partition("+")[2])

    def as_from(self, author: str, stored: Request) -> ClientRequest:
        """A stored request, with whose it is."""
        request = ClientRequest.of(stored)
        request.author, request.sign_in = author, self.sign_in_of(request.site, author)
        return request

    def began_at(self, site: str, author: str) -> float | None:
        sign_in = self._find(site, author)
        return sign_in.began_at if sign_in else None

    def next_of(self, site: str, author: str) -> str:
        """The author that the same browser is now."""
        sign_in = self._find(site, author)
        while sign_in and sign_in.successor_id:
            author = _joined(sign_in.successor_id, author.partition("+")[2])
            sign_in = self._find(site, author)
        return author

    def latest(self, site: str, since: str = "") -> str:
        """The author that the person was last seen to be, for a request that no browser made or that must move on.

        If the browser that was `since` has been seen to sign in again, it is the one that counts.
        """
        later = self.next_of(site, since)
        if later != since and (found := self._find(site, later)) and found.marks.is_anchored:
            return later
        known = self._site(site)
        alive = [
            each for each in known.sign_ins if not each.successor_id and each.jar.cookies and each.seen_at
        ]
        best = max(alive, key=lambda each: (each.marks.is_anchored, each.seen_at), default=None)
        best_id = best.id if best else ""
        return (
            known.last_password if known.last_password and _id_in(known.last_password) == best_id else best_id
        )

    def is_same_everywhere(self, request: ClientRequest) -> bool:
        """Whether, as far as has been seen, none of this browser's cookies is limited to a path."""
        sign_in = self._find(request.site, request.author or "")
        return not sign_in or all(cookie.path == "/" for cookie in sign_in.jar.cookies)

    def cookie_paths(self, request: ClientRequest) -> dict[str, str]:
        """Of the cookies that go with this request, by name, those that have been seen to be limited to a path."""
        sign_in = self._find(request.site, request.author or "")
        cookies = sign_in.jar.cookies if sign_in else []
        return {each.name: each.path for each in cookies if each.path != "/" and each.goes_to(request.url)}

    # Reading another sign-in's copies

    def choose(self, request: ClientRequest, sign_in: str) -> None:
        """Lets this browser read a sign-in's copies offline, and queue requests as it, until it really signs in."""
        self._choose(request.site, _Choice(sign_in, request.sign_in))

    def lend(self, page_url: str, sign_in: str) -> None:
        """Lets a saved page that the user has opened from artour's own pages have the embeds of its sign-in."""
        self._lent[page_url] = sign_in

    # The disk

    def saving(self, site: str, author: str, *, with_cookies: bool) -> list[Statement]:
        """Puts a sign-in on the disk, where it is then kept current."""
        if not (sign_in := self._find(site, author)) or (sign_in.stored and not with_cookies):
            return []
        marks, jar = sign_in.stored = sign_in.pack()
        insert = """INSERT INTO sign_ins VALUES (?1, ?2, ?3, ?4, ?5)
            ON CONFLICT (site, id) DO UPDATE SET seen_at = ?3, marks = ?4, jar = coalesce(?5, jar)"""
        prune = """DELETE FROM sign_ins WHERE site = ?1 AND jar IS NULL
            AND id NOT IN (SELECT id FROM sign_ins WHERE site = ?1 ORDER BY seen_at DESC LIMIT ?2)"""
        return [
            (insert, (site, sign_in.id, sign_in.seen_at, marks, jar if with_cookies else None)),
            (prune, (site, SIGN_INS_PER_SITE)),
        ]

    def saving_all(self, site: str) -> list[Statement]:
        alive = [each for each in self._site(site).sign_ins if not each.successor_id and each.jar.cookies]
        return [statement for each in alive for statement in self.saving(site, each.id, with_cookies=True)]

    def tidying(self, sites_with_entries: str) -> Statement:
        """Takes off the disk the cookies of sites that are neither kept nor found by this subquery."""
        sql = f"""UPDATE sign_ins SET jar = NULL WHERE jar NOT NULL
            AND site NOT IN (SELECT site FROM sites WHERE is_kept) AND site NOT IN ({sites_with_entries})"""
        return sql, ()

    async def forget(self, site: str) -> None:
        """Forgets a site's sign-ins, unless an entry still needs one."""
        self._choose(site, None)
        await self._db.write(("DELETE FROM sign_ins WHERE site = ? AND jar IS NULL", (site,)))
        self.read_again(site)

    def read_again(self, site: str) -> None:
        """Takes a site's sign-ins to be those on the disk."""
        self._sites.pop(site, None)

    def _owner_of_cookies(
        self, site: _Site, request: ClientRequest
    ) -> tuple[SignIn | None, list[LateCookie]]:
        if not (header := request.headers.get("cookie")):
            return None, []
        # Only a navigation within the site is sure to carry every cookie.
        is_complete = request.is_navigation and request.initiator is None
        key, now = (request.host, header, is_complete), time.time()
        if (sign_in := site.recent.get(key)) and not sign_in.late:
            sign_in.seen_at = now
            return sign_in, []
        given = digests_in(header)
        scores = {
            each: each.marks.agreement(request.url, given, now)
            for each in site.sign_ins
            if not each.successor_id
        }
        sign_in = max(scores, key=lambda each: (scores[each], each.seen_at), default=None)
        is_new = not sign_in or not scores[sign_in]
        if not sign_in or is_new:
            sign_in = self._add(request.site, SignIn())
        sign_in.seen_at = now
        before = sign_in.pack()
        due = sign_in.take_request(request, is_complete=is_complete)
        if is_new and is_complete and sign_in.marks.is_anchored:
            self._choose(request.site, None)
        if sign_in.pack() != before or len(site.recent) > _RECENT_HEADERS:
            self._changed(request.site, sign_in)
        site.recent[key] = sign_in
        return sign_in, due

    def _site(self, site: str) -> _Site:
        if not (known := self._sites.get(site)):
            sql = f"SELECT {_COLUMNS} FROM sign_ins WHERE site = ? ORDER BY seen_at DESC LIMIT ?"
            sign_ins = [SignIn.unpack(*row) for row in self._db.rows(sql, site, SIGN_INS_PER_SITE)]
            choices = self._db.rows("SELECT chosen, chooser FROM sign_in_choices WHERE site = ?", site)
            known = self._sites[site] = _Site(sign_ins, _Choice(*choices[0]) if choices else None)
        return known

    def _find(self, site: str, author: str) -> SignIn | None:
        if not (wanted := _id_in(author)):
            return None
        for sign_in in self._site(site).sign_ins:
            if sign_in.id == wanted:
                return sign_in
        for row in self._db.rows(f"SELECT {_COLUMNS} FROM sign_ins WHERE site = ? AND id = ?", site, wanted):
            return self._add(site, SignIn.unpack(*row))
        return None

    def _add(self, site: str, sign_in: SignIn) -> SignIn:
        """The first to make room are those whose cookies no request has ever sent back."""
        known = self._site(site).sign_ins
        if len(known) >= SIGN_INS_PER_SITE:
            known.remove(min(known, key=lambda each: (each.seen_at, each.began_at)))
        known.append(sign_in)
        return sign_in

    def _changed(self, site: str, sign_in: SignIn) -> None:
        self._site(site).recent.clear()
        if sign_in.stored and (packed := sign_in.pack()) != sign_in.stored:
            sign_in.stored = packed
            sql = """UPDATE sign_ins SET seen_at = ?, marks = ?, jar = CASE WHEN jar NOT NULL THEN ? END
                WHERE site = ? AND id = ?"""
            self._db.write_later((sql, (sign_in.seen_at, *packed, site, sign_in.id)))

    def _choose(self, site: str, choice: _Choice | None) -> None:
        if choice != (known := self._site(site)).choice:
            known.choice = choice
            self._db.write_later(
                ("DELETE FROM sign_in_choices WHERE site = ?", (site,)),
                ("INSERT INTO sign_in_choices VALUES (?, ?, ?)", [(site, *choice)] if choice else []),
            )


def _joined(sign_in_id: str, credential: str) -> str:
    return f"{sign_in_id}+{credential}" if credential else sign_in_id


def _id_in(author: str) -> str:
    return author.partition("+")[0]
