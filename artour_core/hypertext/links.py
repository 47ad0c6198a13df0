"""Where a page leads."""

import re
from collections.abc import Iterable

from artour_core.hypertext.dom import Document
from artour_core.hypertext.urls import Base

_CLOSED_TO_ROBOTS = "meta[name=robots i]:is([content*=nofollow i], [content=none i])"
_GOING = re.compile(
    r"""(?:\blocation(?:\.href)?\s*=|\blocation\.(?:assign|replace)\(|\bwindow\.open\()\s*(["'])([^"'\n]+)\1(?!\s*\+)"""
)


def base_of(document: Document, url: str) -> Base:
    element = document.select_one("base[href]")
    stated = element and Base(url).resolve(element.attr("href") or "")
    return Base(stated or url, document.encoding or "utf-8")


def links_for_robots(document: Document, url: str) -> list[str]:
    """Each once, in document order, without those that the page asks robots not to follow."""
    if document.select_one(_CLOSED_TO_ROBOTS):
        return []
    anchors = document.select(":is(a, area)[href]:not([rel~=nofollow i])")
    return _resolved(document, url, (anchor.attr("href") for anchor in anchors))


def links_for_readers(document: Document, url: str) -> dict[str, bool]:
    """Wherever a click on the page leads, as far as its markup tells, each with whether a robot may go there."""
    anchors = [each.attr("href") for each in document.select(":is(a, area)[href]")]
    others = [each.attr("xlink:href") for each in document.select("svg a")]
    others += [each.attr("value") for each in document.select("select[onchange*=location] option")]
    for element in document.select('[onclick], a[href^="javascript:" i]'):
        others += places_in_script(element.attr("onclick") or element.attr("href") or "")
    for form in document.select("form[action]:not([method=post i], [method=dialog i])"):
        if not form.select_one("[name]"):
            # A form with no field is a link that looks like a button.
            others.append(re.split("[?#]", form.attr("action") or "")[0] + "?")
    allowed = dict.fromkeys(links_for_robots(document, url), True)
    is_closed = bool(document.select_one(_CLOSED_TO_ROBOTS))
    has_others = is_closed or document.select_one("[rel~=nofollow i]")
    links = dict.fromkeys(_resolved(document, url, anchors) if has_others else (), False) | allowed
    return links | {link: not is_closed for link in _resolved(document, url, others) if link not in links}


def places_in_script(code: str) -> list[str]:
    """The references that it sends the browser to, where they are written out."""
    return [found[2] for found in _GOING.finditer(code)]


def _resolved(document: Document, url: str, references: Iterable[str | None]) -> list[str]:
    distinct = dict.fromkeys((reference or "").partition("#")[0] for reference in references)
    return list(dict.fromkeys(filter(None, map(base_of(document, url).resolve, distinct))))
