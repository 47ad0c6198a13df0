"""A document as a tree of labelled edges, in which each label describes what hangs below it.

The title is the root. A heading hangs from the one above it, an item from its list's heading or outer item, and a link
from the text that it stands in. Ending each local link at the root of the page that it names gives a site-graph.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from urllib.parse import urlsplit

from artour_core.hypertext.document import parse
from artour_core.hypertext.dom import Element, Node, Text
from artour_core.hypertext.links import base_of
from artour_core.hypertext.text import text_in
from artour_core.hypertext.title import title_in
from artour_core.hypertext.tree.xml import parse_xml
from artour_core.hypertext.urls import Base

_RANKS = {"h1": 1, "h2": 2, "h3": 3, "h4": 4, "h5": 5, "h6": 6, "dt": 7}
_ITEM_RANK = 0
"""No heading within an item ends it."""
_ENCLOSING = frozenset({"article", "aside", "dl", "li", "nav", "section"})
"""What is begun in one of these heads nothing after it."""
_ENCLOSING_ROLES = frozenset({"article", "complementary", "navigation", "region", "search"})
_BLOCKS = _ENCLOSING.union(
    _RANKS,
    ("address", "blockquote", "caption", "dd", "details", "div", "fieldset", "figcaption", "figure"),
    ("footer", "form", "header", "hr", "main", "ol", "p", "pre", "summary", "table", "tr", "ul"),
)
_UNSEEN = frozenset({"head", "iframe", "noscript", "script", "select", "style", "svg", "template"})
_XML_LINKS = ("href", "src", "url", "resource")
_NEARBY = 20
_UTF8 = "text/html; charset=utf-8"
_SPACED = frozenset({"br", "td", "th"})


@dataclass(slots=True)
class Edge:
    label: str
    parent: int | None
    """Its place in the graph, which is always an earlier one."""
    url: str = ""
    is_local: bool = False


type DocGraph = list[Edge]


def doc_graph(url: str, body: bytes, content_type: str) -> DocGraph:
    document = parse(body, content_type)
    builder = _Builder(base_of(document, url), urlsplit(url).netloc, [Edge(title_in(document), None)])
    for node, is_start in _events(document):
        if isinstance(node, Text):
            builder.add_text(node.data)
        elif isinstance(node, Element):
            (builder.start if is_start else builder.end)(node)
    builder.close_label()
    return builder.edges


def xml_graph(url: str, body: bytes, content_type: str) -> DocGraph:
    """In XML the tags are the labels: an element hangs from its parent, and its text and links hang from it.

    Raises ValueError.
    """
    document, base, host = parse_xml(body, content_type), Base(url), urlsplit(url).netloc
    title = document.select_one("title")
    edges, places = [Edge(" ".join(title.text.split()) if title else "", None)], dict[Node | None, int]()
    for element in document.select("*"):
        values = {name: element.attr(name) or "" for name in element.attrs if not name.startswith("xmlns")}
        references = [values.pop(name) for name in list(values) if name.rpartition(":")[2] in _XML_LINKS]
        text = " ".join(" ".join(each.data for each in element if isinstance(each, Text)).split())
        if element.tag.rpartition(":")[2] in ("link", "loc", *_XML_LINKS) and text and " " not in text:
            references, text = [*references, text], ""
        place = places[element] = len(edges)
        label = " ".join([element.tag, *(f"{name}={value}" for name, value in values.items())])
        edges.append(Edge(label, places.get(element.parent, 0)))
        if text:
            # A feed's descriptions are HTML.
            edges.append(
                Edge(" ".join(text_in(parse(text.encode(), _UTF8)).split()) if "</" in text else text, place)
            )
        for target in filter(None, map(base.resolve, references)):
            edges.append(Edge(text or _title_beside(element), place, target, urlsplit(target).netloc == host))
    return edges


def _title_beside(element: Element) -> str:
    """An entry's link goes by the entry's title."""
    nearby = (*islice(element.previous_siblings, _NEARBY), *islice(element.next_siblings, _NEARBY))
    titles = (each.text for each in nearby if isinstance(each, Element) and each.tag == "title")
    return " ".join(next(titles, "").split())


def labels_above(graph: DocGraph, edge: Edge) -> list[str]:
    """From the outermost down, without the title."""
    labels = []
    while edge.parent:
        edge = graph[edge.parent]
        labels.append(edge.label)
    return [label for label in reversed(labels) if label]


def _events(root: Node) -> Iterator[tuple[Node, bool]]:
    """Not recursive, since pages nest deeper than Python's stack."""
    stack = [(root, iter(root))]
    while stack:
        child = next(stack[-1][1], None)
        if child is None:
            yield stack.pop()[0], False
        elif not isinstance(child, Element):
            yield child, True
        elif child.tag not in _UNSEEN:
            yield child, True
            stack.append((child, iter(child)))


def _encloses(element: Element) -> bool:
    return element.tag in _ENCLOSING or (element.tag == "div" and element.attr("role") in _ENCLOSING_ROLES)


@dataclass
class _Builder:
    base: Base
    host: str
    edges: DocGraph
    _heads: list[tuple[int, int]] = field(default_factory=lambda: [(0, 0)])
    """The edges that the text now hangs from, each with its rank."""
    _floors: list[int] = field(default_factory=lambda: [1])
    _open: int | None = None
    """The edge whose label is being read."""
    _words: list[str] = field(default_factory=list)

    def start(self, element: Element) -> None:
        tag = element.tag
        if _encloses(element):
            self.close_label()
            self._floors.append(len(self._heads))
        elif tag in _RANKS or (tag in _BLOCKS and self._words):
            self.close_label()
        if tag in _RANKS or tag == "li":
            self._begin_head(_RANKS.get(tag, _ITEM_RANK))
        elif tag in ("a", "area", "frame"):
            self._add_link(element)
        elif tag in _SPACED:
            self.add_text(" ")
        elif tag == "img":
            self.add_text(f" {element.attr('alt') or ''} ")

    def end(self, element: Element) -> None:
        if element.tag in _BLOCKS:
            self.close_label()
        if _encloses(element):
            del self._heads[self._floors.pop() :]

    def add_text(self, text: str) -> None:
        if self._words or text.strip():
            self._open_label()
            self._words.append(text)

    def close_label(self) -> None:
        if self._open is not None:
            # Manuals end each heading with a pilcrow that links to it.
            self.edges[self._open].label = " ".join("".join(self._words).split()).removesuffix("¶")
        self._open, self._words = None, []

    def _open_label(self) -> int:
        if self._open is None:
            self._open = len(self.edges)
            self.edges.append(Edge("", self._heads[-1][0]))
        return self._open

    def _begin_head(self, rank: int) -> None:
        while len(self._heads) > self._floors[-1] and self._heads[-1][1] >= rank:
            self._heads.pop()
        place = self._open_label()
        if _ITEM_RANK < rank < _RANKS["dt"]:
            # An article's h1 does not stand under the h3 of a menu that came before the article.
            above = (
                at for at, other in reversed(self._heads[-len(_RANKS) :]) if not rank < other < _RANKS["dt"]
            )
            self.edges[place].parent = next(above, 0)
        self._heads.append((place, rank))

    def _add_link(self, element: Element) -> None:
        if url := self.base.resolve(element.attr("src" if element.tag == "frame" else "href") or ""):
            text = element.text.strip() or " ".join(
                each.attr("alt") or "" for each in (element, *element.select("img"))
            )
            is_local = urlsplit(url).netloc == self.host
            parent = self._open_label()
            self.edges.append(Edge(" ".join(text.split()), parent, url, is_local))
