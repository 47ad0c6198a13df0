"""@font-face rules."""

import re
from bisect import bisect_left, bisect_right
from dataclasses import dataclass

from artour_core.hypertext.css.syntax import URL, split, unquote

_WEIGHTS = {"normal": 400, "bold": 700, "bolder": 700, "lighter": 100}
_RANGE = re.compile(r"u\+([0-9a-f?]{1,6})(?:-([0-9a-f]{1,6}))?")
_UNREADABLE_FORMAT = re.compile(r"""format\(\s*+["']?(?:embedded-opentype|svg)""", re.IGNORECASE)


@dataclass(frozen=True)
class Face:
    family: str
    weights: tuple[int, int]
    italic: bool
    ranges: tuple[tuple[int, int], ...]
    # The files that Chromium can read, the one that it takes first.
    references: tuple[str, ...]

    def covered(self, characters: set[str]) -> set[str]:
        if not self.ranges:
            return set(characters)
        codes = sorted(map(ord, characters))
        spans = (codes[bisect_left(codes, low) : bisect_right(codes, high)] for low, high in self.ranges)
        return set(map(chr, set().union(*spans)))


def parse_face(descriptors: dict[str, str]) -> Face:
    weight_words = descriptors.get("font-weight", "").lower().split() or ["normal"]
    weights = [parse_weight(word) or 400 for word in weight_words]
    ranges = tuple(
        (int(low.replace("?", "0"), 16), int(high or low.replace("?", "f"), 16))
        for low, high in _RANGE.findall(descriptors.get("unicode-range", "").lower())[:500]
    )
    files = (
        URL.match(src) for src in split(descriptors.get("src", "")) if not _UNREADABLE_FORMAT.search(src)
    )
    references = (unquote(file[1]) for file in files if file)
    return Face(
        family=unquote(descriptors.get("font-family", "")).lower(),
        weights=(min(weights), max(weights)),
        italic=descriptors.get("font-style", "").lower().startswith(("italic", "oblique")),
        ranges=ranges,
        references=tuple(reference for reference in references if not reference.lower().endswith(".eot")),
    )


def parse_weight(word: str) -> int | None:
    return int(word) if word.isdecimal() and len(word) <= 4 else _WEIGHTS.get(word)
