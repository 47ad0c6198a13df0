"""The stages of a tree query. Each takes what the one before it found."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from artour_core.hypertext.dom import Element, Node, XPathString
from artour_core.hypertext.tree.source import Item, Source
from artour_core.hypertext.tree.xml import namespaces_in

type Direction = Literal["up", "down", "across", "back", "stay"]
type Stage = Step | Css | Path | Nth | Extract | Match


@dataclass(frozen=True)
class Query:
    stages: tuple[Stage, ...]

    def run(self, source: Source, start: Item | None = None) -> list[Item]:
        """Raises ValueError for an XPath whose fault shows only when it is evaluated."""
        items: list[Item] = [source.root if start is None else start]
        kept: list[Item] = []
        for stage in self.stages:
            if isinstance(stage, Extract | Match):
                items, kept = _merged(source, kept, items), []
            items = stage.apply(source, items)
            if isinstance(stage, Step) and stage.keep:
                kept += [node for node in _nodes(items) if stage.keep.passes(source, node)]
        return _merged(source, kept, items)

    def texts(self, source: Source, start: Item | None = None) -> list[str]:
        return [text for item in self.run(source, start) if (text := source.text_of(item).strip())]

    def links(self, source: Source, start: Item | None = None) -> list[str]:
        return list(dict.fromkeys(filter(None, map(source.link_of, self.run(source, start)))))


@dataclass(frozen=True)
class Filter:
    """The query must find something, with the words in its text if any are given."""

    query: Query
    words: str
    is_wanted: bool

    def passes(self, source: Source, node: Node) -> bool:
        items = self.query.run(source, node)
        if self.words:
            items = [item for item in items if self.words in folded(source.text_of(item))]
        return bool(items) == self.is_wanted


@dataclass(frozen=True)
class Test:
    names: frozenset[str] = frozenset()
    """In lower case. With none, any element will do."""
    excludes: bool = False
    filters: tuple[Filter, ...] = ()

    def passes(self, source: Source, node: Node) -> bool:
        if not isinstance(node, Element) or (
            self.names and (node.tag.lower() in self.names) == self.excludes
        ):
            return False
        return all(each.passes(source, node) for each in self.filters)


@dataclass(frozen=True)
class Step:
    direction: Direction
    test: Test
    keep: Test | None = None
    until: Test | None = None
    distance: int | None = None

    def apply(self, source: Source, items: list[Item]) -> list[Item]:
        reached: dict[Node, None] = {}
        for node in _nodes(items):
            # With no distance, a walk that meets an earlier one would only repeat the rest of it.
            if self.direction == "down" and not self.distance and node in reached:
                continue
            for each in self._reached(source, node):
                if self.direction != "down" and not self.distance and each in reached:
                    break
                reached[each] = None
        return [node for node in reached if self.test.passes(source, node)]

    def _reached(self, source: Source, node: Node) -> Iterator[Node]:
        if self.direction == "stay":
            yield node
        elif self.direction == "down":
            yield from self._below(source, node)
        else:
            lines = {"up": node.ancestors, "across": node.next_siblings, "back": node.previous_siblings}
            for element in islice(_elements(lines[self.direction]), self.distance):
                if self.until and self.until.passes(source, element):
                    return
                yield element

    def _below(self, source: Source, node: Node) -> Iterator[Node]:
        if not self.until and not self.distance:
            yield from node.iter_elements()
            return
        levels = [_elements(node.children)]
        while levels:
            if (element := next(levels[-1], None)) is None:
                levels.pop()
            elif not (self.until and self.until.passes(source, element)):
                yield element
                if len(levels) != self.distance:
                    levels.append(_elements(element.children))


@dataclass(frozen=True)
class Css:
    selector: str

    def apply(self, source: Source, items: list[Item]) -> list[Item]:
        return list(dict.fromkeys(each for node in _nodes(items) for each in node.select(self.selector)))


@dataclass(frozen=True)
class Path:
    expression: str

    def apply(self, source: Source, items: list[Item]) -> list[Item]:
        found: list[Item] = []
        seen: set[Node] = set()
        for node in _nodes(items):
            for each in self._evaluate(node):
                if isinstance(each, XPathString):
                    found.append(source.attribute(each.attrname or "", str(each)))
                elif isinstance(each, str):
                    found.append(each)
                elif each not in seen:
                    seen.add(each)
                    found.append(each)
        return found

    def _evaluate(self, node: Node) -> list[Item]:
        try:
            result = node.xpath(
                self.expression, smart_strings=True, namespaces=namespaces_in(self.expression)
            )
        except (ValueError, TypeError, re.error) as error:
            raise ValueError(f"The XPath {self.expression[:80]} failed: {error}.") from None
        if isinstance(result, bool):
            return ["true"] * result
        if isinstance(result, float):
            return [f"{result:.15g}"]
        return [result] * bool(result) if isinstance(result, str) else result


@dataclass(frozen=True)
class Nth:
    place: int
    """From 1, or from -1 at the end."""

    def apply(self, source: Source, items: list[Item]) -> list[Item]:
        return [items[self.place - (self.place > 0)]] if abs(self.place) <= len(items) else []


@dataclass(frozen=True)
class Extract:
    what: str
    """One of EXTRACTS, or "@" and an attribute's name."""

    def apply(self, source: Source, items: list[Item]) -> list[Item]:
        if self.what.startswith("@"):
            name = self.what[1:]
            values = (element.attr(name) for element in _elements(items))
            return [source.attribute(name, value) for value in values if value is not None]
        if self.what == "url":
            return [source.url] * bool(items)
        if self.what == "html":
            return [node.inner_xml if source.is_xml else node.inner_html for node in _nodes(items)]
        if self.what == "readable":
            return [source.readable_text_of(node) for node in _nodes(items)]
        return [source.text_of(item) for item in items]


EXTRACTS = ("body", "html", "readable", "url")


@dataclass(frozen=True)
class Match:
    pattern: re.Pattern[str]

    def apply(self, source: Source, items: list[Item]) -> list[Item]:
        matches = (self.pattern.search(source.text_of(item)) for item in items)
        return [found[min(1, self.pattern.groups)] or "" for found in matches if found]


def folded(text: str) -> str:
    return " ".join(text.casefold().split())


def _nodes(items: Iterable[Item]) -> Iterator[Node]:
    return (item for item in items if not isinstance(item, str))


def _elements(items: Iterable[Item]) -> Iterator[Element]:
    return (item for item in items if isinstance(item, Element))


def _merged(source: Source, kept: list[Item], items: list[Item]) -> list[Item]:
    """What was kept on the way takes its place in the document's order."""
    if not kept:
        return items
    wanted = {*_elements(kept), *_elements(items)}
    ordered = [element for element in source.root.iter_elements() if element in wanted]
    return [*ordered, *(item for item in items if not isinstance(item, Element))]
