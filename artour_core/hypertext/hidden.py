"""The parts of a page that a reader neither sees nor can open."""

import math
import re
from collections import deque
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from artour_core.hypertext.css.cascade import Cascade, Place, Source
from artour_core.hypertext.css.sheet import parse_sheet
from artour_core.hypertext.dom import Document, Element
from artour_core.hypertext.embeds.elements import sheet_applies
from artour_core.hypertext.links import base_of
from artour_core.hypertext.urls import Base

_BY_MARKUP = "[hidden], dialog:not([open]), [popover]:not([open])"
# These mean the same in nearly all stylesheets, such as those of other sites, which are not read.
_BY_CLASS = ".hidden, .hide, .d-none, .is-hidden, .invisible, .u-hidden, .ng-hide, .display-none"
_SHOWN_ON_WIDE_SCREENS = re.compile(r"\b(sm|md|lg|xl)[:-](block|flex|grid|inline|table|visible)|\bdesktop:")
_OPENED_BY_READER = "[role=tabpanel], .tab-pane, [hidden=until-found i]"
# The short ones must begin a word, or a warning of a landslide would pass for a slide.
_FOLDED_BY_SHEET = re.compile(
    r"(?i:accordion|collaps|expand|toggl|dropdown|carousel|spoiler|(read|show).?more)"
    r"|(?<![A-Za-z])(?i:slide|more|tab(?!le))|Slide|More|Tab(?!le)"
)
_COLLAPSED = ".collapse:not(.show, .in, .navbar-collapse)"
_NAMES_TARGET = ("aria-controls", "popovertarget", "commandfor", "data-target", "data-bs-target")
_CONTROLS = ", ".join(
    [*(f"[{name}]" for name in _NAMES_TARGET), "[data-toggle][href], [data-bs-toggle][href]"]
)
# Scripts fade such elements in as they are scrolled to.
_ENTERS = re.compile(
    r"aos|anim|reveal|wow|scroll|appear|lazy|fade.?(in|up)|motion|data-w-id|data-sal", re.IGNORECASE
)
_NOTICE = re.compile(r"alert|banner|warn|notice|toast", re.IGNORECASE)
_SIZES = ("height", "max-height", "width", "max-width")
_OVERFLOWS = ("overflow", "overflow-x", "overflow-y")
_ROOM = ("padding-top", "padding-bottom", "min-height", "min-width", "flex", "flex-grow")
_ANIMATIONS = ("animation", "animation-name")
_MOVES = ("transform", "translate")
_PROPERTIES = (*_SIZES, *_OVERFLOWS, *_ROOM, *_ANIMATIONS, *_MOVES, "opacity")
_ZERO = re.compile(r"0*\.?0+(px|r?em|%|vh|vw)?")
_LINKED = "link[rel~=stylesheet i][href]"


class SheetFile(NamedTuple):
    url: str
    """Where any redirects ended."""
    text: str


type Sheets = Mapping[str, SheetFile]
"""The stylesheets that have been fetched for a page, by the address that names each."""


def named_sheets(document: Document, url: str, sheets: Sheets) -> dict[str, str]:
    """The addresses of those in force on a screen, each with the one of `sheets` that imports it, if any does."""
    return _sources_of(document, base_of(document, url), sheets)[1]


def hidden_in(document: Document, url: str, sheets: Sheets) -> list[Element]:
    """By its attributes and styles. A tab or a folded section counts as shown, and so does the whole page."""
    cascade = Cascade(document, base := base_of(document, url), _PROPERTIES)
    cascade.sources += _sources_of(document, base, sheets)[0]
    by_class = (
        e for e in document.select(_BY_CLASS) if not _SHOWN_ON_WIDE_SCREENS.search(e.attr("class") or "")
    )
    is_hidden = dict.fromkeys([*document.select(_BY_MARKUP), *by_class], True)
    displays = {each: won for (each, pseudo), won in cascade.winners("display").items() if not pseudo}
    for element, winner in displays.items():
        is_none = cascade.substitute(winner.value, element).strip().lower() == "none"
        is_own = "display" in (element.attr("style") or "")
        # A rule that merely lays an element out is weaker than the class that hides it.
        if is_own or (not _is_folded(element) if is_none else winner.rank[0]):
            is_hidden[element] = is_none
    is_hidden |= dict.fromkeys(_invisible(cascade), True)
    for each in document.select(_COLLAPSED):
        # Other frameworks give this class to rows that are in plain view.
        is_styled_away = each in displays and displays[each].value.lower() == "none"
        is_hidden[each] = is_styled_away or bool(_NOTICE.search(_names_of(each)))
    faded = [*_squeezed(cascade), *_transparent(cascade)]
    # The rule that brings one of them back may be among those that there was no time for.
    is_hidden |= dict.fromkeys(() if cascade.out_of_time else faded, True)
    shown = {*document.select(f"html, head, body, head *, script, {_OPENED_BY_READER}, .navbar-collapse")}
    shown.update(_controlled(document))
    shown.update(
        each
        for main in document.select("main")
        for each in (main, *main.ancestors)
        if isinstance(each, Element)
    )
    return [each for each, hides in is_hidden.items() if hides and each not in shown]


