"""One ranking from any number of indexes.

An index does not give scores, which mean nothing beside another's. It gives what BM25 is made of: how often each
phrase is in each of its best pages, and how common it is overall. Added up, those are the figures that one index
of everything would have had.

There are two exceptions. Each index sends only its best 150 or so pages, by a simpler score, and a page that is in
two of them counts twice toward how common a word is.

A word counts 12 times in the title, and 4 times in the address, a heading or a defined term. Words that stand side
by side as they were typed count more.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated

from msgspec import Meta, Struct

from artour_core.search.question import MAX_PAIRS

K1, B = 1.2, 0.4
"""The constants of BM25. The usual B of 0.75 buries long reference pages under short ones that mention them."""
_PAIR_WEIGHT = 0.5
"""Of two phrases side by side, as against the commoner of them alone."""

type _Count = Annotated[int, Meta(ge=0, le=2**50)]


class Candidate(Struct, frozen=True, array_like=True):
    """A page that matches a question, with the counts from which its score is worked out."""

    url: str
    name: bytes
    """The same for pages with the same title and text."""
    length: _Count
    counts: tuple[_Count, ...]
    """Of each phrase and then of each pair, weighted by where it is."""


class Findings(Struct, array_like=True):
    """What one index has for a question."""

    entries: _Count
    length: _Count
    pages_with: tuple[_Count, ...]
    """How many entries have each phrase."""
    candidates: list[Candidate]


def damping(length: int, mean_length: float, k1: float, b: float) -> float:
    return k1 * (1 - b + b * length / mean_length)


def ranked(findings: Sequence[Findings]) -> list[tuple[int, Candidate]]:
    """Merges candidates, best first, each with the index of its findings. An address or a text is listed once."""
    entries = max(1, sum(each.entries for each in findings))
    mean_length = max(1, sum(each.length for each in findings)) / entries
    spreads = map(sum, zip(*(each.pages_with for each in findings), strict=True))
    weights = [math.log((entries + 1) / (min(spread, entries) + 0.5)) for spread in spreads]
    weights += [_PAIR_WEIGHT * min(both) for both in pairwise(weights)][:MAX_PAIRS]

    def order(found: tuple[int, Candidate]) -> tuple[float, int, str]:
        candidate = found[1]
        drag = damping(candidate.length, mean_length, K1, B)
        score = sum(w * count / (count + drag) for w, count in zip(weights, candidate.counts, strict=True))
        return -score, len(candidate.url), candidate.url

    everything = [(at, candidate) for at, each in enumerate(findings) for candidate in each.candidates]
    best: list[tuple[int, Candidate]] = []
    seen: set[str | bytes] = set()
    for at, candidate in sorted(everything, key=order):
        if seen.isdisjoint(keys := (candidate.url, candidate.name)):
            best.append((at, candidate))
            seen.update(keys)
    return best
