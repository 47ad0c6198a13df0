"""Offers, once and while there is a link, to keep a site whose signed-in pages are otherwise not saved."""

import re

from artour_core.http_cache.responses import Saved
from csi.cache.private_cache import PrivateCache
from csi.events import Events
from csi.requests import ClientRequest
from csi.settings import OWN_HOST

_SIGN_OUT = re.compile(rb"(?i)(log|sign)[ _-]?(out|off)(?![a-z])")
_SET = """INSERT INTO sites (site, keep_offer) VALUES (?1, ?2) ON CONFLICT (site) DO UPDATE SET keep_offer = ?2"""


class KeepOffers:
    """An offer is "due" until the status bar has carried it, and "made" until the user keeps the site or declines."""

    def __init__(self, cache: PrivateCache, events: Events) -> None:
        self._cache, self._db, self._events = cache, cache.db, events
        self._states: dict[str, str] = dict(
            map(tuple, self._db.rows("SELECT site, keep_offer FROM sites WHERE keep_offer != ''"))
        )
        cache.on_body.append(self._note)

    def open_sites(self) -> list[str]:
        kept = self._cache.kept_sites
        return sorted(
            site for site, state in self._states.items() if state != "declined" and site not in kept
        )

    def is_due(self, request: ClientRequest) -> bool:
        is_open = self._states.get(request.site) == "due" and request.site not in self._cache.kept_sites
        return is_open and request.is_from_browser

    def take_due(self, request: ClientRequest) -> bool:
        """Whether this page is the one to carry the offer."""
        if is_due := self.is_due(request):
            self._set(request.site, "made")
        return is_due

    def decline(self, site: str) -> None:
        self._set(site, "declined")

    def forget(self, site: str) -> None:
        if self._states.pop(site, None):
            self._db.write_later(
                ("UPDATE sites SET keep_offer = '' WHERE site = ?", (site,)),
                ("DELETE FROM sites WHERE site = ? AND NOT is_kept AND NOT queues_scripts", (site,)),
            )

    def why_missing(self, request: ClientRequest) -> str:
        """Gives "read" for a page that was shown and might not be saved, and "site" for another of such a site."""
        if request.site in self._cache.kept_sites:
            return ""
        shown = self._cache.shown(request.url)
        if shown and shown.saved.is_no_store and request.may_have(shown.saved, is_offline=True):
            return "read"
        return "site" if request.site in self._states else ""

    def _note(self, request: ClientRequest, saved: Saved, is_stored: bool) -> None:
        is_lost = request.is_page_visit and saved.is_no_store and saved.status == 200 and not is_stored
        if not is_lost or not request.is_from_browser or request.site in self._states or not request.sign_in:
            return
        if saved.headers.is_html and _SIGN_OUT.search(self._cache.bodies.find(saved.name) or b""):
            self._set(request.site, "due")
            text = f"Pages of {request.site} will not open offline unless you keep it. See {OWN_HOST}"
            self._events.publish("announcement", text=text)

    def _set(self, site: str, state: str) -> None:
        self._states[site] = state
        self._db.write_later((_SET, (site, state)))
