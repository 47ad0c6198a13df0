"""Calls that search."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from artour_core.jobs.view.messages import MAX_HITS, MAX_LINKS, Ask, Line
from artour_core.jobs.view.scope import Scope, checked
from artour_core.search.entries import Hit
from artour_core.search.question import MAX_SEARCH_CHARS, question_in
from csi.addresses import web_url
from csi.crew import Crew
from csi.errors import UserError
from csi.interceptor import Csi
from csi.search.remote import SearchState

type Record = dict[str, Any]
type Limit = Annotated[int, Meta(ge=1, le=MAX_HITS)]
type Offset = Annotated[int, Meta(ge=0, le=MAX_LINKS)]

LINKS_AT_ONCE = 50
_TIMEOUT_S = 0.5


def ask_for(text: str, view: str = "", scope: Scope | None = None, limit: int = 10, offset: int = 0) -> Ask:
    try:
        scope = checked(scope) if scope else None
    except ValueError as error:
        raise UserError(f"The scope will not do: {error}.") from None
    text = " ".join(text[:MAX_SEARCH_CHARS].encode(errors="replace").decode().split())
    return Ask(text, view.strip()[:200], scope, None, limit, offset)


class SearchApi:
    def __init__(self, csi: Csi, crew: Crew) -> None:
        self._crew = crew
        self._csi, self._remote = csi, csi.searches

    async def saved(
        self, text: str, limit: Limit = 10, offset: Offset = 0, is_patient: bool = True
    ) -> list[Hit]:
        """Best first. Unless `is_patient`, it does not wait for pages that are still being indexed."""
        await self._csi.index.catch_up(None if is_patient else _TIMEOUT_S)
        keepers = (each for each in self._crew.members.values() if each is not self._csi)
        ships = [each.index for each in keepers if each.db.value("SELECT 1 FROM packages WHERE is_ships")]
        return await self._csi.index.search(question_in(text), limit, offset, ships)

    async def remote(
        self, text: str, view: Line = "", scope: Scope | None = None, limit: Limit = 10, offset: Offset = 0
    ) -> Record:
        """Searches the SSI's views and its peers'. With no link it is queued."""
        return await self.ask(ask_for(text, view, scope, limit, offset))

    async def links(self, url: str, limit: Limit = LINKS_AT_ONCE, offset: Offset = 0) -> Record:
        """A page's links, as a view knows them. The page is not fetched."""
        return await self.ask(Ask(links_of=web_url(url), limit=limit, offset=offset))

    async def ask(self, ask: Ask, may_queue: bool = True) -> Record:
        """Unless it `may_queue`, it is sent only if there is a link."""
        if not ask.links_of and not question_in(ask.text).phrases:
            return self._record(SearchState("done"))
        return self._record(await self._remote.ask(ask, may_queue))

    async def peek(self, ask: Ask) -> Record:
        """What has come of it so far. `is_due` is whether asking now would be of use."""
        remote, outcome = self._remote, self._remote.outcome_of(ask)
        is_useful = remote.has_link or (remote.may_have_views and not outcome.answer.hits)
        is_due = is_useful and not outcome.is_fresh and outcome.state != "queued"
        return self._record(outcome) | {"is_due": is_due, "has_link": remote.has_link}

    def _record(self, outcome: SearchState) -> Record:
        answer = outcome.answer
        hits = [msgspec.structs.asdict(hit) | self._whereabouts(hit.url) for hit in answer.hits]
        facts = {key: getattr(answer, key) for key in ("has_more", "views", "missing")}
        return {"state": outcome.state, "note": outcome.note, "answered_at": outcome.answered_at or None} | {
            "hold": outcome.hold,
            "hits": hits,
            **facts,
        }

    def _whereabouts(self, url: str) -> Record:
        is_on_board = any(saved.status == 200 for saved in self._csi.cache.responses.of_url(url))
        return {"is_on_board": is_on_board, "is_queued": self._csi.store.pending_for(url, "page") is not None}
