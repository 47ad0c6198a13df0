"""One run of a watch: look, judge, act, and tell whoever may be told now. If nothing is new, nothing is posted.

In Macskassy and Shklar's terms, the SSI is the data agent and the CSI the repository agent.

- Only a notice brings the laptop new text, with one exception. When a warning that a condition looks for is
  withdrawn or reworded, or a figure crosses back, the text is brought up to date in silence.
- `appears` also holds if every look before failed. A figure that is not found stops no other condition, and a watch
  that asks only whether something exists or is accessible needs nothing to read.
- An embed that only comes or goes is no change.
- What happens after the last notice of some actions is judged when they end.
- Each version that passed while the laptop was away has up to 20 lines. Past 20 versions, those that differ only in
  their numbers give way first.
"""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from email.utils import formatdate
from functools import partial

from msgspec.structs import replace

from artour_core.browsing.redirects import target_of
from artour_core.http_cache.stored_response import StoredResponse
from artour_core.jobs.host import Host, Offline
from artour_core.jobs.intervals import interval_s
from artour_core.jobs.job import Kind, Run
from artour_core.jobs.watch.actions import PendingActions
from artour_core.jobs.watch.conditions import Condition, Facts, Judge
from artour_core.jobs.watch.figures import has_decimal_comma
from artour_core.jobs.watch.files import allowed_path
from artour_core.jobs.watch.links import LASTING_FAILURES
from artour_core.jobs.watch.observing import Observer
from artour_core.jobs.watch.passed import Version, ended_by, passed, version_of, with_version
from artour_core.jobs.watch.polling import POLLER
from artour_core.jobs.watch.spec import News, Spec
from artour_core.jobs.watch.state import Observation, State
from artour_core.jobs.watch.targets import Letter, allowed_target, send_letter
from artour_core.jobs.watch.timing import until_next_s, until_open_s

type OnPageChanged = Callable[[str], Awaitable[None]]
"""Hears that the page at this URL is no longer as it was."""

_RETRY_S = 900
_OFFLINE_RETRY_S = 60
_PEER_HEAD_START_S = 10
_PARTS_NAMED = 5
_CHANGED = Condition.of("changed").sentence(Facts())


