"""A Web View's scope as it is written, and the algebra on scopes.

The test of inclusion answers yes, no or "cannot tell", and is never wrong about scopes. It compares hosts, address
prefixes, languages, types and dates exactly, and neighbourhoods by the triangle inequality. Two neighbourhoods by
`links` can be compared only if they have the same reference page. A view that stopped at a limit is never taken to
cover anything.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from artour_core.hypertext.urls import typed_url
from artour_core.jobs.view.conditions import (
    KEY_WORDS,
    Ball,
    Condition,
    Dated,
    Facts,
    Hops,
    Links,
    OnHost,
    Tagged,
    Under,
    key_words,
)
from artour_core.jobs.view.earth import Place
from artour_core.search.question import LANGUAGE, Filters, host_named
from artour_core.search.words import normal

MAX_TERMS = 128
MAX_PARTS = 200
MAX_URL_CHARS = 2000
WEB_URL = r"^https?://[^\x00-\x20/][^\x00-\x20]*\Z"

type Term = frozenset[Condition]
"""The pages that meet all of these."""


class Scope(Filters, frozen=True, omit_defaults=True, forbid_unknown_fields=True, kw_only=True):
    """A page is in it if it meets everything that is given."""

    around: str = ""
    """The reference page of the four distances."""
    links: Annotated[int, Meta(ge=0, le=100)] | None = None
    network: Annotated[int, Meta(ge=0, le=4)] | None = None
    km: Annotated[float, Meta(ge=0, le=20_100)] | None = None
    content: Annotated[float, Meta(ge=0, le=100)] | None = None
    address: str | None = None
    place: Place | None = None
    words: Annotated[tuple[str, ...], Meta(max_length=KEY_WORDS)] | None = None
    """These three are the reference page's. Those that are not given are looked up."""
    under: Annotated[tuple[str, ...], Meta(max_length=100)] = ()
    any: tuple["Scope", ...] = ()
    all: tuple["Scope", ...] = ()

    def __post_init__(self) -> None:
        Facts("", self.address)
        if sum(1 for _ in self.parts()) > MAX_PARTS:
            raise ValueError(f"A view can have at most {MAX_PARTS} parts")

    @property
    def urls(self) -> tuple[str, ...]:
        return (self.around, *self.under) if self.around else self.under

    def parts(self) -> Iterator["Scope"]:
        yield self
        for each in (*self.any, *self.all):
            yield from each.parts()

    def balls(self) -> list[Ball]:
        found = [
            Ball("address", self.address, self.network, self.around) if self.network is not None else None,
            Ball("place", self.place, self.km, self.around) if self.km is not None else None,
            Ball("words", self.words, self.content, self.around) if self.content is not None else None,
        ]
        return [ball for ball in found if ball]


@dataclass(frozen=True)
class Region:
    """The pages in any of some terms. Every scope comes down to this form."""

    terms: tuple[Term, ...]

    def __or__(self, other: "Region") -> "Region":
        return Region(tuple(dict.fromkeys((*self.terms, *other.terms))))

    def __and__(self, other: "Region") -> "Region":
        return Region(tuple(dict.fromkeys(a | b for a, b in product(self.terms, other.terms) if _meet(a, b))))

    @property
    def references(self) -> list[str]:
        """The pages from which links are counted."""
        return sorted({each.around for term in self.terms for each in term if isinstance(each, Links)})

    def has(self, facts: Facts, hops: Hops) -> bool | None:
        """The test of membership. None if the facts do not say."""
        answers = [{each.holds(facts, hops) for each in term} for term in self.terms]
        if any(each <= {True} for each in answers):
            return True
        return False if all(False in each for each in answers) else None

    def may_have(self, url: str) -> bool:
        return self.has(Facts(url), {}) is not False

    def may_meet(self, other: "Region") -> bool:
        return any(_meet(a, b) for a, b in product(self.terms, other.terms))

    def includes(self, other: "Region") -> bool | None:
        """The test of inclusion. None is "cannot tell", and the other two answers are never wrong."""
        if all(any(_is_within(inner, outer) for outer in self.terms) for inner in other.terms):
            return True
        # Only a page that is known to exist can show that something is left out.
        for facts in map(Facts, other.references):
            if other.has(facts, {}) and self.has(facts, {}) is False:
                return False
        return None


