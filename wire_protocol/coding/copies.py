"""Replaces long runs that a reference already holds by instructions to copy them.

PPMd pays a little for every byte, however predictable, so it is best given only what is new.
Short matches are left alone: the primed model codes them for less than an instruction costs.
"""

from collections.abc import Iterator

from wire_protocol.coding import varints

# No UTF-8 text holds this byte.
_ESCAPE = b"\xff"
_KEY_BYTES = 32
# The strides share no factor, so a probe meets an indexed key in any match of 16 * 13 + 32 bytes.
_INDEX_STRIDE = 16
_PROBE_STRIDE = 13
# After an edit the old text usually goes on close by, where a copy is cheap to describe.
_NEAR_BYTES = 1024
_SHORTEST_NEAR_BYTES = 96
_SHORTEST_FAR_BYTES = 384


def _common_prefix(left: bytes, right: bytes) -> int:
    size = min(len(left), len(right))
    difference = int.from_bytes(left[:size]) ^ int.from_bytes(right[:size])
    return size - (difference.bit_length() + 7) // 8


def _match_length(data: bytes, at: int, reference: bytes, source: int) -> int:
    length, step = 0, 256
    while True:
        same = _common_prefix(
            data[at + length : at + length + step], reference[source + length : source + length + step]
        )
        length += same
        if same < step:
            return length
        step *= 2


def _matches(data: bytes, reference: bytes) -> Iterator[tuple[int, int, int]]:
    """Yields (start in data, start in reference, length), in order and without overlap."""
    # A reference of several megabytes is indexed more thinly, to bound memory.
    stride = _INDEX_STRIDE << (len(reference) >> 21).bit_length()
    index = {reference[i : i + _KEY_BYTES]: i for i in range(0, len(reference), stride)}
    at = done = resume = 0
    while at + _KEY_BYTES <= len(data):
        key = data[at : at + _KEY_BYTES]
        source, shortest = -1, _SHORTEST_NEAR_BYTES
        if at - done < _NEAR_BYTES:
            source = reference.find(key, resume, resume + at - done + _NEAR_BYTES)
        if source < 0:
            source, shortest = index.get(key, -1), _SHORTEST_FAR_BYTES
        if source < 0:
            at += _PROBE_STRIDE
            continue
        reach = min(at - done, source, _NEAR_BYTES)
        before = _common_prefix(data[at - reach : at][::-1], reference[source - reach : source][::-1])
        after = _match_length(data, at, reference, source)
        if before + after >= shortest:
            yield at - before, source - before, before + after
            done, resume = at + after, source + after
        at += after


def encode(data: bytes, reference: bytes) -> bytes:
    parts = []
    done = resume = 0
    for start, source, length in [*_matches(data, reference), (len(data), 0, 0)]:
        parts.append(data[done:start].replace(_ESCAPE, _ESCAPE + varints.pack(0, 0)))
        if length:
            # Zero when new text has replaced as many bytes of the old.
            shift = source - resume - (start - done)
            parts.append(_ESCAPE + varints.pack(2 * shift if shift >= 0 else -2 * shift - 1, length))
            done, resume = start + length, source + length
    return b"".join(parts)


class Decoder:
    def __init__(self, reference: bytes) -> None:
        self._reference = reference
        self._pending = b""
        self._cursor = 0

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        script, at = self._pending + chunk, 0
        while (escape := script.find(_ESCAPE, at)) >= 0 and (fields := varints.unpack(script, escape + 1, 2)):
            yield self._literal(script[at:escape])
            (zigzag, length), at = fields
            yield self._copy(zigzag, length) if length else self._literal(_ESCAPE)
        end = escape if escape >= 0 else len(script)
        yield self._literal(script[at:end])
        self._pending = script[end:]

    def _literal(self, text: bytes) -> bytes:
        self._cursor += len(text)
        return text

    def _copy(self, zigzag: int, length: int) -> bytes:
        source = self._cursor + (~(zigzag >> 1) if zigzag & 1 else zigzag >> 1)
        self._cursor = source + length
        if source < 0 or self._cursor > len(self._reference):
            raise ValueError("a copy reaches outside the bases")
        return self._reference[source : self._cursor]
