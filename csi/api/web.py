"""The call by which a user's own program fetches a page, as the browser would, with the cache and the link."""

from typing import Any

from artour_core.jobs.crawler import Bounds, Crawler
from artour_core.jobs.politeness import USER_AGENT
from csi.addresses import web_url
from csi.errors import UserError
from csi.interceptor import Csi
from csi.requests import ClientRequest
from csi.settings import is_own_host
from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError, Headers, Request, Response, host_of, read_body

# It is no navigation, so it is never queued or given a status bar, and brings no embeds.
_ASKING = Headers([("Accept", "*/*"), ("User-Agent", USER_AGENT), ("Accept-Encoding", "identity")])
_OUR_ERROR = "artour; error="


class WebApi:
    def __init__(self, csi: Csi) -> None:
        self._csi = csi

    async def fetch(self, url: str, saved: bool = False) -> dict[str, Any]:
        """Follows redirects. With `saved`, no link or no CSI running, it gives the saved copy."""
        fetch = self._through_router if self._csi.box.address and not saved else self._csi.cache.fetch_saved
        try:
            document = await Crawler(fetch, None, Bounds(seconds=86_400)).get(
                web_url(url),
                _ASKING,
                follow="redirects",
                may_follow=lambda target: not is_own_host(host_of(target)),
            )
        except FetchError as error:
            raise UserError(f"{url}: {error}") from None
        headers = {name.lower(): document.headers.get(name.lower()) for name, _ in document.headers}
        return {"url": document.url, "status": document.status, "headers": headers, "body": document.body}

    async def _through_router(self, request: Request) -> Response:
        response = await self._csi.router.respond(ClientRequest.of(request, self._csi.person.key))
        if _OUR_ERROR in response.headers.get("proxy-status"):
            cause = await read_body(response.body, 10_000) or b""
            raise FetchError(FailureKind.DESTINATION_UNAVAILABLE, cause.decode(errors="replace").strip())
        return response
