"""The requests that a browser would make for a page's embeds."""

import time
from dataclasses import dataclass, field
from itertools import pairwise

from artour_core.browsing.cookies import Jar
from artour_core.browsing.sites import site_of
from artour_core.hypertext.embeds import Embed, Kind, admitted
from artour_core.hypertext.referrers import policy_among, referrer_for
from wire_protocol.http import Headers, Request, origin_of
from wire_protocol.pages import Wish, wish_in, with_field

_SAME_FOR_EMBEDS = frozenset(
    {"user-agent", "accept-language", "accept-encoding", "dnt", "sec-gpc", "save-data"}
    | {"sec-ch-ua", "sec-ch-ua-mobile", "sec-ch-ua-platform"}
)
_PAGES = Kind.FRAME, Kind.DOCUMENT
_ACCEPT = {
    Kind.STYLE: "text/css,*/*;q=0.1",
    Kind.IMAGE: "image/avif,image/webp,image/apng,image/svg+xml,image/*,*/*;q=0.8",
}
_OTHER_IMAGE_ACCEPT = "image/webp,image/png,image/svg+xml,image/*;q=0.8,*/*;q=0.5"


@dataclass
class EmbedRequests:
    """Builds the request for each embed of one page, with the headers and cookies that a browser would send."""

    page: Request
    page_headers: Headers
    image_accept: str = ""
    """What this device's browser last sent for an image."""
    _jar: Jar = field(default_factory=Jar)

    def __post_init__(self) -> None:
        self._jar.take_header(self.page.url, self.page.headers.get("cookie"))
        self._jar.take_set_cookies(self.page.url, self.page_headers.get_all("set-cookie"), time.time())

    def cookies_for(self, url: str) -> str:
        return self._jar.header_for(url, time.time())

    def admitted(self, embeds: list[Embed]) -> list[Embed]:
        return admitted(embeds, self.page.url, self.page_headers)

    def request_for(self, embed: Embed) -> Request:
        asked, origin = self.page.headers, origin_of(self.page.url)
        is_own = origin_of(embed.url) == origin
        hops = (*embed.mention.earlier, (embed.url, ""))
        way = tuple(url for url, _ in hops)
        policy = embed.mention.referrer_policy or policy_among(self.page_headers.tokens("referrer-policy"))
        referrer = embed.mention.referrer or self.page.url
        for url, stated in hops:
            referrer, policy = referrer and referrer_for(url, referrer, policy), stated or policy
        # Once another origin has passed the request on, the page can no longer answer for it (Fetch, "tainted").
        is_tainted = any(origin_of(a) not in (origin, origin_of(b)) for a, b in pairwise(way))
        fields = [(name, value) for name, value in asked if name.lower() in _SAME_FOR_EMBEDS]
        fields += [
            ("Accept", self._accept(embed.kind)),
            ("Origin", "" if not embed.cors else "null" if is_tainted else origin),
            ("Referer", referrer),
            # Credentials go to the page's own origin only.
            ("Cookie", self.cookies_for(embed.url) if is_own else ""),
            ("Authorization", asked.get("authorization") if is_own else ""),
        ]
        if embed.url.startswith("https:"):
            mode = "navigate" if embed.kind in _PAGES else "cors" if embed.cors else "no-cors"
            fields += [
                ("Sec-Fetch-Site", _relation(origin, way)),
                ("Sec-Fetch-Mode", mode),
                ("Sec-Fetch-Dest", embed.kind.value),
            ]
        headers = Headers(pair for pair in fields if pair[1])
        if (wish := wish_in(asked)) and embed.kind in (Kind.IMAGE, Kind.FONT):
            headers = with_field(headers, Wish("full", wish.width))
        return Request("GET", embed.url, headers)

    def _accept(self, kind: Kind) -> str:
        if kind in _PAGES:
            return self.page.headers.get("accept")
        if kind is Kind.IMAGE and (self.image_accept or "image/avif" not in self.page.headers.get("accept")):
            return self.image_accept or _OTHER_IMAGE_ACCEPT
        return _ACCEPT.get(kind, "*/*")


def _relation(origin: str, way: tuple[str, ...]) -> str:
    """Sec-Fetch-Site, which tells of the most foreign URL that the request has been to."""
    if all(origin_of(url) == origin for url in way):
        return "same-origin"
    scheme = origin.partition(":")[0]
    is_same_site = all(site_of(url) == site_of(origin) and url.startswith(f"{scheme}:") for url in way)
    return "same-site" if is_same_site else "cross-site"
