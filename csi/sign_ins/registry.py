"""One person's sign-ins: which of them each request is from, and the cookies with which a delayed one goes.

A password, as in Basic authentication, is only ever in memory.
"""

import time

from cachetools import LRUCache, TTLCache

from artour_core.browsing.cookies import cookie_pairs, parse_set_cookie
from artour_core.browsing.sites import foreign_initiator, site_of
from artour_core.storage.database import Database
from csi.requests import ClientRequest
from csi.sign_ins.authors import author_of, credential_in, id_in
from csi.sign_ins.changes import ends_sign_in, is_routine, is_uneventful
from csi.sign_ins.credentials import PASSWORD_LEFT_OUT, credential_of, has_password
from csi.sign_ins.marks import Marks, digests_in
from csi.sign_ins.sign_in import LateCookie, SignIn
from csi.sign_ins.store import Choice, SignInStore, Site
from wire_protocol.http import Headers, Request, Response, normal_url

_RECENT_HEADERS = 32
_PASSWORDS = 1000
_LENT_PAGES = 100
_LENT_S = 300


class SignIns:
    """Learns each site's sign-ins from the requests and responses that pass."""

    def __init__(self, db: Database) -> None:
        self.store = SignInStore(db)
        self._passwords: LRUCache[str, str] = LRUCache(_PASSWORDS)
        self._lent: TTLCache[str, str] = TTLCache(_LENT_PAGES, _LENT_S)

    # Requests and responses that pass

    def identify(self, request: ClientRequest) -> list[LateCookie]:
        """Says in the request whose it is, and gives it any late cookies. Returns those to `hand_over`."""
        site = self.store.site(request.site)
        sign_in, due = self._owner_of_cookies(site, request)
        credential = credential_of(request, request.site)
        request.author = author_of(sign_in.id if sign_in else "", credential)
        request.sign_in = author_of(sign_in.id if sign_in and sign_in.is_known_to_site else "", credential)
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
        if due and (sign_in := self.store.find(request.site, request.author or "")):
            lines = sign_in.hand_over(due) + response.headers.get_all("set-cookie")
            response.headers = response.headers.without("set-cookie").plus(
                *(("Set-Cookie", each) for each in lines)
            )
            self.store.note_change(request.site, sign_in)

    def observe_response(self, request: ClientRequest, response: Response, body_start: bytes = b"") -> None:
        if is_uneventful(request, response):
            return
        now = time.time()
        lines = response.headers.get_all("set-cookie")
        cookies = [(line, cookie) for line in lines if (cookie := parse_set_cookie(request.url, line, now))]
        sign_in = self.store.find(request.site, request.author or "")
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
            self.store.choose(request.site, None)
        if is_end and sign_in:
            ended, sign_in = sign_in, self.store.add(request.site, sign_in.end())
            self.store.note_change(request.site, ended)
        if sign_in or cookies:
            sign_in = sign_in or self.store.add(request.site, SignIn())
            sign_in.take_cookies(
                request.url,
                cookies,
                is_routine=not is_end and is_routine(request, response),
                is_granted=is_end,
            )
            if is_end:
                # A request with the cookies of before is not this sign-in's.
                sign_in.marks.forget_earlier_values()
            self.store.note_change(request.site, sign_in)

    # Delayed requests

    def header_for(self, author: str, url: str) -> str:
        sign_in = self.store.find(site_of(url), author)
        return sign_in.jar.header_for(url, time.time()) if sign_in else ""

    def filled(self, author: str, request: Request) -> Headers:
        """Stripped fields, with the cookies and the password that their author has at this moment."""
        headers, cookies = request.headers, self.header_for(author, request.url)
        if foreign_initiator(request) is not None:
            # The browser held some back from this request, and they must stay back.
            allowed = dict(cookie_pairs(headers.get("cookie")))
            cookies = "; ".join(f"{name}={value}" for name, value in cookie_pairs(cookies) if name in allowed)
        if headers.get("authorization") == PASSWORD_LEFT_OUT:
            headers = headers.with_value("authorization", self._passwords.get(credential_in(author), ""))
        return headers.with_value("Cookie", cookies)

    def has_ended(self, site: str, author: str) -> bool:
        """Whether a request can no longer go as this author, whose browser has since signed in or out."""
        sign_in = self.store.find(site, author)
        return bool(sign_in and sign_in.is_known_to_site and not sign_in.jar.cookies)

    def has_lost_cookie(self, author: str, request: Request) -> bool:
        """Whether a cookie that may have carried this stripped request's sign-in has expired or been withdrawn."""
        if not (sign_in := self.store.find(site_of(request.url), author)):
            return False
        held, marks = dict(cookie_pairs(self.header_for(author, request.url))), sign_in.marks.telling()
        names = (name for name, _ in cookie_pairs(request.headers.get("cookie")) if name not in held)
        return any(
            name in marks and (marks[name].is_anchor or marks[name].has_session_name) for name in names
        )

    def for_write(self, author: str) -> str:
        """An author that has an id, so that there is somewhere to keep the cookies that a form's reply sets."""
        return author if id_in(author) else author_of(SignIn().id, credential_in(author))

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
        if not lines or not id_in(author):
            return
        sign_in = self.store.find(site, author) or self.store.add(site, SignIn(id_in(author)))
        if not sign_in.successor_id:
            for url, line in lines:
                sign_in.take_late(url, line, left_at)
            self.store.save_with_cookies(site, author)

    def first_cookies_of(self, site: str, author: str) -> list[str]:
        """The Set-Cookie lines that are owed to a browser which had no cookie when it made its request."""
        if not (sign_in := self.store.find(site, author)) or sign_in.seen_at:
            return []
        lines = sign_in.hand_over(list(sign_in.late))
        self.store.note_change(site, sign_in)
        return lines

    def sign_in_of(self, site: str, author: str) -> str:
        sign_in = self.store.find(site, author)
        return author_of(sign_in.id if sign_in and sign_in.is_known_to_site else "", credential_in(author))

    def as_from(self, author: str, stored: Request) -> ClientRequest:
        """A stored request, with whose it is."""
        request = ClientRequest.of(stored)
        request.author, request.sign_in = author, self.sign_in_of(request.site, author)
        return request

    def began_at(self, site: str, author: str) -> float | None:
        sign_in = self.store.find(site, author)
        return sign_in.began_at if sign_in else None

    def next_of(self, site: str, author: str) -> str:
        """The author that the same browser is now."""
        sign_in = self.store.find(site, author)
        while sign_in and sign_in.successor_id:
            author = author_of(sign_in.successor_id, credential_in(author))
            sign_in = self.store.find(site, author)
        return author

    def latest(self, site: str, since: str = "") -> str:
        """The author that the person was last seen to be, for a request that no browser made or that must move on.

        If the browser that was `since` has been seen to sign in again, it is the one that counts.
        """
        later = self.next_of(site, since)
        if later != since and (found := self.store.find(site, later)) and found.marks.is_anchored:
            return later
        known = self.store.site(site)
        alive = [
            each for each in known.sign_ins if not each.successor_id and each.jar.cookies and each.seen_at
        ]
        best = max(alive, key=lambda each: (each.marks.is_anchored, each.seen_at), default=None)
        best_id = best.id if best else ""
        return (
            known.last_password if known.last_password and id_in(known.last_password) == best_id else best_id
        )

    def is_same_everywhere(self, request: ClientRequest) -> bool:
        """Whether, as far as has been seen, none of this browser's cookies is limited to a path."""
        sign_in = self.store.find(request.site, request.author or "")
        return not sign_in or all(cookie.path == "/" for cookie in sign_in.jar.cookies)

    def cookie_paths(self, request: ClientRequest) -> dict[str, str]:
        """Of the cookies that go with this request, by name, those that have been seen to be limited to a path."""
        sign_in = self.store.find(request.site, request.author or "")
        cookies = sign_in.jar.cookies if sign_in else []
        return {each.name: each.path for each in cookies if each.path != "/" and each.goes_to(request.url)}

    # Reading another sign-in's copies

    def choose(self, request: ClientRequest, sign_in: str) -> None:
        """Lets this browser read a sign-in's copies offline, and queue requests as it, until it really signs in."""
        self.store.choose(request.site, Choice(sign_in, request.sign_in))

    def lend(self, page_url: str, sign_in: str) -> None:
        """Lets a saved page that the user has opened from artour's own pages have the embeds of its sign-in."""
        self._lent[page_url] = sign_in

    def _owner_of_cookies(self, site: Site, request: ClientRequest) -> tuple[SignIn | None, list[LateCookie]]:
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
            sign_in = self.store.add(request.site, SignIn())
        sign_in.seen_at = now
        before = sign_in.pack()
        due = sign_in.take_request(request, is_complete=is_complete)
        if is_new and is_complete and sign_in.marks.is_anchored:
            self.store.choose(request.site, None)
        if sign_in.pack() != before or len(site.recent) > _RECENT_HEADERS:
            self.store.note_change(request.site, sign_in)
        site.recent[key] = sign_in
        return sign_in, due
