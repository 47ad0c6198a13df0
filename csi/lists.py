"""The one reader of lists of addresses, as people save them: text, tables, bookmarks, JSON, feeds and sitemaps."""

import csv
import io
import json
import mimetypes
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate

from artour_core.hypertext import dom
from artour_core.hypertext.feeds import MAX_LIST_BYTES, entries_in, unpacked
from artour_core.hypertext.tree.xml import xml_text
from csi.addresses import web_url
from csi.cache.private_cache import has_password_in
from csi.errors import UserError
from wire_protocol.http import host_of

_MAX_QUOTED = 80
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
_MARKUP = re.compile(r"\s*<(?!https?:)", re.IGNORECASE)
_ADDRESS = re.compile(r'https?://(?:(?![,;|、，；]https?://)[^\s"“”<>])+', re.IGNORECASE)
_BARE_HOST = re.compile(r"(([\w-]+\.)+[\w-]{2,}(:\d+)?|[\w-]+:\d{2,5}|localhost)([/?#]|$)")
_BULLET = re.compile(r"^(\d{1,4}[.)]|[-*•])\s+(?=[^\s,;])")
_CLOSERS = {"[": "]", "'": "'", "‘": "’", "`": "`", "*": "*", "«": "»", "（": "）", "「": "」"}
# These follow a comma or a semicolon inside an address, and never begin a title.
_CELL_END = re.compile(r"[,;|](?![_+%/]|[\w-]+=)")

type _Entry = tuple[str, str]
"""Where it stands, and what is written there."""


class _Doubt(str):
    """An entry that could be read in two ways."""


class _CutOff(str):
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


def typed_addresses(text: str) -> list[str]:
    """What was typed where one address is expected. It may be several, or have a title after it."""
    words, found = [word.rstrip(",;") for word in text.split()], _ADDRESS.findall(text)
    if len(words) < 2 and len(found) < 2:
        return [text]
    are_all_addresses = all(_ADDRESS.fullmatch(word) or _is_bare(word) for word in words)
    if len(found) > 1 and not are_all_addresses:
        return [address.rstrip(",;") for address in found]
    # As in a browser's address bar, a search or a file's name may hold spaces.
    is_one = "?" in words[0] or (mimetypes.guess_type(words[-1])[0] and re.search(r"[^/]/[^/.]+$", words[0]))
    if is_one and "\t" not in text and len(found) < 2 and not _ADDRESS.match(words[-1]):
        return [text]
    if are_all_addresses:
        return words
    return [found[0].rstrip(",;")] if found else [text]


@dataclass
class Addresses:
    """Gathers the addresses of one or more lists, each once and in order, and names whatever it cannot take."""

    urls: dict[str, None] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)
    """A sentence for each entry that is no address."""

    def add_typed(self, text: str) -> None:
        for address in typed_addresses(text):
            self._add("", address)

    def add_list(self, text: str) -> None:
        for place, entry in _entries_of(text.lstrip("\ufeff").removesuffix("\x1a")):
            self._add(place, entry)

    def _add(self, place: str, entry: str) -> None:
        # Some systems save an accented letter as two characters, and sites know it as one.
        text, url = unicodedata.normalize("NFC", entry.strip().strip("\u200b\u200e\u200f\ufeff")), None
        has_scheme, quoted = text.lower().startswith(("http://", "https://")), repr(text[:_MAX_QUOTED])
        with suppress(UserError):
            url = web_url(text) if has_scheme or _BARE_HOST.match(text) else None
        if url and (has_password_in(url) or (has_scheme and has_password_in(text))):
            problem = (
                f"An address at {host_of(url)} holds a password or a card number, which is never stored."
            )
        elif isinstance(entry, _CutOff):
            problem = "The list is cut off or damaged, so entries may be missing. Save it again."
        elif not url:
            problem = f"{quoted} is not a Web address."
        elif isinstance(entry, _Doubt):
            problem = f"It is not clear where the address ends in {quoted}. Put it in double quotes."
        elif "\ufffd" in text:
            problem = f"A letter in {quoted} cannot be read. Save the list as UTF-8."
        else:
            self.urls[url] = None
            return
        self.skipped.append(place + problem)


