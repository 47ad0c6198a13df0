"""Tells what kind of file a list is, and takes its entries out."""

import csv
import io
import re
from collections.abc import Iterator

from artour_core.hypertext import dom
from artour_core.hypertext.feeds import MAX_LIST_BYTES, entries_in, from_first_data, json_values, unpacked
from artour_core.hypertext.tree.xml import xml_text
from csi.errors import UserError
from csi.lists.text import ADDRESS, BARE_HOST, PLAINLY_BARE, Doubt, addresses_in, addresses_in_lines, is_bare

_HEADINGS = ("url", "uri", "href", "link", "address", "urls", "links", "web address", "website")
_LONGER_HEADING = re.compile(r"(page|web|site|article|bookmark|given|original|full)[ _-]?(url|link|address)")
_LINES_ABOVE_HEADINGS = 10
_NOT_TEXT = {
    b"PK\x03\x04": "is a workbook or a ZIP file. Save the list as CSV",
    b"\xd0\xcf\x11\xe0": "is a workbook or a document. Save the list as CSV",
    b"mozLz40": "is one of Firefox's automatic backups. Export the bookmarks as HTML",
    b"bplist": "is Safari's own store. Export the bookmarks as HTML",
    b"SQLite format": "is a browser's database. Export the bookmarks as HTML",
    b"%PDF": "is a PDF. Copy its addresses into a text file",
    b"{\\rtf": "is rich text. Save it as plain text",
}
_SHORTCUT = re.compile(r'[\r\n] *URL *= *"?([^\r\n"]+)', re.IGNORECASE)
_MARKUP = re.compile(r"\s*<(?!https?:)", re.IGNORECASE)
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_HTML_LINK_OR_PAGE = re.compile(r"<(a\s|!doctype|html|body|\?xml)", re.IGNORECASE)
_MARKDOWN = re.compile(r"\]\(https?://|^ *(?:[-*]|\d+\.) |^#+ ", re.MULTILINE)

type _Entry = tuple[str, str]
"""Where it stands, and what is written there."""


class CutOff(str):
    """Stands for the entries that a damaged list has lost."""


def list_text(data: bytes, name: str) -> str:
    """The text of a file that holds a list. Raises UserError if it is of a kind that has none."""
    data = unpacked(data, MAX_LIST_BYTES + 1)
    if len(data) > MAX_LIST_BYTES:
        raise UserError(f"{name} is over the limit of {MAX_LIST_BYTES >> 20} MiB for a list. Split it.")
    if remedy := next((remedy for mark, remedy in _NOT_TEXT.items() if data.startswith(mark)), None):
        raise UserError(f"{name} {remedy}.")
    if "\0" in (text := xml_text(data, "")):
        raise UserError(f"{name} is not text. Save the list as UTF-8.")
    return text


def entries_of(text: str) -> list[_Entry]:
    start = from_first_data(text)
    may_be_feed = start.startswith(("<", "{"))
    listed = entries_in(text.encode(errors="replace"), "text/xml; charset=utf-8") if may_be_feed else None
    if listed and (listed.references or not listed.is_damaged):
        return _numbered(listed.references) + [("", CutOff())] * listed.is_damaged
    if start.startswith(("[InternetShortcut]", "[DEFAULT]", "[{000214A0", "[Desktop Entry]")):
        return _numbered(_SHORTCUT.findall(text))
    if _MARKUP.match(start):
        # Markdown may begin with a comment or a tag too.
        bare = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
        if _HTML_LINK_OR_PAGE.search(bare) or (_MARKUP.match(bare) and not _MARKDOWN.search(bare)):
            return _entries_in_html(text)
        text = re.sub(r"</?[A-Za-z][\w-]*(\s[^<>\n]*)?/?>", " ", bare)
    if (values := _json_in(text)) is not None:
        return _numbered(list(_addresses_in_json(values)))
    lines = list(io.StringIO(text, newline=None))
    numbered = _column_of(lines) or addresses_in_lines([line.strip() for line in lines])
    return [(f"Line {number}: ", entry) for number, entry in numbered if entry.strip()]


