"""Searches of the SSI's views. With a link one takes a round trip. With none it can become a job."""

import asyncio
import time
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec
from cachetools import LRUCache

from artour_core.jobs.view.messages import SEARCH_CALL, Answer, Ask
from artour_core.runtime.tasks import Tasks
from artour_core.storage.database import Database
from csi.errors import UserError
from csi.events import Events
from csi.jobs.jobs import Jobs
from csi.jobs.records import JobRecord
from csi.link.link import Link, LinkDown
from csi.link.links import Links
from wire_protocol.http import FetchError, read_body
from wire_protocol.messages import Call
from wire_protocol.streams import Priority, StreamLost
from wire_protocol.transfer import BodyWriter, receive_body

_FRESH_S = 600
_PARTIAL_FRESH_S = 10
_KEPT_ANSWERS = 100
_MAX_ANSWER_BYTES = 8 * 1024**2
_NAME_CHARS = 100


@dataclass
class SearchState:
    state: Literal["new", "queued", "done", "failed"]
    answer: Answer = field(default_factory=lambda: Answer([], False, [], []))
    note: str = ""
    answered_at: float = 0
    hold: dict[str, Any] | None = None

    @property
    def is_fresh(self) -> bool:
        fresh_s = _PARTIAL_FRESH_S if self.answer.missing else _FRESH_S
        return self.state == "done" and time.time() - self.answered_at < fresh_s


class RemoteSearches:
    """Asks the SSI, and remembers the latest answers."""

    def __init__(self, db: Database, jobs: Jobs, links: Links, events: Events, tasks: Tasks) -> None:
        self._db, self._jobs, self._links = db, jobs, links
        self._events, self._tasks = events, tasks
        self._outcomes: LRUCache[Ask, SearchState] = LRUCache(_KEPT_ANSWERS)
        self._asking: dict[Ask, asyncio.Task[None]] = {}

    @property
    def has_link(self) -> bool:
        return self._jobs.can_use(self._links.main, is_local=False)

    @property
    def may_have_views(self) -> bool:
        """False if the SSI had none when it last answered."""
        return self._db.state("has_views", bool, True)

    def outcome_of(self, ask: Ask) -> SearchState:
        """What is known, with nothing sent."""
        live = self._outcomes.get(ask, SearchState("new"))
        if not (job := self._job_for(ask)):
            return live
        for answer, at in self._db.rows(
            "SELECT answer, answered_at FROM search_answers WHERE number = ?", job.number
        ):
            return live if live.answered_at > at else SearchState("done", _decoded(answer), answered_at=at)
        if live.answered_at:
            return live
        return SearchState(
            "failed" if job.state == "failed" else "queued", note=job.note, hold=self._jobs.hold_on(job)
        )

    async def ask(self, ask: Ask, may_queue: bool = True) -> SearchState:
        """It goes on if the caller leaves, and two callers share one exchange."""
        if not self._links.remote:
            raise UserError(
                "No server is paired, so only saved pages can be searched. `artour pair` pairs one."
            )
        if ask not in self._asking:
            self._asking[ask] = self._tasks.start(self._ask(ask, may_queue), quiet=True)
        await asyncio.shield(self._asking[ask])
        return self.outcome_of(ask)

    async def _ask(self, ask: Ask, may_queue: bool) -> None:
        try:
            if not self.has_link:
                return await self._queue(ask) if may_queue else None
            answer = await _exchange(self._links.main, ask)
            self._outcomes[ask] = SearchState("done", answer, answered_at=time.time())
            if answer.has_views != self.may_have_views:
                await self._db.set_state("has_views", answer.has_views)
        except (LinkDown, StreamLost):
            if may_queue:
                await self._queue(ask)
        except FetchError as error:
            self._outcomes[ask] = SearchState("failed", note=str(error), answered_at=time.time())
        finally:
            del self._asking[ask]
            self._events.publish("search")

    async def _queue(self, ask: Ask) -> None:
        known = self.outcome_of(ask)
        if known.state == "queued" or (known.state == "done" and (known.answer.hits or known.is_fresh)):
            return
        self._outcomes.pop(ask, None)
        name = f"Links of {ask.links_of}" if ask.links_of else f"Search for {ask.text}"
        await self._jobs.add("search", name[:_NAME_CHARS], ask, page="/search/queued/{}")

    def _job_for(self, ask: Ask) -> JobRecord | None:
        condition = "kind = 'search' AND spec = ? AND NOT is_deleted ORDER BY number DESC LIMIT 1"
        return next(iter(self._jobs.where(condition, msgspec.json.encode(ask))), None)


async def _exchange(link: Link, ask: Ask) -> Answer:
    async with link.outage_timeout(0):
        stream = (await link.ready()).open(Call(SEARCH_CALL), Priority.PAGE, hurry=False)
        try:
            await BodyWriter(stream).write(msgspec.json.encode(ask), last=True)
            stream.end(hurry=True)
            data = await read_body(receive_body(stream, None), _MAX_ANSWER_BYTES)
            await stream.wait_for_peer_end()
        finally:
            stream.reset()
    return _decoded(data or b"")


def _decoded(data: bytes) -> Answer:
    try:
        return msgspec.json.decode(data, type=Answer)
    except msgspec.DecodeError as error:
        return Answer([], False, [], [f"The server's answer cannot be read: {error}."])
