"""The SSI as a whole: serving devices on a socket, or one CSI from inside its process."""

import asyncio
import socket
import time
from contextlib import suppress
from pathlib import Path

from jobs.host import Laptop
from ssi.errands.room import owner_of
from ssi.listener import Listener
from ssi.services import Services
from ssi.session import Device, Session
from ssi.settings import SsiSettings
from ssi.views.following import follow_views
from web_cache.bodies import let_go
from web_cache.database import Statement, StoreError
from wire_protocol.connection import join
from wire_protocol.conversation import Conversation
from wire_protocol.messages import Fetch
from wire_protocol.pace import Pace

_EMBEDDED_DEVICE_ID = 0
_STOP_PATIENCE_S = 8
_TIDY_EVERY_S = 6 * 3600
_UPLOAD_LIFETIME_S = 30 * 86400
_MAX_LEDGER_ROWS = 2_000_000
_MAX_HABIT_ROWS = 500_000


class Ssi:
    def __init__(self, services: Services) -> None:
        self.services = services
        self._devices: dict[int, Device] = {}
        services.tasks.start(self._keep_tidy())

    @classmethod
    async def open(cls, folder: Path, settings: SsiSettings, *, is_embedded: bool = False) -> "Ssi":
        return cls(await Services.open(folder, settings, is_embedded=is_embedded))

    async def serve(self, sock: socket.socket) -> None:
        self.services.tasks.keep(self.services.scheduler.run)
        self.services.tasks.start(self.services.peers.run())
        self.services.tasks.start(follow_views(self.services.scheduler, self.services.tasks))
        await Listener(self.services, self._device).serve(sock)

    def join(self, laptop: Laptop, conversation: Conversation) -> bytes:
        """Becomes the other end of a conversation in this process. Returns the journal's id."""
        self.services.scheduler.host.laptop = laptop
        self.services.tasks.keep(self.services.scheduler.run)
        join(
            conversation, Session(self.services, self._device(_EMBEDDED_DEVICE_ID), Pace.local()).conversation
        )
        return self.services.records.journal_id

    async def finish_sending(self) -> None:
        """Starts no more unsafe requests, and gives those that have left time to end with a known outcome."""
        self.services.is_stopping = True
        with suppress(TimeoutError):
            async with asyncio.timeout(_STOP_PATIENCE_S):
                while any(map(self._is_sending, self._devices.values())):
                    await asyncio.sleep(0.05)

    async def close(self) -> None:
        await self.services.close()

    def _is_sending(self, device: Device) -> bool:
        streams = device.session.conversation.streams.values() if device.session else ()
        live = [stream.opening.once_id for stream in streams if isinstance(stream.opening, Fetch)]
        ids = live + device.errands.running_ids()
        return any(self.services.records.mark_of(device.id, each) == "sent" for each in ids)

    def _device(self, device_id: int) -> Device:
        if device_id not in self._devices:
            self._devices[device_id] = Device(self.services, device_id)
        return self._devices[device_id]

    async def _keep_tidy(self) -> None:
        while True:
            with suppress(StoreError):
                await self._tidy()
            await asyncio.sleep(_TIDY_EVERY_S)

    async def _tidy(self) -> None:
        db, records = self.services.db, self.services.records
        await records.expire()
        for device_id in records.revoked_ids():
            await self.services.scheduler.delete_all(device_id)
        running = [
            (device.id, each) for device in self._devices.values() for each in device.errands.running_ids()
        ]
        wanted = {owner_of(*key) for key in records.result_keys() + running}
        owners = db.rows("SELECT DISTINCT owner FROM keeps WHERE owner LIKE 'errand %'")
        statements: list[Statement] = [let_go(owner) for (owner,) in owners if owner not in wanted]
        for table, limit in (("ledger", _MAX_LEDGER_ROWS), ("habits", _MAX_HABIT_ROWS)):
            statements.append(
                (f"DELETE FROM {table} WHERE rowid < (SELECT max(rowid) FROM {table}) - ?", (limit,))
            )
        await db.write(*statements)
        for path in self.services.bodies.partial_path("").iterdir():
            if path.stat().st_mtime < time.time() - _UPLOAD_LIFETIME_S:
                path.unlink()
