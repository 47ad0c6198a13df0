"""Has the SSIs erase what they hold for this device of the sites that it has forgotten.

A request waits on the disk, as a digest of the site's name, until its SSI has answered. It never raises the link.
"""

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING

from artour_core.browsing.sites import site_digest
from artour_core.storage.database import StoreError, state_statement
from csi.link.link import Link
from wire_protocol.http import FetchError
from wire_protocol.messages import Erase
from wire_protocol.streams import Priority

if TYPE_CHECKING:
    from csi.interceptor import Csi


class Erasures:
    def __init__(self, csi: "Csi") -> None:
        self._csi = csi
        self._writing = asyncio.Lock()

    async def add(self, site: str) -> None:
        """The SSI inside a running CSI has erased it by the time that this returns, since that is this disk too."""
        links = self._csi.links
        async with self._writing:
            owed = {
                _key(link): [*self._owed(link), site_digest(site)] for link in (links.embedded, links.main)
            }
            await self._csi.db.write(*(state_statement(*each) for each in owed.items()), durable=True)
        await self._send(links.embedded)
        if links.remote:
            self._csi.tasks.start(self._send(links.remote))

    async def run(self) -> None:
        await self._send(self._csi.links.embedded)
        async for events in self._csi.events.batches():
            if any(event["kind"] in ("link", "subscribed", "overflow") for event in events):
                await self._send(self._csi.links.main)

    def _owed(self, link: Link) -> list[bytes]:
        return self._csi.db.state(_key(link), list[bytes], [])

    async def _send(self, link: Link) -> None:
        if link.state != "up" or not link.conversation or not (digests := self._owed(link)):
            return
        stream = link.conversation.open(Erase(digests), Priority.EMBED)
        stream.end()
        # The SSI may take a while over it, and nobody is waiting.
        stream.is_open_ended = True
        with suppress(FetchError, StoreError):
            if await stream.receive() is None:
                async with self._writing:
                    # Another sending may have struck these off already. Later ones stay.
                    if (owed := self._owed(link))[: len(digests)] == digests:
                        await self._csi.db.set_state(_key(link), owed[len(digests) :])


def _key(link: Link) -> str:
    return "erasures embedded" if link.is_embedded else "erasures remote"
