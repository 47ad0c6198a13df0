"""The text or the links that a watch sees in HTML or XML.

Text is hidden by `hidden`, a closed dialog, a style, or a usual class such as `hidden` or `d-none`. The text of a
shadow root, a `srcdoc` or a picture's `alt` is visible. A selected element with no text and none of the attributes that
stand for it is an empty text, as a box for warnings is while there are none.
"""

import re
from itertools import pairwise
from typing import Any

from artour_core.hypertext import dom
from artour_core.hypertext.hidden import Sheets, hidden_in
from artour_core.hypertext.text import Readable, text_in
from artour_core.hypertext.title import title_in
from artour_core.hypertext.tree.source import Source
from artour_core.hypertext.tree.xml import namespaces_in
from artour_core.jobs.watch.filter import Filter, Unmatched, Unreadable

_MAX_NESTING = 4
_IN_PLACE_OF_TEXT = ("content", "value", "src", "href")
_PICTURES = "img[alt], input[type=image i][alt], :is(svg, [role=img])[aria-label]"
_CENTS = "sup, span:is([class*=cent i], [class*=fraction i], [class*=decimal i])"


def read_markup(
    body: bytes, content_type: str, url: str, chosen: Filter, sheets: Sheets
) -> tuple[Readable, bool]:
    """Returns what was read, and whether its text may be empty without that being a failure."""
    try:
        source = Source(url, body, content_type)
    except ValueError as error:
        raise Unreadable(str(error)) from None
    title, items = title_in(source.root), _picked(source.root, chosen)
    root = source.root.select_one("html[lang]")
    language = (root.attr("lang") or "").strip().lower().replace("_", "-")[:35] if root else ""
    if chosen.wants_links:
        return Readable(title, _links_in(source, items), language), False
    hidden = set() if source.is_xml else _blank_hidden(source, set(hidden_in(source.root, url, sheets)))
    _mark_cents(source.root)
    _part_cells(source.root)
    if not source.is_xml:
        _bring_out_inner_text(source.root, url, hidden, _MAX_NESTING)
    items = [each for each in items if not _is_within(each, hidden)] if hidden else items
    stand_ins = [_stand_in_for(source, each) for each in items]
    if not source.is_xml:
        _bring_out_captions(source.root, hidden)
    texts = (
        f"{stand_in} {_text_of(source, each)}" if stand_in else _text_of(source, each)
        for each, stand_in in zip(items, stand_ins, strict=True)
    )
    text = "\n".join(texts)
    # A box for warnings is empty while there are none, but a page that is all blank has failed.
    is_box = not text.strip() and all(isinstance(each, dom.Element) for each in items)
    return Readable(title, text, language), is_box and bool(_text_of(source, source.root))


def _blank_hidden(source: Source, hidden: set[dom.Element]) -> set[dom.Element]:
    """Takes the text out of what is hidden, unless that is all there is, as when a script reveals the page."""
    if not hidden:
        return hidden
    unseen = {node for each in hidden for node in each.descendants if isinstance(node, dom.Text)}
    if not any(_is_read(node) and node not in unseen for node in source.root.descendants):
        return set()
    for node in filter(_is_read, unseen):
        node.extract()
    return hidden


def _bring_out_inner_text(document: dom.Document, url: str, hidden: set[dom.Element], nesting: int) -> None:
    """A shadow root and a frame's `srcdoc` are shown with the page, but are outside its tree and its styles."""
    for host in document.select("*") if nesting else ():
        markup = host.shadow_root.inner_html if host.shadow_root else host.attr("srcdoc")
        if not markup or _is_within(host, hidden):
            continue
        inner = dom.parse(markup)
        for each in hidden_in(inner, url, {}):
            each.extract()
        _bring_out_inner_text(inner, url, set(), nesting - 1)
        text = dom.Text(f" {text_in(inner)} ")
        if host.tag == "iframe":
            host.replace_with(text)
        else:
            host.insert(0, text)


def _bring_out_captions(document: dom.Document, hidden: set[dom.Element]) -> None:
    """A warning may be a picture, whose words are only in what describes it."""
    for picture in document.select(_PICTURES):
        if (caption := _caption_of(picture)) and hidden.isdisjoint((picture, *picture.ancestors)):
            picture.insert_after(dom.Text(f" {caption} "))


