"""Decides what one look at a watched resource means, and notes in the watch's state what is to be told.

- Only a notice brings the laptop new text, with one exception. When the passage with a condition's words
  changes, or a figure that is past its limit moves, the text is brought up to date in silence. What it said meanwhile
  is kept as a version, but a figure only if it went further than before.
- `appears` also holds if every look before failed. A figure that is not found stops no other condition, and a watch
  that asks only whether something exists or is accessible needs nothing to read.
- An embed that only comes or goes is no change.
- What happens after the last notice of some actions is judged when they end.
"""

from contextlib import suppress
from dataclasses import replace as replace_in
from email.utils import formatdate

from msgspec.structs import replace

from artour_core.jobs.job import Run
from artour_core.jobs.watch.absence import news_of_absence, part_in
from artour_core.jobs.watch.actions import PendingActions
from artour_core.jobs.watch.conditions import Condition, Facts, Judge
from artour_core.jobs.watch.dates import undated
from artour_core.jobs.watch.links import LASTING_FAILURES
from artour_core.jobs.watch.numerals import has_decimal_comma
from artour_core.jobs.watch.observing import Observer
from artour_core.jobs.watch.passed import Version, ended_by, overtaken, version_of
from artour_core.jobs.watch.reporting import Reporter
from artour_core.jobs.watch.spec import Spec
from artour_core.jobs.watch.state import State

_PARTS_NAMED = 5
_CHANGED = Condition.of("changed").sentence(Facts())


