"""Has the SSIs erase what they hold for this device of the sites that it has forgotten.

A request waits on the disk, as a digest of the site's name, until its SSI has answered. It never raises the link.
"""

import asyncio
from contextlib import suppress

from artour_core.browsing.sites import site_digest
from artour_core.runtime.tasks import Tasks
from artour_core.storage.database import Database, StoreError, state_statement
from csi.events import Events
from csi.link.link import Link
from csi.link.links import Links
from wire_protocol.http import FetchError
from wire_protocol.messages import Erase
from wire_protocol.streams import Priority


class Erasures:
    def __init__(self, db: Database, links: Links, events: Events, tasks: Tasks) -> None:
        self._db, self._links, self._events = db, links, events
        self._tasks = tasks
        self._lock = asyncio.Lock()

    async def add(self, site: str) -> None:
        """The SSI inside a running CSI has erased it by the time that this returns, since that is this disk too."""
        links = self._links
        async with self._lock:
            owed = {
                _key(link): [*self._owed(link), site_digest(site)] for link in (links.embedded, links.main)
            }
            await self._db.write(*(state_statement(*each) for each in owed.items()), durable=True)
        await self._send(links.embedded)
        if links.remote:
            self._tasks.start(self._send(links.remote))

    async def run(self) -> None:
        await self._send(self._links.embedded)
        async for events in self._events.batches():
            if any(event["kind"] in ("link", "subscribed", "overflow") for event in events):
                await self._send(self._links.main)

    def _owed(self, link: Link) -> list[bytes]:
        return self._db.state(_key(link), list[bytes], [])

    async def _send(self, link: Link) -> None:
        if link.state != "up" or not link.conversation or not (digests := self._owed(link)):
            return
        stream = link.conversation.open(Erase(digests), Priority.EMBED)
        stream.end()
        # The SSI may take a while over it, and nobody is waiting.
        stream.is_open_ended = True
        with suppress(FetchError, StoreError):
            if await stream.receive() is None:
                async with self._lock:
                    # Another sending may have struck these off already. Later ones stay.
                    if (owed := self._owed(link))[: len(digests)] == digests:
                        await self._db.set_state(_key(link), owed[len(digests) :])


def _key(link: Link) -> str:
    return "erasures embedded" if link.is_embedded else "erasures remote"