def _entries_in_html(text: str) -> list[_Entry]:
    """Its links and any Markdown links among them, or with no link the addresses in its text."""
    document = dom.parse(text)
    anchors = [(each.source_line or 0, each.attr("href") or "") for each in document.select("a[href]")]
    if not re.search("<!doctype|<html", text, re.IGNORECASE):
        lines = enumerate(text.split("\n"), 1)
        marked = [(n, line) for n, line in lines if _MARKDOWN.search(line) and "href" not in line.lower()]
        anchors += [(n, each) for n, line in marked if ADDRESS.search(line) for each in addresses_in(line)]
    anchors.sort(key=lambda anchor: anchor[0])
    texts = (each.data for each in document.descendants if isinstance(each, dom.Text))
    return [(f"Line {n}: ", each) for n, each in anchors] or _numbered(ADDRESS.findall("\n".join(texts)))


def _numbered(entries: list[str]) -> list[_Entry]:
    return [(f"Entry {number}: ", entry) for number, entry in enumerate(entries, 1)]


def _json_in(text: str) -> list[object] | None:
    """One document, or one on each line."""
    if not re.match(r'\s*(\{\s*"|\[[\s\[]*["{])', from_first_data(text)):
        return None
    try:
        return json_values(text)
    except (ValueError, RecursionError) as error:
        raise UserError(f"The list begins as JSON, but cannot be read as that: {error}.") from None


def _addresses_in_json(values: list[object]) -> Iterator[str]:
    """The value of each key that names an address, any address in an array, and all of an array of addresses."""
    waiting = [(each, False) for each in values[::-1]]
    while waiting:
        value, is_listed = waiting.pop()
        if isinstance(value, dict):
            named = {key.strip().lower(): each for key, each in value.items() if isinstance(each, str)}
            keys = [key for key in _HEADINGS if key in named] or [*filter(_LONGER_HEADING.fullmatch, named)]
            yield from [named[key] for key in keys[:1]]
            # A map from titles to addresses.
            if len(named) == len(value) and not keys and _are_addresses(list(named.values())):
                yield from named.values()
            inner = [
                (each, key.lower() in _HEADINGS) for key, each in value.items() if not isinstance(each, str)
            ]
            waiting += inner[::-1]
        elif isinstance(value, list):
            texts = [each for each in value if isinstance(each, str)]
            is_listed = is_listed or (len(values) == 1 and value is values[0]) or _are_addresses(texts)
            waiting += [(each, is_listed and isinstance(each, str)) for each in value[::-1]]
        elif isinstance(value, str) and (is_listed or ADDRESS.match(value) or PLAINLY_BARE.match(value)):
            yield value


def _are_addresses(texts: list[str]) -> bool:
    """One with a scheme shows that the others are not the names of files."""
    return any(map(ADDRESS.fullmatch, texts)) and all(
        ADDRESS.fullmatch(each) or is_bare(each) for each in texts
    )


def _column_of(lines: list[str]) -> list[tuple[int, str]]:
    """If this is a table with a heading for addresses, the cells under that, each with its line."""
    for start, line in enumerate(lines[:_LINES_ABOVE_HEADINGS]):
        if ADDRESS.search(line):
            break
        for delimiter in ",;\t|":
            headings = [cell.strip(' "#\n\xa0').lower() for cell in line.split(delimiter)]
            known = [h for h in _HEADINGS if h in headings] or [*filter(_LONGER_HEADING.fullmatch, headings)]
            if len(headings) > 1 and known:
                return _cells_of(lines, start + 1, delimiter, headings.index(known[0]))
        if line.strip(' "#\n\xa0').lower() in _HEADINGS[:5]:
            return addresses_in_lines([""] * (start + 1) + [each.strip() for each in lines[start + 1 :]])
    return []


def _cells_of(lines: list[str], start: int, delimiter: str, column: int) -> list[tuple[int, str]]:
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(start + reader.line_num, row) for row in reader]
    except csv.Error as error:
        raise UserError(f"Line {start + reader.line_num} of the table: {error}.") from None
    cells = []
    for number, row in rows:
        cell = "".join(row[column:][:1]).strip()
        elsewhere = [each.strip() for each in row if ADDRESS.match(each.strip())]
        if ADDRESS.search(cell):
            cells += [(number, each) for each in ([cell] if _is_one_address(cell) else addresses_in(cell))]
        elif elsewhere and not BARE_HOST.match(cell):
            # A title that holds the delimiter, and has no quotes, pushes the address along.
            cells.append((number, elsewhere[0] if cell else Doubt(elsewhere[0])))
        elif cell.strip("-: "):
            cells.append((number, cell))
    return cells


def _is_one_address(cell: str) -> bool:
    return bool(ADDRESS.match(cell)) and len(ADDRESS.findall(cell)) == 1