def _controlled(document: Document) -> Iterator[Element]:
    """What a button names as its target. A banner's own button for closing it cannot open it."""
    by_id = {each.attr("id"): each for each in document.select("[id]")}
    for control in document.select(_CONTROLS):
        for name in " ".join(control.attr(each) or "" for each in (*_NAMES_TARGET, "href")).split():
            is_class = re.fullmatch(r"\.[A-Za-z][\w-]*", name)
            targets = document.select(name) if is_class else [by_id.get(name.strip("#,"))]
            yield from (each for each in targets if each and each not in control.ancestors)


def _values(cascade: Cascade, *names: str) -> dict[Element, str]:
    """What each element has for these properties, joined."""
    values: dict[Element, str] = {}
    for name in names:
        for (each, pseudo_element), winner in cascade.winners(name).items():
            if not pseudo_element:
                value = cascade.substitute(winner.value, each).strip().lower()
                values[each] = f"{values.get(each, '')} {value}".strip()
    return values


def _squeezed(cascade: Cascade) -> Iterator[Element]:
    """Those with no height or no width, which cut off what does not fit. Padding would give them room."""
    sizes = [_values(cascade, name) for name in _SIZES]
    if not (flat := {each for size in sizes for each, value in size.items() if _ZERO.fullmatch(value)}):
        return
    overflows = _values(cascade, *_OVERFLOWS)
    room = _values(cascade, *_ROOM)
    for each in flat:
        has_room = re.search("[1-9]", room.get(each, ""))
        if re.search("hidden|clip", overflows.get(each, "")) and not has_room and not _is_folded(each):
            yield each


def _transparent(cascade: Cascade) -> Iterator[Element]:
    """Except those that are only waiting to make their entrance, by an animation or with a slide."""
    if not (clear := [each for each, value in _values(cascade, "opacity").items() if _ZERO.fullmatch(value)]):
        return
    animations, moves = (
        _values(cascade, *_ANIMATIONS),
        _values(cascade, *_MOVES),
    )
    for each in clear:
        names = _names_of(each)
        slides = moves.get(each, "none") != "none" and not _NOTICE.search(names)
        if not (
            animations.get(each, "none") != "none" or slides or _ENTERS.search(names) or _is_folded(each)
        ):
            yield each


def _invisible(cascade: Cascade) -> list[Element]:
    """Unlike `display`, `visibility` can be undone further in. An element in which it is counts as shown."""
    values = _values(cascade, "visibility")
    undone = {holder for each, value in values.items() if value == "visible" for holder in each.ancestors}
    return [
        each
        for each, value in values.items()
        if value in ("hidden", "collapse") and each not in undone and not _is_folded(each)
    ]


def _sources_of(document: Document, base: Base, sheets: Sheets) -> tuple[list[Source], dict[str, str]]:
    """The sheets in force that are at hand, and the addresses of all that are named."""
    sources: list[Source] = []
    named: dict[str, str] = {}
    waiting: deque[tuple[str | None, Place, str]] = deque()

    def add(text: str, base: Base, place: Place, sheet_url: str = "") -> None:
        # A reader's browser runs the script that takes this class away.
        sheet = parse_sheet(text.replace(".no-js", ".never-matched"), _PROPERTIES)
        sources.append(Source(sheet, base, place))
        for index, rule in enumerate(sheet.imports):
            waiting.append((base.resolve(rule.reference), place.of_import(index, rule, 1), sheet_url))

    for index, element in enumerate(document.select(f"style, {_LINKED}")):
        place = Place((index, math.inf), sheet_applies(element, 1))
        if element.tag == "style":
            add(element.text, base, place)
        else:
            waiting.append((base.resolve(element.attr("href") or ""), place, ""))
    while waiting:
        url, place, importer = waiting.popleft()
        if url and place.applies and url not in named:
            named[url] = importer
            if file := sheets.get(url):
                add(file.text, Base(file.url), place, file.url)
    return sources, named


def _names_of(element: Element) -> str:
    return " ".join([*element.attrs, *(element.attr(name) or "" for name in ("class", "id", "role"))])


def _is_folded(element: Element) -> bool:
    """Whether its name or its parent's says that a click brings it out."""
    holders = (each for each in (element, element.parent) if isinstance(each, Element) and each.tag != "body")
    return any(
        _FOLDED_BY_SHEET.search(f"{each.attr('class') or ''} {each.attr('id') or ''}") for each in holders
    )
