"""Reads the addresses in a list as people save it: lines of text, a bookmarks export, a feed or a sitemap."""

import re
from contextlib import suppress
from dataclasses import dataclass, field

import turbohtml

from csi.api.queue import web_url
from csi.errors import UserError
from csi.private_cache import has_password_in
from hypertext.links import listed_in
from wire_protocol.http import host_of

_MAX_QUOTED = 80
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
                f"{place}An address at {host_of(url)} holds a password, which is never stored."
            )
        else:
            self.urls[url] = None

    def add_list(self, text: str) -> None:
        if not text.lstrip().startswith("<"):
            return self._add_lines(text)
        entries = listed_in(text)
        for number, reference in enumerate(entries or (), 1):
            self.add(reference, f"Entry {number}: ")
        for anchor in turbohtml.parse(text).select("a[href]") if entries is None else ():
            self.add(anchor.attr("href") or "", f"Line {anchor.source_line}: ")

    def _add_lines(self, text: str) -> None:
        for number, line in enumerate(text.splitlines(), 1):
            # A note may follow the address, and a spreadsheet may have put quotes round it.
            words = line.split()
            if words and not words[0].startswith("#"):
                self.add(words[0].rstrip(",;").strip('"'), f"Line {number}: ")
