"""Finds the bodies that are most like a new one, from small sketches of them."""

import re
import zlib
from array import array
from collections.abc import Sequence

from wire_protocol.coding.coders import MAX_BASES


def sketch(data: bytes) -> bytes:
    return array("I", sorted(set(map(zlib.crc32, re.split(rb"[<;,\n]", data))))[:64]).tobytes()


def most_similar(target: bytes, candidates: Sequence[bytes], limit: int = MAX_BASES) -> list[int]:
    wanted = set(array("I", target))
    shared = [len(wanted.intersection(array("I", candidate))) for candidate in candidates]
    return sorted(range(len(candidates)), key=lambda i: (shared[i], i), reverse=True)[:limit]
