"""The single conditions that a scope is made of.

`holds` is None where the facts do not say. `within` and `apart` are true only where that is certain for every page
there could be, so false means no more than "cannot tell".
"""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Any, Literal

from msgspec import Struct

from artour_core.hypertext.text import TextType
from artour_core.jobs.view.earth import Place, km_distance
from artour_core.search.words import words_of
from wire_protocol.http import host_of

KEY_WORDS = 50
_ROUNDING = 1e-3
_NETWORK_BITS = {4: (32, 24, 16, 8), 6: (128, 64, 48, 32)}

type Hops = Mapping[str, Mapping[str, int]]
"""For a reference page, how many links away each known page is."""


class Facts(Struct, frozen=True, array_like=True):
    """What is known of a page. The first three are known before it is fetched."""

    url: str
    address: str | None = None
    place: Place | None = None
    type: TextType | None = None
    language: str | None = None
    dated_at: float | None = None
    words: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        if self.address is not None:
            ip_address(self.address)


def key_words(text: str) -> tuple[str, ...]:
    """Its commonest words. Short ones in the Latin alphabet are mostly grammar, and are left out."""
    counts = Counter(word for word in words_of(text) if 4 < len(word) < 40 or word[0] > "\u024f")
    return tuple(word[:40] for word, _ in counts.most_common(KEY_WORDS))


def network_distance(one: str, other: str) -> float:
    """0 for one address, then 1 to 3 for ever wider networks, and 4 for any other."""
    a, b = ip_address(one), ip_address(other)
    shared_bits = a.max_prefixlen - (int(a) ^ int(b)).bit_length() if a.version == b.version else 0
    return sum(shared_bits < bits for bits in _NETWORK_BITS[a.version])


def content_distance(one: tuple[str, ...], other: tuple[str, ...]) -> float:
    """The percentage of their key words that only one has. This is Jaccard's distance, which is a metric."""
    return 100 * len({*one} ^ {*other}) / max(1, len({*one, *other}))


_DISTANCES: dict[str, Callable[[Any, Any], float]] = {
    "address": network_distance,
    "place": km_distance,
    "words": content_distance,
}


class Condition:
    needs_page = False
    """Whether it takes more than a page's address to tell."""

    def holds(self, facts: Facts, hops: Hops) -> bool | None:
        raise NotImplementedError

    def within(self, other: "Condition") -> bool:
        return self == other

    def apart(self, other: "Condition") -> bool:
        """Whether no page can meet both conditions. It is enough for one of the two to say so."""
        return False


@dataclass(frozen=True)
class Links(Condition):
    around: str
    radius: int
    needs_page = True

    def holds(self, facts: Facts, hops: Hops) -> bool | None:
        if facts.url == self.around:
            return True
        return hops[self.around].get(facts.url, math.inf) <= self.radius if self.around in hops else None

    def within(self, other: Condition) -> bool:
        return isinstance(other, Links) and other.around == self.around and self.radius <= other.radius


@dataclass(frozen=True)
class Ball(Condition):
    """A neighbourhood under a metric, where the triangle inequality tells how two of them lie."""

    fact: Literal["address", "place", "words"]
    centre: Any
    """None until the reference page has been looked up."""
    radius: float
    around: str

    @property
    def needs_page(self) -> bool:  # type: ignore[override]
        return self.fact == "words"

    def holds(self, facts: Facts, hops: Hops) -> bool | None:
        if self.centre is None or (value := getattr(facts, self.fact)) is None:
            return None
        return _DISTANCES[self.fact](self.centre, value) <= self.radius

    def within(self, other: Condition) -> bool:
        if not isinstance(other, Ball) or (gap := self._gap_to(other)) is None:
            return False
        return self._sum(gap, self.radius) <= other.radius

    def apart(self, other: Condition) -> bool:
        if not isinstance(other, Ball) or (gap := self._gap_to(other)) is None:
            return False
        return gap > self._sum(self.radius, other.radius)

    def _gap_to(self, other: "Ball") -> float | None:
        if self.fact != other.fact:
            return None
        if self.centre is None or other.centre is None:
            return 0 if (self.centre, self.around) == (other.centre, other.around) else None
        return _DISTANCES[self.fact](self.centre, other.centre)

    def _sum(self, one: float, other: float) -> float:
        """The farthest that two steps can lead. Networks nest, so there it is the longer step."""
        return max(one, other) if self.fact == "address" or not one else one + other + _ROUNDING


@dataclass(frozen=True)
class OnHost(Condition):
    host: str

    def covers(self, host: str) -> bool:
        return f".{host}".endswith(f".{self.host}")

    def holds(self, facts: Facts, hops: Hops) -> bool:
        return self.covers(host_of(facts.url))

    def within(self, other: Condition) -> bool:
        return isinstance(other, OnHost) and other.covers(self.host)

    def apart(self, other: Condition) -> bool:
        return isinstance(other, OnHost) and not self.within(other) and not other.within(self)


@dataclass(frozen=True)
class Under(Condition):
    start: str

    def holds(self, facts: Facts, hops: Hops) -> bool:
        return facts.url.startswith(self.start)

    def within(self, other: Condition) -> bool:
        if isinstance(other, OnHost):
            return other.covers(host_of(self.start))
        return isinstance(other, Under) and self.start.startswith(other.start)

    def apart(self, other: Condition) -> bool:
        return isinstance(other, OnHost | Under) and not self.within(other) and not other.within(self)


@dataclass(frozen=True)
class Tagged(Condition):
    """Has one of some languages or types. "pt" stands for "pt-br" too."""

    fact: Literal["language", "type"]
    tags: tuple[str, ...]
    needs_page = True

    def covers(self, tag: str) -> bool:
        return any(f"{tag}-".startswith(f"{each}-") for each in self.tags)

    def holds(self, facts: Facts, hops: Hops) -> bool | None:
        return None if (tag := getattr(facts, self.fact)) is None else self.covers(tag)

    def within(self, other: Condition) -> bool:
        return isinstance(other, Tagged) and other.fact == self.fact and all(map(other.covers, self.tags))

    def apart(self, other: Condition) -> bool:
        if not isinstance(other, Tagged) or other.fact != self.fact:
            return False
        return not any(map(other.covers, self.tags)) and not any(map(self.covers, other.tags))


@dataclass(frozen=True)
class Dated(Condition):
    start: float
    stop: float
    needs_page = True

    def holds(self, facts: Facts, hops: Hops) -> bool | None:
        return None if facts.dated_at is None else self.start <= facts.dated_at < self.stop

    def within(self, other: Condition) -> bool:
        return isinstance(other, Dated) and other.start <= self.start and self.stop <= other.stop

    def apart(self, other: Condition) -> bool:
        return isinstance(other, Dated) and self.stop <= other.start
