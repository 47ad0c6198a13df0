"""Notices the sites and programs that artour cannot serve decrypted, and offers to pass them through unopened."""

from cachetools import LRUCache, TTLCache

from csi.costs.browser_traffic import is_browser_host
from csi.errors import UserError
from csi.events import Events
from csi.requests import ClientRequest
from csi.settings import CsiSettings, SaveSettings, is_listed, is_own_host
from csi.tickets import Tickets
from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError, Response, close_body, plain

_TIMES = 3
"""A challenge or a hang-up may be chance once or twice."""
_CHALLENGE_MEMORY_S = 180
_PAGES = 100
_HOSTS = 20
_REFUSALS = (403, 429, 503)
_CHALLENGES = ("challenge", "captcha")


class EndlessChallenge(FetchError):
    def __init__(self, host: str) -> None:
        message = (
            f"{host} has checked your browser {_TIMES} times and has not let it in. "
            "Such checks often fail when a proxy makes the secure connection."
        )
        super().__init__(FailureKind.HTTP_PROTOCOL_ERROR, message)


class Passthrough:
    """One person's offers to put a host on the `passthrough` list. Only an administrator can take one."""

    def __init__(
        self, settings: CsiSettings, save: SaveSettings, events: Events, tickets: Tickets, *, is_admin: bool
    ) -> None:
        self._settings, self._save, self._events, self._tickets = settings, save, events, tickets
        self._is_admin = is_admin
        self._challenges: TTLCache[str, int] = TTLCache(_PAGES, _CHALLENGE_MEMORY_S)
        self._hang_ups: LRUCache[str, int] = LRUCache(_HOSTS)

    @property
    def distrusted_hosts(self) -> list[str]:
        """Those for which a program will not take artour's certificate, as one that pins its own will not."""
        listed = tuple(self._settings.passthrough)
        return sorted(
            host for host, times in self._hang_ups.items() if times >= _TIMES and not is_listed(host, listed)
        )

    def note_handshake(self, host: str, *, was_used: bool, was_refused: bool) -> None:
        """Some programs refuse a certificate in so many words, and others hang up without a request."""
        if was_used:
            self._hang_ups.pop(host, None)
        elif not is_browser_host(host) and not is_own_host(host):
            self._hang_ups[host] = _TIMES if was_refused else self._hang_ups.get(host, 0) + 1

    async def check_for_challenge(self, request: ClientRequest, response: Response) -> None:
        """Raises EndlessChallenge in place of a page's third challenge in a row. The one after is shown again."""
        if not request.is_navigation or not request.url.startswith("https:"):
            return
        page = request.url.partition("?")[0]
        if _is_challenge(request, response):
            self._challenges[page] = self._challenges.get(page, 0) + 1
        elif response.status not in _REFUSALS:
            self._challenges.pop(page, None)
        if self._challenges.get(page, 0) >= _TIMES and request.method == "GET":
            del self._challenges[page]
            await close_body(response.body)
            raise EndlessChallenge(request.host)

    def advice(self, request: ClientRequest, error: FetchError) -> str:
        """A sentence to follow the error, if the browser might get on with this site by itself."""
        if not (request.url.startswith("https:") and error.kind.is_about_the_client):
            return ""
        who = "Pass" if self._is_admin else "An administrator can pass"
        return (
            f"{who} {request.host} through to let your browser talk to it itself. "
            "It is then not saved, queued or compressed."
        )

    def offer(self, request: ClientRequest) -> str | None:
        """An address that puts the request's host on the list, and then leads back to the page."""

        async def take(click: ClientRequest, _: str) -> Response:
            # The site's scripts can read the address, but only the browser can say that the user clicked.
            if not click.is_navigation or click.headers.get("sec-fetch-user") != "?1":
                return plain(403, "Nothing was changed. Use the button on the page, or artour's settings.")
            try:
                self.add(request.host)
            except UserError as error:
                return plain(500, str(error))
            return plain(303, "Going on.", ("Location", request.url))

        return self._tickets.issue(request.url, take) if self._is_admin and request.is_page_visit else None

    def add(self, host: str) -> None:
        hosts = list(dict.fromkeys([*self._settings.passthrough, host]))
        try:
            self._settings.passthrough = self._save({"passthrough": hosts}).passthrough
        except OSError as error:
            raise UserError(f"Could not write the settings: {error.strerror}. Nothing was changed.") from None
        self._events.publish("settings", names=["passthrough"])


def _is_challenge(request: ClientRequest, response: Response) -> bool:
    """Either a field says so, or a refusal hands out a cookie and has itself loaded again."""
    asked, headers = request.headers, response.headers
    is_self_made = asked.get("sec-fetch-site") == "same-origin" and "sec-fetch-user" not in asked
    is_retry = is_self_made and response.status in _REFUSALS and "set-cookie" in headers
    return is_retry or (response.status != 200 and any(value in _CHALLENGES for _, value in headers))
