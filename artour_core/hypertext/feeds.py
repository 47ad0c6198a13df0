"""The entries of a feed, a sitemap or an outline, which is known by its content, whatever its type or name."""

import bz2
import gzip
import io
import json
import lzma
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import IO, Any

from artour_core.hypertext import dom
from artour_core.hypertext.document import decoded
from artour_core.hypertext.tree.xml import parse_xml, xml_text

MAX_LIST_BYTES = 64 * 1024 * 1024
_START_BYTES = 64 * 1024
_OPENERS: dict[bytes, Callable[[IO[bytes]], io.BufferedIOBase]] = {
    b"\x1f\x8b": lambda file: gzip.GzipFile(fileobj=file),
    b"BZh": bz2.BZ2File,
    b"\xfd7zXZ": lzma.LZMAFile,
}
_LAYERS = 2
# A server's warnings may stand ahead of the root, so it need not be the first element.
_ROOT = re.compile(
    r"<!--.*?-->|<(?:[\w.-]+:|!doctype\s+(?=html))?(rss|feed|rdf|urlset|sitemapindex|opml|xbel|html|head|body)[\s>]",
    re.IGNORECASE | re.DOTALL,
)
_JSON_FEED = re.compile(r'"version"\s*:\s*"https?:\\?/\\?/jsonfeed\.org')
_AROUND_DATA = re.compile(r"(?:[\s\ufeff\x1a]|ï»¿|(?://|#|```|~~~)[^\r\n]*|/\*.*?\*/)*+", re.DOTALL)
_CDATA_OR_BARE_AMPERSAND = re.compile(r"(<!\[CDATA\[.*?(?:\]\]>|\Z))|&(?!#?\w+;)", re.DOTALL)
_WHOLE_URL = re.compile(r"https?://\S+", re.IGNORECASE)


@dataclass(frozen=True)
class Entries:
    references: list[str]
    are_lists: bool = False
    """They name more lists, as those of an index of sitemaps do."""
    is_damaged: bool = False
    """It is cut off or garbled, so it may have had more."""


def unpacked(data: bytes, limit: int = MAX_LIST_BYTES) -> bytes:
    """At most `limit` bytes, with any compression undone. One that is cut off gives what it has."""
    for _ in range(_LAYERS):
        if opener := next((opener for mark, opener in _OPENERS.items() if data.startswith(mark)), None):
            file, plain = opener(io.BytesIO(data)), bytearray()
            with suppress(OSError, EOFError, zlib.error, lzma.LZMAError):
                while len(plain) < limit and (chunk := file.read1(_START_BYTES)):
                    plain += chunk
            data = bytes(plain) or data
    return data[:limit]


def from_first_data(text: str) -> str:
    """Without the comments, code fences and byte order marks that copying and editing leave ahead of it."""
    return text[found.end() :] if (found := _AROUND_DATA.match(text)) else text


def json_values(text: str) -> list[Any]:
    """One JSON document, or several in a row, past what stands around each. Raises ValueError or RecursionError."""
    values, at = [], 0
    while (around := _AROUND_DATA.match(text, at)) and around.end() < len(text):
        value, at = json.JSONDecoder(strict=False).raw_decode(text, around.end())
        values.append(value)
    return values


