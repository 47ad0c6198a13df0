"""Finds a user's words in a watched text, however the page sets them."""

import html
import re
import unicodedata
from bisect import bisect_right
from collections import Counter
from itertools import accumulate

from artour_core.jobs.watch.dates import undated

# Pages have typographic quotes and dashes, and unseen marks where a word may be broken, which nobody types.
_AS_TYPED = str.maketrans("‘’“”‐–—−", "''\"\"----", "\u00ad\u200b\u2060\ufeff")
_INLINE_MARKUP = re.compile(
    r"</?(?:a|b|i|u|em|strong|span|font|mark|small|abbr|wbr)\b[^<>\n]*>|\*\*|\\(?=\")", re.IGNORECASE
)
_BREAK = re.compile(r"</?[a-z][a-z\d]*(?:\s[^<>\n]*|/)?>|\\[nrt]", re.IGNORECASE)
_MAX_QUOTED_CHARS = 200
_ENTITY = re.compile(r"&#?\w{2,8};")


def as_read(text: str) -> str:
    """Without the HTML and the escapes that the strings of feeds and JSON hold. Its lines stay as they are."""
    bare = _BREAK.sub(" ", _INLINE_MARKUP.sub("", text))
    return _ENTITY.sub(lambda entity: re.sub(r"\s", " ", html.unescape(entity[0])), bare)


def places_of(words: str, text: str) -> list[int]:
    """The indexes of the lines that hold the words, or a part of them where they run over a line's end."""
    places = set[int]()
    for version in {text, as_read(text)} if (sought := _folded(words)) else ():
        lines = [f"{line} " if line else "" for line in map(_folded, version.split("\n"))]
        ends = list(accumulate(map(len, lines)))
        for found in re.finditer(re.escape(sought), "".join(lines)):
            places.update(range(bisect_right(ends, found.start()), bisect_right(ends, found.end() - 1) + 1))
    return sorted(places)


def lines_with(words: str, text: str) -> list[str]:
    lines = text.split("\n")
    return [lines[place] for place in places_of(words, text)]


def new_among(lines: list[str], earlier: list[str]) -> list[str]:
    """A line in which only a date or a time has moved is not new, unless there is one more of its kind."""
    spare, unchanged, new = Counter(undated(_folded(line)) for line in earlier), set(earlier), []
    for line in sorted(lines, key=lambda line: line not in unchanged):
        spare[gist := undated(_folded(line))] -= 1
        new += [line] * (spare[gist] < 0)
    return new


def quoted(line: str) -> str:
    return f"“{line}”" if len(line) <= _MAX_QUOTED_CHARS else f"“{line[:_MAX_QUOTED_CHARS]}…”"


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).translate(_AS_TYPED).casefold().split())