class _Check:
    def __init__(self, run: Run[Spec]) -> None:
        self._run = run
        self._spec = run.spec
        self._terms = run.spec.terms
        self._state = state = run.state(State) or State()
        self._kept, self._now = state.kept_names, time.time()
        self._is_new_version, self._is_asked = state.version != run.version, state.asked != run.spec.asked
        if state.observation.view != (view := self._terms.view):
            state.observation = Observation(view)
            state.sent = {}
            state.versions = []
            state.failures = 0
        self._has_new_plan = self._is_new_version and state.plan != self._terms.plan
        if self._has_new_plan:
            state.plan = self._terms.plan
            state.observation.end_actions(state.observation.baseline)
        if self._is_new_version and self._terms.save and not state.observation.parts.responses:
            state.observation.known = None
        self._observer = Observer(run, state.observation)
        self._changed_urls: list[str] = []

    async def run(self, on_page_changed: OnPageChanged) -> float:
        state, observation, terms, now = self._state, self._state.observation, self._terms, self._now
        had_text, is_wanted_now = bool(observation.facts.text), self._is_asked or not state.version
        state.version, state.asked = self._run.version, self._spec.asked
        up_to_date = state.last_serial, observation.facts.text
        state.sent = {to: state.sent.get(to, up_to_date) for to in terms.outside_targets}
        if is_wanted_now or not until_open_s(terms.poll_hours, terms.zone, now):
            await self._observe_and_act(is_wanted_now, had_text)
        is_first = bool(observation.facts.text) and not had_text
        may_tell = not until_open_s(terms.notify_hours, terms.zone, now)
        if is_first:
            state.sent = {to: (serial, observation.facts.text) for to, (serial, _) in state.sent.items()}
        if may_tell:
            await self._send_outside()
        if is_first or is_wanted_now or (state.has_news and may_tell and "link" in terms.notify):
            await self._post(is_first)
        else:
            await self._commit()
        for url in dict.fromkeys(filter(None, self._changed_urls)):
            await on_page_changed(url)
        return self._delay_s()

    async def _observe_and_act(self, is_wanted_now: bool, had_text: bool) -> None:
        state, observation = self._state, self._state.observation
        earlier, parts, known = observation.facts, replace(observation.parts), observation.known
        problem = await self._observer.take(afresh=self._is_new_version)
        observation.facts = replace(
            observation.facts, acknowledged=self._spec.acknowledged, is_unseen=not observation.facts.text
        )
        self._note_health(problem, is_wanted_now, had_text)
        if not problem:
            self._note_figure()
        self._act(problem, had_text)
        if observation.facts.text != earlier.text:
            self._note_new_text(earlier)
        if known and observation.known and known.name != observation.known.name:
            self._changed_urls.append(observation.known.url)
        if observation.parts.digest != parts.digest:
            responses = observation.parts.responses.items()
            self._changed_urls += [
                url for url, each in responses if not each.is_embed and parts.responses.get(url) != each
            ]
        has_moved = observation.facts.moved_to not in ("", earlier.moved_to) or bool(
            observation.parts.moved - parts.moved
        )
        state.has_news |= has_moved or observation.parts.problem != parts.problem
        # On the laptop it costs nothing to say that all is well.
        state.has_news |= self._run.host.laptop is not None
        state.checked_at = int(self._now)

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
        if any(each.needs_figure for each in self._terms.conditions):
            try:
                self._judge.figure_in(state.observation.facts.text)
            except ValueError as error:
                problem = str(error)
        if bool(problem) != bool(state.figure_problem):
            state.figure_problem = problem
            state.has_news = True
            if problem:
                state.tell(problem, self._now, is_change=False)

    def _note_new_text(self, earlier: Facts) -> None:
        """The laptop must not go on showing a warning that has been withdrawn or reworded."""
        state, facts, when = self._state, self._state.observation.facts, self._terms.when
        if state.versions:
            state.versions = ended_by(state.versions, self._observer.text_of(facts.text), int(self._now))
        if not state.observation.pending and self._terms.sends_text:
            state.has_news |= self._judge.in_force(when, earlier) != self._judge.in_force(when, facts)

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
            self._keep_version(before.text, facts.text)
        if not pending.steps:
            observation.end_actions(facts)

    def _start_of_change(self, judge: Judge) -> bytes:
        """A change is measured from the last notice, so that a figure cannot creep past its limit."""
        baseline = self._state.observation.baseline
        if any(each.name == "changes by" for each in self._terms.conditions):
            with suppress(ValueError):
                judge.figure_in(start := baseline.start or baseline.text)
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

    def _keep_version(self, old: bytes, new: bytes) -> None:
        state, text_of = self._state, self._observer.text_of
        if old != new and self._terms.sends_text:
            self._note_collection()
            had_by_all = min([state.collected_serial, *(serial for serial, _ in state.sent.values())])
            version = version_of(state.last_serial, int(self._now), text_of(old), text_of(new))
            state.versions = with_version(
                [each for each in state.versions if each.serial > had_by_all], version
            )

    def _note_collection(self) -> None:
        if not self._run.has_uncollected():
            self._state.collected_serial = self._state.posted_serial

    def _passed_since(self, serial: int, text: str) -> list[Version]:
        return passed([each for each in self._state.versions if each.serial > serial], text)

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

    async def _send_outside(self) -> None:
        state, new, problems = self._state, self._state.observation.facts.text, []
        for target, (serial, old) in state.sent.items():
            if notices := [each for each in state.notices if each.serial > serial]:
                before, text = self._observer.text_of(old), self._observer.text_of(new)
                letter = Letter.of(self._spec, notices, before, text, self._passed_since(serial, text))
                if problem := await send_letter(self._run.host, target, letter):
                    problems.append(problem)
                else:
                    state.sent[target] = state.last_serial, new
        problem = " ".join(problems)
        state.has_news |= bool(problem) != bool(state.send_problem)
        state.send_problem = problem

    async def _post(self, is_first: bool) -> None:
        state, observation = self._state, self._state.observation
        has_text = observation.facts.text and self._terms.sends_text
        text = self._observer.text_of(observation.facts.text) if has_text else None
        problems = state.problem, state.figure_problem, observation.parts.problem, state.send_problem
        problem = " ".join(filter(None, problems))
        self._note_collection()
        news = News(
            view=observation.view,
            title=observation.title,
            text=text,
            problem=problem,
            moved_to=observation.facts.moved_to,
            is_first=is_first,
            notices=state.notices,
            checked_at=state.checked_at,
            answered=state.asked,
            passed=[] if text is None else self._passed_since(state.collected_serial, text),
        )
        state.posted_serial = state.last_serial
        state.has_news = False
        # Later news takes the place of any that is still waiting, but the first text is needed to compare with.
        await self._commit(self._pages_to_post(), news, "first" if is_first else "news")

    def _pages_to_post(self) -> list[StoredResponse]:
        state, held = self._state, self._spec.held
        responses = state.observation.parts.responses if self._terms.save else {}

        def is_lacking(stored: StoredResponse) -> bool:
            if (target := target_of(stored)) and target not in state.posted:
                return True
            if stored.url in state.posted:
                return state.posted[stored.url] != stored.name
            return stored.url not in held or not stored.name.hex().startswith(held[stored.url])

        lacking = sorted(filter(is_lacking, responses.values()), key=lambda stored: not stored.is_embed)
        state.posted = {url: stored.name for url, stored in responses.items()}
        return lacking

    async def _commit(
        self, pages: list[StoredResponse] | None = None, news: News | None = None, key: str = ""
    ) -> None:
        state, run = self._state, self._run
        if not state.has_news:
            # A quiet check then leaves the state as it was, and costs no write.
            state.checked_at = 0
        # What was stored may have proved unreadable, and have no place in the state.
        may_have_spare = run.has_stored or state.kept_names != self._kept
        keeping = run.keeping_only(state.kept_names) if may_have_spare else []
        await run.commit(*keeping, state=state, pages=pages or (), report=news, key=key)

    def _delay_s(self) -> float:
        state, terms, now, key = self._state, self._terms, time.time(), (self._run.owner, self._run.id)
        every_s, least_s = interval_s(terms.every), interval_s(self._run.host.settings.min_watch_interval)
        every_s = max(every_s, least_s)
        lag_s = min(every_s / 4, _PEER_HEAD_START_S) * POLLER.is_delegated(key)
        delays = [until_next_s(self._spec.url, every_s, now - lag_s)]
        failures = [
            state.failures,
            *(each.failures for each in state.observation.troubles.values() if not each.verdict),
        ]
        if (
            any(0 < count < LASTING_FAILURES for count in failures)
            or state.send_problem
            or self._observer.may_be_outage
        ):
            delays.append(max(_RETRY_S, least_s))
        if (pending := state.observation.pending) and pending.due_at:
            delays.append(pending.due_at - now if pending.due_at > now else least_s)
        delay_s = min(delays)
        if closed_s := until_open_s(terms.poll_hours, terms.zone, now + delay_s):
            POLLER.forget(key)
            delay_s += closed_s
        is_owed = state.has_news or any(serial < state.last_serial for serial, _ in state.sent.values())
        opens_s = until_open_s(terms.notify_hours, terms.zone, now) if is_owed else 0
        return min(delay_s, opens_s or delay_s)


async def _run_watch(on_page_changed: OnPageChanged, run: Run[Spec]) -> float:
    try:
        return await _Check(run).run(on_page_changed)
    except Offline:
        return min(interval_s(run.spec.terms.every), _OFFLINE_RETRY_S)


def _check(spec: Spec, host: Host, owner: int) -> None:
    spec.check()
    least = host.settings.min_watch_interval
    for interval in spec.terms.intervals:
        if interval_s(interval) < interval_s(least):
            raise ValueError(
                f"The server's least interval is {least}, and {interval} is less. "
                "Its operator can change that with --min-watch-interval."
            )
    for target in spec.terms.outside_targets:
        allowed_target(host, target)
    if spec.is_file:
        allowed_path(host, spec.url)


async def _forget(host: Host, owner: int, job_id: bytes) -> None:
    POLLER.forget((owner, job_id))


def kind_for(on_page_changed: OnPageChanged) -> Kind[Spec]:
    return Kind(
        Spec,
        partial(_run_watch, on_page_changed),
        _check,
        # Someone is waiting for most other jobs.
        priority=lambda spec: spec.terms.priority - 11,
        on_rest=_forget,
    )
