"""What a request from a browser or a program is. That is worked out once, where the request enters."""

from dataclasses import dataclass
from typing import Literal

from artour_core.browsing.calls import Call
from artour_core.browsing.sites import (
    destination_of,
    foreign_initiator,
    is_from_browser,
    is_marked_download,
    is_navigation,
    site_of_host,
)
from artour_core.http_cache.responses import Saved
from wire_protocol.http import Request, host_of
from wire_protocol.pages import answers_wish, changed_form_of, wish_in
from wire_protocol.parties import party_of

type Purpose = Literal[
    "navigation", "download", "prefetch", "frame", "picture", "report", "script", "program"
]
"""A "download" is a link marked as one, and "script" is anything else that a page asks for by itself."""


@dataclass(slots=True, kw_only=True)
class ClientRequest(Request):
    """A request, with what its header fields tell of who made it and why."""

    purpose: Purpose
    host: str
    site: str
    initiator: str | None
    """The other site that started it ("?" if that hides its name), or None if none did."""
    is_from_browser: bool
    wants_page: bool
    """True if the answer is shown as a document, in a tab or in a frame."""
    person: str = ""
    """The key of the person who made it."""
    sign_in: str = ""
    """Names whatever tells the site who is asking, or is empty if nothing does. `csi.sign_ins` works it out."""
    author: str | None = None
    """Whose cookies and credentials it would go with later. None if no browser or program made it."""
    chosen: str = ""
    """Another sign-in, whose saved copies the user has chosen to read offline."""

    call: Call | None = None
    """What it is for, if a script or a program made it and that could matter."""

    @classmethod
    def of(cls, request: Request, person: str = "") -> "ClientRequest":
        if isinstance(request, cls):
            return request
        host = host_of(request.url)
        return cls(
            request.method,
            request.url,
            request.headers,
            request.body,
            request.connection_sign_in,
            purpose=_purpose_of(request),
            host=host,
            site=site_of_host(host),
            initiator=foreign_initiator(request),
            is_from_browser=is_from_browser(request),
            wants_page=request.headers.get("accept").startswith("text/html"),
            person=person,
        )

    @property
    def party(self) -> str:
        return party_of(self.person, self.sign_in)

    @property
    def partition(self) -> str:
        """The other site whose page asks for it. As in a browser, that page has personal copies of its own."""
        return "" if self.is_navigation else self.initiator or ""

    def may_have(self, saved: Saved, *, is_offline: bool = False) -> bool:
        """Whether this copy may answer it, as far as whose it is goes."""
        if not saved.is_personal:
            return True
        sign_in, _, partition = saved.asker.partition(" ")
        is_own = sign_in in ("", self.sign_in) or (is_offline and sign_in == self.chosen)
        return is_own and partition == self.partition != "?"

    def may_see_form_of(self, saved: Saved, *, is_offline: bool) -> bool:
        """With no link, a page in any form is better than none, unless the user has just asked for the full one."""
        if answers_wish(self.headers, saved.headers):
            return True
        wish = wish_in(self.headers)
        is_shown = self.is_navigation and not (wish and wish.held)
        return is_offline and (is_shown or not changed_form_of(saved.headers))

    @property
    def is_navigation(self) -> bool:
        return self.purpose == "navigation"

    @property
    def is_call(self) -> bool:
        """True for what a script or a program asks for as data, as opposed to a page or an embed."""
        return (
            self.purpose in ("script", "program")
            and not self.wants_page
            and destination_of(self) in ("", "empty")
        )

    @property
    def is_page_visit(self) -> bool:
        """True for a navigation by GET, which can wait in the queue as a page."""
        return self.purpose == "navigation" and self.method == "GET"

    @property
    def shows_image(self) -> bool:
        """True if a browser wants an image for a page. Only then will another size or quality do."""
        return _is_for_showing(self)

    @property
    def is_users_own(self) -> bool:
        """True for a page, a download, or a request from a program such as curl, as against a page's own."""
        if mode := self.headers.get("sec-fetch-mode"):
            return mode == "navigate"
        return self.purpose in ("navigation", "download") or not self.is_from_browser


def asker_of(sign_in: str, partition: str) -> str:
    """The value of `Saved.asker`."""
    return f"{sign_in} {partition}" if partition else sign_in


def _is_for_showing(request: Request) -> bool:
    """A program may ask for an image by its Accept field too, and wants the file."""
    is_browser = "sec-fetch-dest" in request.headers or is_from_browser(request)
    return is_browser and destination_of(request) == "image"


def _purpose_of(request: Request) -> Purpose:
    if is_navigation(request):
        return "navigation"
    if is_marked_download(request):
        return "download"
    headers, destination = request.headers, destination_of(request)
    guess = headers.get("sec-purpose") or headers.get("purpose")
    # The embeds of a page that is being prerendered are no guess: it may be shown, and would be shown without them.
    if guess.startswith("prefetch") and ("prerender" not in guess or destination == "document"):
        return "prefetch"
    if _is_for_showing(request) and headers.get("sec-fetch-mode") in ("", "no-cors"):
        return "picture"
    if destination == "iframe":
        return "frame"
    if destination == "report":
        return "report"
    return "script" if is_from_browser(request) else "program"
