"""What the browser has been shown of forms, since any of it may still be open in a tab."""

from dataclasses import replace

from cachetools import FIFOCache

from artour_core.browsing.form_checks import digest
from artour_core.browsing.sites import site_of
from artour_core.http_cache.responses import Saved
from artour_core.hypertext.forms.secrets import names_to_note
from artour_core.storage.database import state_statement
from csi.cache.private_cache import PrivateCache, ShownPage
from csi.requests import ClientRequest
from csi.sign_ins.authors import id_in
from wire_protocol.http import Request, normal_url, origin_of

_MEMORY_BYTES = 8 * 1024 * 1024
_COPIES = 400
_COPIES_TRIED = 8
_PAGES_BEHIND = 3
_PASSWORD_NAMES = 2000

type PageCopy = tuple[ShownPage, bytes]


class ShownForms:
    """Recent copies of pages that have forms, by which a submission is matched to what its tab showed."""

    def __init__(self, cache: PrivateCache) -> None:
        self._cache = cache
        self._copies: FIFOCache[tuple[str, bytes], PageCopy] = FIFOCache(_MEMORY_BYTES, _weight_of)
        """In memory only, and apart from other bodies, so that no download pushes out a half-filled form."""
        self._outdated: set[str] = set()
        """Those of their URLs that have since brought something with no form, such as a redirect to sign in."""
        self._password_names = dict.fromkeys(cache.db.state("password_names", list[bytes], []))
        """Digests of sites and field names. A tab outlives this process, and its page may not."""
        cache.on_shown.append(self._note)

    def is_password_name(self, url: str, name: str) -> bool:
        return digest(site_of(url), name) in self._password_names

    def last_for(self, request: ClientRequest) -> PageCopy | None:
        """The page that this GET last brought, to this sign-in."""
        url = normal_url(request.url)
        if url in self._outdated:
            return None
        for page, data in self._newest_first():
            if (page.saved.url, page.method, page.saved.status) == (url, "GET", 200) and request.may_have(
                page.saved, is_offline=True
            ):
                return page, data
        return None

    def note_new_reply(self, url: str) -> None:
        """Notes that a new reply has begun. If its body turns out to have a form, that becomes the last."""
        self._outdated = {each for each, _ in self._copies} & {*self._outdated, normal_url(url)}

    def named_by(self, request: Request) -> list[PageCopy]:
        """Returns the copies of the page that a request names as its referrer, newest first."""
        referrer, cache = request.headers.get("referer"), self._cache
        if not referrer.startswith(("http://", "https://")):
            return []
        url = normal_url(referrer)
        if copies := [each for each in self._newest_first() if each[0].saved.url == url]:
            asked = ClientRequest.of(request)
            copies.sort(key=lambda copy: not asked.may_have(copy[0].saved, is_offline=True))
            return copies[:_COPIES_TRIED]
        page = cache.shown(url)
        if not page and (stored := cache.copies_for(replace(request, url=url), is_offline=True)):
            # The browser showed it from its own cache, or before this CSI started.
            page = ShownPage(stored[0], "GET", request.headers.get("cookie"))
        return [(page, data)] if page and (data := cache.bodies.find(page.saved.name)) else []

    def beside(self, request: Request) -> list[PageCopy]:
        """Other pages that it may come from: a referrer can be hidden, cut to its origin or changed by a script."""
        referrer = request.headers.get("referer")
        if referrer.startswith(("http://", "https://")):
            scope, within, named = origin_of, origin_of(referrer), normal_url(referrer)
        else:
            scope, within, named = site_of, site_of(request.url), ""
        copies = [
            (page, data)
            for page, data in self._newest_first()
            if page.saved.url != named and scope(page.saved.url) == within
        ]
        copies.sort(key=lambda copy: copy[0].saved.url != request.url)
        return copies[:_COPIES_TRIED]

    def behind(self, request: ClientRequest) -> list[PageCopy]:
        """The pages that a script may be running in, likeliest first. It may have changed its page's address."""
        cache, copies = self._cache, self.named_by(request)
        source = request.headers.get("referer") or request.headers.get("origin")
        origin = origin_of(source if source.startswith(("http://", "https://")) else request.url)
        # A script's own credentials, such as a token in a header, were not in the request for its page.
        own = {"", id_in(request.sign_in), id_in(request.chosen)}
        others = [
            page
            for page in cache.shown_pages(request.site)
            if origin_of(page.saved.url) == origin and id_in(page.saved.sign_in) in own
        ]
        for page in sorted(others, key=lambda page: -page.shown_at)[:_PAGES_BEHIND]:
            if data := cache.bodies.find(page.saved.name):
                copies.append((page, data))
        return copies

    def _newest_first(self) -> list[PageCopy]:
        """Returns the pages, newest first, without those that the user has had deleted."""
        return [
            each for each in reversed(list(self._copies.values())) if self._cache.shown(each[0].saved.url)
        ]

    def _note(self, request: ClientRequest, saved: Saved) -> None:
        is_page = saved.headers.is_html and request.wants_page
        data = self._cache.bodies.find(saved.name) if is_page else None
        if not data or b"<form" not in data.lower():
            return
        key = saved.url, saved.name
        if request.method == "GET" and saved.status == 200:
            self._outdated.discard(saved.url)
        self._copies.pop(key, None)
        self._copies[key] = ShownPage(saved, request.method, self._cache.cookies_after(request)), data
        names = {digest(site_of(saved.url), name) for name in names_to_note(data)}
        if names - self._password_names.keys():
            self._password_names = dict.fromkeys([*self._password_names, *names][-_PASSWORD_NAMES:])
            self._cache.db.write_later(state_statement("password_names", list(self._password_names)))


def _weight_of(copy: PageCopy) -> int:
    """A small page counts for more than its size, which bounds their number too."""
    return min(max(len(copy[1]), _MEMORY_BYTES // _COPIES), _MEMORY_BYTES)
