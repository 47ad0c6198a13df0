"""Merges the user's change to a text with somebody else's change to the same text."""

import re
from collections.abc import Callable, Iterator

from csi.difference import Change, changes_between, words_in

_OURS, _MIDDLE, _THEIRS = "<<<<<<< yours", "=======", ">>>>>>> on the site"
CLASH_MARK = re.compile(f"(?m)^({_OURS}|{_THEIRS})$")

type _Settle = Callable[[str, str, str], str | None]


def merge(base: str, mine: str, theirs: str) -> str:
    """Merges by lines, and by words where both changed the same lines. What still overlaps is marked."""
    # Sites add and trim line ends at the end of a text, which is nobody's change.
    ending = mine[len(mine.rstrip("\n")) :]
    lines = [(text.rstrip("\n") + "\n").splitlines(keepends=True) for text in (base, mine, theirs)]
    return (_merged(lines[0], lines[1], lines[2], _by_words_or_marked) or "").rstrip("\n") + ending


def _by_words_or_marked(base: str, mine: str, theirs: str) -> str:
    merged = _merged(words_in(base), words_in(mine), words_in(theirs), lambda *_: None, touching=True)
    return f"{_OURS}\n{mine}{_MIDDLE}\n{theirs}{_THEIRS}\n" if merged is None else merged


def _merged(
    base: list[str], mine: list[str], theirs: list[str], settle: _Settle, *, touching: bool = False
) -> str | None:
    """`settle` is given each stretch that both changed differently. If it gives None, so does this."""
    pieces, at = [], 0
    for ours, others in _stretches(changes_between(base, mine), changes_between(base, theirs), touching):
        start, end = min(each.start for each in ours + others), max(each.end for each in ours + others)
        one, other = _applied(base, start, end, ours), _applied(base, start, end, others)
        is_agreed = not ours or not others or one == other
        text = (one if ours else other) if is_agreed else settle("".join(base[start:end]), one, other)
        if text is None:
            return None
        pieces += [*base[at:start], text]
        at = end
    return "".join([*pieces, *base[at:]])


def _stretches(
    ours: list[Change], theirs: list[Change], touching: bool
) -> Iterator[tuple[list[Change], list[Change]]]:
    """Groups the changes that overlap, or that add text at one place. With `touching`, neighbours count too."""
    sides: tuple[list[Change], list[Change]] = [], []
    last = Change(-1, -1, "")
    for change, side in sorted([(each, 0) for each in ours] + [(each, 1) for each in theirs]):
        meets = change.start == last.end and (touching or last.start == change.end)
        if change.start >= last.end and not meets and any(sides):
            yield sides
            sides = [], []
        sides[side].append(change)
        last = change if change.end >= last.end else last
    if any(sides):
        yield sides


def _applied(base: list[str], start: int, end: int, changes: list[Change]) -> str:
    pieces = []
    for change in changes:
        pieces += [*base[start : change.start], change.text]
        start = change.end
    return "".join([*pieces, *base[start:end]])
