"""The note at the end of a lite or a text page that says how its forms were served.

A late form is checked against its page as the site serves it. Scripts may have built the form that the user saw,
or filled it in, so the check has to start from the served form and not from the one on the screen.
"""

from base64 import b64decode, b64encode

import msgspec
from msgspec import Struct

from wire_protocol.forms import SignIn

_START, _END = "<!--artour-served ", "-->"


class ServedForm(Struct, array_like=True):
    defaults: bytes
    """As in a `FormCheck`."""
    added_names: list[str]
    """The fields that only scripts gave it."""


class ServedForms(Struct, array_like=True):
    sign_in: SignIn
    """Without the cookies, which only the device knows."""
    forms: dict[int, ServedForm]
    """By their index in the lighter page. One that the site did not serve is left out, and cannot be checked."""

    def as_note(self) -> str:
        return _START + b64encode(msgspec.msgpack.encode(self)).decode() + _END

    @classmethod
    def noted_in(cls, html: str) -> "ServedForms | None":
        _, start, note = html.rpartition(_START)
        if not start or not note.endswith(_END):
            return None
        try:
            return msgspec.msgpack.decode(b64decode(note.removesuffix(_END)), type=cls)
        except (ValueError, msgspec.DecodeError):
            return None