def _entries_of(text: str) -> list[_Entry]:
    may_be_feed = text.lstrip().startswith(("<", "{"))
    listed = entries_in(text.encode(errors="replace"), "text/xml; charset=utf-8") if may_be_feed else None
    if listed and (listed.references or not listed.is_damaged):
        return _numbered(listed.references) + [("", _CutOff())] * listed.is_damaged
    if text.startswith(("[InternetShortcut]", "[DEFAULT]", "[{000214A0", "[Desktop Entry]")):
        return _numbered(re.findall(r"(?m)^URL=([^\r\n]+)", text))
    if _MARKUP.match(text):
        document = dom.parse(text)
        anchors = [
            (f"Line {each.source_line}: ", each.attr("href") or "") for each in document.select("a[href]")
        ]
        texts = (each.data for each in document.descendants if isinstance(each, dom.Text))
        return anchors or _numbered(_ADDRESS.findall("\n".join(texts)))
    if (values := _json_in(text)) is not None:
        return _numbered(list(_addresses_in_json(values)))
    lines = list(io.StringIO(text, newline=None))
    numbered = _column_of(lines) or _addresses_in_lines([line.strip() for line in lines])
    return [(f"Line {number}: ", entry) for number, entry in numbered if entry.strip()]


def _numbered(entries: list[str]) -> list[_Entry]:
    return [(f"Entry {number}: ", entry) for number, entry in enumerate(entries, 1)]


def _json_in(text: str) -> list[object] | None:
    """One document, or one on each line."""
    if not re.match(r'\s*(\{\s*"|\[[\s\[]*["{])', text):
        return None
    with suppress(ValueError, RecursionError):
        return [json.loads(line) for line in text.split("\n") if line.strip()]
    try:
        return [json.loads(text)]
    except (ValueError, RecursionError) as error:
        raise UserError(f"The list begins as JSON, but cannot be read as that: {error}.") from None


def _addresses_in_json(values: list[object]) -> Iterator[str]:
    """The value of each key that names an address, and any address that stands in an array by itself."""
    waiting = values[::-1]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            named = {key.lower(): each for key, each in value.items() if isinstance(each, str)}
            keys = [key for key in _HEADINGS if key in named] or [*filter(_LONGER_HEADING.fullmatch, named)]
            yield from [named[key] for key in keys[:1]]
            # A map from titles to addresses.
            if len(named) == len(value) and not keys and all(map(_ADDRESS.fullmatch, named.values())):
                yield from named.values()
            waiting += [each for each in value.values() if not isinstance(each, str)][::-1]
        elif isinstance(value, list):
            waiting += value[::-1]
        elif isinstance(value, str) and _ADDRESS.match(value):
            yield value


def _column_of(lines: list[str]) -> list[tuple[int, str]]:
    """If this is a table with a heading for addresses, the cells under that, each with its line."""
    for start, line in enumerate(lines[:_LINES_ABOVE_HEADINGS]):
        if _ADDRESS.search(line):
            break
        for delimiter in ",;\t|":
            headings = [cell.strip(' "#\n\xa0').lower() for cell in line.split(delimiter)]
            known = [h for h in _HEADINGS if h in headings] or [*filter(_LONGER_HEADING.fullmatch, headings)]
            if len(headings) > 1 and known:
                return _cells_of(lines, start + 1, delimiter, headings.index(known[0]))
        if line.strip(' "#\n\xa0').lower() in _HEADINGS[:5]:
            return _addresses_in_lines([""] * (start + 1) + [each.strip() for each in lines[start + 1 :]])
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
        elsewhere = [each.strip() for each in row if _ADDRESS.match(each.strip())]
        if _ADDRESS.search(cell):
            cells += [(number, each) for each in ([cell] if _is_one_address(cell) else _addresses_in(cell))]
        elif elsewhere and not _BARE_HOST.match(cell):
            # A title that holds the delimiter, and has no quotes, pushes the address along.
            cells.append((number, elsewhere[0] if cell else _Doubt(elsewhere[0])))
        elif cell.strip("-: "):
            cells.append((number, cell))
    return cells


def _is_one_address(cell: str) -> bool:
    return bool(_ADDRESS.match(cell)) and len(_ADDRESS.findall(cell)) == 1


