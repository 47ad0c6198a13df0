"""Where a page leads."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import product
from urllib.parse import urlencode

from artour_core.hypertext import dom
from artour_core.hypertext.dom import Document, Element
from artour_core.hypertext.urls import Base

_CLOSED_TO_ROBOTS = "meta[name=robots i]:is([content*=nofollow i], [content=none i])"
_GOING = re.compile(
    r"""(?:\blocation(?:\.href)?\s*=|\blocation\.(?:assign|replace)\(|\bwindow\.open\()\s*(["'])([^"'\n]+)\1(?!\s*\+)"""
)
_PAGE_AS_ARGUMENT = re.compile(
    r"""\w\(\s*["']([^\s"']{1,2000}\.(?:html?|php|aspx?|pdf)(?:\?[^\s"']*)?)["']\s*[,)]"""
)
_TIMED = re.compile(r"""url\s*=\s*["']?([^"']+)""", re.IGNORECASE)
_PAGE = re.compile(r"(?:(?:https?:/)?/[^\s{}<>]+|[^\s{}<>]+\.(?:html?|php|aspx?|pdf)(?:[?#][^\s{}<>]*)?)")
_HANDLERS = (
    "onclick",
    "ondblclick",
    "onmousedown",
    "onmouseup",
    "onchange",
    "@click",
    "x-on:click",
    "v-on:click",
)
_WITH_CODE = ", ".join(f"[{re.sub('([@:])', r'\\\1', name)}]" for name in _HANDLERS)
_CLICKED = "tr, td, li, div, span, a, button, article"
_MAX_CHOICES = 30
_MAX_NESTING = 4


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
    others = list(_other_ways_in(document, 0))
    allowed = dict.fromkeys(links_for_robots(document, url), True)
    is_closed = bool(document.select_one(_CLOSED_TO_ROBOTS))
    has_others = is_closed or document.select_one("[rel~=nofollow i]")
    links = dict.fromkeys(_resolved(document, url, anchors) if has_others else (), False) | allowed
    return links | {link: not is_closed for link in _resolved(document, url, others) if link not in links}


def searches_in(document: Document, url: str) -> dict[str, str]:
    """The files that its search boxes lead to, as a manual's does, each with the address of one search there."""
    searches = {}
    for form in document.select("form[action]:not([method=post i], [method=dialog i])"):
        boxes = form.select("input[name]:is(:not([type]), [type=text i], [type=search i])")
        for action in _resolved(document, url, [form.attr("action")]) if len(boxes) == 1 else ():
            if re.fullmatch(r"[^?]*\.html?", action):
                searches[action] = f"{action}?{urlencode({boxes[0].attr('name') or '': 'the'})}"
    return searches


def _other_ways_in(document: Document, nesting: int) -> Iterator[str | None]:
    """The references that are not in the page's own anchors."""
    yield from (each.attr("xlink:href") for each in document.select("svg a"))
    yield from (each.attr("data-href") for each in document.select("tr[data-href], [onclick][data-href]"))
    menus = "select:is([onchange*=location], [onchange*='open(']) option"
    yield from (each.attr("value") for each in document.select(menus))
    # A script may listen to any of these, but their values are often no addresses.
    for element in document.select(f"option[value], :is({_CLICKED}):is([data-href], [data-url])"):
        values = map(element.attr, ("value",) if element.tag == "option" else ("data-href", "data-url"))
        yield from filter(_PAGE.fullmatch, filter(None, values))
    for element in document.select(f'{_WITH_CODE}, body[onload], a[href^="javascript:" i]'):
        code = " ".join(filter(None, map(element.attr, (*_HANDLERS, "onload", "href"))))
        # A site's own function, as for a pop-up window, is handed the page's name.
        yield from (*places_in_script(code), *_PAGE_AS_ARGUMENT.findall(code))
    for script in document.select("script:not([src], [type*=json i])"):
        yield from places_in_script(script.text)
    for meta in document.select("meta[http-equiv=refresh i][content]"):
        yield from _TIMED.findall(meta.attr("content") or "")
    for form in document.select("form:not([method=post i], [method=dialog i])"):
        yield from _sent_by(form)
    frames = [each.attr("srcdoc") or "" for each in document.select("iframe[srcdoc]")]
    roots = [each.shadow_root for each in document.select("*") if each.shadow_root]
    inner = [*map(dom.parse, frames), *(dom.parse(root.inner_html) for root in roots)]
    for each in inner if nesting < _MAX_NESTING else ():
        yield from (anchor.attr("href") for anchor in each.select("a[href]:not([rel~=nofollow i])"))
        yield from _other_ways_in(each, nesting + 1)


def _sent_by(form: Element) -> Iterator[str]:
    """A form with nothing to type is a link that looks like a button, or a few links if it has a short menu."""
    controls = form.select("[name]:not([disabled])")
    buttons = form.select(
        "button:not([type=button i], [type=reset i], [formmethod=post i]), input[type=submit i]"
    )
    fields = {each: _values_of(each) for each in controls if each not in buttons}
    if not 0 < math.prod(map(len, fields.values())) <= _MAX_CHOICES:
        return
    for button in [*buttons[:_MAX_CHOICES]] or [form]:
        if not (action := button.attr("formaction") or form.attr("action")):
            continue
        sent = [each for each in controls if each in fields or each == button]
        for values in product(*(fields.get(each) or [each.attr("value") or ""] for each in sent)):
            query = urlencode(
                [(each.attr("name") or "", value) for each, value in zip(sent, values, strict=True)]
            )
            yield f"{re.split('[?#]', action)[0]}?{query}"


def _values_of(control: Element) -> list[str]:
    """All that it can send, or nothing if that is open."""
    if control.tag == "select" and control.attr("multiple") is None:
        values = ((each.attr("value"), each.text) for each in control.select("option:not([disabled])"))
        return [" ".join(text.split()) if value is None else value for value, text in values]
    return [control.attr("value") or ""] if (control.attr("type") or "").lower() == "hidden" else []


def places_in_script(code: str) -> list[str]:
    """The references that it sends the browser to, where they are written out."""
    return [found[2] for found in _GOING.finditer(code)]


def links_in_scripts(document: Document, url: str, references: Iterable[str]) -> dict[str, bool]:
    """As `links_for_readers`, for the references that `places_in_script` has found in the page's script files."""
    return dict.fromkeys(_resolved(document, url, references), not document.select_one(_CLOSED_TO_ROBOTS))


def _resolved(document: Document, url: str, references: Iterable[str | None]) -> list[str]:
    distinct = dict.fromkeys((reference or "").partition("#")[0] for reference in references)
    return list(dict.fromkeys(filter(None, map(base_of(document, url).resolve, distinct))))
