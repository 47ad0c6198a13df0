"""What a device and peers say to an SSI about views. Whatever comes from another machine is bounded here."""

import re
from typing import Annotated, Literal

from msgspec import Meta, Struct

from artour_core.jobs.view.conditions import Facts
from artour_core.jobs.view.scope import MAX_URL_CHARS, WEB_URL, Scope, region_of
from artour_core.search.entries import Entry
from artour_core.search.question import MAX_SEARCH_CHARS, Question
from artour_core.search.ranking import Findings
from wire_protocol.http import host_of, port_of

SEARCH_CALL = "search"
MAX_ROUTE = 3
MAX_HITS = 1000
MAX_LINKS = 5000
MAX_VIEWS = 200
LOANS_AT_ONCE = 100
NAME = r"^\w[\w.-]{0,63}\Z"

type Url = Annotated[str, Meta(pattern=WEB_URL, max_length=MAX_URL_CHARS)]
type Line = Annotated[str, Meta(max_length=1000)]
type ViewId = Annotated[str, Meta(pattern=r"^[0-9a-f]{16}\Z")]
type Route = Annotated[tuple[int, ...], Meta(max_length=MAX_ROUTE + 1)]
"""The way to a view: each SSI's id for the next peer. Empty for one of its own."""
type State = Literal["new", "crawling", "waiting", "ready", "failed"]


def is_usable(url: str) -> bool:
    try:
        return len(url) <= MAX_URL_CHARS and bool(re.match(WEB_URL, url) and host_of(url) and port_of(url))
    except ValueError:
        return False


class Ask(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A device's search, or with `links_of` its request for a page's links."""

    text: Annotated[str, Meta(max_length=MAX_SEARCH_CHARS)] = ""
    view: Line = ""
    scope: Scope | None = None
    links_of: Url | None = None
    limit: Annotated[int, Meta(ge=1, le=MAX_HITS)] = 10
    offset: Annotated[int, Meta(ge=0, le=MAX_LINKS)] = 0


class Found(Struct, array_like=True):
    url: Url
    title: Line = ""
    snippet: Line = ""


class Answer(Struct, array_like=True):
    hits: list[Found]
    has_more: bool
    views: list[str]
    """Those that were searched."""
    missing: list[str]
    """Sentences on what could not be."""
    has_views: bool = True


class Offer(Struct, frozen=True, omit_defaults=True):
    """A view, as a scope base holds it."""

    id: ViewId
    name: Annotated[str, Meta(pattern=NAME)]
    scope: Scope
    state: State
    is_whole: bool = False
    """Its robot has been through all of its scope."""
    is_public: bool = False
    lenders: Annotated[tuple[ViewId, ...], Meta(max_length=MAX_VIEWS)] = ()
    route: Route = ()
    peer: Line = ""
    """What the SSI before it on the route calls its server."""

    def __post_init__(self) -> None:
        # One peer's faulty view must not break the searches of all the others.
        if not all(is_usable(url) for part in self.scope.parts() for url in part.urls):
            raise ValueError("A view's scope holds what is not a Web address")
        region_of(self.scope)

    @property
    def label(self) -> str:
        return f"{self.peer}/{self.name}" if self.peer else self.name


class Offers(Struct):
    offers: Annotated[list[Offer], Meta(max_length=5 * MAX_VIEWS)]
    missing: Annotated[list[Line], Meta(max_length=20)] = []


class Referral(Struct):
    """Asks a broker which servers it knows for a scope."""

    scope: Scope
    steps_left: Annotated[int, Meta(ge=0, le=MAX_ROUTE - 2)]


class Find(Struct, tag=True, omit_defaults=True):
    question: Question
    wanted: Annotated[int, Meta(ge=1, le=MAX_HITS + MAX_LINKS + 1)]
    scope: Scope | None = None
    only: list[str] | None = None
    is_for_borrower: bool = False
    """Asked on behalf of a view that shares this one's search service. It is not passed on again."""


class Describe(Struct, tag=True):
    question: Question
    urls: Annotated[list[str], Meta(max_length=MAX_HITS)]


class ListLinks(Struct, tag=True):
    url: str


class Consultation(Struct, omit_defaults=True):
    route: Route
    view: ViewId
    work: Find | Describe | ListLinks
    is_relayed: bool = False
    """The caller asks on behalf of another peer, so the view must be public."""


class Part(Struct):
    """What one index has."""

    route: Route
    view: ViewId
    findings: Findings


class Reply(Struct, omit_defaults=True):
    parts: Annotated[list[Part], Meta(max_length=MAX_VIEWS)] = []
    hits: Annotated[list[Found], Meta(max_length=MAX_LINKS)] | None = None
    """None if the view does not know the page whose links were asked for."""
    missing: Annotated[list[Line], Meta(max_length=20)] = []


class Page(Struct, array_like=True):
    """What a robot remembers of an address."""

    stamp: str = ""
    """Changes whenever the page does."""
    facts: Facts | None = None
    """None if it has nothing to index."""
    links: Annotated[list[Url], Meta(max_length=MAX_LINKS)] = []
    moved_to: Url | None = None
    validators: list[tuple[Annotated[str, Meta(pattern=r"^(?i:if-)[\w-]+\Z")], Line]] = []


class Borrowing(Struct):
    """Asks for a view's updates to some pages."""

    view: ViewId
    stamps: Annotated[dict[str, str], Meta(max_length=LOANS_AT_ONCE)]
    with_text: bool


class Loan(Struct, array_like=True):
    url: str
    page: Page | None
    """None if it is as the borrower has it."""
    entry: Entry | None = None
