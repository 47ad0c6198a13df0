"""The passage of a text that shows best why it was found."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate, islice

from artour_core.search.question import Phrase
from artour_core.search.words import fold, pattern_of

_PLACES_PER_PHRASE = 40
_SENTENCE_CHARS = 80
_LONGEST_WORD = 20


def snippet_of(text: str, phrases: Sequence[Phrase], size: int) -> str:
    start = _unfolded(text, _best_place(fold(text), phrases, size * 2 // 3))
    line_start = text.rfind("\n", 0, start) + 1
    if start - line_start <= size // 3:
        return shortened(" ".join(text[line_start : line_start + 2 * size].split()), size)
    lead = start - size // 4
    lead = text.find(" ", lead, start) + 1 or lead
    return shortened("…" + " ".join(text[lead : lead + 2 * size].split()), size)


def shortened(text: str, size: int) -> str:
    if len(text) <= size:
        return text
    space = text.rfind(" ", max(0, size - _LONGEST_WORD), size)
    return text[: space if space > 0 else size - 1] + "…"


def marked(text: str, phrases: Sequence[Phrase]) -> list[tuple[str, bool]]:
    """Splits a short text into pieces, each with whether it was searched for."""
    ends = list(accumulate(len(fold(character)) for character in text))
    spans = sorted(found.span() for phrase in phrases for found in pattern_of(phrase).finditer(fold(text)))
    pieces, at = [], 0
    for folded_start, folded_stop in spans:
        start, stop = max(at, bisect_right(ends, folded_start)), max(at, bisect_left(ends, folded_stop) + 1)
        pieces += [(text[at:start], False), (text[start:stop], True)]
        at = stop
    return [piece for piece in [*pieces, (text[at:], False)] if piece[0]]


def _best_place(folded: str, phrases: Sequence[Phrase], reach: int) -> int:
    """Finds where most of the phrases come together, and prefers the first such place in a sentence."""
    patterns = list(map(pattern_of, phrases))
    places = sorted(
        found.start() for each in patterns for found in islice(each.finditer(folded), _PLACES_PER_PHRASE)
    )

    def merit(start: int) -> tuple[int, bool]:
        near = sum(bool(each.search(folded, max(0, start - reach // 4), start + reach)) for each in patterns)
        around = folded[max(0, start - _SENTENCE_CHARS) : start + _SENTENCE_CHARS]
        return near, max(map(len, around.split("\n"))) >= _SENTENCE_CHARS

    return max(places, key=merit, default=0)


def _unfolded(text: str, folded_at: int) -> int:
    """Folding changes the length of a few characters, such as "ß"."""
    at = 0
    for step in (4096, 64, 1):
        while at < len(text) and (size := len(fold(text[at : at + step]))) <= folded_at:
            at, folded_at = at + step, folded_at - size
    return at
