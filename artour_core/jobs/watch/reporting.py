"""Tells a watch's news to the laptop, to webhooks and by mail.

Each version that passed while the laptop was away has up to 20 lines. Past 20 versions, those that differ only in their
numbers give way first.
"""

from collections.abc import Callable, Container

from artour_core.browsing.redirects import target_of
from artour_core.http_cache.stored_response import StoredResponse
from artour_core.jobs.job import Run
from artour_core.jobs.watch.passed import Version, passed, with_version
from artour_core.jobs.watch.spec import News, Spec
from artour_core.jobs.watch.state import State
from artour_core.jobs.watch.targets import Letter, send_letter


class Reporter:
    """Sends each recipient the notices that it has not had, and commits the watch's state."""

    def __init__(
        self, run: Run[Spec], state: State, text_of: Callable[[bytes], str], kept_names: set[bytes]
    ) -> None:
        """`kept_names` are those of the bodies that the state held when the run began."""
        self._run, self._spec, self._terms = run, run.spec, run.spec.terms
        self._state, self._text_of, self._kept = state, text_of, kept_names

    def keep_version(self, version: Version, spared: Container[Version]) -> None:
        state = self._state
        self._note_collection()
        had_by_all = min([state.collected_serial, *(serial for serial, _ in state.sent.values())])
        owed = [each for each in state.versions if each.serial > had_by_all]
        state.versions = with_version(owed, version, spared)

    def _note_collection(self) -> None:
        if not self._run.has_uncollected():
            self._state.collected_serial = self._state.posted_serial

    def _passed_since(self, serial: int, text: str) -> list[Version]:
        return passed([each for each in self._state.versions if each.serial > serial], text)

    async def send_outside(self) -> None:
        state, new, problems = self._state, self._state.observation.facts.text, []
        for target, (serial, old) in state.sent.items():
            if notices := [each for each in state.notices if each.serial > serial]:
                before, text = self._text_of(old), self._text_of(new)
                letter = Letter.of(self._spec, notices, before, text, self._passed_since(serial, text))
                if problem := await send_letter(self._run.host, target, letter):
                    problems.append(problem)
                else:
                    state.sent[target] = state.last_serial, new
        problem = " ".join(problems)
        state.has_news |= bool(problem) != bool(state.send_problem)
        state.send_problem = problem

    async def post(self, is_first: bool) -> None:
        state, observation = self._state, self._state.observation
        has_text = observation.facts.text and self._terms.sends_text
        text = self._text_of(observation.facts.text) if has_text else None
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
        state.posted_serial = state.next_serial - 1
        state.has_news = False
        # Later news takes the place of any that is still waiting, but the first text is needed to compare with.
        await self.commit(self._pages_to_post(), news, "first" if is_first else "news")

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

    async def commit(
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