def _caption_of(element: dom.Element) -> str:
    is_picture = element.attr("role") == "img" or element.tag == "svg"
    return (element.attr("alt") or (is_picture and element.attr("aria-label")) or "").strip()


def _mark_cents(document: dom.Document) -> None:
    """Shops raise a price's cents and leave out the point, so that $12.99 would read as $1299."""
    for cents in document.select(_CENTS):
        whole = cents.previous_sibling
        if not re.fullmatch(r"\d\d", cents.text) or not isinstance(whole, dom.Element | dom.Text):
            continue
        number = re.search(r"([.,]\d{3}|\d)$", whole.text[-9:])
        if number and isinstance(cents.parent, dom.Element) and re.search("[$€£]|kr", cents.parent.text):
            cents.insert(0, dom.Text("," if number[0][0] == "." else "."))


def _part_cells(document: dom.Document) -> None:
    """With only a space between them, cells of 12 and 345 would read as 12 345, and 2 and -3 as a range."""
    for row in document.select("tr"):
        for before, cell in pairwise(each for each in row.children if isinstance(each, dom.Element)):
            if re.match(r"\s*(\d{3}(?!\d)|[-–] ?\d)", cell.text) and before.text.rstrip()[-1:].isdigit():
                before.append(dom.Text(" |"))


def _is_read(node: dom.Node) -> bool:
    tag = node.parent.tag if isinstance(node.parent, dom.Element) else ""
    return (
        isinstance(node, dom.Text)
        and bool(node.data.strip())
        and tag not in ("script", "style", "title", "noscript")
    )


def _is_within(item: object, hidden: set[dom.Element]) -> bool:
    """Data that is picked by name, such as a script's, is wanted wherever it stands."""
    is_shown_kind = isinstance(item, dom.Element) and item.tag not in ("script", "input", "meta")
    return is_shown_kind and isinstance(item, dom.Element) and not hidden.isdisjoint((item, *item.ancestors))


def _picked(document: dom.Document, chosen: Filter) -> list[Any]:
    if not (chosen.select or chosen.xpath):
        return [document]
    try:
        found: Any = (
            document.select(chosen.select)
            if chosen.select
            else document.xpath(chosen.xpath, namespaces=namespaces_in(chosen.xpath))
        )
    except (ValueError, TypeError) as error:
        raise Unreadable(f"The XPath {chosen.xpath} cannot be used: {error}.") from None
    if found == []:
        raise Unmatched(f"The selector {chosen.select or chosen.xpath} matches nothing.")
    return found if isinstance(found, list) else [found]


def _text_of(source: Source, item: object) -> str:
    if not isinstance(item, dom.Document | dom.Element):
        return str(item)
    if source.is_xml:
        return "\n".join(map(_xml_line, (item, *item.descendants))).strip()
    if isinstance(item, dom.Document):
        return source.text_of(item)
    return item.text if item.tag == "script" else source.text_of(item) or _caption_of(item)


def _stand_in_for(source: Source, item: object) -> str:
    """What is picked by name is wanted though it has no text for a reader, as an image's address is."""
    if source.is_xml or not isinstance(item, dom.Element):
        return ""
    value = next(filter(None, map(item.attr, _IN_PLACE_OF_TEXT)), "")
    return value if value and not (item.text if item.tag == "script" else source.text_of(item)) else ""


def _xml_line(node: dom.Node) -> str:
    """Attributes count, since many forecasts have their figures nowhere else."""
    if not isinstance(node, dom.Element):
        return node.data if isinstance(node, dom.Text) else ""
    pairs = [f"{name}={node.attr(name)}" for name in sorted(node.attrs) if not name.startswith("xmlns")]
    return " ".join([node.tag, *pairs]) if pairs else ""


def _links_in(source: Source, items: list[Any]) -> str:
    trees: list[Any] = [item for item in items if isinstance(item, dom.Document | dom.Element)]
    anchors = [anchor for tree in trees for anchor in tree.xpath("descendant-or-self::a[@href]")]
    if not (links := dict.fromkeys(filter(None, map(source.link_of, anchors)))):
        raise Unreadable("It has no links where the watch looks.")
    return "\n".join(links)
