"""Codes a body that is its base with other figures in it (readings, prices, counters) by their changes.

Both are cut into fields, each some text and the number after it, which are paired by position.
"""

import re
from collections.abc import Iterator
from itertools import zip_longest

from wire_protocol.coding import ppmd

_FIELD = re.compile(rb"([^0-9]*)([0-9]{1,18}(?:\.[0-9]{1,18})?|\Z)")
_CHANGE = re.compile(rb"-?[0-9]{1,37}")
_END = b"\0"
_LITERAL = b"="
_NUMBER = b"#"
_ORDER = 3
_SHAPES = bytes(ord("0" if byte in b"0123456789" else " ") for byte in range(256))


def _rough_count(data: bytes) -> int:
    """The numbers in `data`, counted many times faster than fields can be cut."""
    return data.translate(_SHAPES, b".").count(b" 0")


def _units(number: bytes) -> int:
    return int(number.replace(b".", b""))


def _changed(number: bytes, change: int) -> bytes:
    """`number` after adding `change` in its last decimal place."""
    places = len(number.partition(b".")[2])
    digits = b"%0*d" % (places + 1, _units(number) + change)
    return digits[:-places] + b"." + digits[-places:] if places else digits


def _entry(new: re.Match[bytes], old: re.Match[bytes]) -> bytes:
    if new[0] == old[0]:
        return b""
    (text, number), (old_text, old_number) = new.groups(), old.groups()
    if text != old_text or not number or not old_number:
        return _LITERAL + text + number
    change = _units(number) - _units(old_number)
    return b"%d" % change if _changed(old_number, change) == number else _NUMBER + number


def encode(data: bytes, base: bytes) -> bytes | None:
    """None unless the two have as many fields, and so are likely to have the same shape."""
    if _END in data or _rough_count(data) != _rough_count(base):
        return None
    entries = bytearray()
    for new, old in zip_longest(_FIELD.finditer(data), _FIELD.finditer(base)):
        if not new or not old:
            return None
        entries += _entry(new, old) + _END
    return ppmd.encode(bytes(entries), _ORDER)


class Decoder:
    def __init__(self, base: bytes) -> None:
        self._fields = _FIELD.finditer(base)
        self._model = ppmd.Decoder()
        self._pending = b""

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        entries, at = self._pending + self._model.feed(chunk), 0
        while (end := entries.find(_END, at)) >= 0:
            yield self._field(entries[at:end])
            at = end + 1
        self._pending = entries[at:]

    def _field(self, entry: bytes) -> bytes:
        old = next(self._fields, None)
        if not old:
            raise ValueError("there are more fields than the base has")
        if not entry:
            return old[0]
        if entry.startswith(_LITERAL):
            return entry[1:]
        if entry.startswith(_NUMBER):
            return old[1] + entry[1:]
        if not old[2] or not _CHANGE.fullmatch(entry):
            raise ValueError("a change is not a number")
        return old[1] + _changed(old[2], int(entry))
