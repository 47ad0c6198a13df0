"""The ways in which the SSI fetches for one device or one job."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial

from artour_core.http_cache.cache import Fetcher
from artour_core.rendering.renderer import Drawing
from ssi.metrics import Metrics
from ssi.origins.client import BeforeWrite, Origins
from ssi.pages.loads import Vet
from ssi.pages.pages import Pages
from ssi.shared_cache import SharedCache
from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError, Headers, Request, Response, host_of, port_of


@dataclass
class Fetchers:
    """Fetches through the shared cache, on connections to origins that nobody but `owner` ever uses."""

    owner: Hashable
    origins: Origins
    """For what a device asks for by its URL."""
    guarded_origins: Origins
    """For what a public page leads to. It is the same, unless the SSI is inside a CSI."""
    cache: SharedCache | None
    metrics: Metrics
    pages: Pages
    vet: Vet

    async def fetch(self, request: Request, before_write: BeforeWrite | None = None) -> Response:
        return await self._through_cache(self.origins, request, before_write)

    async def fetch_guarded(self, request: Request) -> Response:
        return await self._through_cache(self.guarded_origins, request, None)

    async def fetcher_from(self, url: str) -> Fetcher:
        """For what the page at `url` leads to: private addresses only if it is at one itself."""
        if self.origins is not self.guarded_origins:
            try:
                await self.guarded_origins.guard.resolve(host_of(url), port_of(url))
            except FetchError as error:
                if error.kind is FailureKind.DESTINATION_IP_PROHIBITED:
                    return self.fetch
        return self.fetch_guarded

    async def is_barred(self, url: str, page_site: str = "") -> bool:
        """Whether the device is known to block this, as an embed of that site's page or else as a page."""
        return await self.vet(host_of(url), page_site) is False

    async def run_scripts(self, page: Request, headers: Headers, body: bytes, fetch: Fetcher) -> Drawing:
        return await self.pages.run_scripts(page, headers, body, fetch)

    async def _through_cache(
        self, origins: Origins, request: Request, before_write: BeforeWrite | None
    ) -> Response:
        async def timed(outgoing: Request) -> Response:
            return await self.metrics.timed(partial(origins.fetch, self.owner, outgoing, before_write))

        async def cached(outgoing: Request) -> Response:
            return await (self.cache.fetch(outgoing, timed) if self.cache else timed(outgoing))

        self.metrics.requests.inc()
        return await self.pages.respond(request, cached, self.fetcher_from)
