"""What the two ends say to each other about a watch."""

import re
from dataclasses import asdict
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from artour_core.http_cache.stored_response import pack
from artour_core.jobs.intervals import interval_s
from artour_core.jobs.watch.actions import Action, Conditions, Notify, terms_in
from artour_core.jobs.watch.conditions import FOR_FILES, Condition
from artour_core.jobs.watch.filter import Filter
from artour_core.jobs.watch.passed import Version
from artour_core.jobs.watch.timing import until_open_s
from wire_protocol.messages import name_of

MAX_PAGES = 5000
_MAX_ACTIONS = 50
_MAX_URL_CHARS = 16_000
_TARGET = re.compile(r"link|request|https?://\S+|mailto:[\w.+'-]+@[\w.-]+", re.ASCII)

_Line = Annotated[str, Meta(max_length=2000)]


class Terms(Struct, omit_defaults=True, forbid_unknown_fields=True, kw_only=True):
    """What the user chooses. docs/watches.md describes each."""

    every: _Line = "10m"
    select: _Line = ""
    xpath: _Line = ""
    json_path: _Line = ""
    ignore: Annotated[list[_Line], Meta(max_length=50)] = []
    when: Conditions = field(default_factory=lambda: ["changed"])
    match: Literal["any", "all"] = "any"
    parts: Literal["none", "embeds", "links"] = "none"
    recursive: bool = False
    save: bool = False
    priority: Annotated[int, Meta(ge=-10, le=10)] = 0
    poll_hours: _Line = ""
    notify_hours: _Line = ""
    zone: _Line = "UTC"
    notify: Annotated[list[_Line], Meta(min_length=1, max_length=10)] = field(
        default_factory=lambda: ["link"]
    )
    holds: list[Literal["reason", "difference", "text", "size", "modified"]] = []
    """What a notice holds besides its reason. With none named, the difference."""
    actions: list[Action] = field(default_factory=lambda: [Notify()])

    @property
    def filter(self) -> Filter:
        wants_links, has_part = self.parts == "links", self.select or self.xpath or self.json_path
        conditions = map(Condition.of, self.when) if has_part and not wants_links else ()
        sought = tuple(each.argument for each in conditions if each.needs_words)
        return Filter(self.select, self.xpath, self.json_path, tuple(self.ignore), wants_links, sought)

    @property
    def view(self) -> str:
        """Texts can be compared only if this was the same for both."""
        picking = {key: value for key, value in asdict(self.filter).items() if key != "sought"}
        return name_of(pack((picking, self.parts, self.recursive)))[:4].hex()

    @property
    def plan(self) -> bytes:
        """Actions that are under way go on only while this stays the same."""
        return name_of(pack((self.when, self.match, self.actions)))[:4]

    @property
    def conditions(self) -> list[Condition]:
        in_actions = [phrase for phrases, _ in terms_in(self.actions) for phrase in phrases]
        return [Condition.of(phrase) for phrase in self.when + in_actions]

    @property
    def sends_text(self) -> bool:
        return not self.holds or bool({"difference", "text"} & {*self.holds})

    @property
    def intervals(self) -> list[str]:
        return [self.every, *(period for _, period in terms_in(self.actions) if period)]

    @property
    def outside_targets(self) -> list[str]:
        return [target for target in self.notify if target not in ("link", "request")]


class Spec(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """What the laptop tells an SSI to watch, and on what terms. It has no place for a cookie."""

    url: Annotated[str, Meta(max_length=_MAX_URL_CHARS, pattern="^(https?://[^/]|file:///)")]
    terms: Terms
    pages: Annotated[list[str], Meta(max_length=MAX_PAGES)] = []
    """The other pages of a package."""
    held: dict[str, str] = {}
    """How the name of the laptop's copy of each part began, in hex. Empty for a reduced image."""
    asked: int = 0
    """Goes up to ask for a look, and for the news, now."""
    acknowledged: int = 0

    @property
    def is_file(self) -> bool:
        return self.url.startswith("file:")

    @property
    def needs_content(self) -> bool:
        """Otherwise a reply with nothing to read in it is no failure."""
        outward = {"exists", "accessible", "acknowledged", *FOR_FILES, *["modified", "size"] * self.is_file}
        return self.terms.parts != "none" or any(each.name not in outward for each in self.terms.conditions)

    def check(self) -> None:
        """Raises ValueError for whatever no SSI would take."""
        terms = self.terms
        if len(self.url) > _MAX_URL_CHARS:
            raise ValueError(f"A watched address has at most {_MAX_URL_CHARS:,} characters.")
        if not terms.when or not 0 < len(list(terms_in(terms.actions))) <= _MAX_ACTIONS:
            raise ValueError(f"A watch has at least one condition, and from 1 to {_MAX_ACTIONS} actions.")
        for interval in terms.intervals:
            interval_s(interval)
        for hours in (terms.poll_hours, terms.notify_hours):
            until_open_s(hours, terms.zone, 0)
        terms.filter.check()
        for condition in terms.conditions:
            if condition.name in FOR_FILES and not self.is_file:
                raise ValueError(f"Only a file can be {condition.name}. For a page, use 'accessible'.")
        idle = [phrase for phrase in terms.when if Condition.of(phrase).is_lack_of_event]
        if idle and (terms.match == "any" or idle == terms.when):
            raise ValueError(
                f"{idle[0]!r} would never give a notice. Join it to another condition with match 'all', "
                "or use the action 'wait'."
            )
        for target in terms.notify:
            if not _TARGET.fullmatch(target):
                raise ValueError(
                    f"{target!r} is no way to notify. Use link, request, a URL or mailto:ADDRESS."
                )
        if terms.parts == "links" and any(each.needs_figure for each in terms.conditions):
            raise ValueError("A watch on a page's links has no figure to compare.")
        if self.is_file and (terms.parts != "none" or terms.save):
            raise ValueError("Only a Web page has embeds, links or a saved copy to watch.")
        if terms.recursive and not self.is_file:
            raise ValueError("Only a folder can be watched recursively. For a site, watch a package.")


def can_be_moved_to(url: str) -> bool:
    """A site or a peer names the new address, and must not make a spec that cannot be read or that reads a file."""
    return len(url) <= _MAX_URL_CHARS and bool(re.match("https?://[^/]", url))


class Notice(Struct, array_like=True, frozen=True):
    serial: int
    at: int
    text: str
    is_change: bool
    """Otherwise it is about the watch's health."""


class News(Struct, array_like=True, omit_defaults=True):
    """All that the laptop needs to know, so a later one can take the place of an earlier."""

    view: str
    title: str
    text: str | None
    problem: str
    moved_to: str
    is_first: bool
    """It holds the first text that this SSI has seen."""
    notices: list[Notice]
    """The latest few."""
    checked_at: int
    answered: int
    """The spec's `asked`."""
    passed: list[Version] = []
    """What it said, and says no longer, since the last news that was collected."""
