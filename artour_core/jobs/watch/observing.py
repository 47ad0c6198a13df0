"""One look at a watched resource. A look that fails leaves all that was known of its content as it was."""

import asyncio
import logging
import time
from collections.abc import Awaitable
from dataclasses import dataclass, field

from msgspec.structs import replace

from artour_core.http_cache.replies import new_notice
from artour_core.hypertext.hidden import SheetFile, Sheets
from artour_core.hypertext.outages import Reply
from artour_core.hypertext.text import Readable
from artour_core.jobs.host import Offline
from artour_core.jobs.intervals import interval_s
from artour_core.jobs.job import Run
from artour_core.jobs.watch.doubts import why_not_the_page
from artour_core.jobs.watch.files import observe_file
from artour_core.jobs.watch.filter import Unreadable
from artour_core.jobs.watch.links import check_links
from artour_core.jobs.watch.parts import observe_parts
from artour_core.jobs.watch.polling import POLLER, Answer, Standing
from artour_core.jobs.watch.reading import TooSlow, read
from artour_core.jobs.watch.sheets import sheets_of
from artour_core.jobs.watch.spec import Spec
from artour_core.jobs.watch.state import Observation
from artour_core.jobs.way import Document
from artour_core.storage.database import StoreError
from wire_protocol.http import FetchError, Headers, Request
from wire_protocol.messages import name_of

log = logging.getLogger(__name__)

_BACKOFF_S = 3600


@dataclass
class Observer:
    """Reads a watched page or file, and updates the watch's Observation with what it finds."""

    run: Run[Spec]
    observation: Observation
    may_be_outage: bool = False
    """The laptop itself may have no network."""
    is_there: bool = False
    failing_parts: list[str] = field(default_factory=list)

    async def take(self, *, afresh: bool) -> str:
        """Brings the observation up to date. Returns the problem, if there was one."""
        if afresh:
            self.observation.backoff_until = 0
        if self._has_lost_text():
            self.observation.known = None
        spec = self.run.spec
        problem = await _problem_of(self._at_file() if spec.is_file else self._at_page(afresh))
        if problem and self.is_there and not spec.needs_content:
            return ""
        # A package is more than its first page.
        if spec.terms.parts == "embeds" and not self.may_be_outage and (spec.pages or not problem):
            problem = await _problem_of(self._at_parts()) or problem
        return problem

    def text_of(self, name: bytes) -> str:
        return ((name and self.run.host.bodies.find(name)) or b"").decode()

    def _has_lost_text(self) -> bool:
        """Then the resource must be read again, though it has not changed."""
        text, links = self.observation.facts.text, self.observation.links
        return bool((text and not self.run.host.bodies.has(text)) or (links and not self.text_of(links)))

    async def _at_file(self) -> str:
        spec, observation = self.run.spec, self.observation
        reading = await asyncio.to_thread(
            observe_file, self.run.host, spec.url, spec.terms.recursive, observation.file
        )
        found, self.is_there = reading.facts, bool(reading.facts.exists)
        observation.facts = replace(
            found, text=observation.facts.text, modified=found.modified or observation.facts.modified
        )
        if reading.problem:
            return reading.problem
        observation.file, name = reading.identity, name_of(reading.body)
        if not observation.known or observation.known.name != name:
            text = await self._read(reading.body, reading.content_type, spec.url, {})
            observation.facts, observation.known = (
                replace(observation.facts, text=await self._store(text)),
                Answer(name=name),
            )
        return ""

    async def _at_page(self, afresh: bool) -> str:
        run, observation, terms = self.run, self.observation, self.run.spec.terms
        standing = Standing(run.spec.url, interval_s(terms.every), observation.known)
        answer = await POLLER.ask(run.host, (run.owner, run.id), standing, afresh=afresh)
        self.may_be_outage = answer.may_be_outage and run.host.laptop is not None
        if self.may_be_outage:
            return answer.problem
        self.is_there = 0 < answer.status < 300
        exists = False if answer.status in (404, 410) else self.is_there or observation.facts.exists
        is_accessible = observation.facts.accessible if answer.status == 429 else self.is_there
        observation.facts = facts = replace(observation.facts, exists=exists, accessible=is_accessible)
        if answer.problem:
            return answer.problem
        if answer.body is not None:
            content_type, sheets = answer.headers.get("content-type"), dict[str, SheetFile]()
            reply = Reply(answer.url, content_type, answer.body)
            before = Readable(observation.title, self.text_of(facts.text))
            if problem := await asyncio.to_thread(why_not_the_page, run.spec, before, reply):
                return problem
            if terms.parts != "links":
                sheets, observation.sheets = await sheets_of(
                    run, answer.body, answer.headers, answer.url, observation.sheets
                )
            text = await self._read(answer.body, content_type, answer.url, sheets)
            name = await self._store(text)
            if terms.parts == "links":
                observation.links, name = name, facts.text
            if terms.save and terms.parts != "embeds":
                await self._keep_copy(answer, answer.body)
            facts = replace(facts, text=name, size=len(answer.body))
        if terms.parts == "links":
            links = self.text_of(observation.links).splitlines()
            text = await check_links(run.host, run.spec.url, links, observation.troubles)
            facts = replace(facts, text=await self._store(text))
        modified = answer.headers.get("last-modified") or answer.name.hex()
        observation.facts = replace(facts, modified=modified, moved_to=answer.moved_to)
        observation.known = answer.in_brief
        return ""

    async def _keep_copy(self, answer: Answer, body: bytes) -> None:
        """With the redirect, for an address such as /latest that leads to another page each day."""
        documents = [Document(Request("GET", answer.url), 200, answer.headers, body)]
        if answer.url != (start := answer.moved_to or self.run.spec.url):
            documents.append(Document(Request("GET", start), 302, Headers([("Location", answer.url)]), b""))
        parts, stored = self.observation.parts, [await self.run.store(each) for each in documents]
        good = next((each for each in parts.responses.values() if each.status == 200), None)
        if not good or not await new_notice(self.run.host.bodies, good, stored[0]):
            parts.responses = {each.url: each for each in stored}

    async def _at_parts(self) -> str:
        self.failing_parts = await observe_parts(self.run, self.observation.parts, self._read_part)
        self.observation.facts = replace(self.observation.facts, parts=self.observation.parts.digest)
        return ""

    async def _read(self, body: bytes, content_type: str, url: str, sheets: Sheets) -> str:
        found = await self._read_part(body, content_type, url, sheets)
        self.observation.title, self.observation.language = found.title, found.language
        return found.text

    async def _read_part(
        self, body: bytes, content_type: str, url: str, sheets: Sheets | None = None
    ) -> Readable:
        observation = self.observation
        if 0 < observation.backoff_until - time.time() <= _BACKOFF_S:
            raise TooSlow
        try:
            return await read(body, content_type, url, self.run.spec.terms.filter, sheets)
        except TooSlow:
            observation.backoff_until = time.time() + _BACKOFF_S
            raise

    async def _store(self, text: str) -> bytes:
        document = Document(Request("GET", "http://watch.invalid/"), 200, Headers(), text.encode())
        return (await self.run.store(document)).name


async def _problem_of(looking: Awaitable[str]) -> str:
    try:
        return await looking
    except (Unreadable, FetchError) as error:
        return str(error)
    except (Offline, StoreError):
        raise
    except Exception:
        # The next look may go well, so this must not end the watch.
        log.exception("A watch's look failed")
        return "artour failed on this. The server's log has the details."
