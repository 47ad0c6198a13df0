"""Composite actions. They are data, and so is how far they have got, which therefore outlives a restart."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta, Struct, field, structs

from artour_core.jobs.intervals import interval_s
from artour_core.jobs.watch.conditions import Facts, Judge

Conditions = Annotated[list[Annotated[str, Meta(max_length=500)]], Meta(max_length=20)]


class _Action(Struct, tag_field="do", omit_defaults=True, forbid_unknown_fields=True):
    pass


class Notify(_Action, tag="notify"):
    text: Annotated[str, Meta(max_length=500)] = ""
    """The notice's text. If it is empty, the notice gives the reasons that began the actions."""


class If(_Action, tag="if"):
    when: Conditions
    then: "list[Action]" = []
    otherwise: "list[Action]" = field(default=[], name="else")


class Wait(_Action, tag="wait"):
    """Wait-for-event."""

    event: Conditions
    within: str
    then: "list[Action]" = []
    otherwise: "list[Action]" = field(default=[], name="else")


class Recheck(_Action, tag="recheck"):
    """Delay-and-recheck: what follows is done only if the conditions hold after the delay."""

    after: str
    when: Conditions = []
    """If this is empty, the watch's own conditions are used."""


class Repeat(_Action, tag="repeat"):
    every: str
    actions: "list[Action]"
    times: Annotated[int, Meta(ge=1, le=1000)] = 10
    condition: Conditions = field(default=[], name="while")


Action = Notify | If | Wait | Recheck | Repeat


class PendingActions(Struct, omit_defaults=True):
    """Actions that have begun."""

    steps: list[Action]
    reasons: list[str]
    before: Facts
    """The look ahead of the one that began them."""
    due_at: float | None = None
    """Set while the first step is waiting."""
    mark: Facts | None = None
    """The look at which it began to."""
    told: Facts | None = None
    """The look at the latest notice."""

    def advance(self, judge: Judge, facts: Facts, now: float, still_holds: bool) -> list[str]:
        """Does all that is due, and gives what to tell. `still_holds` is about the watch's own conditions."""
        notices: list[str] = []
        while self.steps:
            step, rest = self.steps[0], self.steps[1:]
            match step:
                case Notify():
                    notices += [step.text] if step.text else self.reasons
                    self.told = facts
                case If():
                    holds = judge.all_hold(step.when, self.before, facts)
                    rest = (step.then if holds else step.otherwise) + rest
                case Wait():
                    is_over = self._has_waited(step.within, facts, now)
                    has_come = judge.all_hold(step.event, self.mark or facts, facts)
                    if not (is_over or has_come):
                        break
                    rest = (step.then if has_come else step.otherwise) + rest
                case Recheck():
                    if not self._has_waited(step.after, facts, now):
                        break
                    if not (judge.all_hold(step.when, self.before, facts) if step.when else still_holds):
                        rest = []
                case Repeat() if judge.all_hold(step.condition, self.before, facts):
                    pause = Recheck(step.every, ["always"])
                    again: list[Action] = [pause, structs.replace(step, times=step.times - 1)]
                    rest = step.actions + again * (step.times > 1) + rest
            self.steps = rest
            self.due_at = None
            self.mark = None
        return notices

    def _has_waited(self, period: str, facts: Facts, now: float) -> bool:
        latest = now + interval_s(period)
        if self.due_at is None:
            self.due_at, self.mark = latest, facts
        # It may have been set by a clock that ran ahead.
        self.due_at = min(self.due_at, latest)
        return now >= self.due_at


def terms_in(actions: list[Action]) -> Iterator[tuple[list[str], str]]:
    """The conditions and the period, if any, of each action at any depth."""
    for action in actions:
        match action:
            case Notify():
                yield [], ""
            case If():
                yield action.when, ""
                yield from terms_in(action.then + action.otherwise)
            case Wait():
                yield action.event, action.within or "?"
                yield from terms_in(action.then + action.otherwise)
            case Recheck():
                yield action.when, action.after or "?"
            case Repeat():
                yield action.condition, action.every or "?"
                yield from terms_in(action.actions)
