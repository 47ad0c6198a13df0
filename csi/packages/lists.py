"""Reads the addresses in a list as people save it: lines of text, a table, a bookmarks export, a feed or a sitemap."""

import csv
import re
from contextlib import suppress
from dataclasses import dataclass, field

from artour_core.hypertext import dom
from artour_core.hypertext.links import listed_in
from csi.addresses import web_url
from csi.cache.private_cache import has_password_in
from csi.errors import UserError
from wire_protocol.http import host_of

_MAX_QUOTED = 80
_HEADINGS = ("url", "uri", "href", "link", "address")
_LINES_ABOVE_HEADINGS = 10
_ADDRESS = re.compile(r'https?://[^\s"<>]+', re.IGNORECASE)
_CLOSERS = {"(": ")", "[": "]", "'": "'"}
_MARKUP = re.compile(r"\s*<(?!https?:)", re.IGNORECASE)
_BARE_HOST = re.compile(r"([\w-]+\.)+[\w-]{2,}(:\d+)?([/?#]|$)")


@dataclass
class Addresses:
    urls: dict[str, None] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)
    """A sentence for each entry that is no address."""

    def add(self, text: str, place: str = "") -> None:
        text = text.strip()
        has_scheme = text.lower().startswith(("http://", "https://"))
        url = None
        with suppress(UserError):
            url = web_url(text) if has_scheme or _BARE_HOST.match(text) else None
        if not url:
            self.skipped.append(f"{place}{text[:_MAX_QUOTED]!r} is not a Web address.")
        elif has_password_in(url) or (has_scheme and has_password_in(text)):
            self.skipped.append(
                f"{place}An address at {host_of(url)} holds a password or a card number, which is never stored."
            )
        else:
            self.urls[url] = None

    def add_list(self, text: str) -> None:
        text = text.removeprefix("\ufeff")
        if not _MARKUP.match(text):
            return self._add_lines(text)
        entries = listed_in(text.lstrip())
        for number, reference in enumerate(entries or (), 1):
            self.add(reference, f"Entry {number}: ")
        for anchor in dom.parse(text).select("a[href]") if entries is None else ():
            self.add(anchor.attr("href") or "", f"Line {anchor.source_line}: ")

    def _add_lines(self, text: str) -> None:
        lines = text.splitlines()
        for number, entry in _column_of(lines) or enumerate(map(_address_in, lines), 1):
            if entry.strip():
                self.add(entry, f"Line {number}: ")


def _column_of(lines: list[str]) -> list[tuple[int, str]]:
    """If this is a table, the cells under its heading for addresses, each with its line."""
    for start, line in enumerate(lines[:_LINES_ABOVE_HEADINGS]):
        for delimiter in ",;\t|":
            headings = [cell.strip(' "#').lower() for cell in line.split(delimiter)]
            if len(headings) > 1 and (columns := [headings.index(h) for h in _HEADINGS if h in headings]):
                rows = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True)
                try:
                    return [(start + 1 + rows.line_num, "".join(row[columns[0] :][:1])) for row in rows]
                except csv.Error as error:
                    raise UserError(f"Line {start + 1 + rows.line_num} of the table: {error}.") from None
    return []


def _address_in(line: str) -> str:
    """A bullet or a title may come before it and a note after it, and quotes or brackets may be round it."""
    line = line.strip()
    if not line or line.startswith("#"):
        return ""
    first = line.split()[0].rstrip(",;").strip('"')
    found = None if _BARE_HOST.match(first) and "," not in first else _ADDRESS.search(line)
    if not found:
        return first
    address, before = found[0].rstrip(",;"), line[: found.start()][-1:]
    if before in (",", ";"):
        return address.partition(before)[0]
    return address.rpartition(_CLOSERS[before])[0] or address if before in _CLOSERS else address
