"""The way from a lighter form of a page to the full one and back: what the bar offers, and what its links do.

The links are under the page's own origin and hold no secret, so they work in a saved copy after any restart.
"""

from dataclasses import dataclass

from artour_core.browsing.sites import destination_of
from csi.link.links import Links
from csi.page_forms.wishes import WIDTHS, Wishes
from csi.requests import ClientRequest
from csi.tickets import RESERVED_PATH, Handle
from csi.wording import size_text, span_text
from wire_protocol.http import Headers, Response, origin_of, plain, split_url
from wire_protocol.pages import label_in, split_fit, wish_in

# For the page, for what it names, and for what that names in its turn.
_ROUND_TRIPS = 3


@dataclass(frozen=True)
class Offer:
    """What the bar says about the form of its page."""

    form: str
    why: str
    """What kept the page from being drawn."""
    may_lack_parts: bool
    cost: str
    """What the full page would cost, in words."""
    links: dict[str, str]
    """By their words: "once", "always" or "never"."""
    usual_form: str
    width_probes: list[tuple[str, str]]
    """Media queries, each with an address that tells the CSI that it holds. The last that holds counts."""


class Switching:
    """Makes the status bar's links between the forms of a page, and answers them when they are followed."""

    def __init__(self, wishes: Wishes, links: Links) -> None:
        self._wishes, self._links = wishes, links

    @property
    def handlers(self) -> dict[str, Handle]:
        """What answers each of the bar's links, by the first word of its address."""
        return {"full": self._switch, "width": self._note_width}

    def offer_for(self, request: ClientRequest, page: Headers) -> Offer | None:
        """None if there is nothing to say about the form of this page."""
        label, wish, usual = label_in(page), wish_in(request.headers), self._wishes.usual_form(request)
        form: str
        if label and label.form != "full":
            form, why, choices = label.form, label.why, ["once", "always"]
        elif label and label.why and wish and wish.form != "full":
            form, why, choices = "full", label.why, []
        elif usual != "full" and request.method == "GET" and request.site in self._wishes.full_sites:
            form, why, choices = "full", "", ["never"]
        else:
            return None
        links = {each: f"{RESERVED_PATH}full/{each}{split_url(request.url)[2]}" for each in choices}
        # A phone lays some pages out wider than its screen.
        feature = "min-device-width" if "Mobile" in request.headers.get("user-agent") else "min-width"
        probes = [(f"({feature}:{width}px)", f"{RESERVED_PATH}width/{width}") for width in WIDTHS]
        cost = self._cost_of(label.full_bytes if label else 0)
        return Offer(form, why, bool(label and label.is_starved), cost, links, usual, probes)

    def _cost_of(self, size: int) -> str:
        if not size:
            return ""
        parts, remote = [f"about {size_text(size)}"], self._links.remote
        if remote and remote.speed.bytes_per_s:
            parts.append(span_text(size / remote.speed.bytes_per_s + _ROUND_TRIPS * remote.speed.rtt_s + 1))
        if price := self._links.profile.price_of(size):
            parts.append(f"costs {price:,.2f}")
        return ", ".join(parts)

    async def _switch(self, request: ClientRequest, rest: str) -> Response:
        """A link inside a page names no choice and no page, and is known by its referrer."""
        choice, slash, target = rest.partition("/")
        origin, referrer = origin_of(request.url), request.headers.get("referer")
        url = origin + slash + target if slash else referrer
        if not request.is_navigation or request.initiator is not None or not url.startswith(f"{origin}/"):
            return plain(403, "Go back, and choose the full page in the bar at the foot of the window.")
        if choice in ("always", "never"):
            await self._wishes.choose_for_site(request.site, is_full=choice == "always")
        if choice == "never":
            self._wishes.forget_choice(url)
        else:
            self._wishes.choose_full(url)
        return plain(303, "Going on.", ("Location", url))

    async def _note_width(self, request: ClientRequest, rest: str) -> Response:
        if rest.isdecimal() and int(rest[:5]) in WIDTHS and request.initiator is None:
            self._wishes.note_width(request, int(rest[:5]))
        return Response(204, Headers([("Cache-Control", "no-store")]))


def toward_original(request: ClientRequest) -> Response | None:
    """Whatever opens or saves a picture of a lite page, rather than showing it there, is sent to the original."""
    url, fit = split_fit(request.url)
    return (
        plain(307, "Here is the original.", ("Location", url))
        if fit and destination_of(request) != "image"
        else None
    )
