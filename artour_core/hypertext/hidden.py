"""The parts of a page that a reader neither sees nor can open."""

import math
import re
from collections.abc import Mapping

from artour_core.hypertext.css.cascade import Cascade, Place, Source
from artour_core.hypertext.css.sheet import parse_sheet
from artour_core.hypertext.dom import Document, Element
from artour_core.hypertext.embeds.elements import sheet_applies
from artour_core.hypertext.links import base_of
from artour_core.hypertext.urls import Base

_BY_MARKUP = "[hidden], dialog:not([open])"
# These mean the same in nearly all stylesheets, such as those of other sites, which are not read.
_BY_CLASS = ".hidden, .hide, .d-none, .is-hidden, .invisible, .u-hidden, .ng-hide, .display-none"
_SHOWN_ON_WIDE_SCREENS = re.compile(r"\b(sm|md|lg|xl)[:-](block|flex|grid|inline|table|visible)|\bdesktop:")
_OPENED_BY_READER = "[role=tabpanel], .tab-pane, .collapse, [hidden=until-found i]"
_FOLDED_BY_SHEET = re.compile(
    r"accordion|collaps|expand|toggl|dropdown|carousel|slide|spoiler|more|(?<![a-z])tab(?!le)", re.IGNORECASE
)
_LINKED = "link[rel~=stylesheet i][href]"


def linked_sheets(document: Document, url: str) -> list[str]:
    """The addresses of those that are in force on a screen."""
    base, links = (
        base_of(document, url),
        (each for each in document.select(_LINKED) if sheet_applies(each, 1)),
    )
    return list(dict.fromkeys(filter(None, (base.resolve(each.attr("href") or "") for each in links))))


def hidden_in(document: Document, url: str, sheets: Mapping[str, str]) -> list[Element]:
    """By its attributes and styles. A tab or a folded section counts as shown, and so does the whole page.

    `sheets` has the text of linked stylesheets, by address.
    """
    cascade = _cascade_of(document, base_of(document, url), sheets)
    by_class = (
        e for e in document.select(_BY_CLASS) if not _SHOWN_ON_WIDE_SCREENS.search(e.attr("class") or "")
    )
    is_hidden = dict.fromkeys([*document.select(_BY_MARKUP), *by_class], True)
    for (element, pseudo_element), winner in cascade.winners("display").items():
        is_none, is_own = winner.value.lower() == "none", "display" in (element.attr("style") or "")
        # A rule that merely lays an element out is weaker than the class that hides it.
        if not pseudo_element and (is_own or (not _is_folded(element) if is_none else winner.rank[0])):
            is_hidden[element] = is_none
    for (element, pseudo_element), winner in cascade.winners("visibility").items():
        if not pseudo_element and winner.value.lower() in ("hidden", "collapse") and not _is_folded(element):
            is_hidden[element] = True
    shown = {*document.select(f"html, head, body, head *, script, {_OPENED_BY_READER}")}
    shown.update(
        each
        for main in document.select("main")
        for each in (main, *main.ancestors)
        if isinstance(each, Element)
    )
    # A banner's own button for closing it cannot open it.
    controlled = {
        name
        for control in document.select("[aria-controls]")
        for name in (control.attr("aria-controls") or "").split()
        if not any(isinstance(each, Element) and each.attr("id") == name for each in control.ancestors)
    }
    return [
        each
        for each, hides in is_hidden.items()
        if hides and each not in shown and each.attr("id") not in controlled
    ]


def _cascade_of(document: Document, base: Base, sheets: Mapping[str, str]) -> Cascade:
    cascade = Cascade(document, base)
    for index, element in enumerate(document.select(f"style, {_LINKED}")):
        text = element.text or sheets.get(base.resolve(element.attr("href") or "") or "", "")
        # A reader's browser runs the script that takes this class away.
        sheet = parse_sheet(text.replace(".no-js", ".never-matched"))
        cascade.sources.append(Source(sheet, base, Place((index, math.inf), sheet_applies(element, 1))))
    return cascade


def _is_folded(element: Element) -> bool:
    """Whether its name or its parent's says that a click brings it out."""
    holders = (each for each in (element, element.parent) if isinstance(each, Element) and each.tag != "body")
    return any(
        _FOLDED_BY_SHEET.search(f"{each.attr('class') or ''} {each.attr('id') or ''}") for each in holders
    )
