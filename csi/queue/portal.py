"""Rules out a captive portal before queued plain-http work leaves the laptop with no SSI between.

A portal cannot pass for an https site, so those need no check. No third party is ever asked.

The site is asked for an address that cannot exist. A portal may be answering if the answer is neither a 4xx nor a
redirect within the site, and the site has no working https. A site that answers every address looks the same.
"""

import math
import secrets
import time

from artour_core.browsing.sites import site_of
from artour_core.storage.bodies import Bodies
from csi.link.exchanges import exchange
from csi.link.links import Links
from csi.settings import is_listed
from wire_protocol.http import FetchError, Headers, Response, close_body, host_of, location_of, origin_of
from wire_protocol.messages import Fetch

_TRUST_S = 60
_THIS_MACHINE = ("localhost", "127.0.0.0/8", "::1")


class PortalCheck:
    """Probes the network for a captive portal, and remembers for a while that it found none."""

    def __init__(self, links: Links, bodies: Bodies) -> None:
        self._links, self._bodies = links, bodies
        self._cleared_at = -math.inf
        self._is_reported = False

    def clear(self) -> None:
        """The user says to go ahead, which overrules the check only once it has told them of a portal."""
        if self._is_reported:
            self._cleared_at, self._is_reported = time.monotonic(), False

    def suspect(self) -> None:
        self._cleared_at = -math.inf

    async def is_ruled_out(self, url: str) -> bool:
        """Raises FetchError if there is no way out at all."""
        host = host_of(url)
        is_trusted = time.monotonic() - self._cleared_at < _TRUST_S
        if (
            url.startswith("https:")
            or is_trusted
            or self._links.is_direct(host)
            or is_listed(host, _THIS_MACHINE)
        ):
            return True
        # A portal has an answer for every address. A site knows that it has no such page.
        probe = f"{origin_of(url)}/.well-known/{secrets.token_hex(8)}"
        reply = await self._ask(probe)
        target = location_of(probe, reply)
        if not (400 <= reply.status < 500 or (target and site_of(target) == site_of(url))):
            try:
                await self._ask(f"https://{host}/")
            except FetchError:
                self._is_reported = True
                return False
        self._cleared_at, self._is_reported = time.monotonic(), False
        return True

    async def _ask(self, url: str) -> Response:
        response = await exchange(self._links.embedded, Fetch("HEAD", url, Headers()), None, self._bodies)
        await close_body(response.body)
        return response
