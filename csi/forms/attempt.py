"""A form that is sent while the browser waits, and that may become an entry of the queue on the way.

One that is answered within a second never touches the disk. A slower one is stored as an entry meanwhile, as is any
that is still waiting when artour stops. If the reply reaches the tab, that entry is erased.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

from artour_core.storage.bodies import read_file
from artour_core.storage.spool import Spool
from csi.link.link import Link
from csi.link.restores import Restores
from csi.live import Live
from csi.queue.entries import Entry, new_errand_id
from csi.queue.offer import hand_over
from csi.queue.states import HandedOver, Offered, apply
from csi.queue.store import Store
from csi.queue.uploads import Uploads
from csi.requests import ClientRequest
from wire_protocol.http import Request, Response

# Holding back a body's end costs a packet, and a short body is not on its way for long.
_SHORT_BODY_BYTES = 16 * 1024


class Attempt:
    """Sends the form under an errand id, so that its entry can ask the SSI for the outcome and never repeats it."""

    def __init__(
        self, spool: Spool, link: Link, live: Live, store: Store, restores: Restores, uploads: Uploads
    ) -> None:
        self._restores, self._uploads = restores, uploads
        self._spool, self._link, self._live, self._store = spool, link, live, store
        self.errand_id = new_errand_id()
        self.left_at = 0.0
        self.run_id: bytes | None = None
        """The run of the SSI that was given all of it, if any was."""
        self.entry: Entry | None = None
        # Whichever comes second of storing and handing over must see the other.
        self._lock = asyncio.Lock()

    async def send(self, request: Request) -> Response:
        await self._link.ready()
        self.left_at = time.time()
        outgoing = replace(request, body=read_file(self._spool.as_file()) if self._spool.size else None)
        if self._spool.size > _SHORT_BODY_BYTES:
            return await self._send_large(ClientRequest.of(outgoing))
        await self._hand_over()
        return await self._live.send(outgoing, self._link, self.errand_id)

    async def become(self, entry: Entry, add: Callable[[Entry], Awaitable[None]]) -> None:
        """Has `add` store a new entry, which is first brought to where this attempt has got."""
        async with self._lock:
            entry = apply(entry, Offered(), self.left_at or time.time())
            if self.run_id is not None:
                entry = apply(entry, HandedOver(self.run_id), time.time())
            await add(entry)
            self.entry = entry

    async def _send_large(self, request: ClientRequest) -> Response:
        upload = await self._uploads.of_request(request, self._spool.as_file(), self._link)
        held = upload.held_runs(lambda span: read_file(self._spool.as_file(), span))
        response = await self._live.send(request, self._link, self.errand_id, self._hand_over, held)
        self._uploads.sent.note(request.site, upload.files)
        return response

    async def _hand_over(self) -> None:
        async with self._lock:
            if self.entry:
                await hand_over(self.entry, self._link, self._store, self._restores)
            self.run_id = self._link.run_id
