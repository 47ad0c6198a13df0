"""The laptop's cache, which also knows what to show when there is no link."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

from cachetools import LRUCache

from artour_core.browsing.sites import site_of
from artour_core.http_cache import rules
from artour_core.http_cache.cache import Cache, Fetcher, is_endless
from artour_core.http_cache.responses import Saved
from artour_core.hypertext.forms.secrets import secret_in
from artour_core.hypertext.forms.submissions import parse_submission
from artour_core.storage.bodies import Bodies
from artour_core.storage.database import Database, Statement, StoreError
from csi.cache.commons import Commons
from csi.cache.impostors import Impostors
from csi.cache.lapses import is_failure, may_ask_to_sign_in
from csi.cache.pins import PIN, PINS_PACKAGE, package_owner, site_owner
from csi.requests import ClientRequest, asker_of
from csi.settings import CsiSettings
from csi.sign_ins.registry import SignIns
from wire_protocol.failures import FailureKind
from wire_protocol.http import ClosingBody, FetchError, Headers, Request, Response, normal_url, split_url
from wire_protocol.messages import IMAGES_FIELD, Images
from wire_protocol.pages import answers_wish, changed_form_of

_RECENT_PAGES = 200


@dataclass(frozen=True)
class ShownPage:
    """A page as the browser last got it, which may be in memory only."""

    saved: Saved
    method: str
    cookies: str
    """The Cookie header for its URL just after it arrived."""
    fields: Headers = field(default_factory=Headers)
    """Of the request."""
    shown_at: float = field(default_factory=time.time)


class Withheld(NamedTuple):
    """A saved page that a browser could read if it had another of the person's sign-ins."""

    sign_in: str
    saved_at: float


