"""One run of a watch: look, judge, act, and tell whoever may be told now. If nothing is new, nothing is posted.

In Macskassy and Shklar's terms, the SSI is the data agent and the CSI the repository agent.
"""

import time
from collections.abc import Awaitable, Callable
from functools import partial

from artour_core.jobs.host import Host, Offline
from artour_core.jobs.intervals import interval_s
from artour_core.jobs.job import Kind, Run
from artour_core.jobs.watch.absence import elsewhere_in
from artour_core.jobs.watch.files import allowed_path
from artour_core.jobs.watch.judging import Judging
from artour_core.jobs.watch.links import LASTING_FAILURES
from artour_core.jobs.watch.observing import Observer
from artour_core.jobs.watch.polling import POLLER
from artour_core.jobs.watch.reporting import Reporter
from artour_core.jobs.watch.spec import Spec
from artour_core.jobs.watch.state import Observation, State
from artour_core.jobs.watch.targets import allowed_target
from artour_core.jobs.watch.timing import until_next_s, until_open_s

type OnPageChanged = Callable[[str], Awaitable[None]]
"""Hears that the page at this URL is no longer as it was."""

_RETRY_S = 900
_OFFLINE_RETRY_S = 60
_PEER_HEAD_START_S = 10


class _Check:
    """One run of a watch, from loading its state to choosing when it runs next."""

    def __init__(self, run: Run[Spec]) -> None:
        self._run = run
        self._spec = run.spec
        self._terms = run.spec.terms
        self._state = state = run.state(State) or State()
        kept_names, self._now = state.kept_names, time.time()
        self._is_new_version, self._is_asked = state.version != run.version, state.asked != run.spec.asked
        if state.observation.view != (view := self._terms.view):
            state.observation = Observation(view)
            state.sent = {}
            state.versions = []
            state.failures = 0
        has_new_plan = self._is_new_version and state.plan != self._terms.plan
        if has_new_plan:
            state.plan = self._terms.plan
            state.observation.end_actions(state.observation.baseline)
        if self._is_new_version and self._terms.save and not state.observation.parts.responses:
            state.observation.known = None
        self._observer = Observer(run, state.observation)
        if has_new_plan and elsewhere_in(self._observer.text_of(state.observation.facts.text)) is not None:
            # What is kept of a page that lacks the watched part depends on the conditions.
            state.observation.known = None
        self._reporter = Reporter(run, state, self._observer.text_of, kept_names)
        self._judging = Judging(
            run, state, self._observer, self._reporter, self._now, has_new_plan=has_new_plan
        )

    async def run(self, on_page_changed: OnPageChanged) -> float:
        state, observation, terms, now = self._state, self._state.observation, self._terms, self._now
        had_text, is_wanted_now = bool(observation.facts.text), self._is_asked or not state.version
        state.version, state.asked = self._run.version, self._spec.asked
        up_to_date = state.last_serial, observation.facts.text
        state.sent = {to: state.sent.get(to, up_to_date) for to in terms.outside_targets}
        changed_urls = []
        if is_wanted_now or not until_open_s(terms.poll_hours, terms.zone, now):
            changed_urls = await self._judging.observe_and_act(
                is_wanted_now=is_wanted_now, is_new_version=self._is_new_version
            )
        is_first = bool(observation.facts.text) and not had_text
        may_tell = not until_open_s(terms.notify_hours, terms.zone, now)
        if is_first:
            state.sent = {to: (serial, observation.facts.text) for to, (serial, _) in state.sent.items()}
        if may_tell:
            await self._reporter.send_outside()
        if is_first or is_wanted_now or (state.has_news and may_tell and "link" in terms.notify):
            await self._reporter.post(is_first)
        else:
            await self._reporter.commit()
        for url in changed_urls:
            await on_page_changed(url)
        return self._delay_s()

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
