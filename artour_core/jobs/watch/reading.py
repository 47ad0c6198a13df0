"""From a body to the text that is watched.

A body is taken for what its bytes show, whatever its type claims. Text is hidden by `hidden`, a closed dialog, a
style, or a usual class such as `hidden` or `d-none`. The text of a shadow root or a `srcdoc` is visible. A selected
element with no text and none of the attributes that stand for it is an empty text, as a box for warnings is while
there are none.
"""

import asyncio
import hashlib
import json
import logging
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import re2

from artour_core.hypertext import dom
from artour_core.hypertext.document import decoded, media_type_of
from artour_core.hypertext.hidden import Sheets, hidden_in
from artour_core.hypertext.sniffing import as_it_is
from artour_core.hypertext.text import Readable, readable, text_in, text_type_of
from artour_core.hypertext.title import title_in
from artour_core.hypertext.tree.source import Source
from artour_core.hypertext.tree.xml import namespaces_in
from artour_core.jobs.workers import TooHard, isolated

log = logging.getLogger(__name__)

MAX_TEXT_BYTES = 1_000_000
MAX_READING_S = 20

_MAX_NESTING = 4
_IN_PLACE_OF_TEXT = ("content", "value", "src", "href")
_CENTS = "sup, span:is([class*=cent i], [class*=fraction i], [class*=decimal i])"
_FRAMING = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1b]")
_QUIETLY = re2.Options()
_QUIETLY.log_errors = False
_workers = asyncio.Semaphore(2)


class Unreadable(Exception):
    """The body does not have what the watch looks at. The message says why, for the user."""


class TooSlow(Unreadable):
    def __init__(self) -> None:
        super().__init__(f"Its selector or patterns took over {MAX_READING_S} seconds. Simplify them.")


@dataclass(frozen=True)
class Filter:
    select: str = ""
    xpath: str = ""
    json_path: str = ""
    ignore: tuple[str, ...] = ()
    wants_links: bool = False

    def check(self) -> None:
        """Raises ValueError."""
        if sum(map(bool, (self.select, self.xpath, self.json_path))) > 1:
            raise ValueError("Pick the part with one of a CSS selector, an XPath and a JSON path.")
        if self.wants_links and self.json_path:
            raise ValueError("Links are found in HTML, so a JSON path cannot pick them.")
        attempts: tuple[tuple[str, str, Callable[[str], object]], ...] = (
            ("a CSS selector", self.select, lambda text: dom.parse("").select(text)),
            ("an XPath", self.xpath, dom.XPath),
            ("a JSON path", self.json_path, _json_path),
            *(("an RE2 pattern", pattern, _compiled) for pattern in self.ignore),
        )
        for noun, text, attempt in attempts:
            try:
                if text:
                    attempt(text)
            except (ValueError, RecursionError, re2.error) as error:
                cause = error.args[0].decode() if isinstance(error, re2.error) else str(error)
                raise ValueError(f"{text[:200]!r} is not {noun}: {cause.splitlines()[0]}.") from None


async def read(
    body: bytes, content_type: str, url: str, chosen: Filter, sheets: Sheets | None = None
) -> Readable:
    """A selector can be made to run for years, so it runs in a process that can be killed."""
    try:
        if chosen == Filter(wants_links=chosen.wants_links):
            return await asyncio.to_thread(extract, body, content_type, url, chosen, sheets)
        async with _workers:
            return await isolated(extract, body, content_type, url, chosen, sheets, timeout_s=MAX_READING_S)
    except TooHard:
        raise TooSlow from None
    except Unreadable:
        raise
    except Exception:
        # One body that trips a parser must not end the watch.
        log.exception("A watched document could not be read")
        raise Unreadable("artour failed to read it. The server's log has the details.") from None


def extract(
    body: bytes, content_type: str, url: str, chosen: Filter, sheets: Sheets | None = None
) -> Readable:
    picks_nodes = chosen.select or chosen.xpath or chosen.wants_links
    body, content_type = as_it_is(body, content_type)
    media_type, found = media_type_of(content_type), Readable("", "")
    may_be_empty = not body.strip() or bool(chosen.json_path)
    if picks_nodes and media_type == "text/plain" and re.match(rb"\s*<\w", body):
        content_type = content_type.replace(media_type, media_type := "text/html")
    if chosen.json_path:
        text = _from_json(decoded(body, content_type), chosen.json_path)
    elif picks_nodes or text_type_of(content_type) == "html" or media_type.endswith(("/xml", "+xml")):
        found, may_be_empty = _from_tree(body, content_type, url, chosen, sheets or {})
        text = found.text
    elif media_type == "application/json":
        text = decoded(body, content_type)
        with suppress(Unreadable):
            text = _from_json(text, "")
    elif media_type == "text/plain":
        text = _FRAMING.sub("", decoded(body, content_type))
    elif (found := readable(body, content_type) or found).text:
        text = found.text
    else:
        text = f"{len(body):,} bytes of {media_type}, with {_digest(body)}"
    return Readable(found.title, _tidy(text, may_be_empty, chosen.ignore, body), found.language)


