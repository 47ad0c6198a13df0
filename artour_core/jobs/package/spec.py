"""What the two ends say to each other about a package."""

from fnmatch import fnmatchcase
from typing import Annotated, Literal

from msgspec import Meta, Struct

from artour_core.jobs.crawler import Bounds, Megabytes, Pages, Seconds
from wire_protocol.http import split_url
from wire_protocol.pages import PageForm

MIN_EVERY_S = 60
MAX_URLS = 50_000
MAX_DEPTH = 1000

type _Patterns = Annotated[list[Annotated[str, Meta(min_length=1, max_length=500)]], Meta(max_length=100)]


class Rules(Struct, omit_defaults=True, forbid_unknown_fields=True, kw_only=True):
    """How a package is made."""

    depth: Annotated[int, Meta(ge=0, le=MAX_DEPTH)] = 0
    scope: Literal["path", "host", "any"] = "host"
    include: _Patterns = []
    exclude: _Patterns = []
    scripts: Literal["auto", "all", "off"] = "auto"
    form: PageForm = "full"
    budget_mb: Annotated[float, Meta(ge=0, le=100_000)] = 20
    every_s: Annotated[float, Meta(ge=MIN_EVERY_S, le=366 * 86_400)] | None = None
    pages: Pages = 5000
    megabytes: Megabytes = 1000
    seconds: Seconds = 3600

    @property
    def bounds(self) -> Bounds:
        return Bounds(self.pages, self.megabytes, self.seconds)

    def covers(self, url: str, start: str) -> bool:
        """Whether a link is followed, in a crawl that began at `start`."""
        (_, host, target), (_, start_host, start_target) = split_url(url), split_url(start)
        folder = start_target.partition("?")[0].rpartition("/")[0] + "/"
        is_near = host == start_host and (self.scope == "host" or target.startswith(folder))
        return (is_near or self.scope == "any") and self.matches(url)

    def matches(self, url: str) -> bool:
        def any_of(patterns: list[str]) -> bool:
            return any(fnmatchcase(url, f"*{pattern}*") for pattern in patterns)

        return (not self.include or any_of(self.include)) and not any_of(self.exclude)


def depth_for(scope: str) -> int:
    """How far links are followed for one who has said only which. A host has an end, and the Web has none."""
    return 1 if scope == "any" else MAX_DEPTH


class Spec(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """It has no place for a cookie."""

    urls: Annotated[list[str], Meta(min_length=1, max_length=MAX_URLS)]
    rules: Rules
    approved_bytes: int = 0
    """What the user has agreed to spend over the budget, this once."""
    lacking: list[str] = []
    """What the laptop was sent and no longer has."""


class Listing(Struct, array_like=True, omit_defaults=True):
    """One page of a package."""

    parts: dict[str, str] = {}
    """What it needs, each with the reason if it could not be had."""
    redirects: list[str] = []
    problem: str = ""

    def lacks(self, url: str, what: str, reason: str) -> None:
        """Names something with no address of its own. No response has a fragment, so it is never taken for here."""
        self.parts[f"{url}#{what}"] = reason


class Manifest(Struct, omit_defaults=True):
    """How the list of pages has changed. It goes ahead of the pages themselves."""

    listed: dict[str, Listing] = {}
    gone: list[str] = []
    is_whole: bool = False
    link_bytes: int = 0
    """At most what the pages that follow will take on the link."""
