"""Reads a block list, whether it is a hosts file or has an ad blocker's rules, into a table that is quick to ask.

Rules that block a whole host are applied, with the options that say from whose pages. So are exceptions for a host or
for addresses on it. Any other rule is counted as not applied, since it needs the page's document or a request's type.

It is our own because the Python bindings of ad blockers' engines have had no release for years.
"""

import hashlib
import re
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import re2
from msgspec import Struct

from csi.costs.hosts_files import hosts_in

_COMMENT = re.compile(r"\s*(?:$|[!;\[]|#(?![@?$%]?#\S))")
_HOST_RULE = re.compile(r"(@@)?\|\|([\w.-]+)([/^:][^$]*)?(?:\$(.*))?")
_PARTIES = {
    **dict.fromkeys(("third-party", "3p", "~first-party", "~1p"), "third"),
    **dict.fromkeys(("first-party", "1p", "~third-party", "~3p"), "first"),
}
# An exception for some types of request is taken for all, which blocks too little and breaks no page.
_TYPES = {
    "script",
    "image",
    "stylesheet",
    "css",
    "font",
    "media",
    "xmlhttprequest",
    "xhr",
    "subdocument",
    "frame",
}
_TYPES |= {"ping", "websocket", "object", "other", "match-case"}


class Ruling(IntEnum):
    """Of all that the lists say of a request, the highest holds."""

    NONE = 0
    BLOCK = 1
    EXCEPT = 2
    INSIST = 3


class Use(NamedTuple):
    """A host, as a page or the user uses it."""

    host: str
    is_third_party: bool = False
    target: str = ""
    """The path and query, if known."""
    page_host: str = ""


class _Exception(Struct, array_like=True, frozen=True):
    """One that holds only for some addresses, or only on some sites' pages."""

    pattern: str
    party: str
    domains: tuple[str, ...]

    def covers(self, use: Use) -> bool:
        on = [name for name in self.domains if f".{use.page_host}".endswith(f".{name.lstrip('~')}")]
        is_anywhere = all(name.startswith("~") for name in self.domains)
        is_here = (bool(on) or is_anywhere) and not any(name.startswith("~") for name in on)
        return (
            is_here and self.party in ("", _party_of(use)) and bool(_compiled(self.pattern).match(use.target))
        )


class Rules(Struct):
    """The rules of one list. A host's rule is kept as a digest, so it takes eight bytes and is found by bisection."""

    digests: bytes = b""
    exceptions: dict[str, list[_Exception]] = {}
    hosts: int = 0
    unapplied: int = 0

    def ruling_on(self, use: Use) -> Ruling:
        """A listed name covers its subdomains."""
        labels, table = use.host.lower().rstrip(".").split("."), memoryview(self.digests).cast("Q")
        names = [".".join(labels[at:]) for at in range(len(labels) - 1)]

        def has(ruling: Ruling) -> bool:
            digests = (_digest(ruling, party, name) for name in names for party in ("", _party_of(use)))
            return any(
                (at := bisect_left(table, each)) < len(table) and table[at] == each for each in digests
            )

        if has(Ruling.INSIST):
            return Ruling.INSIST
        if has(Ruling.EXCEPT) or any(
            each.covers(use) for name in names for each in self.exceptions.get(name, ())
        ):
            return Ruling.EXCEPT
        return Ruling.BLOCK if has(Ruling.BLOCK) else Ruling.NONE


def read_rules(lines: Iterable[str]) -> Rules:
    found: set[tuple[Ruling, str, str]] = set()
    cancelled: set[tuple[Ruling, str, str]] = set()
    exceptions: defaultdict[str, list[_Exception]] = defaultdict(list)
    unapplied = 0
    for line in lines:
        if not (rule := _HOST_RULE.fullmatch(line.strip())):
            hosts = [(Ruling.BLOCK, "", host) for host in hosts_in([line])]
            found.update(hosts)
            unapplied += not hosts and not _COMMENT.match(line)
            continue
        is_exception, host, pattern = bool(rule[1]), next(hosts_in([rule[2]]), ""), rule[3] or ""
        options = set(filter(None, (rule[4] or "").lower().split(",")))
        party = next((_PARTIES[each] for each in options if each in _PARTIES), "")
        domains = {each for each in options if each.startswith(("domain=", "from="))}
        others = options - _PARTIES.keys() - domains - {"all", "important", "badfilter"}
        is_whole = pattern in ("", "^", "^|", "/") and not domains
        if not host or {each.lstrip("~") for each in others} - (_TYPES if is_exception else set()):
            unapplied += 1
        elif is_whole:
            ruling = (
                Ruling.EXCEPT if is_exception else Ruling.INSIST if "important" in options else Ruling.BLOCK
            )
            (cancelled if "badfilter" in options else found).add((ruling, party, host))
        elif is_exception and "badfilter" not in options:
            names = tuple(name for each in domains for name in each.partition("=")[2].split("|"))
            exceptions[host].append(_Exception(pattern, party, names))
        else:
            unapplied += 1
    found -= cancelled
    digests = array("Q", sorted(_digest(*each) for each in found)).tobytes()
    blocked = {host for ruling, _, host in found if ruling is not Ruling.EXCEPT}
    return Rules(digests, dict(exceptions), len(blocked), unapplied)


def digest_of(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest())


def _digest(ruling: Ruling, party: str, host: str) -> int:
    return digest_of(f"{ruling.value} {party} {host}")


def _party_of(use: Use) -> str:
    return "third" if use.is_third_party else "first"


@lru_cache(maxsize=1024)
def _compiled(pattern: str) -> "re.Pattern[str]":
    """In a filter, * is anything, ^ is a separator or the end, and a last | is the end."""
    special = {"*": ".*", "^": r"(?:[^\w.%-]|$)"}
    body = "".join(special.get(char) or re2.escape(char) for char in pattern.removesuffix("|"))
    compiled: re.Pattern[str] = re2.compile(f"(?i){body}{'$' if pattern.endswith('|') else ''}")
    return compiled
