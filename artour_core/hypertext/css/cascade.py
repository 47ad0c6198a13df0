"""Which declarations win on which elements of one page, worked out a property at a time."""

import math
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from artour_core.hypertext.css.media import media_holds
from artour_core.hypertext.css.selectors import Selector
from artour_core.hypertext.css.sheet import Declaration, Import, Scope, Sheet, parse_declarations
from artour_core.hypertext.css.syntax import without_comments
from artour_core.hypertext.dom import Document, Element, SelectorSyntaxError
from artour_core.hypertext.urls import Base

# Rules times elements has no other useful bound. Past it, nothing more matches.
_BUDGET_CPU_S = 1.0
# Each sheet begins a round, and a page may name a thousand.
_PAGE_BUDGET_CPU_S = 3.0
_MAX_VARIABLES_IN_VALUE = 20
_MAX_SUBSTITUTED_CHARS = 10_000
_VARIABLE = re.compile(r"var\(\s*+(--[\w-]++)\s*+(?:,((?:[^()]++|\([^()]*+\))*+))?\)")
_HIDDEN_BY_DEFAULT = (
    "[hidden], head, script, style, noscript, datalist, dialog:not([open]), input[type=hidden]"
)
_STYLE_ATTRIBUTE_SPECIFICITY = 10**12

# An element and the name of one of its pseudo-elements, or "".
type Box = tuple[Element, str]


@dataclass(frozen=True)
class Place:
    """Where a stylesheet stands in a page's cascade."""

    # Orders the page's sheets; an import's is its importer's with one more number.
    position: tuple[float, ...]
    applies: bool
    layered: bool = False

    def of_import(self, index: int, rule: Import, pixel_ratio: float) -> "Place":
        """The place of a sheet that this one imports, which is ahead of its own rules."""
        applies = self.applies and media_holds(rule.media, pixel_ratio)
        return Place((*self.position[:-1], index, math.inf), applies, self.layered or rule.layered)


@dataclass(frozen=True, eq=False)
class Source:
    """A stylesheet as one page uses it."""

    sheet: Sheet
    base: Base
    place: Place


@dataclass(frozen=True, slots=True)
class Winner:
    rank: tuple[bool, bool, int, tuple[float, ...]]
    value: str
    base: Base


type Contender = tuple[list[Element], str, Winner]
"""The elements that a declaration applies to, and the name of their pseudo-element."""


