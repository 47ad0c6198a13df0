"""Unsigned integers in seven bits a byte, lowest first (LEB128). Those that `unpack` reads have at most four bytes."""

import re

_PATTERN = rb"([\x80-\xff]{0,3}[\x00-\x7f])"
_MAX_BYTES = 4


def pack(*values: int) -> bytes:
    packed = bytearray()
    for value in values:
        while value > 0x7F:
            packed.append(value & 0x7F | 0x80)
            value >>= 7
        packed.append(value)
    return bytes(packed)


def unpack(data: bytes, start: int, count: int) -> tuple[list[int], int] | None:
    """The `count` values at `start` and where they end, or None if they have not all arrived."""
    found = re.compile(_PATTERN * count).match(data, start)
    if found:
        values = [sum((byte & 0x7F) << 7 * i for i, byte in enumerate(field)) for field in found.groups()]
        return values, found.end()
    if len(data) - start >= _MAX_BYTES * count:
        raise ValueError("an integer is too long")
    return None
