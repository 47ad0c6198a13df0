"""Reads block lists: hosts files, and lists of one domain to a line."""

import re
from collections.abc import Iterable, Iterator

from ada_url import idna_to_ascii

_SINKS = re.compile(r"0|0\.0\.0\.0|127\.\d+\.\d+\.\d+|::[01]?")
_ADDRESS = re.compile(r"[\d.]+|[\da-f]*:[\da-f]*:\S*")
# "example.org##.banner" hides part of a site in an ad blocker. Cut at "#", it would block the site.
_ELEMENT_RULE = re.compile(r"[^\s#]*#[@?$%]?#")
_NAME = re.compile(r"(?:\*?\.|https?://)?((?:[\w-]+\.)+(?!\d+\b)[\w-]+)\.?/?")
_OWN_NAMES = ("localhost.localdomain", "localhost4.localdomain4", "localhost6.localdomain6")


def hosts_in(lines: Iterable[str]) -> Iterator[str]:
    """A line that is not wholly about blocking hosts gives none: a title, a real address, a rule for a path."""
    for line in lines:
        if "#" in line and _ELEMENT_RULE.match(line.strip()):
            continue
        words = re.findall(r"""[^\s,;"']+""", line.partition("#")[0].lower())
        if not words or line.lstrip().startswith(";"):
            continue
        if _SINKS.fullmatch(words[0]):
            names = [_NAME.fullmatch(word) for word in words[1:]]
        elif _ADDRESS.fullmatch(words[0]) or not all(names := [_NAME.fullmatch(word) for word in words]):
            continue
        for name in (found[1] for found in names if found and found[1] not in _OWN_NAMES):
            if spelled := name if name.isascii() else idna_to_ascii(name).decode():
                yield spelled
