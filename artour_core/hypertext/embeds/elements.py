"""The embeds that each HTML element names."""

import re
from dataclasses import replace

from artour_core.hypertext.css.media import media_holds
from artour_core.hypertext.dom import Element, Namespace
from artour_core.hypertext.embeds.candidates import img_candidates, srcset_candidates
from artour_core.hypertext.embeds.embed import Embed, Kind, embed_for
from artour_core.hypertext.urls import Base

SELECTOR = (
    "meta, img, link, script, style, iframe, frame, video, input[src], object, embed, image, use, "
    "[background], [style], [data-bg]"
)
_CLASSIC_SCRIPT = re.compile(r"|(?:text|application)/(?:x-)?(?:java|ecma|j|live)script(?:1\.[0-5])?")
_PRELOADED = {"style": Kind.STYLE, "script": Kind.SCRIPT, "font": Kind.FONT, "image": Kind.IMAGE}
_BACKGROUND_TAGS = {"body", "table", "thead", "tbody", "tfoot", "tr", "td", "th"}


def named_by(element: Element, base: Base, pixel_ratio: float) -> list[Embed]:
    match element.tag:
        case "img":
            return _img(element, base, pixel_ratio)
        case "link":
            return _link(element, base, pixel_ratio)
        case "script":
            return _script(element, base)
        case "iframe" | "frame" if element.attr("srcdoc") is None:
            return embed_for(base, _attribute(element, "src"), Kind.FRAME, eager=not _is_lazy(element))
        case "object" | "embed" if _is_svg_object(element):
            return embed_for(base, _attribute(element, "data", "src"), Kind.FRAME)
        case "video":
            return embed_for(base, _attribute(element, "poster"), Kind.IMAGE, eager=True)
        case "input" if keyword(element, "type") == "image":
            return embed_for(base, _attribute(element, "src"), Kind.IMAGE, eager=True)
        case "image" | "use" if element.namespace is Namespace.SVG:
            return embed_for(base, _attribute(element, "href", "xlink:href"), Kind.IMAGE, eager=True)
        case tag if tag in _BACKGROUND_TAGS:
            return embed_for(base, _attribute(element, "background"), Kind.IMAGE, eager=True)
    return embed_for(base, _attribute(element, "data-bg"), Kind.IMAGE)


def icon(links: list[Element], base: Base) -> list[Embed]:
    """The icon that a tab shows, standing for the others. It is fetched after the load event."""

    def misfit(link: Element) -> int:
        # Chromium tries an icon of unstated size first, then the one nearest to 32 pixels.
        if not keyword(link, "sizes"):
            return 0
        sides = re.findall(r"(\d{1,4})x", keyword(link, "sizes"))
        return min((abs(int(side) - 32) + 1 for side in sides), default=20)

    icons = [link for link in reversed(links) if "icon" in keyword(link, "rel").split()]
    references = [link.attr("href") or "" for link in sorted(icons[:20], key=misfit)]
    return [replace(embed, is_icon=True) for embed in embed_for(base, references, Kind.IMAGE)]


def keyword(element: Element, name: str) -> str:
    return (element.attr(name) or "").strip().lower()


def sheet_applies(element: Element, pixel_ratio: float) -> bool:
    """Whether the rules of a <link> or <style> are in force on a screen."""
    # A sheet that switches its own media on load is the usual way to load one without blocking.
    media = "" if "media" in keyword(element, "onload") else keyword(element, "media")
    return "alternate" not in keyword(element, "rel").split() and media_holds(media, pixel_ratio)


def _img(img: Element, base: Base, pixel_ratio: float) -> list[Embed]:
    cors = _is_cors(img)
    embeds = embed_for(base, img_candidates(img, pixel_ratio), Kind.IMAGE, eager=not _is_lazy(img), cors=cors)
    for prefix in ("data-", "data-lazy-"):
        embeds += embed_for(base, img_candidates(img, pixel_ratio, prefix), Kind.IMAGE, cors=cors)
    return embeds + embed_for(base, _attribute(img, "data-original"), Kind.IMAGE, cors=cors)


def _link(link: Element, base: Base, pixel_ratio: float) -> list[Embed]:
    relations = keyword(link, "rel").split()
    references = _attribute(link, "href")
    on_screen = media_holds(keyword(link, "media"), pixel_ratio)
    if "stylesheet" in relations and keyword(link, "type").partition(";")[0] in ("", "text/css"):
        # Sheets for other media are fetched all the same, at a low priority.
        eager = link.attr("disabled") is None
        blocking = eager and on_screen and "alternate" not in relations
        return embed_for(base, references, Kind.STYLE, blocking=blocking, eager=eager, cors=_is_cors(link))
    if "modulepreload" in relations:
        return embed_for(base, references, Kind.SCRIPT, eager=on_screen, cors=True)
    if "preload" in relations and on_screen and (kind := _PRELOADED.get(keyword(link, "as"))):
        if kind is Kind.IMAGE:
            srcset, sizes = link.attr("imagesrcset") or "", link.attr("imagesizes") or ""
            references = srcset_candidates(srcset, sizes, link.attr("href") or "", pixel_ratio)
        return embed_for(base, references, kind, eager=True, cors=_is_cors(link))
    return []


def _script(script: Element, base: Base) -> list[Embed]:
    references = _attribute(script, "src")
    if keyword(script, "type") == "module":
        return embed_for(base, references, Kind.SCRIPT, eager=True, cors=True)
    if not _CLASSIC_SCRIPT.fullmatch(keyword(script, "type")) or script.attr("nomodule") is not None:
        return []
    in_head = isinstance(script.parent, Element) and script.parent.tag == "head"
    blocking = in_head and script.attr("async") is None and script.attr("defer") is None
    return embed_for(base, references, Kind.SCRIPT, blocking=blocking, eager=True, cors=_is_cors(script))


def _attribute(element: Element, *names: str) -> list[str]:
    """The first of these attributes that is set, as a list of references."""
    return [value for name in names if (value := element.attr(name))][:1]


def _is_svg_object(element: Element) -> bool:
    """Diagrams are often embedded this way; other objects can be films of any size."""
    return any(reference.lower().endswith(".svg") for reference in _attribute(element, "data", "src"))


def _is_lazy(element: Element) -> bool:
    return keyword(element, "loading") == "lazy"


def _is_cors(element: Element) -> bool:
    return element.attr("crossorigin") is not None
