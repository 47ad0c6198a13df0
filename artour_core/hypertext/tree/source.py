"""A document that queries run on, and the text that is taken from its nodes."""

import copy
import re
from functools import cached_property

from artour_core.hypertext.document import decoded, media_type_of, parse
from artour_core.hypertext.dom import Comment, Document, Element, Node, Text
from artour_core.hypertext.links import base_of
from artour_core.hypertext.text import readable, text_in, text_type_of
from artour_core.hypertext.tree.xml import parse_xml
from artour_core.hypertext.urls import Base

type Item = Node | str

_ADDRESSES = ("href", "src", "action", "poster", "cite")
_LINKS = ("href", "src")
_ROWS = ("thead", "tbody", "tfoot", "tr")
_PERMALINK_SIGNS = ("¶", "§", "#", "🔗")
# A noncharacter, which stands for a space while the others are being squeezed.
_KEPT_SPACE = "\ufdd0"


class Source:
    """What is neither HTML nor XML is queried as a page that has its text in one <pre>."""

    def __init__(self, url: str, body: bytes, content_type: str) -> None:
        """Raises ValueError if it has no text."""
        self.url = url
        media_type = media_type_of(content_type)
        is_html = not media_type or text_type_of(content_type) == "html"
        self.is_xml = not is_html and media_type.endswith(("/xml", "+xml"))
        self._is_plain = not is_html and not self.is_xml
        if self._is_plain:
            self.root = _as_page(body, content_type, media_type)
        else:
            self.root = (parse_xml if self.is_xml else parse)(body, content_type)

    @cached_property
    def _base(self) -> Base:
        return base_of(self.root, self.url)

    def text_of(self, item: Item) -> str:
        """As a reader sees it: a line for each block, and single spaces but for the indents of code."""
        if isinstance(item, str):
            return item
        if isinstance(item, Comment):
            return item.data.strip()
        if self.is_xml or not isinstance(item, Document | Element):
            return " ".join(item.text.split())
        if isinstance(item, Element) and item.tag in _ROWS:
            # Apart from its table, a row's cells would run together.
            return (" " if item.tag == "tr" else "\n").join(filter(None, map(self.text_of, item.children)))
        return _laid_out(item)

    def readable_text_of(self, node: Node) -> str:
        """The main part, where the page marks one, without navigation."""
        if self.is_xml or not isinstance(node, Document | Element):
            return self.text_of(node)
        if self._is_plain:
            return (node.select_one("pre") or node).text
        articles = node.select("article")
        main = node.select_one("main:not([hidden]), [role=main]") or (len(articles) == 1 and articles[0])
        return (main and _laid_out(main, with_navigation=False)) or _laid_out(node, with_navigation=False)

    def attribute(self, name: str, value: str) -> str:
        """An address is made whole, since it will be read far from its page."""
        if name.lower() not in _ADDRESSES:
            return value
        reference, mark, fragment = value.strip().partition("#")
        whole = self._base.resolve(reference) if reference else self._base.url
        return whole + mark + fragment if whole else value

    def link_of(self, item: Item) -> str | None:
        """What an element links to or embeds, or the Web address that a text is."""
        if isinstance(item, Element):
            stated = next(filter(None, map(item.attr, _LINKS)), None)
            # RSS and sitemaps give an address as an element's text.
            return self._base.resolve(stated or (item.text if self.is_xml else ""))
        return self._base.resolve(item) if isinstance(item, str) else None


def _laid_out(node: Document | Element, *, with_navigation: bool = True) -> str:
    """Without the marks beside headings that a browser shows only under the pointer."""
    is_code = isinstance(node, Element) and node.tag == "pre"
    if is_code or node.select_one("pre, a[href^='#']"):
        node = copy.deepcopy(node)
        for anchor in node.select("a[href^='#']"):
            if anchor.text.strip() in _PERMALINK_SIGNS:
                anchor.extract()
        for code in [node] if is_code and isinstance(node, Element) else node.select("pre"):
            for line_break in code.select("br"):
                line_break.replace_with(Text("\n"))
            code.set_text(re.sub("(?m)^ +", lambda run: _KEPT_SPACE * len(run[0]), code.text.expandtabs()))
    return text_in(node, with_navigation=with_navigation).replace(_KEPT_SPACE, " ")


def _as_page(body: bytes, content_type: str, media_type: str) -> Document:
    if media_type.startswith("text/") or media_type.endswith("json"):
        title, text = "", decoded(body, content_type)
    elif found := readable(body, content_type):
        title, text = found.title, found.text
    else:
        raise ValueError(f"It is {media_type[:60]}, and no text can be read from it.")
    page = parse(b"<title></title><pre></pre>", "")
    for element, content in zip(page.select("title, pre"), (title, text), strict=True):
        element.append(Text(content))
    return page
