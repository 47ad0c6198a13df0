"""What the CSI lends to the jobs that run on the SSI inside it."""

from artour_core.jobs.host import Offline
from csi.cache.private_cache import PrivateCache
from csi.link.links import Links
from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError, Request, Response


class SavedCopies:
    """The `Laptop` of an embedded SSI."""

    def __init__(self, cache: PrivateCache, links: Links) -> None:
        self._cache, self._links = cache, links

    async def fetch_saved(self, request: Request) -> Response:
        saved = self._cache.offline_copy(request)
        if saved and (response := await self._cache.answer(request, saved)):
            return response
        raise FetchError(FailureKind.DESTINATION_UNAVAILABLE, "It is not saved on this laptop.", sent=False)

    def check_online(self, url: str) -> None:
        if self._links.mode == "offline" and self._links.to(url) is self._links.main:
            raise Offline