class Judging:
    """Has the observer look once, and then applies the watch's conditions and actions to what it found."""

    def __init__(
        self,
        run: Run[Spec],
        state: State,
        observer: Observer,
        reporter: Reporter,
        now: float,
        *,
        has_new_plan: bool,
    ) -> None:
        self._run, self._spec, self._terms = run, run.spec, run.spec.terms
        self._state, self._observer, self._reporter = state, observer, reporter
        self._now, self._has_new_plan = now, has_new_plan

    async def observe_and_act(self, *, is_wanted_now: bool, is_new_version: bool) -> list[str]:
        """Returns the URLs of the pages that have changed."""
        state, observation = self._state, self._state.observation
        earlier, parts, known = observation.facts, replace(observation.parts), observation.known
        had_text, changed_urls = bool(earlier.text), []
        problem = await self._observer.take(afresh=is_new_version)
        observation.facts = replace(
            observation.facts, acknowledged=self._spec.acknowledged, is_unseen=not observation.facts.text
        )
        self._note_health(problem, is_wanted_now, had_text)
        if not problem:
            self._note_figure()
        if is_new_text := observation.facts.text != earlier.text:
            self._note_absence(earlier)
        is_outdated = is_new_text and self._terms.sends_text and self._follow_warning(earlier)
        self._act(problem, had_text)
        if observation.pending and not observation.pending.told:
            # Its actions may be waiting to see whether it lasts.
            observation.worsened_at = 0
        else:
            state.has_news |= is_outdated
        if is_new_text and state.versions:
            text = self._observer.text_of(observation.facts.text)
            state.versions = ended_by(state.versions, text, int(self._now))
        if known and observation.known and known.name != observation.known.name:
            changed_urls.append(observation.known.url)
        if observation.parts.digest != parts.digest:
            responses = observation.parts.responses.items()
            changed_urls += [
                url for url, each in responses if not each.is_embed and parts.responses.get(url) != each
            ]
        has_moved = observation.facts.moved_to not in ("", earlier.moved_to) or bool(
            observation.parts.moved - parts.moved
        )
        state.has_news |= has_moved or observation.parts.problem != parts.problem
        # On the laptop it costs nothing to say that all is well.
        state.has_news |= self._run.host.laptop is not None
        state.checked_at = int(self._now)
        return list(dict.fromkeys(filter(None, changed_urls)))

    def _note_health(self, problem: str, is_wanted_now: bool, had_text: bool) -> None:
        state, before = self._state, self._state.problem
        if not problem:
            if state.has_told_failure and not had_text:
                state.tell("It can be read now.", self._now, is_change=False)
            state.failures = 0
            state.problem = ""
            state.has_told_failure = False
        elif self._observer.may_be_outage:
            state.problem = problem
        else:
            state.failures = min(state.failures + 1, LASTING_FAILURES)
            is_lasting = state.failures == LASTING_FAILURES
            if is_wanted_now or (is_lasting and not state.has_told_failure):
                state.problem = problem
            if is_lasting and not state.has_told_failure and not self._expects_failure():
                state.tell(f"It keeps failing. {problem}", self._now, is_change=False)
                state.has_told_failure = True
        if failing := self._observer.failing_parts:
            more = [f"So do {len(failing) - _PARTS_NAMED:,} more parts."] * (len(failing) > _PARTS_NAMED)
            state.tell(" ".join(failing[:_PARTS_NAMED] + more), self._now, is_change=False)
        state.has_news |= bool(before) != bool(state.problem)

    @property
    def _judge(self) -> Judge:
        units = frozenset(unit for each in self._terms.conditions for unit in each.units)
        return Judge(self._observer.text_of, units, has_decimal_comma(self._state.observation.language))

    def _note_figure(self) -> None:
        """A figure that cannot be found is told at once, and leaves the watch's other conditions at work."""
        state, problem = self._state, ""
        try:
            for condition in self._terms.conditions:
                if condition.needs_figure:
                    self._judge.figure_in(state.observation.facts.text, condition)
        except ValueError as error:
            problem = str(error)
        if bool(problem) != bool(state.figure_problem):
            state.figure_problem = problem
            state.has_news = True
            if problem:
                state.tell(problem, self._now, is_change=False)

    def _note_absence(self, earlier: Facts) -> None:
        before, text = map(self._observer.text_of, (earlier.text, self._state.observation.facts.text))
        if earlier.text and (news := news_of_absence(before, text)):
            self._state.tell(news, self._now, is_change=part_in(before) != before)

    def _follow_warning(self, earlier: Facts) -> bool:
        """Keeps the worst that a warning said. Returns whether the laptop would now show one that is out of date."""
        state, observation, judge, when = self._state, self._state.observation, self._judge, self._terms.when
        old_lines, lines = judge.passages(when, earlier), judge.passages(when, observation.facts)
        old_limits, limits = judge.limits_met(when, earlier), judge.limits_met(when, observation.facts)
        is_reworded = [*map(undated, old_lines)] != [*map(undated, lines)]
        if not is_reworded and old_limits == limits:
            return old_lines != lines
        if observation.worsened_at:
            said = list(dict.fromkeys([*(written for written, _ in old_limits.values()), *old_lines]))
            state.untold_serial = state.next_serial
            self._keep(overtaken(state.untold_serial, observation.worsened_at, int(self._now), said))
        furthest = {each: max(far, observation.furthest.get(each, 0)) for each, (_, far) in limits.items()}
        is_worse = any(limits[each][1] == furthest[each] for each in limits.keys() & old_limits.keys())
        is_worth_keeping = is_worse or bool(is_reworded and old_lines and lines)
        observation.furthest = furthest
        observation.worsened_at = int(self._now) if is_worth_keeping else 0
        return True

    def _keep(self, version: Version) -> None:
        """The version with the figure furthest past each limit is the last to give way."""
        judge, worst = replace_in(self._judge, text_of=bytes.decode), dict[str, tuple[float, Version]]()
        for each in self._state.versions:
            for limit, (_, far) in judge.limits_met(
                self._terms.when, Facts("\n".join(each.said).encode())
            ).items():
                if far >= worst.get(limit, (0,))[0]:
                    worst[limit] = far, each
        self._reporter.keep_version(version, [each for _, each in worst.values()])

    def _expects_failure(self) -> bool:
        """Whether the failure is itself one of the things that the watch looks out for."""
        facts, names = self._state.observation.facts, {each.name for each in self._terms.conditions}
        return any(getattr(facts, name) is False for name in names & {"exists", "accessible", "readable"})

    def _act(self, problem: str, had_text: bool) -> None:
        state, observation, terms, facts = (
            self._state,
            self._state.observation,
            self._terms,
            self._state.observation.facts,
        )
        if problem and state.failures < LASTING_FAILURES and not (self._expects_failure() or facts.moved_to):
            observation.baseline = replace(observation.baseline, is_unseen=not observation.baseline.text)
            return
        judge = self._judge
        reasons = judge.reasons(
            terms.when, terms.match == "all", observation.baseline, facts, are_new=self._has_new_plan
        )
        if (
            terms.parts == "links"
            and not had_text
            and any(each.verdict for each in observation.troubles.values())
        ):
            reasons.append(_CHANGED)
        if reasons and not observation.pending:
            observation.pending = PendingActions(
                terms.actions, self._in_detail(reasons), observation.baseline
            )
        if not (pending := observation.pending):
            observation.baseline = replace(facts, start=self._start_of_change(judge))
            return
        before = pending.told or pending.before
        if texts := pending.advance(judge, facts, self._now, still_holds=bool(reasons)):
            for text in [*texts[:-1], " ".join([texts[-1], *self._facts_asked_for()])]:
                state.tell(text, self._now, is_change=True)
            if before.text != facts.text and terms.sends_text:
                old, new = map(self._observer.text_of, (before.text, facts.text))
                self._keep(version_of(state.last_serial, int(self._now), old, new))
                observation.worsened_at = 0
        if not pending.steps:
            observation.end_actions(facts)

    def _start_of_change(self, judge: Judge) -> bytes:
        """A change is measured from the last notice, so that a figure cannot creep past its limit."""
        baseline = self._state.observation.baseline
        for condition in (each for each in self._terms.conditions if each.name == "changes by"):
            with suppress(ValueError):
                judge.figure_in(start := baseline.start or baseline.text, condition)
                return start
        return b""

    def _facts_asked_for(self) -> list[str]:
        observation, holds, sentences = self._state.observation, self._terms.holds, []
        if "size" in holds and observation.facts.size is not None:
            sentences.append(f"It has {observation.facts.size:,} bytes.")
        if "modified" in holds:
            if observation.file:
                modified = formatdate(observation.file.modified_ns / 1e9, usegmt=True)
            else:
                modified = observation.known.headers.get("last-modified")[:40] if observation.known else ""
            sentences.append(
                f"It was modified {modified}." if modified else "It does not say when it was modified."
            )
        return sentences

    def _in_detail(self, reasons: list[str]) -> list[str]:
        observation, details = self._state.observation, []
        if self._terms.parts == "links":
            verdicts = [each.verdict.partition(":")[0] for each in observation.troubles.values()]
            details = [f"Broken links: {verdicts.count('Broken')}. Moved links: {verdicts.count('Moved')}."]
        elif observation.baseline.parts != observation.facts.parts:
            changed = observation.parts.changed
            details = [_CHANGED] * (observation.baseline.text not in (b"", observation.facts.text))
            details += [f"{part} has changed." for part in changed[:_PARTS_NAMED]]
            details += [f"{len(changed):,} parts have changed in all."] * (len(changed) > _PARTS_NAMED)
        return [
            each for reason in reasons for each in (details if reason == _CHANGED and details else [reason])
        ]
