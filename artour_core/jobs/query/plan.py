"""A query as an automaton. An agent's state is a set of its states, and each link that it follows is a move."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from artour_core.jobs.query.patterns import Keyword, Pattern

type States = frozenset[int]
type LinkTest = Literal["L", "G"] | Keyword


@dataclass(frozen=True)
class Move:
    source: int
    test: LinkTest
    target: int


@dataclass(frozen=True)
class Search:
    """An agent that reaches `source` on a page with the keyword has found that page."""

    source: int
    keyword: Keyword


@dataclass(frozen=True)
class Onward:
    """Where an agent that has found the keyword goes on."""

    keyword: Keyword
    target: int
    is_narrow: bool
    """Its first link must hang below a label with the keyword."""


@dataclass
class Plan:
    """State 0 is that of an agent at a start."""

    selected: list[Pattern] = field(default_factory=list)
    starts: list[str] = field(default_factory=list)
    moves: list[Move] = field(default_factory=list)
    searches: list[Search] = field(default_factory=list)
    onwards: list[Onward] = field(default_factory=list)
    skips: dict[int, list[int]] = field(default_factory=lambda: {0: []})
    """For each state, those that are reached from it without following a link."""

    def new_state(self, *skipping_from: int) -> int:
        state = len(self.skips)
        self.skips[state] = []
        for source in skipping_from:
            self.skips[source].append(state)
        return state

    def closure(self, states: Iterable[int]) -> States:
        """With two links left, an agent is also in the state of one with one left, which is thus never run after it."""
        waiting = list(reached := set(states))
        while waiting:
            new = set(self.skips.get(waiting.pop(), ())) - reached
            reached |= new
            waiting += new
        return frozenset(reached)
