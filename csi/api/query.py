"""Calls about shipped queries."""

from typing import Any

import msgspec

from artour_core.jobs.limits import check_limit
from artour_core.jobs.query.language import MAX_REPEATS, simple_query, terms_in
from artour_core.jobs.query.messages import Answer, Limits, Spec
from csi.addresses import web_url
from csi.api.undoable import undoable
from csi.errors import UserError
from csi.interceptor import Csi
from csi.jobs.records import JobRecord
from wire_protocol.http import host_of

type Record = dict[str, Any]

_NAME_CHARS = 100


class QueryApi:
    def __init__(self, csi: Csi) -> None:
        self._csi = csi

    async def run(self, text: str, saved: bool = False, limits: dict[str, Any] | None = None) -> Record:
        """Checks a query and queues it. With `saved` it reads only the pages on this laptop."""
        name, spec, is_local = self._checked(text, saved, limits)
        return self._record(
            await self._csi.jobs.add("query", name, spec, page="/queries/{}", is_local=is_local)
        )

    async def edit(self, id: int, text: str | None = None, saved: bool | None = None) -> Record:
        """Changes what is given, and runs it again. Its earlier answer goes."""
        job = self._csi.jobs.get("query", id)
        old = job.spec_as(Spec)
        name, spec, is_local = self._checked(
            old.text if text is None else text,
            old.from_saved if saved is None else saved,
            msgspec.to_builtins(old.bounds),
        )
        forgetting = self._csi.jobs.receivers[job.kind].deleting(job)
        return self._record(
            await self._csi.jobs.replace(job, name, spec, *forgetting, is_local=is_local, is_standing=False)
        )

    def _checked(self, text: str, saved: bool, limits: dict[str, Any] | None) -> tuple[str, Spec, bool]:
        """Its name, its spec, and whether it runs on this laptop even when a server is paired."""
        try:
            for key, value in (limits or {}).items():
                check_limit(Limits, key, value)
            spec = Spec(text, msgspec.convert(limits or {}, Limits, strict=False), saved)
            plan = spec.plan()
        except ValueError as error:
            raise UserError(f"The query was not sent: {str(error).removesuffix('.')}.") from None
        links, words = self._csi.links, ", ".join(pattern.text for pattern in plan.selected)
        is_direct = all(links.to(url) is not links.main for url in plan.starts)
        name = f"Find {words[:_NAME_CHARS]} from {host_of(plan.starts[0])}"
        return name, spec, saved or is_direct

    async def write(self, words: str, url: str, links: int = 2, any_host: bool = False) -> str:
        """The query for the pages with all of `words` within `links` links of `url`."""
        if not terms_in(words):
            raise UserError("Give the words to find.")
        if not 0 <= links <= MAX_REPEATS:
            raise UserError(f"A query can go from 0 to {MAX_REPEATS} links away, not {links}.")
        return simple_query(words, web_url(url), links, leaves_host=any_host)

    async def all(self) -> list[Record]:
        """Every query, without its answer."""
        return [self._record(job) for job in self._csi.jobs.of_kind("query")]

    async def show(self, id: int) -> Record:
        """A query, with its answer if that has come."""
        job = self._csi.jobs.get("query", id)
        stored = self._csi.db.value("SELECT answer FROM query_answers WHERE number = ?", id)
        answer = msgspec.json.decode(stored, type=Answer) if stored else None
        return self._record(job) | {"answer": answer and _spelled_out(answer)}

    async def wait(self, id: int) -> Record:
        """Like `show`, once the query has ended or cannot go on for want of a link."""
        async for _ in self._csi.jobs.follow("query", id):
            pass
        return await self.show(id)

    @undoable
    async def delete(self, id: int) -> None:
        """Cancels a query, or deletes its answer."""
        await self._csi.jobs.delete(self._csi.jobs.get("query", id))

    def _record(self, job: JobRecord) -> Record:
        spec = job.spec_as(Spec)
        return self._csi.jobs.facts_of(job) | {"text": spec.text, "saved": spec.from_saved}


def _spelled_out(answer: Answer) -> Record:
    """With the names and defaults that the link is spared."""
    as_dict = msgspec.structs.asdict
    pages = [as_dict(page) | {"hits": [as_dict(hit) for hit in page.hits]} for page in answer.pages]
    return as_dict(answer) | {"pages": pages}
