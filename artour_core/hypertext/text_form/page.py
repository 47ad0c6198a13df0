"""Writes a page again with only its meaning. It takes the HTML that a site served, or what a browser drew."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from urllib.parse import unquote

import ada_url

from artour_core.hypertext.dom import Element, Namespace, Node, Text
from artour_core.hypertext.forms.pages import Page
from artour_core.hypertext.links import base_of
from artour_core.hypertext.text_form.controls import Controls
from artour_core.hypertext.text_form.markup import escaped, start_tag
from artour_core.hypertext.text_form.regions import fold_label, main_of
from artour_core.hypertext.title import title_in

_STYLE = (
    ":root{color-scheme:light dark;background:Canvas}body{max-width:44em;margin:auto;padding:1em 1em 4em;"
    "font:17px/1.55 system-ui,sans-serif;overflow-wrap:break-word}h1,h2,h3{line-height:1.2}"
    "table,pre{display:block;overflow:auto;border-collapse:collapse}td,th{border:1px solid #8886;padding:.2em .5em}"
    "summary{opacity:.7}input,select,textarea{font:inherit;max-width:100%}textarea{width:100%;height:9em}"
)
_UNSHOWN = frozenset(
    {"script", "style", "noscript", "template", "head", "datalist", "rp", "noframes", "canvas"}
)
_HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
_INLINE = frozenset({"b", "i", "code", "sub", "sup", "s", "ins", "q", "label", "mark"})
_BLOCKS = _HEADINGS | {"p", "ul", "ol", "li", "dl", "dt", "dd", "blockquote", "pre", "details", "summary"}
_TABLE_PARTS = frozenset({"table", "caption", "tr", "td", "th"})
_RENAMED = {
    "strong": "b",
    "em": "i",
    "del": "s",
    "kbd": "code",
    "samp": "code",
    "tt": "code",
    "artour-note": "p",
}
_DIVISIONS = frozenset(
    {
        "div",
        "section",
        "article",
        "main",
        "nav",
        "header",
        "footer",
        "aside",
        "figure",
        "figcaption",
        "center",
    }
    | {"address", "fieldset", "legend", "menu", "search", "dialog"}
)
_ATTRIBUTES = {
    "ol": ("start",),
    "td": ("colspan", "rowspan"),
    "th": ("colspan", "rowspan"),
    "label": ("for",),
}
_HIDING = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden")
_STARTS_A_BLOCK = re.compile(r" ?<(div|p|[uod]l|h\d|table|details|pre|form|blockquote)\b")
_ENDS_A_BLOCK = re.compile(r"</(div|p|[uod]l|h\d|table|details|pre|form|blockquote)> ?$")
_RELATIONS = re.compile("noreferrer|nofollow")
_MIN_PICTURE_PX = 50
_MIN_LINKED_PX = 160
_MAX_DEPTH = 200


@dataclass(frozen=True)
class _Place:
    """What the element that is being written is inside."""

    depth: int = 0
    form: Element | None = None
    in_link: bool = False
    in_fold: bool = False
    in_grid: bool = False
    """In a table of data, as against one that lays the page out."""
    keeps_spaces: bool = False


class TextPage:
    """One page on its way to its text form."""

    def __init__(self, page: Page, *, is_drawn: bool) -> None:
        """In a page that `is_drawn`, what a reader can unfold is a popover, and what is hidden stays so."""
        self._page, self._is_drawn = page, is_drawn
        self._base = base_of(page.document, page.url)
        self._body = page.document.select_one("body")
        self._main = self._body and main_of(self._body)
        self._controls = Controls(page)
        links = (self._address(link.attr("href")) for link in page.document.select("a[href*='#']"))
        self._targets = {unquote(link[1:]) for link in links if link.startswith("#")}
        self._sizes: Mapping[str, int] = {}
        self._put_off: list[str] = []
        self.shown_chars = 0

    @property
    def picture_urls(self) -> list[str]:
        return list(dict.fromkeys(filter(None, map(self._picture_url, self._page.document.select("img")))))

    def write(self, picture_sizes: Mapping[str, int]) -> str:
        self._sizes = picture_sizes
        if not (self._body and self._main):
            return ""
        content = self._children(self._main, _Place())
        if self._main != self._body and (rest := self._children(self._body, _Place()).strip()):
            self._put_off.append(_fold("The rest of the page", rest))
        root = self._page.document.select_one("html")
        head = [
            "<!DOCTYPE html>",
            start_tag("html", {name: root.attr(name) if root else None for name in ("lang", "dir")}),
            '<meta charset=utf-8><meta name=viewport content="width=device-width"><link rel=icon href=data:,>',
            *self._policies(),
            f"<title>{escaped(title_in(self._page.document))}</title><style>{_STYLE}</style><body>",
        ]
        return "".join([*head, content, "<hr>" * bool(self._put_off), *self._put_off])

    def _policies(self) -> list[str]:
        stated = self._page.document.select("meta:is([name=referrer i], [name=robots i])")
        if self._is_drawn:
            stated += self._page.document.select("meta[http-equiv=refresh]")
        names = "name", "http-equiv", "content"
        return [start_tag("meta", {name: each.attr(name) for name in names}) for each in stated]

    def _children(self, parent: Element, place: _Place) -> str:
        if place.depth >= _MAX_DEPTH:
            return escaped(parent.text)
        inner = replace(place, depth=place.depth + 1)
        parts: list[str] = []
        for child in parent.children:
            part = self._node(child, inner)
            if parts and parts[-1].endswith((" ", "</div>")) and not place.keeps_spaces:
                part = part.lstrip(" ")
            if part:
                parts.append(part)
        return "".join(parts)

    def _node(self, node: Node, place: _Place) -> str:
        if isinstance(node, Text):
            self.shown_chars += len(node.text.strip())
            return escaped(node.text if place.keeps_spaces else re.sub(r"[ \t\n\r\f]+", " ", node.text))
        if not isinstance(node, Element) or node.tag in _UNSHOWN or node == self._main:
            return ""
        if node.namespace is not Namespace.HTML:
            return escaped(node.attr("alttext") or node.text) if node.tag == "math" else ""
        if node.tag in ("input", "select", "textarea", "button"):
            caption = f" {self._children(node, place)} " if node.tag == "button" else ""
            return self._controls.control(node, place.form, caption, is_hidden=False)
        is_hidden = node.attr("hidden") is not None or _HIDING.search(node.attr("style") or "")
        if is_hidden and (self._is_drawn or not node.select_one("a[href], p, li")):
            controls = node.select("input, select, textarea")
            return "".join(self._controls.control(each, place.form, "", is_hidden=True) for each in controls)
        label = "" if place.in_link or place.in_grid else "More" if is_hidden else fold_label(node)
        if label and (not place.in_fold or node.attr("popover") is not None):
            return self._folded(node, label, place)
        return self._element(node, place)

    def _folded(self, element: Element, label: str, place: _Place) -> str:
        # With nothing marked as the main content, whatever is left once the menus have gone is taken for it.
        is_put_off = self._main == self._body and element.attr("popover") is None and not place.form
        content = self._element(element, replace(place, in_fold=True)).strip()
        if not content or not is_put_off:
            return content and _fold(label, content)
        self._put_off.append(_fold(label, content))
        return ""

    def _element(self, element: Element, place: _Place) -> str:
        tag, name = _RENAMED.get(element.tag, element.tag), element.attr("id") or element.attr("name")
        anchor = name if name and (name in self._targets or tag in _HEADINGS) else None
        match tag:
            case "br" | "hr":
                return f"<{tag}>"
            case "img":
                return self._picture(element, place)
            case "a" if not place.in_link and self._address(element.attr("href")):
                return self._link(element, anchor, place)
            case "iframe" | "frame" | "video" | "audio" | "embed":
                source = element if element.attr("src") else element.select_one("source[src]")
                return self._embedded(source, "Recording" if tag in ("video", "audio") else "Frame", place)
            case "form":
                return self._controls.form(element, self._children(element, replace(place, form=element)))
            case "table":
                place = replace(place, in_grid=_holds_data(element))
            case "pre":
                place = replace(place, keeps_spaces=True)
        content = self._children(element, place)
        if tag in _DIVISIONS or (tag in _TABLE_PARTS and not place.in_grid):
            return f" {content.strip()} " if place.in_link else _division(content, anchor)
        is_kept = tag in _INLINE | _BLOCKS | _TABLE_PARTS and (content.strip() or tag in ("td", "th"))
        if not is_kept:
            return (
                f"{start_tag('a', {'id': anchor})}</a>{content}" if anchor and not place.in_link else content
            )
        attributes = {"id": anchor} | {key: element.attr(key) for key in _ATTRIBUTES.get(tag, ())}
        content = content if tag in _INLINE or place.keeps_spaces else content.strip(" ")
        is_implied = tag in ("tr", "td", "th") or (tag == "li" and _tag_of(element.parent) in ("ul", "ol"))
        return start_tag(tag, attributes) + "\n" * (tag == "pre") + content + f"</{tag}>" * (not is_implied)

    def _link(self, link: Element, anchor: str | None, place: _Place) -> str:
        content = self._children(link, replace(place, in_link=True))
        pictures = link.select("img")
        if not re.sub("<[^>]*>", "", content).strip():
            names = [link.attr("aria-label"), link.attr("title"), *(each.attr("alt") for each in pictures)]
            content = escaped(next(filter(None, names), "").strip())
        attributes = {"href": self._address(link.attr("href")), "id": anchor}
        attributes["referrerpolicy"] = link.attr("referrerpolicy")
        attributes["rel"] = " ".join(_RELATIONS.findall(str(link.attr("rel") or ""))) or None
        if not content and pictures:
            content = "Link"
        written = f"{start_tag('a', attributes)}{content.strip(' ')}</a>" if content else ""
        after = "".join(self._picture(each, place) for each in pictures)
        return " " * content.startswith(" ") + written + " " * content.endswith(" ") + after

    def _picture(self, image: Element, place: _Place) -> str:
        if place.in_link or not (url := self._picture_url(image)):
            return ""
        size = self._sizes.get(url)
        stated = "×".join(filter(None, (image.attr("width"), image.attr("height"))))
        alt = "" if image.closest("a[href]") else (image.attr("alt") or "").strip()
        about = ", ".join(filter(None, (alt or "Picture", f"{-(-size // 1000):,} kB" if size else stated)))
        return f" {start_tag('a', {'href': self._address(url)})}[{escaped(about)}]</a> "

    def _picture_url(self, image: Element) -> str | None:
        """None for an icon, or a thumbnail that only adorns a link."""
        sides = [int(side) for name in ("width", "height") if (side := image.attr(name) or "").isdecimal()]
        reference = image.attr("data-src") or image.attr("src")
        is_thumbnail = max(sides, default=_MIN_LINKED_PX) < _MIN_LINKED_PX and image.closest("a[href]")
        if not reference or is_thumbnail or min(sides, default=_MIN_PICTURE_PX) < _MIN_PICTURE_PX:
            return None
        return self._base.resolve(reference)

    def _embedded(self, source: Element | None, what: str, place: _Place) -> str:
        address = self._address(source.attr("src")) if source and not place.in_link else ""
        return address and f" {start_tag('a', {'href': address})}[{what}]</a> "

    def _address(self, reference: str | None) -> str:
        """The shortest way to write where a link leads. Empty if it leads nowhere without a script."""
        if reference is None or reference.strip() in ("#", "#!"):
            return ""
        try:
            url, page = ada_url.URL(reference.strip(), self._base.url), ada_url.URL(self._page.url)
        except ValueError:
            return ""
        if url.protocol in ("javascript:", "vbscript:", "data:", "blob:"):
            return ""
        if url.href.startswith(f"{page.href}#"):
            return "" if url.hash.startswith(("#/", "#!/")) else url.hash
        if url.href.startswith(f"{page.origin}/") and not url.pathname.startswith("//"):
            return url.href.removeprefix(page.origin)
        return url.href.removeprefix(page.protocol)


def _fold(label: str, content: str) -> str:
    return f"<details><summary>{escaped(label)}</summary>{content}</details>"


def _division(content: str, anchor: str | None) -> str:
    """Sets the content apart from what is around it, with no tags where it has its own."""
    if not anchor and (
        not content.strip() or (_STARTS_A_BLOCK.match(content) and _ENDS_A_BLOCK.search(content[-20:]))
    ):
        return content.strip()
    return f"{start_tag('div', {'id': anchor})}{content.strip(' ')}</div>"


def _holds_data(table: Element) -> bool:
    if table.attr("role") == "presentation" or table.select_one("h1, h2, form, textarea"):
        return False
    return bool(
        table.select_one("th") or (not table.select_one("table") and table.select_one("tr + tr > td + td"))
    )


def _tag_of(node: Node | None) -> str:
    return node.tag if isinstance(node, Element) else ""
