"""Asks a device which hosts its block lists let through, for a page that is being rendered."""

import asyncio
from contextlib import suppress
from typing import Protocol

from wire_protocol.conversation import Conversation
from wire_protocol.http import FetchError
from wire_protocol.messages import Hosts, Vetting
from wire_protocol.streams import Priority

_GATHER_S = 0.05
_TIMEOUT_S = 20


class NoteHost(Protocol):
    def __call__(self, host: str, page_site: str, *, is_allowed: bool) -> None: ...


class HostVetting:
    """Hosts that come up together share a question, since each question costs a round trip on the link."""

    def __init__(self, conversation: Conversation, note_host: NoteHost) -> None:
        self._conversation, self._note_host = conversation, note_host
        self._questions: dict[tuple[str, str], asyncio.Task[None]] = {}
        self._gathering: dict[str, tuple[list[str], asyncio.Task[None]]] = {}
        """By the site of the page."""

    async def ask(self, host: str, page_site: str) -> None:
        """The host is still unknown afterwards if no answer came."""
        if (host, page_site) not in self._questions:
            if page_site not in self._gathering:
                self._gathering[page_site] = [], asyncio.create_task(self._put(page_site))
            hosts, self._questions[host, page_site] = self._gathering[page_site]
            hosts.append(host)
        await asyncio.shield(self._questions[host, page_site])

    async def _put(self, page_site: str) -> None:
        await asyncio.sleep(_GATHER_S)
        hosts, _ = self._gathering.pop(page_site)
        with suppress(FetchError):
            stream = self._conversation.open(Vetting(Hosts(hosts, page_site)), Priority.PAGE, page_site)
            try:
                allowed = (await asyncio.wait_for(stream.expect(Hosts), _TIMEOUT_S)).hosts
                stream.end()
                for host in hosts:
                    self._note_host(host, page_site, is_allowed=host in allowed)
            except TimeoutError:
                stream.reset()
        for host in hosts:
            del self._questions[host, page_site]
