"""The parts of a page that a reader neither sees nor can open."""

import math
import re

from artour_core.hypertext.css.cascade import Cascade, Place, Source
from artour_core.hypertext.css.sheet import parse_sheet
from artour_core.hypertext.dom import Document, Element
from artour_core.hypertext.embeds.elements import sheet_applies
from artour_core.hypertext.urls import Base

_BY_MARKUP = "[hidden], dialog:not([open])"
# Linked stylesheets are not read, but these classes mean the same in nearly all of them.
_BY_CLASS = ".hidden, .hide, .d-none, .is-hidden, .invisible, .u-hidden, .ng-hide, .display-none"
_SHOWN_ON_WIDE_SCREENS = re.compile(r"\b(sm|md|lg|xl)[:-](block|flex|grid|inline|table|visible)|\bdesktop:")
_OPENED_BY_READER = "[role=tabpanel], .tab-pane, .collapse, [hidden=until-found i]"


def hidden_in(document: Document) -> list[Element]:
    """By its attributes and its own styles. A tab or a folded section counts as shown, and so does the whole page."""
    cascade = Cascade(document, base := Base(""))
    for index, style in enumerate(document.select("style")):
        place = Place((index, math.inf), sheet_applies(style, 1))
        cascade.sources.append(Source(parse_sheet(style.text), base, place))
    by_class = (
        e for e in document.select(_BY_CLASS) if not _SHOWN_ON_WIDE_SCREENS.search(e.attr("class") or "")
    )
    is_hidden = dict.fromkeys([*document.select(_BY_MARKUP), *by_class], True)
    for (element, pseudo_element), winner in cascade.winners("display").items():
        is_none = winner.value.lower() == "none"
        # A rule that merely lays an element out is weaker than the class that hides it.
        if not pseudo_element and (is_none or winner.rank[0] or "display" in (element.attr("style") or "")):
            is_hidden[element] = is_none
    for element in document.select("[style*=visibility i]"):
        if re.search(r"visibility\s*:\s*(hidden|collapse)", element.attr("style") or "", re.IGNORECASE):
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