class PrivateCache(Cache):
    """The laptop's HTTP cache. Parts that learn from what passes through it add themselves as listeners."""

    def __init__(
        self, db: Database, bodies: Bodies, sign_ins: SignIns, commons: Commons, settings: CsiSettings
    ) -> None:
        super().__init__(db, bodies)
        self.kept_sites: set[str] = {site for (site,) in db.rows("SELECT site FROM sites WHERE is_kept")}
        self.on_body: list[Callable[[ClientRequest, Saved, bool], object]] = []
        self.on_shown: list[Callable[[ClientRequest, Saved], object]] = []
        """Unlike `on_body`, these hear of cache hits too."""
        self.hidden_sites: set[str] = set()
        """Sites of which the browser's own cache may hold what this one lacks."""
        self.impostors = Impostors(db, bodies, self.responses)
        self._sign_ins, self._commons, self._settings = sign_ins, commons, settings
        self._shown: LRUCache[str, ShownPage] = LRUCache(_RECENT_PAGES)

    def may_store(self, request: Request, response: Response) -> bool:
        if super().may_store(request, response):
            return True
        is_plain = request.method == "GET" and response.status in (200, 301, 302, 303, 307, 308)
        return is_plain and not is_endless(response.headers) and self._is_wanted(request.url)

    async def forward(self, request: Request, saved: Saved | None, upstream: Fetcher) -> Response:
        """Other people who ask for the same URL meanwhile wait for this reply, as long as it may do for them."""
        if self._commons.is_empty or request.method != "GET" or ClientRequest.of(request).sign_in:
            return await super().forward(request, saved, upstream)
        end_wait = self._commons.expect(request.url)
        try:
            response = await super().forward(request, saved, upstream)
        except BaseException:
            end_wait()
            raise
        is_lasting = rules.lifetime_s(response.status, response.headers, time.time()) > 0
        if not is_lasting or rules.is_personal(request.headers, response.headers):
            end_wait()

        async def clean_up() -> None:
            end_wait()

        response.body = ClosingBody(response.body, clean_up)
        return response

    def record(self, request: Request, response: Response, **options: Any) -> Response:
        if has_password_in(request.url):
            request = replace(request, headers=request.headers.with_value("Cache-Control", "no-store"))
        return super().record(request, response, **options)

    def saved_of(self, request: Request, status: int, headers: Headers, name: bytes, size: int) -> Saved:
        asked, saved = ClientRequest.of(request), Saved.of(request, status, headers, name, size)
        return owned(saved, asked, asked.sign_in, asked.partition)

    async def may_replace_copies(self, saved: Saved, data: bytes) -> bool:
        """An error or a request to sign in never takes the place of a copy, unless that is one too."""
        if await self.impostors.find(saved, data):
            return False
        if not (copies := self.responses.of_url(saved.url)) or not may_ask_to_sign_in(saved, data):
            return True
        if copies[0].name == saved.name and saved.status == 200:
            return True
        if not await asyncio.to_thread(is_failure, saved, data):
            return True
        return await asyncio.to_thread(is_failure, copies[0], self.bodies.find(copies[0].name) or b"")

    def also_storing(self, saved: Saved) -> list[Statement]:
        site = site_of(saved.url)
        is_kept = site in self.kept_sites
        pin = "INSERT OR IGNORE INTO url_pins VALUES (?, ?)", (site_owner(site), saved.url)
        # The copy could not be matched to its sign-in after a restart without this.
        return [*self._sign_ins.store.saving(site, saved.sign_in, with_cookies=is_kept), *[pin] * is_kept]

    def body_passed(self, request: Request, saved: Saved, is_stored: bool) -> None:
        request = ClientRequest.of(request)
        self.note_shown(request, saved)
        self.announce(request, saved, is_stored)

    def announce(self, request: Request, saved: Saved, is_stored: bool = True) -> None:
        """Tells the listeners of a body that has arrived, whether or not the browser was shown it."""
        request = ClientRequest.of(request)
        for listener in self.on_body:
            listener(request, saved, is_stored)

    def announce_if_saved(self, page: Saved, asked_with: Headers) -> None:
        """Announces a response that a job brought, if it has become its URL's saved copy."""
        for copy in self.responses.of_url(page.url)[:1]:
            if copy.name == page.name:
                self.announce(Request("GET", page.url, asked_with), copy)

    def note_shown(self, request: ClientRequest, saved: Saved) -> None:
        for listener in self.on_shown:
            listener(request, saved)
        if saved.headers.is_html and request.wants_page:
            self._shown[saved.url] = ShownPage(
                saved, request.method, self.cookies_after(request), request.headers
            )

    def cookies_after(self, request: ClientRequest) -> str:
        """The Cookie header that the browser has for this address, now that it has had the reply."""
        return self._sign_ins.header_for(
            self._sign_ins.next_of(request.site, request.author or ""), request.url
        )

    def shown(self, url: str) -> ShownPage | None:
        return self._shown.get(normal_url(url))

    def forget_shown(self, urls: list[str]) -> None:
        for url in urls:
            self._shown.pop(url, None)

    def shown_pages(self, site: str) -> list[ShownPage]:
        return [self._shown[url] for url in list(self._shown) if site_of(url) == site]

    def pages_of(self, site: str, sign_in: str, limit: int) -> list[Saved]:
        """Some pages that were fetched under one sign-in, newest first."""
        sql = "SELECT responses.* FROM pages JOIN responses USING (url) WHERE pages.site = ? AND asker = ? LIMIT ?"
        stored = map(Saved.from_row, self.db.rows(sql, site, sign_in, limit))
        shown = (page.saved for page in self.shown_pages(site) if page.saved.asker == sign_in)
        return sorted([*shown, *stored], key=lambda saved: -saved.received_at)[:limit] if sign_in else []

    def copies_for(self, request: Request, *, is_offline: bool = False) -> list[Saved]:
        """The copies that may be given to whoever asks: those of their own sign-in first, and then the newest."""
        asked = ClientRequest.of(request)
        copies = self.responses.of_url(request.url)
        if is_offline and asked.shows_image:
            copies = copies or self._substitutes(request.url)
        elif is_offline:
            copies = [saved for saved in copies if saved.images == "original"]
        allowed = [saved for saved in copies if asked.may_have(saved, is_offline=is_offline)]
        allowed = [saved for saved in allowed if asked.may_see_form_of(saved, is_offline=is_offline)]
        return sorted(allowed, key=lambda saved: not saved.sign_in)

    def match(self, request: Request, images: Images = "original") -> Saved | None:
        saved = super().match(request, images)
        # What is stored against its headers' wishes is for reading offline only.
        return None if saved and saved.is_no_store else saved

    def is_fresh(self, request: Request, saved: Saved) -> bool:
        is_coherent = 0 <= time.time() - saved.received_at < self._settings.coherency_s
        if (
            is_coherent
            and saved.is_good
            and not saved.is_doubted
            and not rules.demands_revalidation(request.headers)
        ):
            return True
        return super().is_fresh(request, saved)

    def offline_copy(self, request: Request) -> Saved | None:
        """The best saved copy, however old, and even if a cookie has changed since."""
        if request.method not in ("GET", "HEAD"):
            return None
        copies = [saved for saved in self.copies_for(request, is_offline=True) if saved.status < 400]
        suited = (saved for saved in copies if saved.suits(request, "off"))
        return next(suited, None) or next(iter(copies), None)

    def withheld_from(self, request: ClientRequest) -> Withheld | None:
        """Another sign-in's copy of a page, or of an embed that it needs, if that is better than what may be shown."""
        best = self.offline_copy(request)
        if best and best.sign_in:
            return None
        for saved in self.responses.of_url(request.url):
            if best and best.is_good and (saved.received_at <= best.received_at or saved.name == best.name):
                break
            if saved.is_good and saved.sign_in == saved.asker != "":
                return Withheld(saved.sign_in, saved.received_at)
        lacking = """SELECT max(asker) FROM pages, json_each(needs) JOIN responses ON responses.url = value
            WHERE pages.url = ?1 AND responses.site = pages.site GROUP BY value
            HAVING NOT max(NOT is_personal OR asker IN ('', ?2, ?3) OR instr(asker, ' ')) LIMIT 1"""
        other = best and self.db.value(lacking, best.url, request.sign_in, request.chosen)
        return Withheld(other, best.received_at) if best and other else None

    async def take_from_others(self, request: ClientRequest, images: Images) -> bool:
        """Saves another person's public copy, if it is newer than any here. Returns whether there was one."""
        if self._commons.is_empty or request.method not in ("GET", "HEAD"):
            return False
        if not request.sign_in:
            await self._commons.wait_for(request.url)
        own = self.copies_for(request)
        newer = [
            s for s in self._commons.copies_of(request.url) if all(s.received_at > o.received_at for o in own)
        ]
        suited = [s for s in newer if s.suits(request, images) and answers_wish(request.headers, s.headers)]
        for saved in (suited or ([] if own else newer))[:1]:
            with suppress(StoreError):
                if body := await self.bodies.open(saved.name):
                    copy = replace(saved, asker="")
                    statements = *self.responses.storing(copy), *self.also_storing(copy)
                    await self.bodies.save(await self.bodies.draft_of(body), request.site, *statements)
                    return True
        return False

    def copies_for_others(self, url: str) -> list[Saved]:
        """The public copies, and whatever is not personal of a package that is the ship's."""
        # A substitute is only good for reading offline, and like a reduced image it is only for showing in a page.
        substitutes = (
            replace(saved, url=normal_url(url), headers=_as_reduced(saved), is_doubted=True)
            for saved in self._substitutes(url)
        )
        return [
            saved
            for saved in self.responses.of_url(url) or substitutes
            if saved.is_shareable or (not saved.is_personal and self._is_pinned_for_ship(saved.url))
        ]

    def is_ships(self, url: str) -> bool:
        """Whether a page is in a package of the ship's, with no personal copy that its title or words could be from."""
        copies = self.responses.of_url(url)
        return (
            bool(copies) and not any(saved.is_personal for saved in copies) and self._is_pinned_for_ship(url)
        )

    async def fetch_saved(self, request: Request) -> Response:
        """A fetcher that answers from saved copies alone."""
        # The person's own program or job has no sign-in, and may read all that is theirs.
        exact = (each for each in self.responses.of_url(request.url) if not changed_form_of(each.headers))
        saved = next((each for each in exact if each.status < 400 and each.images == "original"), None)
        if (saved := saved or self.offline_copy(request)) and (response := await self.answer(request, saved)):
            return response
        raise FetchError(FailureKind.DESTINATION_UNAVAILABLE, "It is not saved on this laptop.", sent=False)

    def with_embeds(self, page: Saved, sign_in: str = "") -> dict[str, Saved]:
        """A page and what is saved of its embeds for its sign-in or for this one, by the URLs that are asked for."""
        parts = {page.url: page}
        for url, substitute in self.db.rows(
            "SELECT url, substitute FROM embeds WHERE page_url = ?", page.url
        ):
            for copy in self.responses.of_url(url) or self.responses.of_url(substitute or url):
                if copy.sign_in in ("", page.sign_in, sign_in) or copy.asker.endswith(
                    f" {site_of(page.url)}"
                ):
                    parts.setdefault(url, copy)
        return parts

    def is_frame(self, request: ClientRequest) -> bool:
        """For a navigation. Over plain http a frame looks like one, and is known only from its page."""
        sql = "SELECT 1 FROM embeds WHERE page_url = ? AND url = ?"
        referrer, url = request.headers.get("referer"), normal_url(request.url)
        return "sec-fetch-dest" not in request.headers and bool(self.db.value(sql, referrer, url))

    def _is_pinned_for_ship(self, url: str) -> bool:
        sql = f"SELECT 1 FROM url_pins JOIN packages ON {PINS_PACKAGE} WHERE url = ? AND is_ships"
        return bool(self.db.value(sql, url))

    def _is_wanted(self, url: str) -> bool:
        """Whether the user has asked for this to be on the disk, whatever its headers say."""
        sql = "SELECT 1 FROM url_pins WHERE (owner = ? OR owner GLOB ?) AND url = ?"
        values = PIN, package_owner("*", "browsed"), normal_url(url)
        is_asked = site_of(url) in self.kept_sites or bool(self.db.value(sql, *values))
        return is_asked and not has_password_in(url)

    def _substitutes(self, url: str) -> list[Saved]:
        sql = "SELECT substitute FROM embeds WHERE url = ? AND substitute IS NOT NULL LIMIT 1"
        other = self.db.value(sql, normal_url(url))
        return self.responses.of_url(other) if other else []


def _as_reduced(saved: Saved) -> Headers:
    return saved.headers if IMAGES_FIELD in saved.headers else saved.headers.plus((IMAGES_FIELD, "lean"))


@lru_cache(maxsize=4096)
def has_password_in(url: str) -> bool:
    """A payment card's number or security code counts as a password."""
    _, authority, target = split_url(url)
    is_in_query = "?" in target and secret_in(parse_submission("GET", url), None) is not None
    return is_in_query or ":" in authority.rpartition("@")[0]


def owned(saved: Saved, request: Request, sign_in: str, partition: str) -> Saved:
    """A response that has just arrived, with whose it is."""
    but_cookies = replace(request, headers=request.headers.without("cookie"))
    is_shareable = not saved.is_personal and not saved.is_no_store and rules.is_anonymous(but_cookies)
    return replace(saved, asker=asker_of(sign_in, partition), is_shareable=is_shareable)