def entries_in(data: bytes, content_type: str, url: str = "") -> Entries | None:
    """None if it is no feed, sitemap or outline. Relative references in a feed are resolved against `url`."""
    start = from_first_data(decoded(unpacked(data, _START_BYTES), ""))
    if start.startswith("{"):
        text = decoded(unpacked(data), content_type)
        return _in_json_feed(text) if _JSON_FEED.search(text) else None
    root = next((found[1].lower() for found in _ROOT.finditer(start) if found[1]), None)
    if not root and _WHOLE_URL.match(start):
        # The sitemap protocol allows a text file with nothing but an address on each line.
        text = decoded(unpacked(data), content_type)
        lines = [word for line in text.splitlines() for word in from_first_data(line).split()]
        return Entries(lines) if all(map(_WHOLE_URL.fullmatch, lines)) else None
    if root in (None, "html", "head", "body"):
        return None
    text = xml_text(unpacked(data), content_type)
    is_cut_off = not re.search(rf"</([\w.-]+:)?{root}\s*>|[<:]{root}\b[^<>]*/>", text, re.IGNORECASE)
    # Half an address would lead to another page.
    text = text[: text.rfind(">") + 1] if is_cut_off else text
    entries = (
        _in_feed(text, url) if root in ("rss", "feed", "rdf") else _in_tree(text, root == "sitemapindex")
    )
    return entries and replace(entries, is_damaged=is_cut_off)


def _in_tree(text: str, are_lists: bool) -> Entries | None:
    with suppress(ValueError):
        elements = parse_xml(text.encode(errors="replace"), "text/xml; charset=utf-8").select("*")
        return Entries(list(filter(None, map(_named_by, elements))), are_lists)
    return None


def _in_feed(text: str, url: str) -> Entries | None:
    # It is slow to load, and few runs need it.
    import feedparser

    headers = {"content-type": "application/xml; charset=utf-8", "content-location": url}
    mended = _CDATA_OR_BARE_AMPERSAND.sub(lambda found: found[1] or "&amp;", text.lstrip())
    body = io.BytesIO(mended.encode(errors="replace"))
    feed = feedparser.parse(body, response_headers=headers, sanitize_html=False, resolve_relative_uris=False)
    if not feed.entries and not feed.get("version"):
        return None
    return Entries([reference for entry in feed.entries if (reference := _page_of(entry, text))])


def _page_of(entry: Any, text: str) -> str:
    """An entry with no page, as in a podcast, stands for its file."""
    links = [link for link in entry.get("links", ()) if link.get("href")]
    pages = [link for link in links if link.get("rel") == "alternate"]
    pages.sort(key=lambda link: "html" not in link.get("type", ""))
    # feedparser resolves any id as if it were a reference, but only one that was written whole names a page.
    # In a feed that is not well-formed, it also leaves an id's ampersands escaped.
    named = (entry.get("link") or entry.get("id") or "").replace("&amp;", "&")
    is_whole = _WHOLE_URL.fullmatch(named) and named.partition("&")[0] in text
    files = [link for link in links if link.get("rel") == "enclosure"]
    choices = [
        *(link["href"] for link in pages),
        named if is_whole else "",
        *(link["href"] for link in files),
        *(each["src"] for each in entry.get("content", ()) if each.get("src")),
    ]
    return str(next(filter(None, choices), "")).strip()


def _in_json_feed(text: str) -> Entries:
    with suppress(ValueError, RecursionError, LookupError, TypeError, AttributeError):
        references = (_page_of_item(item) for feed in json_values(text) for item in feed["items"])
        return Entries([each for each in references if isinstance(each, str)])
    return Entries([], is_damaged=True)


def _page_of_item(item: dict[str, Any]) -> object:
    """As in other feeds, an id may be the page's address, and an item with no page stands for its file."""
    named = item.get("id") if _WHOLE_URL.fullmatch(str(item.get("id"))) else None
    files = (each.get("url") for each in item.get("attachments") or ())
    return item.get("url") or item.get("external_url") or named or next(files, None)


def _named_by(element: dom.Element) -> str | None:
    match _local_name(element):
        case "loc" if isinstance(element.parent, dom.Element) and _local_name(element.parent) in (
            "url",
            "sitemap",
        ):
            return element.text.strip()
        case "outline":
            return element.attr("xmlUrl") or element.attr("url") or element.attr("htmlUrl")
        case "bookmark":
            return element.attr("href")
    return None


def _local_name(element: dom.Element) -> str:
    return element.tag.rpartition(":")[2].lower()
