"""Rules out a captive portal before queued plain-http work leaves the laptop with no SSI between.

A portal cannot pass for an https site, so those need no check. No third party is ever asked.
"""

import asyncio
import secrets
import time
from contextlib import suppress
from ipaddress import ip_address

from csi.link.exchanges import exchange
from csi.link.links import Links
from web_cache.bodies import Bodies
from web_cache.sites import site_of
from wire_protocol.http import FetchError, Headers, Response, close_body, host_of, location_of, origin_of
from wire_protocol.messages import Fetch

_TRUST_S = 60


class PortalCheck:
    def __init__(self, links: Links, bodies: Bodies) -> None:
        self._links, self._bodies = links, bodies
        self._cleared_at = -float(_TRUST_S)

    def clear(self) -> None:
        """A certificate was verified, or the user says to go ahead."""
        self._cleared_at = time.monotonic()

    def suspect(self) -> None:
        self._cleared_at = -float(_TRUST_S)

    async def is_ruled_out(self, url: str) -> bool:
        """Raises FetchError if there is no way out at all."""
        host = host_of(url)
        is_trusted = time.monotonic() - self._cleared_at < _TRUST_S
        if url.startswith("https:") or is_trusted or self._links.is_direct(host) or await _is_loopback(host):
            return True
        # A portal has an answer for every address. A site knows that it has no such page.
        probe = f"{origin_of(url)}/.well-known/{secrets.token_hex(8)}"
        reply = await self._ask(probe)
        target = location_of(probe, reply)
        if not (400 <= reply.status < 500 or (target and site_of(target) == site_of(url))):
            try:
                await self._ask(f"https://{host}/")
            except FetchError:
                return False
        self.clear()
        return True

    async def _ask(self, url: str) -> Response:
        response = await exchange(self._links.embedded, Fetch("HEAD", url, Headers()), None, self._bodies)
        await close_body(response.body)
        return response


async def _is_loopback(host: str) -> bool:
    with suppress(OSError):
        return all(
            ip_address(info[4][0]).is_loopback
            for info in await asyncio.get_running_loop().getaddrinfo(host, 80)
        )
    return False
