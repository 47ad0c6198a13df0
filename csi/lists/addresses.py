"""Checks the entries of a list, and says why one is no address."""

import unicodedata
from contextlib import suppress
from dataclasses import dataclass, field

from csi.addresses import web_url
from csi.cache.private_cache import has_password_in
from csi.errors import UserError
from csi.lists.formats import CutOff, entries_of
from csi.lists.text import BARE_HOST, Doubt, typed_addresses
from wire_protocol.http import host_of

_MAX_QUOTED = 80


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
        for place, entry in entries_of(text.lstrip("\ufeff").removesuffix("\x1a")):
            self._add(place, entry)

    def _add(self, place: str, entry: str) -> None:
        # Some systems save an accented letter as two characters, and sites know it as one.
        text, url = unicodedata.normalize("NFC", entry.strip().strip("\u200b\u200e\u200f\ufeff")), None
        has_scheme, quoted = text.lower().startswith(("http://", "https://")), repr(text[:_MAX_QUOTED])
        with suppress(UserError):
            url = web_url(text) if has_scheme or BARE_HOST.match(text) else None
        if url and (has_password_in(url) or (has_scheme and has_password_in(text))):
            problem = (
                f"An address at {host_of(url)} holds a password or a card number, which is never stored."
            )
        elif isinstance(entry, CutOff):
            problem = "The list is cut off or damaged, so entries may be missing. Save it again."
        elif not url:
            problem = f"{quoted} is not a Web address."
        elif isinstance(entry, Doubt):
            problem = f"It is not clear where the address ends in {quoted}. Put it in double quotes."
        elif "\ufffd" in text:
            problem = f"A letter in {quoted} cannot be read. Save the list as UTF-8."
        else:
            self.urls[url] = None
            return
        self.skipped.append(place + problem)
