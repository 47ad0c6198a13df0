"""What a page said for a while and says no longer, so that news which had to wait does not lose it."""

import re
from collections import Counter
from collections.abc import Container

from msgspec import Struct
from msgspec.structs import replace

MAX_VERSIONS = 20
MAX_LINES = 20
_MAX_LINE_CHARS = 300
_DIGITS = re.compile(r"\d+")


class Version(Struct, array_like=True, frozen=True):
    """How a text differed from the one before it."""

    serial: int
    """Of the notice that told of it, or its own if none did."""
    at: int
    said: tuple[str, ...]
    lacked: tuple[str, ...]
    until: int = 0
    """When a look first found none of what it said, if one has."""

    @property
    def shape(self) -> str:
        """Versions that differ only in a clock or a counter have the same."""
        return _DIGITS.sub("0", "\n".join(self.said))


def only_in(text: str, other: str, limit: int = MAX_LINES, line_chars: int = _MAX_LINE_CHARS) -> list[str]:
    others = set(other.splitlines())
    return [line[:line_chars] for line in text.splitlines() if line not in others][:limit]


def version_of(serial: int, at: int, old: str, new: str) -> Version:
    """Of more lines than fit, those go first in which more than a number is new."""

    def weightiest(text: str, other: str) -> tuple[str, ...]:
        shapes = set(_DIGITS.sub("0", other).splitlines())
        lines = only_in(text, other, len(text))
        return tuple(sorted(lines, key=lambda line: _DIGITS.sub("0", line) in shapes)[:MAX_LINES])

    return Version(serial, at, weightiest(new, old), weightiest(old, new))


def overtaken(serial: int, at: int, until: int, lines: list[str]) -> Version:
    return Version(serial, at, tuple(line[:_MAX_LINE_CHARS] for line in lines[:MAX_LINES]), (), until)


def with_version(versions: list[Version], new: Version, spared: Container[Version] = ()) -> list[Version]:
    """Past the bound, the oldest of the commonest shape gives way, so a clock does not push out a warning."""
    versions = [*versions, new]
    if len(versions) > MAX_VERSIONS:
        counts = Counter(each.shape for each in versions)
        versions.remove(max(versions[:-1], key=lambda each: (each not in spared, counts[each.shape])))
    return versions


def ended_by(versions: list[Version], text: str, at: int) -> list[Version]:
    lines = _lines_of(text)
    return [
        replace(each, until=at) if not each.until and each.said and lines.isdisjoint(each.said) else each
        for each in versions
    ]


def passed(versions: list[Version], text: str) -> list[Version]:
    """Each with only what cannot be seen from the present text."""
    lines = _lines_of(text)
    trimmed = (
        replace(
            each,
            said=tuple(line for line in each.said if line not in lines),
            lacked=tuple(line for line in each.lacked if line in lines and not each.said),
        )
        for each in versions
    )
    return [each for each in trimmed if each.said or each.lacked]


def _lines_of(text: str) -> set[str]:
    return {line[:_MAX_LINE_CHARS] for line in text.splitlines()}
