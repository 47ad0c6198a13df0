"""Decides which form of a page to ask for, and writes that into the request.

The first page is drawn 1,280 pixels wide, or 390 for a phone. Its bar tells the CSI the window's real width, which
later pages use. That needs no script, and nothing of it crosses the link but the number.
"""

from dataclasses import dataclass
from urllib.parse import urlencode

from cachetools import LRUCache, TTLCache

from artour_core.browsing.sites import destination_of
from artour_core.http_cache import rules
from artour_core.hypertext.forms.accounts import is_sign_in_step
from csi.cache.private_cache import PrivateCache
from csi.link.link import Link
from csi.link.links import Links
from csi.requests import ClientRequest
from csi.sign_ins.registry import SignIns
from wire_protocol.http import SAFE_METHODS, Headers, Response, location_of, normal_url
from wire_protocol.pages import PAGE_FIELD, PageForm, Wish, label_in, wish_in, with_field

WIDTHS = (320, 360, 390, 430, 540, 700, 820, 1024, 1280, 1440, 1680, 1920)
"""A page is drawn at the largest of these that fits the window, so that a small change of size needs no new copy."""
_PHONE_WIDTH, _DESKTOP_WIDTH = 390, 1280
_REDIRECT_S = 60
_CHOICE_S = 24 * 3600
_REMEMBERED = 500
_NONE_HELD = "-"


@dataclass
class _Choice:
    """The user's wish to see one page in full."""

    url: str
    is_used: bool = False
    is_no_store: bool = False
    """The browser will ask for it again on going Back, and what was typed into it needs the same page."""


class Wishes:
    """Follows the setting and the profile, except where a lighter form would be a trap or the user has said no."""

    def __init__(self, links: Links, cache: PrivateCache, sign_ins: SignIns) -> None:
        self._links, self._cache, self._sign_ins = links, cache, sign_ins
        self.full_sites: set[str] = set(cache.db.state("full_sites", list[str], []))
        """Those that the user always wants in full."""
        self._widths: LRUCache[str, int] = LRUCache(_REMEMBERED)
        self._choices: TTLCache[str, _Choice] = TTLCache(_REMEMBERED, _CHOICE_S)
        self._in_flows: TTLCache[str, bool] = TTLCache(_REMEMBERED, _REDIRECT_S)
        """Where a form or a step of signing in has just redirected to."""

    def mark(self, request: ClientRequest) -> None:
        """For a request from the proxy. Whatever wish it came with is not ours."""
        request.headers = request.headers.without(PAGE_FIELD)
        if not request.is_from_browser or request.method != "GET":
            return
        if request.is_navigation and (choice := self._choice_for(request)):
            held = _NONE_HELD if choice.is_used else self._held_for(request, choice.url)
            wish = Wish("full", self._width_for(request), held=held)
            request.headers, choice.is_used = with_field(request.headers, wish), True
        elif request.is_navigation and self._in_flows.pop(_key_of(request.url), False):
            request.headers = with_field(request.headers, Wish("full", self._width_for(request)))
        elif request.is_navigation or request.purpose == "picture" or destination_of(request) == "font":
            request.headers = self._with_wish(request)

    def for_queued(self, request: ClientRequest, link: Link) -> Headers:
        """The fields of a queued page, which gets the form of the moment unless the user asked for it in full."""
        if not self._links.can_draw_on(link):
            return request.headers.without(PAGE_FIELD)
        wish = wish_in(request.headers)
        return request.headers if wish and wish.held else self._with_wish(request, is_queued=True)

    def observe(self, request: ClientRequest, response: Response) -> None:
        if not request.is_navigation:
            return
        wish = wish_in(request.headers)
        if wish and wish.held and (choice := self._choices.get(_key_of(request.url))):
            choice.is_no_store = "no-store" in rules.directives(response.headers)
        is_in_flow = request.method not in SAFE_METHODS or is_sign_in_step(request.url)
        if (is_in_flow or (wish and wish.form == "full")) and (target := location_of(request.url, response)):
            self._in_flows[_key_of(target)] = True

    def usual_form(self, request: ClientRequest) -> PageForm:
        """The form for this site's pages, but for the user's own exceptions."""
        is_kept = request.site in self._cache.kept_sites
        return "full" if is_kept else self._links.pages_on(self._links.to_host(request.host))

    def choose_full(self, url: str) -> None:
        self._choices[_key_of(url)] = _Choice(url)

    async def choose_for_site(self, site: str, *, is_full: bool) -> None:
        sites = self.full_sites | {site} if is_full else self.full_sites - {site}
        if sites != self.full_sites:
            await self._cache.db.set_state("full_sites", sorted(sites))
            self.full_sites = sites

    def forget_choice(self, url: str) -> None:
        self._choices.pop(_key_of(url), None)

    def note_width(self, request: ClientRequest, width: int) -> None:
        self._widths[request.headers.get("user-agent")] = width

    def _choice_for(self, request: ClientRequest) -> _Choice | None:
        """It holds for one visit, and for a reload of what that visit showed."""
        choice = self._choices.get(_key_of(request.url))
        if (
            choice
            and choice.is_used
            and not (choice.is_no_store or rules.demands_revalidation(request.headers))
        ):
            self.forget_choice(request.url)
            return None
        return choice

    def _held_for(self, request: ClientRequest, url: str) -> str:
        """The name under which the SSI holds the page that this request's sign-in was shown a lighter form of."""
        shown = self._cache.shown(url)
        copies = [*([shown.saved] if shown else []), *self._cache.responses.of_url(url)]
        labels = (label_in(saved.headers) for saved in copies if request.may_have(saved))
        return next((label.held for label in labels if label and label.held), _NONE_HELD)

    def _with_wish(self, request: ClientRequest, *, is_queued: bool = False) -> Headers:
        headers, link = request.headers.without(PAGE_FIELD), self._links.to_host(request.host)
        if "no-transform" in rules.directives(headers):
            return headers
        if (form := self._form_for(request)) != "full":
            paths = urlencode(self._sign_ins.cookie_paths(request))
            wish = Wish(form, self._width_for(request), self._links.images_on(link), is_queued, paths=paths)
            # The browser's own copy can only be of the full page.
            return with_field(headers.without(*rules.CONDITIONALS), wish)
        is_sparing = (
            self._links.is_metered(link) and not link.is_embedded and not rules.is_hard_reload(headers)
        )
        return with_field(headers, Wish("full", self._width_for(request))) if is_sparing else headers

    def _form_for(self, request: ClientRequest) -> PageForm:
        if not request.is_navigation or request.site in self.full_sites:
            return "full"
        form = self.usual_form(request)
        return (
            "full"
            if form == "full" or is_sign_in_step(request.url) or self._cache.is_frame(request)
            else form
        )

    def _width_for(self, request: ClientRequest) -> int:
        agent = request.headers.get("user-agent")
        return self._widths.get(agent, _PHONE_WIDTH if "Mobile" in agent else _DESKTOP_WIDTH)


def _key_of(url: str) -> str:
    """Without the scheme, since a browser may try https for an http address."""
    return normal_url(url).partition("://")[2]
