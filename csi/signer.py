"""Signs the addresses and forms that only this CSI may make, with a key for each person."""

import hashlib
import hmac
from functools import cached_property
from pathlib import Path
from urllib.parse import urlencode

from csi.proxy.authority import authority_file


class Signer:
    """Signs and checks one person's links and forms.

    Its key is derived from one that lasts, so a page that is left open across a restart still works.
    """

    def __init__(self, folder: Path, person: str) -> None:
        self._folder, self._person = folder, person

    @cached_property
    def _key(self) -> bytes:
        return hashlib.sha256(
            f"pages{self._person}".encode() + authority_file(self._folder).read_bytes()
        ).digest()

    def sign(self, purpose: str) -> str:
        return hmac.digest(self._key, purpose.encode(), "sha256")[:16].hex()

    def link(self, path: str, **query: object) -> str:
        """To a `signed` route of artour's own pages, which no other site can make."""
        text = urlencode(query)
        return f"{path}?{text}{'&' if text else ''}key={self.sign(f'{path}?{text}')}"

    def is_signed(self, purpose: str, signature: object) -> bool:
        return hmac.compare_digest(self.sign(purpose).encode(), str(signature).encode())
