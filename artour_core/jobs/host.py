"""The services that a running job may use."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Protocol

from artour_core.http_cache.cache import Fetcher
from artour_core.jobs.peers import Peers
from artour_core.jobs.politeness import Politeness
from artour_core.jobs.settings import JobSettings
from artour_core.rendering.renderer import Drawing
from artour_core.storage.bodies import Bodies
from artour_core.storage.database import Database
from artour_core.storage.quota import DiskQuota
from wire_protocol.http import Headers, Request, Response


class Offline(Exception):
    """The laptop is set to leave the network alone, or the job's own host. The job is run afresh later."""


class Laptop(Protocol):
    """The CSI that an embedded SSI runs inside."""

    async def fetch_saved(self, job_id: bytes, request: Request) -> Response:
        """Answers from the saved copies of the person whose job this is, and from nothing else."""

    def admit(self, start_url: str, request: Request) -> None:
        """For a request of a job that starts at this URL. Raises Offline if the job must wait, or FetchError."""


class Browsing(Protocol):
    """Fetches and renders on behalf of one device, under its block lists and in its turn."""

    async def fetcher_from(self, url: str) -> Fetcher:
        """As `Host.fetcher_from`. The fetcher makes the form of a page that a request wishes for."""

    async def run_scripts(self, page: Request, headers: Headers, body: bytes, fetch: Fetcher) -> Drawing:
        """Loads a page that has been fetched, so that `fetch` sees what it asks for. Raises RenderFailed."""


@dataclass
class Host:
    """The storage, network and peers of the SSI on which jobs run. All of its jobs share one."""

    db: Database
    bodies: Bodies
    settings: JobSettings
    fetcher_from: Callable[[str], Awaitable[Fetcher]]
    """Returns the fetcher for a job that starts at this URL. From a public one, no private address can be reached."""
    browsing_for: Callable[[int], Browsing]
    """Takes a device's id."""
    laptop: Laptop | None = None
    politeness: Politeness = field(default_factory=Politeness)
    peers: Peers = field(default_factory=Peers)
    quotas: dict[int, DiskQuota] = field(default_factory=dict)
    """The disk space that each device's jobs may fill, by the device's id."""
