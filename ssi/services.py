"""The parts of an SSI that all of its devices share."""

import asyncio
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from artour_core.http_cache.cache import Fetcher
from artour_core.jobs.catalog import call_named, kind_named
from artour_core.jobs.host import Host, Laptop
from artour_core.jobs.peers import PeerCall
from artour_core.jobs.scheduler import Scheduler
from artour_core.jobs.view.broker import Broker
from artour_core.jobs.view.views import Views
from artour_core.rendering.pool import BrowserPool, StartBrowser
from artour_core.runtime.tasks import Tasks
from artour_core.storage.bodies import Bodies
from artour_core.storage.database import Database, StoreError
from ssi.browsers import browser_starter
from ssi.cpu import CpuScheduler, CpuShare
from ssi.fetchers import Fetchers
from ssi.host_vetting import HostVetting
from ssi.images.reducer import ImageReducer
from ssi.metrics import Metrics
from ssi.origins.client import Origins
from ssi.origins.network import OPEN, Guard
from ssi.origins.trust import Trust
from ssi.pages.pages import HeldReplies, Pages, held_replies
from ssi.peers.links import PeerLinks
from ssi.records import Records, open_database
from ssi.settings import SsiSettings
from ssi.shared_cache import SharedCache
from ssi.views.places import Places
from wire_protocol.coding.worker import Worker
from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError, Request, Response

_STAGE_CHECK_S = 0.2
_MEMORY_BYTES = 48 * 1024 * 1024


@dataclass
class Services:
    """Builds the shared parts of an SSI, and sends unsafe requests through its journal."""

    folder: Path
    settings: SsiSettings
    db: Database
    records: Records
    bodies: Bodies
    cache: SharedCache | None
    """An SSI inside a CSI has none, because it would only repeat the CSI's."""
    images: ImageReducer
    origins: Origins
    guarded_origins: Origins
    tasks: Tasks
    laptop: Laptop | None
    start_browser: StartBrowser
    host: Host = field(init=False)
    views: Views = field(init=False)
    broker: Broker = field(init=False)
    scheduler: Scheduler = field(init=False)
    peers: PeerLinks = field(init=False)
    metrics: Metrics = field(init=False)
    cpu: CpuScheduler = field(init=False)
    shares: dict[int, CpuShare] = field(init=False)
    """By the device's id. A device's jobs use its share too."""
    renderer: BrowserPool = field(init=False)
    vettings: dict[Hashable, HostVetting] = field(default_factory=dict)
    """Of each device's latest conversation. A job may run before there has been one."""
    is_stopping: bool = False
    _held: HeldReplies = field(default_factory=held_replies)

    def __post_init__(self) -> None:
        self.metrics = Metrics(self.db)
        self.cpu = CpuScheduler(self.tasks)
        self.shares = defaultdict(partial(CpuShare, self.cpu))
        self.renderer = BrowserPool(
            self.settings.renderers, self.start_browser, self.tasks, self.metrics.note_render
        )
        self.peers = PeerLinks(self.db, self.tasks, self._peer_call_named)
        self.host = Host(
            self.db,
            self.bodies,
            self.settings,
            self._job_fetcher_from,
            self.fetchers_of,
            laptop=self.laptop,
            peers=self.peers,
        )
        self.views = Views(
            self.host,
            self.folder / "views",
            partial(self.guarded_origins.fetch, "views"),
            Places(self.settings.places, self.settings.geoip).locate,
            self.settings.peer_patience_s,
        )
        self.broker = Broker(self.views)
        self.scheduler = Scheduler(self.host, partial(kind_named, self.views, self.broker))

    @classmethod
    async def open(cls, folder: Path, settings: SsiSettings, laptop: Laptop | None = None) -> "Services":
        is_embedded = laptop is not None
        try:
            trust = Trust(settings.origin_ca)
        except OSError as error:
            cause = error.strerror if isinstance(error, FileNotFoundError) else "it holds no PEM certificate"
            raise StoreError(f"Cannot use {settings.origin_ca} as an origin CA: {cause}.") from None
        start_browser = browser_starter(settings)
        db = await open_database(folder)
        try:
            bodies = Bodies(db, (64 if is_embedded else settings.cache_mb) * 2**20, _MEMORY_BYTES)
            guarded = Origins(Guard(settings.allow_net), trust, settings.upstream_proxy)
            origins = Origins(OPEN, trust, settings.upstream_proxy) if is_embedded else guarded
            cache = None if is_embedded else SharedCache(db, bodies)
            images = ImageReducer(bodies)
            return cls(
                folder,
                settings,
                db,
                Records(db),
                bodies,
                cache,
                images,
                origins,
                guarded,
                Tasks(),
                laptop,
                start_browser,
            )
        except BaseException:
            await db.close()
            raise

    def fetchers_of(self, device_id: int) -> Fetchers:
        return self._fetchers(device_id, self.shares[device_id])

    async def send_once(
        self, device_id: int, request_id: bytes, request: Request, lifetime_s: float = 0
    ) -> Response:
        """Sends an unsafe request, unless the journal shows that it was sent or withdrawn before."""

        async def journal() -> None:
            if self.is_stopping:
                # Its reply might not come in time. Left out of the journal, it is sent after the restart.
                await asyncio.Future()
            while (stage := self.records.stage_of(device_id)) != "here":
                # Left out of the journal, it is sent by the SSI that the device moves to.
                if stage == "moved":
                    raise FetchError(
                        FailureKind.DESTINATION_UNAVAILABLE, "This device has moved.", sent=False
                    )
                await asyncio.sleep(_STAGE_CHECK_S)
            try:
                earlier = await self.records.mark(device_id, request_id, "sent", lifetime_s)
            except StoreError:
                message = "The server could not write its journal, so nothing was sent. Tell its operator."
                raise FetchError(FailureKind.PROXY_INTERNAL_ERROR, message, sent=False) from None
            if earlier:
                raise FetchError(
                    FailureKind.HTTP_REQUEST_DENIED, f"This was {earlier} before.", sent=earlier == "sent"
                )

        return await self.fetchers_of(device_id).fetch(request, journal)

    async def close(self) -> None:
        await self.tasks.cancel()
        await self.renderer.close()
        await self.records.end_run()
        self.origins.close()
        self.guarded_origins.close()
        await self.views.close()
        await self.bodies.close()
        await self.db.close()

    def _fetchers(self, owner: Hashable, worker: Worker) -> Fetchers:
        vet = partial(self._vet, owner)
        pages = Pages(owner, self.renderer, self._held, worker, vet)
        return Fetchers(owner, self.origins, self.guarded_origins, self.cache, self.metrics, pages, vet)

    async def _vet(self, owner: Hashable, host: str, page_site: str) -> bool | None:
        return await self.vettings[owner].vet(host, page_site) if owner in self.vettings else True

    def _peer_call_named(self, name: str) -> PeerCall[Any]:
        return call_named(self.host, self.views, name)

    async def _job_fetcher_from(self, url: str) -> Fetcher:
        # Some jobs serve several devices or a peer, so each fetcher has connections of its own.
        fetch = await self._fetchers(object(), Worker()).fetcher_from(url)

        async def fetch_if_admitted(request: Request) -> Response:
            if self.laptop:
                self.laptop.admit(url, request)
            return await fetch(request)

        return fetch_if_admitted
