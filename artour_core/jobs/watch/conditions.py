"""What a watch can wait for. A condition is a short phrase, such as "not exists" or "appears gale warning".

Each is judged on two looks, an earlier and the latest. An event, such as "changed", compares them. A state, such as
"exists", reads the latest alone.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal

from msgspec import Struct

from artour_core.jobs.watch.absence import elsewhere_in, part_in
from artour_core.jobs.watch.choosing import figure_in
from artour_core.jobs.watch.figures import Figure, figures_in
from artour_core.jobs.watch.words import lines_with, new_among, places_of, quoted

# What is said when each holds, and when its opposite does.
_PHRASES = {
    "changed": ("It has changed.", "It has not changed."),
    "modified": ("It was modified.", "It was not modified."),
    "moved": ("It has moved to {moved_to}.", "It has not moved."),
    "appears": ("“{argument}” has appeared.", "“{argument}” has not appeared."),
    "goes": ("“{argument}” has gone.", "“{argument}” has not gone."),
    "contains": ("It contains “{argument}”.", "It does not contain “{argument}”."),
    "below": ("It is {figure}, which is below {argument}.", "It is {figure}, which is not below {argument}."),
    "above": ("It is {figure}, which is above {argument}.", "It is {figure}, which is not above {argument}."),
    "changes by": ("It has gone from {start} to {figure}.", "It is {figure}, within {argument} of {start}."),
    "size": (
        "Its size, {size:,} bytes, is within {argument}.",
        "Its size, {size:,} bytes, is outside {argument}.",
    ),
    "exists": ("It exists.", "It does not exist."),
    "accessible": ("It is accessible.", "It is not accessible."),
    "readable": ("It is readable.", "It is not readable."),
    "writable": ("It is writable.", "It is not writable."),
    "executable": ("It is executable.", "It is not executable."),
    "acknowledged": ("It was acknowledged.", "It has not been acknowledged."),
    "always": ("It was checked.", ""),
}
_WITH_WORDS = ("appears", "goes", "contains")
_WITH_FIGURE = ("below", "above", "changes by")
_ARGUMENTS = {
    **dict.fromkeys(_WITH_WORDS, "some text"),
    **dict.fromkeys(_WITH_FIGURE, "a number"),
    "size": "a range, as in 'size 1k..2M',",
}
_EVENTS = ("changed", "changes by", "modified", "moved", "appears", "goes", "acknowledged", "always")
# Words are often a heading, with what matters below them.
_LINES_BELOW = 2
_SCALES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9}
_AMOUNT = r"(?:(\d{1,15}(?:\.\d+)?) ?([kmg]?)b?)?"
FOR_FILES = ("readable", "writable", "executable")


class Facts(Struct, omit_defaults=True, frozen=True):
    """What a look found. None is "not known". A look that fails changes only `exists` and `accessible`."""

    text: bytes = b""
    """The name of the watched text."""
    parts: bytes = b""
    """A digest of the parts of a logical resource."""
    size: int | None = None
    modified: str = ""
    moved_to: str = ""
    exists: bool | None = None
    accessible: bool | None = None
    readable: bool | None = None
    writable: bool | None = None
    executable: bool | None = None
    acknowledged: int = 0
    is_unseen: bool = False
    """There have been looks, and none has found a text."""
    start: bytes = b""
    """In a baseline, the name of the text at the last notice, from whose figure a change is measured."""


@dataclass(frozen=True)
class Condition:
    """One parsed phrase of a watch's conditions."""

    name: str
    argument: str
    is_negated: bool

    @classmethod
    def of(cls, phrase: str) -> "Condition":
        """Raises ValueError."""
        words = phrase.split()
        is_negated = bool(words) and words[0].lower() == "not"
        name, *rest = words[is_negated:] or [""]
        if name.lower() == "changes" and rest and rest[0].lower() == "by":
            name, rest = "changes by", rest[1:]
        name, argument = name.lower(), re.sub(r"""^(["'“])(.+)["'”]$""", r"\2", " ".join(rest))
        if name not in _PHRASES:
            raise ValueError(
                f"{phrase!r} is not a condition. Each begins with one of: {', '.join(_PHRASES)}."
            )
        if bool(argument) != (name in _ARGUMENTS):
            raise ValueError(f"The condition {name!r} takes {_ARGUMENTS.get(name, 'nothing')} after it.")
        if name == "size":
            _range_of(argument)
        elif name in _WITH_FIGURE and (limit := _limit_in(argument)).value <= 0 and name == "changes by":
            raise ValueError(f"A change is by more than 0, up or down, and not by {limit.written}.")
        return cls(name, argument, is_negated)

    @property
    def needs_figure(self) -> bool:
        return self.name in _WITH_FIGURE

    @property
    def needs_words(self) -> bool:
        return self.name in _WITH_WORDS

    @property
    def is_limit(self) -> bool:
        return self.name in ("below", "above")

    @property
    def units(self) -> frozenset[str]:
        """Those of its number, which pick the figure where there are several."""
        units = _limit_in(self.argument).units if self.needs_figure else frozenset()
        return units - {"%"} if self.name == "changes by" else units

    @property
    def is_lack_of_event(self) -> bool:
        """It holds at every quiet check, so there is no moment at which it comes true."""
        return self.is_negated and self.name in _EVENTS

    def excess_of(self, figure: Figure) -> Decimal:
        """How far it is past the limit of `below` or `above`."""
        limit = _limit_in(self.argument).value
        return limit - figure.low if self.name == "below" else figure.value - limit

    def sentence(self, now: Facts, figure: str = "", start: str = "") -> str:
        phrase = _PHRASES[self.name][self.is_negated]
        return phrase.format(
            argument=self.argument, size=now.size, moved_to=now.moved_to, figure=figure, start=start
        )