def _addresses_in_lines(lines: list[str]) -> list[tuple[int, str]]:
    """Whether a comma ends an address or belongs to it shows in the other lines."""
    numbered = [
        (number, line)
        for number, line in enumerate(lines, 1)
        if re.search(r'[^\s,;|"]', line) and not line.startswith(("#", "sep=", "```"))
    ]
    entries = [
        (number, line, entry)
        for number, line in numbered
        for entry in _addresses_in(line) or [_first_word(line)]
    ]
    bare = [(line, entry) for _, line, entry in entries if line.startswith(entry) and _ADDRESS.match(entry)]
    are_all_cut = all(_CELL_END.search(line, 0, len(entry) + 1) for line, entry in bare)
    is_table = are_all_cut and any(_has_title(line, entry) for line, entry in bare)
    found = []
    for number, line, entry in entries:
        if line.startswith(entry) and (end := _CELL_END.search(entry)):
            if is_table:
                entry = entry[: end.start()]
            elif _has_title(line, entry) or (are_all_cut and len(bare) > 1):
                entry = _Doubt(entry)
        elif re.fullmatch(r"\S+/[^\s/.?]+( \S+)+", line) and line.startswith(entry) and _is_file_name(line):
            entry = _Doubt(line)
        found.append((number, entry))
    return found


def _has_title(line: str, address: str) -> bool:
    """Whether what follows its first comma reads as another cell: a capital, a space, a quote or nothing."""
    end = _CELL_END.search(line, 0, len(address) + 1)
    rest = line[end.end() :] if end else "a"
    return not re.match(r"[a-z0-9.-]", rest) or bool(re.match(r"[a-z]+ \w|\d{4}-\d\d-\d\d", rest))


def _addresses_in(line: str) -> list[str]:
    """A bullet or a title may come before each and a note after it, and quotes or brackets may be round it."""
    line = _BULLET.sub("", line) or line
    words = [word.strip('"') for word in re.split(r"[\s,;]+", line) if word]
    if _is_bare(words[0]) and not _ADDRESS.search(line):
        return (
            words
            if all(map(_is_bare, words))
            else [words[0] if "/" not in words[0] else line.split()[0].strip('",;')]
        )
    addresses = [_without_surroundings(found) for found in _ADDRESS.finditer(line)]
    cells = [cell.strip(' "') for cell in re.split(r"[\t,;|]", line)]
    bare = [*filter(_is_bare, cells), *(word for word in words if word.startswith("www."))]
    return addresses or bare[:1]


def _without_surroundings(found: re.Match[str]) -> str:
    """What stands before an address on its line shows which of its last characters belong to the line."""
    address, before = found[0].rstrip(",;"), found.string[: found.start()][-1:]
    if before in (",", ";", "|"):
        address = address.partition(before)[0]
    elif before in ("[", "(") and (label_end := re.search(r"\][(\[]" if before == "[" else r"\]\(", address)):
        address = address[: label_end.start()]
    elif before == "(":
        # The address may have brackets of its own, as many of an encyclopaedia do.
        depths = accumulate((each == "(") - (each == ")") for each in address)
        address = address[: next((at for at, depth in enumerate(depths) if depth < 0), None)]
    elif before in _CLOSERS:
        address = (address.rpartition(_CLOSERS[before])[0] or address).rstrip("*")
    elif before == " ":
        # It ends a sentence.
        address = address.removesuffix(".")
    if address.rstrip(".,").endswith(")") and address.count(")") > address.count("("):
        address = address.rstrip(".,").removesuffix(")")
    return address.removesuffix("。")


def _first_word(line: str) -> str:
    return line.split()[0].rstrip(",;").strip('"')


def _is_bare(word: str) -> bool:
    """Whether it is an address without its scheme. A number with a point in it is none."""
    found = _BARE_HOST.match(word)
    return bool(found and " " not in word and not re.fullmatch(r"\d+\.\d+(\.\d+)?", found[1]))


def _is_file_name(line: str) -> bool:
    return bool(mimetypes.guess_type(line.split()[-1])[0]) and len(_ADDRESS.findall(line)) == 1
