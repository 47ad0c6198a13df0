"""Which hosts a device's block lists and its profile let through."""

import asyncio
from contextlib import suppress

from cachetools import LRUCache

from artour_core.browsing.sites import site_of_host
from wire_protocol.conversation import Conversation
from wire_protocol.greetings import PAGES
from wire_protocol.http import FetchError
from wire_protocol.messages import Hosts, Vetting
from wire_protocol.streams import Priority

_GATHER_S = 0.05
_TIMEOUT_S = 20
_MAX_HOSTS = 10_000


class HostVetting:
    """Remembers what a device has said of each host in one conversation, and asks it about the others."""

    def __init__(self, conversation: Conversation, connected: asyncio.Event) -> None:
        self._conversation, self._connected = conversation, connected
        self.has_block_list = False
        self._hosts: LRUCache[tuple[str, bool], bool] = LRUCache(_MAX_HOSTS)
        """Whether a host is let through, as a third party or not."""
        self._questions: dict[tuple[str, str], asyncio.Task[None]] = {}
        self._gathering: dict[str, tuple[list[str], asyncio.Task[None]]] = {}
        """The questions that have not been sent yet, by the site of the page."""

    def allows(self, host: str, page_site: str) -> bool | None:
        """None if that is not known."""
        return self._hosts.get(_use_of(host, page_site)) if self.has_block_list else True

    def note(self, host: str, page_site: str, *, is_allowed: bool) -> None:
        self._hosts[_use_of(host, page_site)] = is_allowed

    def note_block_list(self, has_one: bool) -> None:
        if has_one != self.has_block_list:
            self._hosts.clear()
        self.has_block_list = has_one

    async def vet(self, host: str, page_site: str) -> bool | None:
        """As `allows`, but asks the device first if that is needed and it can be asked."""
        if self._conversation.pace.is_local:
            # Inside a laptop a question is free, and it is the fetch that costs.
            await self._ask(host, page_site)
            return self._hosts.get(_use_of(host, page_site))
        can_ask = self._connected.is_set() and PAGES in self._conversation.pace.features
        if can_ask and self.allows(host, page_site) is None:
            await self._ask(host, page_site)
        return self.allows(host, page_site)

    async def _ask(self, host: str, page_site: str) -> None:
        """Hosts that come up together share a question, since each question costs a round trip on the link."""
        if (host, page_site) not in self._questions:
            if page_site not in self._gathering:
                self._gathering[page_site] = [], asyncio.create_task(self._put(page_site))
            hosts, self._questions[host, page_site] = self._gathering[page_site]
            hosts.append(host)
        await asyncio.shield(self._questions[host, page_site])

    async def _put(self, page_site: str) -> None:
        await asyncio.sleep(0 if self._conversation.pace.is_local else _GATHER_S)
        hosts, _ = self._gathering.pop(page_site)
        with suppress(FetchError):
            stream = self._conversation.open(Vetting(Hosts(hosts, page_site)), Priority.PAGE, page_site)
            try:
                allowed = (await asyncio.wait_for(stream.expect(Hosts), _TIMEOUT_S)).hosts
                stream.end()
                for host in hosts:
                    self.note(host, page_site, is_allowed=host in allowed)
            except TimeoutError:
                stream.reset()
        for host in hosts:
            del self._questions[host, page_site]


def _use_of(host: str, page_site: str) -> tuple[str, bool]:
    return host, page_site not in ("", site_of_host(host))
