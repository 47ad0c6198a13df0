"""The SSI as a whole: serving devices on a socket, or one CSI from inside its process."""

import asyncio
import logging
import secrets
import socket
from contextlib import suppress
from functools import partial
from pathlib import Path

from artour_core.jobs.host import Laptop
from artour_core.rendering.chromium import MISSING, find_program
from artour_core.storage.database import state_statement
from ssi.housekeeping import Housekeeping
from ssi.listener import Listener
from ssi.moving.departures import Departures
from ssi.services import Services
from ssi.serving import open_session
from ssi.session import Device
from ssi.settings import SsiSettings
from ssi.views.following import follow_views
from wire_protocol.connection import join
from wire_protocol.conversation import Conversation
from wire_protocol.pace import Pace

log = logging.getLogger(__name__)

_EMBEDDED_DEVICE_ID = 0
_STOP_TIMEOUT_S = 8


class Ssi:
    """The server-side interceptor. It starts the shared services' loops, and knows each device."""

    def __init__(self, services: Services) -> None:
        self.services = services
        self._devices: dict[int, Device] = {}
        self._housekeeping = Housekeeping(services, self._devices)
        services.tasks.supervise(self._housekeeping.keep_tidy)

    @classmethod
    async def open(cls, folder: Path, settings: SsiSettings, laptop: Laptop | None = None) -> "Ssi":
        """`laptop` is the CSI that it runs inside, if it does."""
        return cls(await Services.open(folder, settings, laptop))

    async def serve(self, sock: socket.socket) -> None:
        settings = self.services.settings
        if settings.renderers and not settings.render_at and not find_program():
            log.warning("There are no lite pages, because %s.", MISSING)
        # For the commands that make invites, which do not see this process's flags.
        self.services.db.write_later(state_statement("server_name", settings.server_name))
        self.services.tasks.supervise(Departures(self.services, self._devices).follow)
        self.services.tasks.supervise(self.services.scheduler.run)
        self.services.tasks.supervise(self.services.peers.run)
        self.services.tasks.supervise(partial(follow_views, self.services.views, self.services.scheduler))
        self.services.tasks.supervise(self._housekeeping.follow_revocations)
        await Listener(self.services, self._device).serve(sock)

    def join(self, conversation: Conversation) -> tuple[bytes, bytes]:
        """Becomes the other end of a conversation in this process. Returns the ids of the journal and the run."""
        self.services.tasks.supervise(self.services.scheduler.run)
        join(
            conversation,
            open_session(self.services, self._device(_EMBEDDED_DEVICE_ID), Pace.local()).conversation,
        )
        return self.services.records.ids_for(_EMBEDDED_DEVICE_ID, secrets.token_bytes(8))

    async def finish_sending(self) -> None:
        """Starts no more unsafe requests, and gives those that have left time to end with a known outcome."""
        self.services.is_stopping = True
        with suppress(TimeoutError):
            async with asyncio.timeout(_STOP_TIMEOUT_S):
                while any(map(Device.is_sending, self._devices.values())):
                    await asyncio.sleep(0.05)

    async def close(self) -> None:
        await self.services.close()

    def _device(self, device_id: int) -> Device:
        if device_id not in self._devices:
            self._devices[device_id] = Device(self.services, device_id)
        return self._devices[device_id]
