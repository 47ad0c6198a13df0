"""Finds the bodies that are most like a new one, from small sketches of them.

A sketch is a bitmap of the body's words with the lowest hashes, so two bodies sample the
same words, and comparing them is one AND of two integers.

Each text body has a 512-byte sketch: a bitmap of the 768 words with the lowest CRC-32 in its first 128 KiB.
Candidates are picked one at a time, each for the bits that it adds. A sketch takes 2 ms for 100 kB, and choosing
among 2,000 takes 5 ms. On five manuals, three bases picked this way gave 3-16% fewer bytes than the three newest. A
page that primes its site's first stylesheet saves 1-4% of it.
"""

import zlib
from collections.abc import Sequence

from wire_protocol.coding.coders import MAX_BASES

SKETCH_BYTES = 512
_BITS = 8 * SKETCH_BYTES
_SAMPLED_WORDS = 768
_READ_BYTES = 128 << 10
# Shared words foretell a good primer better than shared lines, and a minified file has no lines.
_PUNCTUATION = b'<>{};,"= ().:/'
_TO_LINES = bytes.maketrans(_PUNCTUATION, b"\n" * len(_PUNCTUATION))
_SHORTLIST = 64


def sketch(data: bytes) -> bytes:
    words = set(data[:_READ_BYTES].translate(_TO_LINES).split(b"\n"))
    bitmap = bytearray(SKETCH_BYTES)
    for value in sorted(map(zlib.crc32, words))[:_SAMPLED_WORDS]:
        bitmap[value // 8 % SKETCH_BYTES] |= 1 << value % 8
    return bytes(bitmap)


def _overlap(wanted: int, bitmap: int) -> float:
    """The bits that the two share, beyond those that they would share by chance."""
    return (wanted & bitmap).bit_count() - wanted.bit_count() * bitmap.bit_count() / _BITS


def most_similar(target: bytes, candidates: Sequence[bytes], limit: int = MAX_BASES) -> list[int]:
    """Indexes of up to `limit` candidates (sketches, oldest first), best first.

    Each is the one that adds most to those before it; ties go to the newest. One that shares
    no word is still listed, as its spelling may prime a coder, which drops a base that is no use.
    """
    whole = uncovered = int.from_bytes(target)
    bitmaps = list(map(int.from_bytes, candidates))
    alike = [_overlap(whole, bitmap) for bitmap in bitmaps]
    shortlist = sorted(range(len(bitmaps)), key=lambda i: (alike[i], i), reverse=True)[:_SHORTLIST]
    chosen: list[int] = []
    while shortlist and len(chosen) < limit:
        best = max(shortlist, key=lambda i: _overlap(uncovered, bitmaps[i]))
        shortlist.remove(best)
        chosen.append(best)
        uncovered &= ~bitmaps[best]
    return chosen
