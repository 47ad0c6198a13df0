"""Tells a page's main content from what surrounds it."""

import re

from artour_core.hypertext.dom import Element

_LABELS = {
    "nav": "Menu",
    "navigation": "Menu",
    "header": "Top of the page",
    "banner": "Top of the page",
    "aside": "Aside",
    "complementary": "Aside",
    "footer": "Foot of the page",
    "contentinfo": "Foot of the page",
}
_MAIN = ("main, [role=main]", "article", "#main, #content, #main-content, #maincontent")
_NAMED_FOR_LINKS = re.compile(r"(?i)(?<![a-z])(nav(bar|box|igation)?|menu|footer|sidebar|breadcrumbs?|toc)\b")
_MAX_LABEL_CHARS = 60


def main_of(body: Element) -> Element:
    """The element that the page itself marks as its content, or else the body."""
    for selector in _MAIN:
        found = [each for each in body.select(selector) if not each.closest("[hidden], [popover], template")]
        outermost = [each for each in found if not any(other in found for other in each.ancestors)][:2]
        if len(outermost) == 1 and len(outermost[0].text.strip()) > 40:
            return outermost[0]
    return body


def fold_label(element: Element) -> str:
    """What to call an element that is to be folded away, or "" if it is to be shown."""
    if element.attr("popover") is not None:
        return element.attr("title") or _first_words(element)
    kind = _LABELS.get(element.attr("role") or element.tag)
    if (
        kind
        and element.tag in ("header", "footer", "aside")
        and element.closest("article, section, main, li")
    ):
        return ""
    is_named = element.tag in ("div", "ul") and _NAMED_FOR_LINKS.search(_names_of(element))
    if not (kind or is_named) or element.select_one("h1, main"):
        return ""
    links = element.select("a[href]")
    is_mostly_links = 2 * sum(len(link.text.strip()) for link in links) > len("".join(element.text.split()))
    if len(links) < 4 or not (kind or is_mostly_links):
        return ""
    return (element.attr("aria-label") or "")[:_MAX_LABEL_CHARS] or kind or _first_words(element)


def _names_of(element: Element) -> str:
    classes = element.attr("class") or ""
    return f"{element.attr('id') or ''} {classes}".replace("_", " ")


def _first_words(element: Element) -> str:
    return " ".join(" ".join(element.stripped_strings).split())[: _MAX_LABEL_CHARS // 2] + "…"
