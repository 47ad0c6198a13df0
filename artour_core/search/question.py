"""A search text, read into phrases and filters. Every text means something, so none is an error."""

import datetime
import re
from contextlib import suppress
from itertools import pairwise
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from artour_core.hypertext.text import TEXT_TYPES, TextType
from artour_core.hypertext.urls import typed_url
from artour_core.search.words import is_word, normal, runs_of, terms_of
from wire_protocol.http import host_of

MAX_SEARCH_CHARS = 1000
MAX_PAIRS = 4
LANGUAGE = "[a-z]{2,3}(-[a-z0-9]+)*"
_MAX_PHRASES = 16
_PART = re.compile(r'["“”„«「『]([^"“”»」』]*)["“”»」』]?|([^\s"“”„«「『]+)')

type Phrase = tuple[str, ...]


class Filters(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, kw_only=True):
    """Limits on which pages a search may find. One that is empty lets everything through."""

    hosts: Annotated[tuple[str, ...], Meta(max_length=100)] = ()
    """Each stands for its subdomains too."""
    languages: Annotated[tuple[str, ...], Meta(max_length=100)] = ()
    """"pt" stands for "pt-br" too."""
    types: tuple[TextType, ...] = ()
    after: datetime.date | None = None
    """That day or later, in UTC."""
    before: datetime.date | None = None
    """Earlier than that day."""

    @property
    def span(self) -> tuple[float, float]:
        start, stop = self.after or datetime.date.min, self.before or datetime.date.max
        return _start_of(start), _start_of(stop)


class Question(Struct, frozen=True):
    """A search text once it has been parsed: the phrases to find, and the filters."""

    phrases: Annotated[tuple[Phrase, ...], Meta(max_length=_MAX_PHRASES)]
    """A page must have them all. A word is a phrase of one."""
    filters: Filters = Filters()

    def __post_init__(self) -> None:
        # One may come from a peer, and its words go into FTS5's syntax and into patterns.
        words = [word for phrase in self.phrases for word in phrase]
        if not all(self.phrases) or len(words) > 20 * MAX_SEARCH_CHARS or not all(map(is_word, words)):
            raise ValueError("A phrase must be made of words")

    @property
    def pairs(self) -> tuple[Phrase, ...]:
        """Neighbours among the phrases, joined. A page need not have these, but ranks higher if it does."""
        return tuple(one + other for one, other in pairwise(self.phrases))[:MAX_PAIRS]


def question_in(text: str) -> Question:
    """Parses a search text. What looks like a filter but is none, such as "after:lunch", is searched for."""
    phrases: list[Phrase] = []
    filters = Filters()
    for quoted, bare in _PART.findall(normal(text[:MAX_SEARCH_CHARS])):
        if narrowed := _with_filter(filters, bare):
            filters = narrowed
        else:
            phrases += filter(None, (tuple(terms_of(run)) for run in runs_of(bare) or [quoted]))
    return Question(tuple(dict.fromkeys(phrases))[:_MAX_PHRASES], filters)


def host_named(text: str) -> str:
    """Returns the host from its name or from any address on it, or an empty string if the text is neither."""
    url = typed_url(text.lstrip("*."))
    return host_of(url) if url else ""


def _with_filter(filters: Filters, part: str) -> Filters | None:
    key, _, value = part.lower().partition(":")
    if key == "site" and (host := host_named(value)):
        return replace(filters, hosts=(*filters.hosts[-99:], host))
    if key == "lang" and re.fullmatch(LANGUAGE, value):
        return replace(filters, languages=(*filters.languages[-99:], value))
    if key == "type" and value in TEXT_TYPES.values():
        return replace(filters, types=(*filters.types, value))
    if key in ("after", "before"):
        with suppress(ValueError):
            # A year or a month stands for its first day.
            return replace(filters, **{key: datetime.date.fromisoformat(f"{value}-01-01"[:10])})
    return None


def _start_of(day: datetime.date) -> float:
    return (day - datetime.date(1970, 1, 1)).total_seconds()
