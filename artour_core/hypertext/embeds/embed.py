"""What an embed is, and how its URL is spelled."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import islice

from artour_core.hypertext.mentions import Mention
from artour_core.hypertext.referrers import policy_among
from artour_core.hypertext.urls import Base
from wire_protocol.http import Headers

# For one page or one stylesheet; later ones are left out.
MAX_EMBEDS = 2000


class Kind(StrEnum):
    """The values are those of Sec-Fetch-Dest."""

    STYLE = "style"
    SCRIPT = "script"
    FONT = "font"
    IMAGE = "image"
    FRAME = "iframe"
    AUDIO = "audio"
    VIDEO = "video"
    TRACK = "track"
    DOCUMENT = "document"
    """The page that a page forwards to."""
    FRAGMENT = "empty"
    """Markup that a script fetches and puts into the page."""


@dataclass(frozen=True)
class Embed:
    # Absolute, without a fragment, and spelled as the browser will request it.
    url: str
    kind: Kind
    # Nothing is drawn until it has arrived.
    blocking: bool = False
    # A desktop browser will surely request it before the load event.
    eager: bool = False
    # It is requested in cors mode.
    cors: bool = False
    # Other sizes and formats of the same thing, which this one can answer for offline.
    stands_for: tuple[str, ...] = ()
    # It is shown in the tab, and not in the page.
    is_icon: bool = False
    mention: Mention = field(default=Mention(), compare=False)

    def redirected_to(self, url: str, headers: Headers) -> "Embed":
        hop = self.url, policy_among(headers.tokens("referrer-policy"))
        mention = self.mention._replace(earlier=(*self.mention.earlier, hop))
        return replace(self, url=url, stands_for=(), mention=mention)

    def is_optional(self, is_third_party: bool) -> bool:
        """Whether the page reads the same without it, as it does without other sites' trackers and adverts."""
        is_aside = is_third_party and not self.blocking and self.kind in (Kind.SCRIPT, Kind.FRAME)
        return self.is_icon or is_aside


def embed_for(
    base: Base,
    references: Sequence[str],
    kind: Kind,
    *,
    blocking: bool = False,
    eager: bool = False,
    cors: bool = False,
) -> list[Embed]:
    """An embed for the first reference that stands for the rest; none if it needs no request."""
    url = base.resolve(references[0]) if references else None
    if not url:
        return []
    others = dict.fromkeys(other for other in map(base.resolve, references[1:]) if other and other != url)
    return [Embed(url, kind, blocking, eager, cors, tuple(others), mention=base.mention)]


def merge(embeds: Iterable[Embed]) -> list[Embed]:
    """One embed for each URL, in order of first mention, as urgent as its most urgent mention."""
    merged: dict[str, Embed] = {}
    for embed in islice(embeds, 10 * MAX_EMBEDS):
        if known := merged.get(embed.url):
            merged[embed.url] = replace(
                embed if embed.eager and not known.eager else known,
                blocking=known.blocking or embed.blocking,
                # The first request serves both, unless a policy lets only the second be made.
                mention=embed.mention if embed.mention.nonce and not known.mention.nonce else known.mention,
                stands_for=tuple(dict.fromkeys(known.stands_for + embed.stands_for))[:100],
            )
        elif len(merged) < MAX_EMBEDS:
            merged[embed.url] = embed
    return list(merged.values())