def union(regions: Iterable[Region]) -> Region:
    return Region(tuple(term for region in regions for term in region.terms))


@lru_cache(maxsize=512)
def region_of(scope: Scope) -> Region:
    """Raises ValueError for a scope that is too involved."""
    own: list[Condition] = [*scope.balls()]
    own += [Links(scope.around, scope.links)] if scope.links is not None else []
    own += [Tagged("language", scope.languages)] if scope.languages else []
    own += [Tagged("type", scope.types)] if scope.types else []
    own += [Dated(*scope.span)] if scope.after or scope.before else []
    factors = [
        *(
            _one_of(map(kind, texts))
            for kind, texts in ((OnHost, scope.hosts), (Under, scope.under))
            if texts
        ),
        *([union(map(region_of, scope.any))] if scope.any else []),
        *map(region_of, scope.all),
    ]
    region = Region((frozenset(own),))
    for factor in factors:
        if len(factor.terms) > MAX_TERMS or len((region := region & factor).terms) > MAX_TERMS:
            raise ValueError(f"It comes to more than {MAX_TERMS} alternatives. Split it into several views")
    return region


def checked(scope: Scope) -> Scope:
    """A scope as a person wrote it, in standard spelling. Raises ValueError with the cause."""
    scope = _spelled(scope)
    if not region_of(scope).terms:
        raise ValueError("No page can be in it, because its conditions rule each other out")
    return scope


def page_url(text: str) -> str:
    text = text.strip()
    if not (url := typed_url(text)):
        raise ValueError(f"{text[:200]!r} is not a Web address. Write it like https://example.org/page")
    if len(url) > MAX_URL_CHARS or not re.match(WEB_URL, url) or url.split("/")[2].endswith(":0"):
        raise ValueError(f"{text[:200]!r} is too long or too odd an address for a view")
    return url


def _spelled(scope: Scope) -> Scope:
    radii = {"links": scope.links, "network": scope.network, "km": scope.km, "content": scope.content}
    centres = {"links": None, "network": scope.address, "km": scope.place, "content": scope.words}
    for key, radius in radii.items():
        if radius is not None and not scope.around and centres[key] is None:
            raise ValueError(f"`{key}` is a distance from a page, so `around` must name that page")
        if radius is None and centres[key] is not None:
            raise ValueError(f"A centre is given for `{key}`, but no distance")
    if scope.around and all(radius is None for radius in radii.values()):
        raise ValueError("`around` needs a distance: `links`, `network`, `km` or `content`")
    if scope.after and scope.before and scope.after >= scope.before:
        raise ValueError(f"No day is both {scope.after} or later and before {scope.before}")
    languages = tuple(each.strip().lower().replace("_", "-") for each in scope.languages)
    for language in languages:
        if not re.fullmatch(LANGUAGE, language):
            raise ValueError(f"{language!r} is not a language's tag. Write it like pt or pt-br")
    for host in scope.hosts:
        if not host_named(host.strip()):
            raise ValueError(f"{host!r} is not a host. Write it like docs.example.org")
        if re.search(r"[^/]/[^/]", host):
            raise ValueError(f"{host!r} is more than a host. For a part of a site, use `under`")
    if Scope() in scope.any:
        raise ValueError("An `[[any]]` table is empty, so it would take in every page")
    words = None if scope.words is None else key_words(normal(" ".join(scope.words)))
    if words == ():
        raise ValueError("`words` has no word that counts. In the Latin alphabet, one needs five letters")
    return replace(
        scope,
        around=scope.around and page_url(scope.around),
        hosts=tuple(host_named(host.strip()) for host in scope.hosts),
        languages=languages,
        words=words,
        under=tuple(map(page_url, scope.under)),
        any=tuple(map(_spelled, scope.any)),
        all=tuple(map(_spelled, scope.all)),
    )


def _one_of(conditions: Iterable[Condition]) -> Region:
    return Region(tuple(frozenset({each}) for each in conditions))


def _meet(one: Term, other: Term) -> bool:
    return not any(a.apart(b) or b.apart(a) for a, b in product(one, other))


def _is_within(inner: Term, outer: Term) -> bool:
    return all(any(each.within(wanted) for each in inner) for wanted in outer)
