"""The difference between two texts, by words, for people to read and for merging."""

import re
import time
from collections.abc import Iterable
from typing import NamedTuple

from diff_match_patch import diff_match_patch

type Passage = list[tuple[int, str]]
"""Runs of text that are gone (-1), the same (0) or new (1)."""

_CONTEXT_CHARS = 100
_MAX_CHARS = 200_000
_TIMEOUT_S = 2
# Scripts that put no spaces between words are compared by character.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"\d+(?:[.,:]\d+)+|[^\W{_UNSPACED}]+|.", re.DOTALL)


class Change(NamedTuple):
    """The old text's tokens from `start` up to `end` are replaced by `text`."""

    start: int
    end: int
    text: str


def difference(old: str, new: str) -> list[Passage]:
    """A passage for each stretch of changes, with a little of what is round it."""
    runs, gone, come = list[tuple[int, str]](), "", ""
    deadline = time.time() + _TIMEOUT_S
    lines = _runs(f"{old}\n".splitlines(True), f"{new}\n".splitlines(True), deadline - _TIMEOUT_S / 2)
    for kind, text in [*lines, (0, "")]:
        if kind:
            gone, come = (gone + text, come) if kind < 0 else (gone, come + text)
            continue
        # Lines that were changed in place, as a table's rows are, read best one against the other.
        old_lines, new_lines = gone.splitlines(True), come.splitlines(True)
        for one, other in (
            zip(old_lines, new_lines, strict=True) if len(old_lines) == len(new_lines) else [(gone, come)]
        ):
            runs += by_words(one, other, deadline)
        runs.append((0, text))
        gone = come = ""
    return _passages(runs) if old != new else []


def by_words(old: str, new: str, deadline: float | None = None) -> Passage:
    """Both texts in full."""
    return _runs(words_in(old), words_in(new), deadline or time.time() + _TIMEOUT_S, joins=True)


def words_in(text: str) -> list[str]:
    """Splits a text into its words and each character between them."""
    return _WORD.findall(text)


def changes_between(old: list[str], new: list[str]) -> list[Change]:
    """Compares two lists of tokens, such as lines or words."""
    changes: list[Change] = []
    at = 0
    for kind, tokens in _token_runs(old, new, time.time() + _TIMEOUT_S, joins=False):
        end = at + (len(tokens) if kind <= 0 else 0)
        if kind:
            begun = changes.pop() if changes and changes[-1].end == at else Change(at, at, "")
            changes.append(Change(begun.start, end, begun.text + ("".join(tokens) if kind > 0 else "")))
        at = end
    return changes


def _runs(old: Iterable[str], new: Iterable[str], deadline: float, *, joins: bool = False) -> Passage:
    return [(kind, "".join(tokens)) for kind, tokens in _token_runs(old, new, deadline, joins=joins)]


def _token_runs(
    old: Iterable[str], new: Iterable[str], deadline: float, *, joins: bool
) -> list[tuple[int, list[str]]]:
    """Each token stands as one character, so none is split. Past the deadline the runs are right, but coarse."""
    codes: dict[str, str] = {}
    coded = [
        "".join(codes.setdefault(token, chr(min(len(codes), 0x10FFFF))) for token in tokens)
        for tokens in (old, new)
    ]
    differ, tokens = diff_match_patch(), list(codes)
    found = differ.diff_main(*coded, checklines=False, deadline=deadline)
    if joins:
        differ.diff_cleanupSemantic(found)
    return [(kind, [tokens[ord(code)] for code in run]) for kind, run in found]


def _passages(runs: Passage) -> list[Passage]:
    passages: list[Passage] = [[]]
    same, room = "", _MAX_CHARS
    for kind, text in runs:
        if not kind:
            same += text
            continue
        if passages[-1] and len(same) > 3 * _CONTEXT_CHARS:
            passages[-1].append((0, _start_of(same)))
            passages.append([])
        context = same if passages[-1] else _start_of(same[::-1])[::-1]
        passages[-1] += [(0, context), (kind, text[:room])]
        same, room = "", room - len(context) - len(text)
        if room <= 0:
            passages.append([(0, "The rest of this change is too long to show.")])
            break
    passages[-1].append((0, _start_of(same)))
    return [[run for run in passage if run[1]] for passage in passages]


def _start_of(text: str) -> str:
    """The rest of the line and the next, within a limit, in whole words."""
    lines = "\n".join(text.split("\n", 2)[:2]).rstrip("\n")
    if len(lines) <= _CONTEXT_CHARS:
        return lines
    return (lines[:_CONTEXT_CHARS].rpartition(" ")[0] or lines[:_CONTEXT_CHARS]) + " …"
