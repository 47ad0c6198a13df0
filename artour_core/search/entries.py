"""A page as an index takes it and gives it back."""

from urllib.parse import unquote

from msgspec import Struct

from artour_core.hypertext.text import MAX_TEXT_CHARS, Readable, TextType, readable, text_type_of
from artour_core.hypertext.title import MAX_TITLE_CHARS
from artour_core.search.words import normal, terms_of
from wire_protocol.http import split_url
from wire_protocol.messages import REF_BYTES, name_of


class Entry(Struct, frozen=True, array_like=True):
    """The text of one page, with the facts that a search can filter by."""

    url: str
    title: str
    text: str
    type: TextType
    language: str
    dated_at: float
    headings: str

    @classmethod
    def of(cls, url: str, found: Readable, text_type: TextType, dated_at: float) -> "Entry":
        # Many a PDF has its title only on its first page.
        title = found.title or (found.text[:MAX_TITLE_CHARS].partition("\n")[0] if text_type == "pdf" else "")
        text, headings = normal(found.text), normal(found.headings)
        return cls(url, normal(title), text, text_type, found.language, dated_at, headings)

    def cleaned(self) -> "Entry":
        """Returns a copy within this machine's limits, since one that a peer sent cannot be trusted to be."""
        text, headings = self.text[:MAX_TEXT_CHARS], self.headings[:MAX_TEXT_CHARS]
        found = Readable(self.title[:MAX_TITLE_CHARS], text, self.language[:35], headings)
        return self.of(self.url, found, self.type, self.dated_at)

    @property
    def name(self) -> bytes:
        return name_of(f"{self.title}\n{self.text or self.url}".encode())[:REF_BYTES]

    def columns(self) -> tuple[list[str], ...]:
        """The words of its title, its address, its headings and its text."""
        address = address_words(split_url(self.url)[2])
        return terms_of(self.title), address, terms_of(self.headings), terms_of(self.text)


def entry_in(url: str, body: bytes, content_type: str, dated_at: float) -> Entry | None:
    """Extracts a body's text for the index. Returns None if it has none that can be read."""
    text_type, found = text_type_of(content_type), readable(body, content_type, with_navigation=False)
    return Entry.of(url, found, text_type, dated_at) if found and text_type else None


class Hit(Struct, omit_defaults=True):
    """One result of a search, as the user sees it."""

    url: str
    title: str
    snippet: str
    dated_at: float | None = None


def address_words(target: str) -> list[str]:
    return [word for word in terms_of(normal(unquote(target))) if word not in ("html", "htm", "php")]