@dataclass(frozen=True)
class Judge:
    """Decides whether a watch's conditions hold, from the facts then and now."""

    text_of: Callable[[bytes], str]
    units: frozenset[str] = frozenset()
    """Those of all the watch's conditions, which pick the figure for one that names none."""
    decimal_comma: bool = False

    def figure_in(self, name: bytes, condition: Condition) -> Figure:
        """Raises ValueError, with a message for the user."""
        test = None if condition.name == "changes by" else lambda figure: condition.excess_of(figure) > 0
        return figure_in(part_in(self.text_of(name)), condition.units or self.units, self.decimal_comma, test)

    def is_in_force(self, phrases: list[str], facts: Facts) -> bool:
        """Whether this text is one that a condition on words or on a limit waits for."""
        return any(
            self._has(facts, each.argument) == (each.name != "goes")
            if each.name in ("appears", "goes")
            else self._holds(each, facts, facts)
            for each in map(Condition.of, phrases)
            if each.needs_words or each.is_limit
        )

    def passages(self, phrases: list[str], facts: Facts) -> list[str]:
        """The lines that hold the conditions' words, and those just below them."""
        text = part_in(self.text_of(facts.text))
        sought = [each.argument for each in map(Condition.of, phrases) if each.needs_words]
        places = {place for words in sought for place in places_of(words, text)}
        shown = {place + below for place in places for below in range(_LINES_BELOW + 1)}
        return [line for place, line in enumerate(text.split("\n")) if place in shown]

    def limits_met(self, phrases: list[str], facts: Facts) -> dict[str, tuple[str, float]]:
        """For each limit that holds, the figure as it is written, and how far past the limit that is."""
        met = {}
        for phrase, each in zip(phrases, map(Condition.of, phrases), strict=True):
            if (
                each.is_limit
                and (figure := self._figure(facts.text, each))
                and self._holds(each, facts, facts)
            ):
                met[phrase] = figure.written, float(abs(each.excess_of(figure)))
        return met

    def all_hold(self, phrases: list[str], before: Facts, now: Facts) -> bool:
        return all(self._holds(Condition.of(phrase), before, now) for phrase in phrases)

    def reasons(
        self, phrases: list[str], needs_all: bool, before: Facts, now: Facts, *, are_new: bool = False
    ) -> list[str]:
        """Why to act, if at all. A state that held before is no reason again, except a limit that was just set."""
        afresh = ("always", "changes by", *("below", "above") * are_new)
        if needs_all and not self.all_hold(phrases, before, now):
            return []
        return [
            self._sentence(each, before, now)
            for each in map(Condition.of, phrases)
            if self._holds(each, before, now)
            and (each.name in afresh or not self._holds(each, before, before))
        ]

    def _sentence(self, condition: Condition, before: Facts, now: Facts) -> str:
        if condition.name == "appears" and not condition.is_negated and self._has(before, condition.argument):
            line = self._new_lines(before, now, condition.argument)[0]
            return f"“{condition.argument}” has appeared in a new line: {quoted(line)}."
        figures = (
            (self._figure(now.text, condition), self._figure(before.start or before.text, condition))
            if condition.needs_figure
            else ()
        )
        return condition.sentence(now, *(each.written if each else "" for each in figures))

    def _figure(self, name: bytes, condition: Condition) -> Figure | None:
        with suppress(ValueError):
            return self.figure_in(name, condition)
        return None

    def _compared(self, condition: Condition, before: Facts, now: Facts) -> bool | None:
        limit = _limit_in(condition.argument)
        if not (figure := self._figure(now.text, condition)):
            return None
        if condition.name != "changes by":
            return condition.excess_of(figure) > 0
        if not (start := self._figure(before.start or before.text, condition)):
            return None
        least = abs(start.value) * limit.value / 100 if "%" in limit.units else limit.value
        return figure.value != start.value and abs(figure.value - start.value) >= least

    def _holds(self, condition: Condition, before: Facts, now: Facts) -> bool:
        truth = self._truth(condition, before, now)
        return truth is not None and truth != condition.is_negated

    def _truth(self, condition: Condition, before: Facts, now: Facts) -> bool | None:
        name, argument = condition.name, condition.argument
        match name:
            case "always":
                return True
            case "changed":
                return before.text not in (b"", now.text) or before.parts != now.parts
            case "modified":
                return bool(before.modified and now.modified) and before.modified != now.modified
            case "moved":
                return bool(before.text and now.moved_to) and before.moved_to != now.moved_to
            case "acknowledged":
                return before.acknowledged != now.acknowledged
            case "contains":
                return self._has(now, argument)
            case "appears":
                return bool((before.is_unseen or before.text) and self._new_lines(before, now, argument))
            case "goes":
                lines, moved = self._lines(before, argument), elsewhere_in(self.text_of(now.text)) or []
                return bool(lines) and self._has(now, argument) is False and {*moved}.isdisjoint(lines)
            case "below" | "above" | "changes by":
                return self._compared(condition, before, now)
            case "size":
                least, most = _range_of(argument)
                return None if now.size is None else least <= now.size <= most
        state: bool | None = getattr(now, name)
        return state

    def _has(self, facts: Facts, words: str) -> bool | None:
        return bool(self._lines(facts, words)) if facts.text else None

    def _lines(self, facts: Facts, words: str) -> list[str]:
        return lines_with(words, part_in(self.text_of(facts.text)))

    def _new_lines(self, before: Facts, now: Facts, words: str) -> list[str]:
        return (
            [] if before.text == now.text else new_among(self._lines(now, words), self._lines(before, words))
        )


def _limit_in(text: str) -> Figure:
    figures = figures_in(text)
    is_plain = re.fullmatch(r"\W*[A-Z]{0,3}[^\d\s]? ?[\d.,' ]+\S*", text)
    if len(figures) != 1 or not (is_plain or figures[0].written == text) or re.search(r"\d[kKM]$", text):
        raise ValueError(f"{text!r} is not a number. Write it like 30, -0.4, 1299.50, 3 m or 5%.")
    return figures[0]


def _range_of(text: str) -> tuple[float, float]:
    if found := re.fullmatch(rf"{_AMOUNT} ?\.\. ?{_AMOUNT}", text.lower()):
        least = float(found[1]) * _SCALES[found[2]] if found[1] else 0
        most = float(found[3]) * _SCALES[found[4]] if found[3] else float("inf")
        if least <= most and (found[1] or found[3]):
            return least, most
    raise ValueError(f"{text!r} is not a range of sizes. Write it like 1k..2M, ..500 or 10M.. (in bytes).")
