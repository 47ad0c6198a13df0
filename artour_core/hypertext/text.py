"""What a person would read in a document: HTML, plain text or PDF."""

import copy
from dataclasses import dataclass
from typing import Literal

from artour_core.hypertext.document import decoded, media_type_of, parse
from artour_core.hypertext.dom import Document, Element, PlainText, Text
from artour_core.hypertext.pdf import read_pdf
from artour_core.hypertext.title import MAX_TITLE_CHARS, title_in

MAX_TEXT_CHARS = 2_000_000

type TextType = Literal["html", "text", "pdf"]

TEXT_TYPES: dict[str, TextType] = {
    "text/html": "html",
    "application/xhtml+xml": "html",
    "text/plain": "text",
    "text/markdown": "text",
    "text/csv": "text",
    "application/pdf": "pdf",
}

_UNSEEN = "noscript, iframe, noembed, noframes, datalist, rt, rp, svg :is(title, desc, style, script)"
_NAVIGATION = "nav, [role=navigation], [role=search], a.headerlink, .mw-editsection"
_HEADINGS = "h1, h2, h3, h4, h5, h6, dt"
_MAX_HEADINGS = 1000
_LAYOUT = PlainText(layout="strict", bullet="", table_cell_separator=" ")


@dataclass(frozen=True)
class Readable:
    title: str
    text: str
    """A line for each paragraph, heading, item or row."""
    language: str = ""
    """The tag that it declares, in lower case."""
    headings: str = ""
    """A line for each heading and each term that it defines."""


def text_in(node: Document | Element, *, with_navigation: bool = True) -> str:
    """A line for each block, with single spaces and no blank lines. The tree is left as it was."""
    return _tidy(_seen(node, with_navigation).to_text(_LAYOUT))


def readable_in(document: Document, *, with_navigation: bool = True) -> Readable:
    root = document.select_one("html[lang]")
    language = (root.attr("lang") or "").strip().lower().replace("_", "-") if root else ""
    seen = _seen(document, with_navigation)
    headings = "\n".join(map(_heading_in, seen.select(_HEADINGS)[:_MAX_HEADINGS]))
    return Readable(title_in(document), _tidy(seen.to_text(_LAYOUT)), language[:35], _tidy(headings))


def readable(body: bytes, content_type: str, *, with_navigation: bool = True) -> Readable | None:
    """None if it is of another type, or cannot be read. A PDF takes a while, so call this in a thread."""
    match text_type_of(content_type):
        case "html":
            return readable_in(parse(body, content_type), with_navigation=with_navigation)
        case "text":
            return Readable("", _tidy(decoded(body, content_type)))
        case "pdf" if found := read_pdf(body, MAX_TEXT_CHARS):
            return Readable(" ".join(found[0].split())[:MAX_TITLE_CHARS], _tidy(found[1]))
    return None


def text_type_of(content_type: str) -> TextType | None:
    return TEXT_TYPES.get(media_type_of(content_type))


def _seen(node: Document | Element, with_navigation: bool) -> Document | Element:
    node = copy.deepcopy(node)
    node.remove(_UNSEEN if with_navigation else f"{_UNSEEN}, {_NAVIGATION}")
    for control in node.select("option, button, textarea, svg text"):
        control.insert(0, Text(" "))
        control.append(Text(" "))
    return node


def _heading_in(element: Element) -> str:
    """Empty for one that only names another page, as in a table of contents."""
    text, link = element.to_text(_LAYOUT).strip(), element.select_one('a[href]:not([href^="#"])')
    # One that is left open holds the rest of the page.
    return "" if link and link.to_text(_LAYOUT).strip() == text else text[:MAX_TITLE_CHARS].partition("\n")[0]


def _tidy(text: str) -> str:
    lines = (" ".join(line.split()) for line in text[:MAX_TEXT_CHARS].splitlines())
    return "\n".join(filter(None, lines))
