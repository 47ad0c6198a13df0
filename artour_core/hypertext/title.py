"""A page's title, for lists of pages."""

from artour_core.hypertext.document import parse
from artour_core.hypertext.dom import Document, Namespace

MAX_TITLE_CHARS = 300
# Some pages put hundreds of kilobytes of inline style ahead of the title.
_SEARCHED_BYTES = (16_000, 1_000_000)


def title_of(body: bytes, content_type: str) -> str:
    for size in _SEARCHED_BYTES:
        start = body[:size]
        if len(body) <= size or b"</title" in start.lower():
            break
    # A cut inside a character would make undeclared UTF-8 look like another encoding.
    cut = start.rfind(b">") + 1 if len(body) > len(start) else 0
    return title_in(parse(start[:cut] if cut else start, content_type))


def title_in(document: Document) -> str:
    for title in document.select("title"):
        if title.namespace is Namespace.HTML:
            return " ".join(title.text.split())[:MAX_TITLE_CHARS]
    return ""
