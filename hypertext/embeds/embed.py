"""What an embed is, and how its URL is spelled."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import ada_url
import webencodings

# For one page or one stylesheet; later ones are left out.
MAX_EMBEDS = 2000
_MAX_URL_CHARS = 16_000


class Kind(StrEnum):
    """The values are those of Sec-Fetch-Dest."""

    STYLE = "style"
    SCRIPT = "script"
    FONT = "font"
    IMAGE = "image"
    FRAME = "iframe"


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


@dataclass(frozen=True)
class Base:
    """What references are resolved against."""

    url: str
    charset: str = "utf-8"

    def resolve(self, reference: str) -> str | None:
        """The http or https URL that a reference makes the browser request, if any."""
        reference = reference.strip(" \t\n\f\r").partition("#")[0]
        if not reference or len(reference) > _MAX_URL_CHARS:
            return None
        path, mark, query = reference.partition("?")
        try:
            url = ada_url.join_url(self.url, path + mark + self._encode_query(query))
        except ValueError:
            return None
        if not url.startswith(("http://", "https://")):
            return None
        # Chromium escapes "|" in a path, which the URL standard does not.
        path, mark, query = re.sub("^(https?://)[^/]*@", r"\1", url).partition("?")
        return path.replace("|", "%7C") + mark + query

    def embed(
        self,
        references: Sequence[str],
        kind: Kind,
        *,
        blocking: bool = False,
        eager: bool = False,
        cors: bool = False,
    ) -> list[Embed]:
        """An embed for the first reference that stands for the rest; none if it needs no request."""
        url = self.resolve(references[0]) if references else None
        if not url:
            return []
        others = dict.fromkeys(other for other in map(self.resolve, references[1:]) if other and other != url)
        return [Embed(url, kind, blocking, eager, cors, tuple(others))]

    def _encode_query(self, query: str) -> str:
        """A query goes out in its document's encoding, unlike a path (URL standard, section 4.4)."""
        if query.isascii() or self.charset.lower().startswith(("utf-", "replacement")):
            return query
        encoded = b"".join(self._encode_character(character) for character in query)
        return "".join(chr(byte) if byte < 0x80 else f"%{byte:02X}" for byte in encoded)

    def _encode_character(self, character: str) -> bytes:
        try:
            return bytes(webencodings.encode(character, self.charset))
        except UnicodeError:
            return b"%%26%%23%d%%3B" % ord(character)


def merge(embeds: Iterable[Embed]) -> list[Embed]:
    """One embed for each URL, in order of first mention, as urgent as its most urgent mention."""
    merged: dict[str, Embed] = {}
    for _, embed in zip(range(10 * MAX_EMBEDS), embeds, strict=False):
        if known := merged.get(embed.url):
            merged[embed.url] = replace(
                embed if embed.eager and not known.eager else known,
                blocking=known.blocking or embed.blocking,
                stands_for=tuple(dict.fromkeys(known.stands_for + embed.stands_for))[:100],
            )
        elif len(merged) < MAX_EMBEDS:
            merged[embed.url] = embed
    return list(merged.values())
