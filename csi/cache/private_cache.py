"""The laptop's cache, which also knows what to show when there is no link."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from cachetools import LRUCache

from artour_core.browsing.sites import site_of
from artour_core.http_cache import rules
from artour_core.http_cache.cache import Cache, is_endless
from artour_core.http_cache.responses import Saved
from artour_core.hypertext.forms.secrets import secret_in
from artour_core.hypertext.forms.submissions import parse_submission
from artour_core.storage.bodies import Bodies
from artour_core.storage.database import Database, Statement
from csi.cookies import CookieMirror
from csi.requests import ClientRequest
from csi.settings import CsiSettings
from wire_protocol.http import Headers, Request, Response, normal_url, split_url
from wire_protocol.messages import Images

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


class PrivateCache(Cache):
    """The laptop's HTTP cache. Parts that learn from what passes through it add themselves as listeners."""

    def __init__(self, db: Database, bodies: Bodies, cookies: CookieMirror, settings: CsiSettings) -> None:
        super().__init__(db, bodies)
        self.kept_sites: set[str] = {site for (site,) in db.rows("SELECT site FROM sites WHERE is_kept")}
        self.on_body: list[Callable[[ClientRequest, Saved, bool], object]] = []
        self.on_shown: list[Callable[[ClientRequest, Saved], object]] = []
        """Unlike `on_body`, these hear of cache hits too."""
        self.hidden_sites: set[str] = set()
        """Sites of which the browser's own cache may hold what this one lacks."""
        self._cookies, self._settings = cookies, settings
        self._shown: LRUCache[str, ShownPage] = LRUCache(_RECENT_PAGES)

    def may_store(self, request: Request, response: Response) -> bool:
        if super().may_store(request, response):
            return True
        is_plain = request.method == "GET" and response.status in (200, 301, 302, 303, 307, 308)
        return is_plain and not is_endless(response.headers) and self._is_wanted(request.url)

    def record(self, request: Request, response: Response, **options: Any) -> Response:
        if has_password_in(request.url):
            request = replace(request, headers=request.headers.with_value("Cache-Control", "no-store"))
        return super().record(request, response, **options)

    def also_storing(self, saved: Saved) -> list[Statement]:
        site = site_of(saved.url)
        hold = "INSERT OR IGNORE INTO url_pins VALUES (?, ?)", (f"site {site}", saved.url)
        return [hold] if site in self.kept_sites else []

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
            cookies = self._cookies.header_for(saved.url)
            self._shown[saved.url] = ShownPage(saved, request.method, cookies, request.headers)

    def shown(self, url: str) -> ShownPage | None:
        return self._shown.get(normal_url(url))

    def forget_shown(self, urls: list[str]) -> None:
        for url in urls:
            self._shown.pop(url, None)

    def shown_pages(self, site: str) -> list[ShownPage]:
        return [self._shown[url] for url in list(self._shown) if site_of(url) == site]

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
            return _may_see(request, saved)
        return super().is_fresh(request, saved)

    def offline_copy(self, request: Request) -> Saved | None:
        """The best saved copy, however old, and even if a cookie has changed since."""
        if request.method not in ("GET", "HEAD"):
            return None
        copies = self.responses.of_url(request.url) or self._substitutes(request.url)
        copies = [saved for saved in copies if saved.status < 400 and _may_see(request, saved)]
        suited = (saved for saved in copies if saved.suits(request, "off"))
        return next(suited, None) or next(iter(copies), None)

    def with_embeds(self, page: Saved) -> dict[str, Saved]:
        """A page and whatever is saved of its embeds, by the URLs that the browser will ask for."""
        parts = {page.url: page}
        for url, substitute in self.db.rows(
            "SELECT url, substitute FROM embeds WHERE page_url = ?", page.url
        ):
            if copies := self.responses.of_url(url) or self.responses.of_url(substitute or url):
                parts.setdefault(url, copies[0])
        return parts

    def _is_wanted(self, url: str) -> bool:
        """Whether the user has asked for this to be on the disk, whatever its headers say."""
        is_pinned = (
            "SELECT 1 FROM url_pins WHERE (owner = 'pin' OR owner LIKE 'package % browsed') AND url = ?"
        )
        is_asked = site_of(url) in self.kept_sites or bool(self.db.value(is_pinned, normal_url(url)))
        return is_asked and not has_password_in(url)

    def _substitutes(self, url: str) -> list[Saved]:
        sql = "SELECT substitute FROM embeds WHERE url = ? AND substitute IS NOT NULL LIMIT 1"
        other = self.db.value(sql, normal_url(url))
        return self.responses.of_url(other) if other else []


@lru_cache(maxsize=4096)
def has_password_in(url: str) -> bool:
    """A payment card's number or security code counts as a password."""
    _, authority, target = split_url(url)
    is_in_query = "?" in target and secret_in(parse_submission("GET", url), None) is not None
    return is_in_query or ":" in authority.rpartition("@")[0]


def _may_see(request: Request, saved: Saved) -> bool:
    """Offline there is no origin to refuse another site's request for a signed-in copy."""
    asked = ClientRequest.of(request)
    return not saved.is_personal or asked.is_navigation or asked.initiator is None
