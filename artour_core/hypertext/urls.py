"""URLs, spelled as the browser will request them."""

import re
from dataclasses import dataclass, field

import webencodings

from artour_core.hypertext.mentions import Mention
from wire_protocol.http import resolved_url

_MAX_URL_CHARS = 16_000


@dataclass(frozen=True)
class Base:
    """What references are resolved against."""

    url: str
    charset: str = "utf-8"
    mention: Mention = field(default=Mention())
    """Where in their page they stand."""

    def resolve(self, reference: str) -> str | None:
        """The http or https URL that a reference makes the browser request, if any."""
        reference = reference.strip(" \t\n\f\r").partition("#")[0]
        if not reference or len(reference) > _MAX_URL_CHARS:
            return None
        path, mark, query = reference.partition("?")
        url = resolved_url(self.url, path + mark + self._encode_query(query))
        return url if url and url.startswith(("http://", "https://")) else None

    def with_mention(self, mention: Mention) -> "Base":
        return Base(self.url, self.charset, mention)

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


def absolute_url(text: str) -> str | None:
    """None unless it is a whole http or https URL."""
    is_whole = text.lower().startswith(("http://", "https://"))
    return Base("https://invalid").resolve(text) if is_whole else None


def typed_url(text: str) -> str | None:
    """From an address as people write it, where https:// may be left out."""
    text = text.strip()
    return absolute_url(text if re.match(r"[\w+.-]*://", text) else f"https://{text}")
