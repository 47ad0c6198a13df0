"""One run of a watch: look, judge, act, and tell whoever may be told now. If nothing is new, nothing is posted."""

import time

from msgspec.structs import replace

from artour_core.http_cache.stored_response import StoredResponse
from artour_core.jobs.host import Host, Offline
from artour_core.jobs.intervals import interval_s
from artour_core.jobs.job import Kind, Run
from artour_core.jobs.watch.actions import PendingActions
from artour_core.jobs.watch.conditions import Condition, Facts, Judge
from artour_core.jobs.watch.files import allowed_path
from artour_core.jobs.watch.links import LASTING_FAILURES
from artour_core.jobs.watch.observing import Observer
from artour_core.jobs.watch.parts import target_of
from artour_core.jobs.watch.polling import POLLER
from artour_core.jobs.watch.spec import News, Spec
from artour_core.jobs.watch.state import Observation, State
from artour_core.jobs.watch.targets import allowed_target, send_notices
from artour_core.jobs.watch.timing import until_next_s, until_open_s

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
            state.failures = 0
        if self._is_new_version and state.plan != self._terms.plan:
            state.plan = self._terms.plan
            state.observation.end_actions(state.observation.baseline)
        if self._is_new_version and self._terms.save and not state.observation.parts.responses:
            state.observation.known = None
        self._observer = Observer(run, state.observation)

    async def run(self) -> float:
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
        return self._delay_s()

    async def _observe_and_act(self, is_wanted_now: bool, had_text: bool) -> None:
        state, observation = self._state, self._state.observation
        moved_to, parts = observation.facts.moved_to, replace(observation.parts)
        problem = await self._observer.take(afresh=self._is_new_version)
        observation.facts = replace(
            observation.facts, acknowledged=self._spec.acknowledged, is_unseen=not observation.facts.text
        )
        self._note_health(problem, is_wanted_now, had_text)
        self._act(problem, had_text)
        has_moved = observation.facts.moved_to not in ("", moved_to) or bool(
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
        judge = Judge(self._observer.text_of)
        reasons = judge.reasons(terms.when, terms.match == "all", observation.baseline, facts)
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
            observation.baseline = facts
            return
        for text in pending.advance(judge, facts, self._now, still_holds=bool(reasons)):
            state.tell(text, self._now, is_change=True)
        if not pending.steps:
            observation.end_actions(facts)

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
                texts = self._observer.text_of(old), self._observer.text_of(new)
                if problem := await send_notices(self._run.host, target, self._spec.url, notices, *texts):
                    problems.append(problem)
                else:
                    state.sent[target] = state.last_serial, new
        problem = " ".join(problems)
        state.has_news |= bool(problem) != bool(state.send_problem)
        state.send_problem = problem

    async def _post(self, is_first: bool) -> None:
        state, observation = self._state, self._state.observation
        text = self._observer.text_of(observation.facts.text) if observation.facts.text else None
        problem = " ".join(filter(None, (state.problem, observation.parts.problem, state.send_problem)))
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
        )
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


async def _run_watch(run: Run[Spec]) -> float:
    try:
        return await _Check(run).run()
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


KIND = Kind(
    Spec,
    _run_watch,
    _check,
    # Someone is waiting for most other jobs.
    priority=lambda spec: spec.terms.priority - 11,
    on_delete=_forget,
)