def _from_tree(
    body: bytes, content_type: str, url: str, chosen: Filter, sheets: Sheets
) -> tuple[Readable, bool]:
    """Also whether it is no failure for the text to be empty."""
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
    if not source.is_xml:
        _bring_out_inner_text(source.root, url, hidden, _MAX_NESTING)
    text = "\n".join(_text_of(source, each) for each in items if not _is_within(each, hidden))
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


def _mark_cents(document: dom.Document) -> None:
    """Shops raise a price's cents and leave out the point, so that $12.99 would read as $1299."""
    for cents in document.select(_CENTS):
        whole = cents.previous_sibling
        if not re.fullmatch(r"\d\d", cents.text) or not isinstance(whole, dom.Element | dom.Text):
            continue
        number = re.search(r"([.,]\d{3}|\d)$", whole.text[-9:])
        if number and isinstance(cents.parent, dom.Element) and re.search("[$€£]|kr", cents.parent.text):
            cents.insert(0, dom.Text("," if number[0][0] == "." else "."))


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


def _tidy(text: str, may_be_empty: bool, ignore: tuple[str, ...], body: bytes) -> str:
    # JSON can hold half of a surrogate pair, which UTF-8 cannot.
    text = unicodedata.normalize("NFC", text).encode(errors="replace").decode()
    if not text.strip() and not may_be_empty:
        raise Unreadable("It has no text where the watch looks.")
    for pattern in filter(None, ignore):
        text = _compiled(pattern).sub("", text)
    tidy = "\n".join(filter(None, (" ".join(line.split()) for line in text.splitlines()))).encode()
    if len(tidy) > MAX_TEXT_BYTES:
        # Extraction has a limit of its own, so only the body can vouch for the rest.
        tidy = tidy[:MAX_TEXT_BYTES] + f"\n… and more, with {_digest(body)}".encode()
    return tidy.decode(errors="ignore")


def _compiled(pattern: str) -> Any:
    return re2.compile(f"(?m){unicodedata.normalize('NFC', pattern)}", _QUIETLY)


def _json_path(path: str) -> Callable[[Any], list[object]]:
    """Raises ValueError."""
    # It is slow to load, and every start of a CSI would pay for that.
    import jsonpath_rfc9535 as jsonpath

    try:
        query = jsonpath.compile(path)
    except jsonpath.JSONPathError as error:
        raise ValueError(str(error)) from None

    def values_in(document: Any) -> list[object]:
        try:
            return query.find(document).values()
        except jsonpath.JSONPathError as error:
            raise Unreadable(f"The JSON path {path} cannot be used: {error}.") from None

    return values_in


def _digest(body: bytes) -> str:
    return f"SHA-256 {hashlib.sha256(body).hexdigest()[:16]}"


def _from_json(text: str, path: str) -> str:
    try:
        values = _json_path(path)(json.loads(text)) if path else [json.loads(text)]
        lines = [
            each if isinstance(each, str) else json.dumps(each, ensure_ascii=False, indent=0, sort_keys=True)
            for each in values
        ]
    except (ValueError, RecursionError):
        raise Unreadable("It is not JSON that can be read.") from None
    if not lines:
        raise Unreadable(f"The JSON path {path} matches nothing.")
    return "\n".join(lines)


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
        raise Unreadable(f"The selector {chosen.select or chosen.xpath} matches nothing.")
    return found if isinstance(found, list) else [found]


def _text_of(source: Source, item: object) -> str:
    if not isinstance(item, dom.Document | dom.Element):
        return str(item)
    if source.is_xml:
        return "\n".join(map(_xml_line, (item, *item.descendants))).strip()
    if isinstance(item, dom.Document):
        return source.text_of(item)
    # What is picked by name is wanted though it has no text for a reader: a script's code, or an image's address.
    text = item.text if item.tag == "script" else source.text_of(item)
    return text or next(filter(None, map(item.attr, _IN_PLACE_OF_TEXT)), "")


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
