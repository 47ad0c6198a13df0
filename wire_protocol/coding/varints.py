"""Unsigned integers in seven bits a byte, lowest first (LEB128), as frames and coded bodies both have them."""

MAX_BYTES = 9
_MAX_BITS = 7 * MAX_BYTES


def pack(*values: int) -> bytes:
    packed = bytearray()
    for value in values:
        while value > 0x7F:
            packed.append(value & 0x7F | 0x80)
            value >>= 7
        packed.append(value)
    return bytes(packed)


def unpack(data: bytes | bytearray, start: int, count: int) -> tuple[list[int], int] | None:
    """The `count` values at `start` and where they end, or None if they have not all arrived."""
    values = []
    value = bits = 0
    end = start
    for byte in data[start : start + MAX_BYTES * count]:
        end += 1
        if byte < 0x80:
            values.append(value | byte << bits)
            if len(values) == count:
                return values, end
            value = bits = 0
        else:
            value |= (byte & 0x7F) << bits
            bits += 7
            if bits == _MAX_BITS:
                raise ValueError(f"a number is longer than {MAX_BYTES} bytes")
    return None
