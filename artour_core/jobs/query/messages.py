"""What a query's laptop, its home SSI and that SSI's peers send each other."""

from typing import Annotated

from msgspec import Meta, Struct

from artour_core.jobs.crawler import Bounds
from artour_core.jobs.query.language import plan_of
from artour_core.jobs.query.plan import Plan

type Url = Annotated[str, Meta(pattern=r"^https?://[^\s/]+/")]
type Trail = Annotated[tuple[Url, ...], Meta(min_length=1)]
"""The pages that lead from a start to a page, both included."""


class Limits(Bounds, frozen=True, forbid_unknown_fields=True):
    pages: Annotated[int, Meta(ge=1, le=20_000)] = 1000


class Spec(Struct, omit_defaults=True):
    text: str
    bounds: Limits = Limits()
    from_saved: bool = False

    def plan(self) -> Plan:
        """Raises ValueError with what is wrong."""
        return plan_of(self.text)


class Agent(Struct, frozen=True, array_like=True):
    trail: Trail
    states: frozenset[int]

    @property
    def url(self) -> str:
        return self.trail[-1]


class Hit(Struct, array_like=True):
    under: list[str]
    """The headings and items above it."""
    text: str


class Reading(Struct, array_like=True, omit_defaults=True):
    """What became of a page. It is sent once."""

    url: Url
    title: str = ""
    failure: str = ""
    is_redirect: bool = False

    @property
    def is_read(self) -> bool:
        return not self.failure and not self.is_redirect


class Finding(Struct, array_like=True):
    """A page at which a path ended with what it looked for. It is sent again only with a better trail."""

    trail: Trail
    hits: list[Hit]
    hit_count: int


class News(Struct, omit_defaults=True):
    """All that a site has to tell since it last did, in one message."""

    readings: list[Reading] = []
    findings: list[Finding] = []
    agents: list[Agent] = []
    """Those that lead to other sites."""
    bytes: int = 0
    cut_short: str = ""


class Bundle(Struct):
    """Agents for one peer. `ticket` is its reply to the opening of the query."""

    ticket: str
    agents: list[Agent]


class Page(Struct, omit_defaults=True):
    url: Url
    title: str = ""
    depth: int = 0
    """It hangs from the last page before it that is less deep."""
    hits: list[Hit] = []
    hit_count: int = 0
    is_found: bool = False
    """If not, it is only on the way to a page that is."""


class Answer(Struct):
    pages: list[Page]
    found_count: int
    read_count: int
    peers: dict[str, int]
    """How many pages each read."""
    failures: list[tuple[Url, str]]
    """The first few."""
    failure_count: int
    cut_short: str
    lost_peers: list[str]
    """A sentence for each."""


def rank(trail: Trail) -> tuple[int, Trail]:
    """The shortest trail is the best. The rest of the order makes an answer the same however the work was shared."""
    return len(trail), trail
