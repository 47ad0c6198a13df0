"""The broker: one ranking from the views that cover a search's scope, wherever they are."""

import asyncio
import time
import zlib
from collections import defaultdict
from collections.abc import Iterable

import msgspec
from cachetools import LRUCache

from artour_core.jobs.view.choosing import Choice, choose, known_to
from artour_core.jobs.view.consulting import SNIPPET_CHARS, consult
from artour_core.jobs.view.messages import (
    Answer,
    Ask,
    Consultation,
    Describe,
    Find,
    Found,
    ListLinks,
    Offer,
    Part,
    Reply,
)
from artour_core.jobs.view.scope import Scope, checked, region_of
from artour_core.jobs.view.views import Views
from artour_core.search.question import Question, question_in
from artour_core.search.ranking import ranked
from artour_core.search.snippets import shortened
from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError

_KEPT_CHOICES = 1000
_VIEWS_NAMED = 12
_DEFLATED_BYTES_PER_HIT = 108
"""Ten hits then fit in one packet, and their exchange in 1.5 kB."""
_MIN_SNIPPET_CHARS = 40


class Broker:
    """Answers a search by choosing the views that cover its scope, asking them and merging their hits."""

    def __init__(self, views: Views) -> None:
        self._views = views
        self._choices: LRUCache[tuple[int, Scope, str], Choice] = LRUCache(_KEPT_CHOICES)

    async def answer(self, device_id: int, ask: Ask) -> Answer:
        """Raises FetchError for a scope that will not do. A server that fails only adds to `missing`."""
        question = question_in(ask.text)
        filters = Scope(**msgspec.structs.asdict(question.filters))
        try:
            scope = Scope(all=(checked(ask.scope or Scope()), filters))
            choice = await self._choice_for(device_id, scope, ask.view)
        except ValueError as error:
            raise FetchError(FailureKind.HTTP_REQUEST_DENIED, f"The scope will not do: {error}.") from None
        answer = Answer(
            [], False, [], [*choice.missing], bool(choice.known or choice.chosen or choice.missing)
        )
        if not choice.chosen:
            answer.missing.append(_why_none(ask, choice))
        elif ask.links_of:
            await self._list_links(answer, ask, ask.links_of, choice)
        elif question.phrases:
            await self._search(answer, ask, question, choice)
        answer.views = answer.views[:_VIEWS_NAMED]
        answer.missing = list(dict.fromkeys(answer.missing))[:10]
        return answer

    async def _choice_for(self, device_id: int, scope: Scope, label: str) -> Choice:
        """A choice is kept for a device's next searches in that scope, until the scope base changes."""
        key = device_id, scope, label
        choice = self._choices.get(key)
        if not choice or choice.until < time.monotonic() or choice.known != known_to(self._views):
            choice = self._choices[key] = await choose(self._views, scope, label)
        return choice

    async def _consult_all(
        self, answer: Answer, offers: Iterable[Offer], work: Find | ListLinks
    ) -> list[Reply]:
        async def one(offer: Offer) -> Reply | str:
            try:
                return await consult(self._views, Consultation(offer.route, offer.id, work))
            except FetchError as error:
                return str(error)

        offers, replies, left_out = list(offers), [], defaultdict(list)
        for offer, reply in zip(offers, await asyncio.gather(*map(one, offers)), strict=True):
            if isinstance(reply, str):
                left_out[reply].append(offer.label)
                continue
            replies.append(reply)
            answer.views.append(offer.label)
            answer.missing += reply.missing
            if not offer.is_whole and offer.state != "ready":
                state = "could not be indexed" if offer.state == "failed" else "is not fully indexed yet"
                answer.missing.append(f"The view {offer.label} {state}.")
        for cause, labels in left_out.items():
            names = ", ".join(labels[:_VIEWS_NAMED]) + "…" * (len(labels) > _VIEWS_NAMED)
            subject = f"The views {names} were" if labels[1:] else f"The view {names} was"
            answer.missing.append(f"{subject} not searched. {cause}")
        return replies

    async def _search(self, answer: Answer, ask: Ask, question: Question, choice: Choice) -> None:
        stop = ask.offset + ask.limit
        find = Find(question, stop + 1, choice.scope.all[0] if ask.scope else None)
        replies = await self._consult_all(answer, choice.chosen, find)
        if len(replies) < len(choice.chosen) or any(reply.missing for reply in replies):
            replies += await self._consult_all(answer, choice.spares, find)
        parts = _each_once(part for reply in replies for part in reply.parts)
        best = ranked([part.findings for part in parts])
        hits = {candidate.url: Found(candidate.url) for _, candidate in best[ask.offset : stop]}
        urls_at = defaultdict(list)
        for at, candidate in best[ask.offset : stop]:
            urls_at[at].append(candidate.url)

        async def describe(part: Part, urls: list[str]) -> None:
            try:
                reply = await consult(
                    self._views, Consultation(part.route, part.view, Describe(question, urls))
                )
                hits.update((hit.url, hit) for hit in reply.hits or () if hit.url in urls)
            except FetchError as error:
                answer.missing.append(f"Some hits have no title. {error}")

        await asyncio.gather(*(describe(parts[at], urls) for at, urls in urls_at.items()))
        answer.hits, answer.has_more = _fitted(list(hits.values())), len(best) > stop
        # With no hits, the cause may be a reference page that no view has read.
        for url in [] if best else region_of(choice.scope).references[:3]:
            found = Answer([], False, [], [])
            await self._list_links(found, Ask(), url, choice)
            answer.missing += found.missing

    async def _list_links(self, answer: Answer, ask: Ask, url: str, choice: Choice) -> None:
        offers = [each for each in choice.chosen + choice.spares if region_of(each.scope).may_have(url)]
        replies = await self._consult_all(answer, offers, ListLinks(url))
        lists = [reply.hits for reply in replies if reply.hits is not None]
        if not lists:
            return answer.missing.append(f"No view has read {url[:200]}, so its links are not known.")
        # One view's list is the whole list, whatever became of the others.
        answer.missing = []
        titles = {hit.url: hit.title for hits in lists for hit in hits if hit.title}
        stop = ask.offset + ask.limit
        answer.hits = [Found(hit.url, titles.get(hit.url, "")) for hit in lists[0][ask.offset : stop]]
        answer.has_more = len(lists[0]) > stop


def _why_none(ask: Ask, choice: Choice) -> str:
    if not choice.known:
        return "The server has no views to search. Its operator can add one with `artour view add`."
    if ask.view and not any(ask.view in (offer.name, offer.label) for offer in choice.known):
        return f"The server knows no view named {ask.view!r}."
    return "No view that the server knows of has pages in that scope."


def _each_once(parts: Iterable[Part]) -> list[Part]:
    """An index that was reached in two ways counts once."""
    once: dict[str, Part] = {}
    for part in parts:
        if (first := once.setdefault(part.view, part)) is not part:
            first.findings.candidates += part.findings.candidates
    return list(once.values())


def _fitted(hits: list[Found]) -> list[Found]:
    """Shortens the snippets until the answer is small enough."""
    budget = max(len(hits), 10) * _DEFLATED_BYTES_PER_HIT
    for size in range(SNIPPET_CHARS, _MIN_SNIPPET_CHARS - 1, -10):
        fitted = [Found(hit.url, hit.title, shortened(hit.snippet, size)) for hit in hits]
        if len(zlib.compress(msgspec.json.encode(fitted))) <= budget:
            break
    return fitted
