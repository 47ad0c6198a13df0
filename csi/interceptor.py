"""The CSI as a whole. Opening it gives access to what is stored; starting it also uses the link."""

import socket
from collections.abc import Callable
from functools import partial
from pathlib import Path

from artour_core.jobs.host import Laptop
from artour_core.runtime.tasks import Tasks
from artour_core.storage.bodies import Bodies
from artour_core.storage.database import Database
from csi.api.calls import Api
from csi.cookies import CookieMirror
from csi.costs.thrift import Thrift
from csi.database import open_database
from csi.events import Events
from csi.forms.editor import Editor
from csi.forms.intake import Intake
from csi.jobs.jobs import Jobs
from csi.jobs.placing import Placer
from csi.link.links import Links
from csi.live import Live
from csi.pages.notices import Notices
from csi.pages.site import Site
from csi.private_cache import PrivateCache
from csi.queue.dispatcher import Dispatcher
from csi.queue.queue import Queue
from csi.router import Router
from csi.saved.catalog import Catalog
from csi.saved.copies import Copies
from csi.saved.erasures import Erasures
from csi.saved.snapshots import Snapshots
from csi.search.saved import SavedIndex
from csi.settings import CsiSettings, SaveSettings
from csi.tickets import Tickets
from csi.watches.repository import Repository
from wire_protocol.conversation import Conversation
from wire_protocol.invites import format_address

_MEMORY_BYTES = 24 * 1024 * 1024


class Csi:
    def __init__(
        self, folder: Path, settings: CsiSettings, db: Database, save_settings: SaveSettings
    ) -> None:
        self.save_settings = save_settings
        self.folder, self.settings, self.db = folder, settings, db
        self.address = ""
        """Where a browser on this machine finds the proxy. Empty until it is started."""
        self.tasks, self.events = Tasks(), Events()
        self.bodies = Bodies(db, settings.cache_mb * 2**20, _MEMORY_BYTES)
        self.cache = PrivateCache(db, self.bodies, settings)
        self.cookies = CookieMirror(db)
        self.cache.cookies_for = self.cookies.header_for
        self.links = Links(settings, self.cache, self.events, self.tasks)
        self.live = Live(self.links, self.cache, self.cookies)
        self.queue = Queue(self.cache, self.cookies, self.links, self.events)
        self.dispatcher = Dispatcher(self.queue, self.links, self.cache, self.cookies, self.events)
        self.intake = Intake(settings, self.links, self.live, self.cache, self.queue, self.tasks)
        self.jobs = Jobs(self)
        self.tickets = Tickets()
        self.snapshots = Snapshots(self)
        self.catalog = Catalog(self)
        self.index = SavedIndex(self.cache, folder / "index.db")
        self.copies = Copies(self)
        self.erasures = Erasures(self)
        self.editor = Editor(self)
        self.thrift = Thrift(self)
        self.repository = Repository(self)
        self.notices = Notices(self)
        self.api = Api(self)
        self.site = Site(self)

    @classmethod
    async def open(cls, folder: Path, settings: CsiSettings, save_settings: SaveSettings) -> "Csi":
        db = await open_database(folder)
        try:
            return cls(folder, settings, db, save_settings)
        except BaseException:
            # Its writer's thread would keep the process from ending.
            await db.close()
            raise

    async def start(
        self, sock: socket.socket, embedded_ssi: Callable[[Laptop, Conversation], tuple[bytes, bytes]]
    ) -> None:
        # Imported here because mitmproxy takes long to load, and commands on a stopped CSI do not need it.
        from csi.proxy.server import Proxy

        host, port = sock.getsockname()[:2]
        self.address = format_address({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port)
        await self.queue.check_for_restore()
        if self.settings.hold_at_start:
            await self.queue.hold_outstanding()
        self.links.start(partial(embedded_ssi, self.jobs))
        for part in (
            self.repository,
            self.dispatcher,
            self.catalog,
            self.erasures,
            self.index,
            self.thrift,
            self.site,
            Placer(self),
        ):
            self.tasks.supervise(part.run)
        self.tasks.start(Proxy(self.folder, Router(self), self.settings.password).serve(sock))

    async def close(self) -> None:
        await self.tasks.cancel()
        await self.index.close()
        await self.bodies.close()
        await self.db.close()