class Cascade:
    def __init__(self, document: Document, attribute_base: Base, also: tuple[str, ...] = ()) -> None:
        """`also` is as for `parse_sheet`."""
        self.document, self._also = document, also
        self.sources: list[Source] = []
        # Chromium spells the queries in style attributes in UTF-8, whatever the page's encoding.
        self.attribute_base = attribute_base
        self._selected: dict[str, list[Element]] = {}
        self._matched: dict[tuple[Source, str, float], list[Contender]] = {}
        self._earlier_rounds_s = self._round_s = 0.0
        self.restart(1)

    def restart(self, pixel_ratio: float) -> None:
        """Begins a round of questions, after `sources` has changed."""
        self.pixel_ratio = pixel_ratio
        self._winners: dict[str, dict[Box, Winner]] = {}
        self._rendered: dict[Element, bool] = {}
        self._media: dict[str, bool] = {}
        self._earlier_rounds_s += self._round_s
        self._began_at_s, self._round_s = time.thread_time(), 0.0

    @property
    def out_of_time(self) -> bool:
        self._round_s = time.thread_time() - self._began_at_s
        return self._round_s > min(_BUDGET_CPU_S, _PAGE_BUDGET_CPU_S - self._earlier_rounds_s)

    def winners(self, name: str) -> dict[Box, Winner]:
        if name not in self._winners:
            winners = self._winners[name] = {}
            for elements, pseudo_element, winner in sorted(self._contenders(name), key=lambda c: c[2].rank):
                if self.out_of_time:
                    break
                winners.update({(element, pseudo_element): winner for element in elements})
        return self._winners[name]

    def substitute(self, value: str, element: Element) -> str:
        """The value with its variables filled in."""
        for _ in range(_MAX_VARIABLES_IN_VALUE):
            found = _VARIABLE.search(value)
            if not found or len(value) > _MAX_SUBSTITUTED_CHARS:
                break
            winners = self.winners(found[1])
            holders = (element, *element.ancestors) if winners else ()
            values = (winners.get((holder, "")) for holder in holders if isinstance(holder, Element))
            filling = next((winner.value for winner in values if winner), found[2] or "")
            value = value[: found.start()] + filling + value[found.end() :]
        return value

    def is_rendered(self, box: Box) -> bool:
        element, pseudo_element = box
        if pseudo_element and self._display(box) == "none":
            return False
        if pseudo_element in ("before", "after"):
            content = self.winners("content").get(box)
            if not content or content.value in ("none", "normal"):
                return False
        unknown = []
        node: object = element
        while isinstance(node, Element) and node not in self._rendered:
            unknown.append(node)
            node = node.parent
        rendered = self._rendered[node] if isinstance(node, Element) else True
        for node in reversed(unknown):
            rendered = self._rendered[node] = rendered and self._display((node, "")) != "none"
        return rendered

    def could_match(self, scope: Scope) -> bool:
        """Whether a rule can come to apply without a script's help."""
        selectors = [] if self.out_of_time else self._plausible(scope)
        return any(self._select(selector.after_interaction) for selector in selectors)

    @cached_property
    def style_attributes(self) -> dict[str, list[tuple[Element, Declaration]]]:
        by_property: dict[str, list[tuple[Element, Declaration]]] = {}
        for element in self.document.select("[style]"):
            if self.out_of_time:
                break
            style = without_comments(element.attr("style") or "")
            for name, value, important in parse_declarations(style, self._also):
                by_property.setdefault(name, []).append((element, Declaration(Scope(), value, important)))
        return by_property

    def _display(self, box: Box) -> str:
        if winner := self.winners("display").get(box):
            return winner.value.lower()
        return "none" if box[0] in self._hidden_by_default else ""

    def _contenders(self, name: str) -> Iterator[Contender]:
        for source in self.sources:
            # Each new sheet begins a round, in which the earlier ones need not be matched again.
            if (found := self._matched.get(key := (source, name, self.pixel_ratio))) is None:
                found = list(self._contenders_in(source, name))
                if not self.out_of_time:
                    self._matched[key] = found
            yield from found
        for element, declaration in self.style_attributes.get(name, ()):
            rank = (declaration.important, True, _STYLE_ATTRIBUTE_SPECIFICITY, ())
            yield [element], "", Winner(rank, declaration.value, self.attribute_base)

    def _contenders_in(self, source: Source, name: str) -> Iterator[Contender]:
        for declaration in source.sheet.declarations.get(name, ()) if source.place.applies else ():
            if self.out_of_time:
                return
            scope = declaration.scope
            for selector in self._plausible(scope):
                if all(map(self._holds, scope.media)) and (elements := self._select(selector.text)):
                    rank = (
                        declaration.important,
                        not (scope.layered or source.place.layered),
                        selector.specificity,
                        source.place.position,
                    )
                    yield elements, selector.pseudo_element, Winner(rank, declaration.value, source.base)

    def _plausible(self, scope: Scope) -> list[Selector]:
        return [selector for selector in scope.selectors if selector.needs <= self._names]

    def _holds(self, media: str) -> bool:
        if media not in self._media:
            self._media[media] = media_holds(media, self.pixel_ratio)
        return self._media[media]

    def _select(self, selector: str) -> list[Element]:
        if selector not in self._selected:
            if self.out_of_time:
                return []
            try:
                self._selected[selector] = self.document.select(selector)
            except (SelectorSyntaxError, RecursionError):
                self._selected[selector] = []
        return self._selected[selector]

    @cached_property
    def _hidden_by_default(self) -> set[Element]:
        return set(self.document.select(_HIDDEN_BY_DEFAULT))

    @cached_property
    def _names(self) -> set[str]:
        select = self.document.select
        class_lists = {element.attr("class") or "" for element in select("[class]")}
        return (
            {element.tag.lower() for element in select("*")}
            | {f".{name}" for class_list in class_lists for name in class_list.split()}
            | {f"#{element.attr('id')}" for element in select("[id]")}
        )
