"""Fetches from origins as a browser would, with the URL and the values of the fields exactly as they were given.

A program's header fields go as they are, and a browser's are spelled as it would spell them in that version of
HTTP.

It is built on parsers with no sockets, because whole clients alter URLs, send unsafe requests again, or refuse the
heads that `heads.py` mends.
"""

import asyncio
import logging
import ssl
import time
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from functools import partial

from cachetools import TTLCache

from artour_core.browsing.redirects import redirected
from artour_core.browsing.sites import is_navigation, priority_of
from artour_core.http_cache.cache import is_endless
from ssi.origins.duplex import Duplex
from ssi.origins.exchange import Connection, Incoming, Outgoing
from ssi.origins.heads import BadReply
from ssi.origins.http1 import Http1
from ssi.origins.http2 import Http2, NeedsHttp1, Unprocessed
from ssi.origins.network import CONNECT_TIMEOUT_S, Guard, OutOfFiles
from ssi.origins.pools import Pool, Pools
from ssi.origins.responses import failure_from, response_from
from ssi.origins.routes import proxy_refusal, route_through
from ssi.origins.tls import Tls
from ssi.origins.trust import Trust
from wire_protocol.http import Request, Response, close_body, read_body

log = logging.getLogger(__name__)

type BeforeWrite = Callable[[], Awaitable[None]]

_ATTEMPTS = 8
_ORIGINS = 1024
_HTTP1_ONLY_S = 3600
_MAX_CERTIFICATE_BYTES = 64 * 1024
_CERTIFICATE_REDIRECTS = 3
_WAIT_FOR_FILES_S = 0.2
_WARN_EVERY_S = 60


class Origins:
    """The SSI's HTTP client. It reports every failure as a FetchError.

    Connections are pooled by owner, connection sign-in and origin, so none ever serves two owners. Only a request
    that is safe and has no body is ever sent a second time.
    """

    def __init__(self, guard: Guard, trust: Trust, upstream_proxy: str = "") -> None:
        self.guard = guard
        self._route = route_through(upstream_proxy, guard, partial(trust.context, False, True, b""))
        self._tls = Tls(trust, self._route, self._download_certificate)
        self._pools = Pools()
        self._http1_only: TTLCache[str, bool] = TTLCache(_ORIGINS, _HTTP1_ONLY_S)
        self._warned_at = -float(_WARN_EVERY_S)

    async def fetch(
        self, owner: Hashable, request: Request, before_write: BeforeWrite | None = None
    ) -> Response:
        """`before_write` runs once there is a connection, before the request's first byte."""
        outgoing = Outgoing.of(request)
        incoming = await self._send(owner, outgoing, before_write)
        try:
            await self._check(outgoing, incoming)
            return await response_from(outgoing, incoming)
        except BaseException:
            await close_body(incoming.body)
            raise

    async def upgrade(self, owner: Hashable, request: Request) -> tuple[Response, Duplex | None]:
        """For a request to switch protocols. There is a connection to talk on if the origin agreed."""
        outgoing = Outgoing.of(request, is_upgrade=True)
        incoming = await self._send(owner, outgoing, None)
        if incoming.switched:
            return Response(101, incoming.headers), incoming.switched
        return await response_from(outgoing, incoming), None

    async def connect(self, host: str, port: int) -> Duplex:
        return await self._route.connect(host, port)

    def close(self) -> None:
        self._pools.close()

    async def _send(self, owner: Hashable, outgoing: Outgoing, before_write: BeforeWrite | None) -> Incoming:
        attempts = 0
        while True:
            pool, connection = await self._borrow(owner, outgoing)
            was_used = connection.was_used
            if before_write:
                try:
                    await before_write()
                except BaseException:
                    connection.give_back()
                    raise
            try:
                incoming = await connection.send(outgoing)
            except (BadReply, OSError) as error:
                if isinstance(error, NeedsHttp1):
                    self._http1_only[outgoing.authority] = True
                # The origin may have closed an idle connection just as it was used again.
                is_stale = was_used and connection.duplex.is_closed and not isinstance(error, TimeoutError)
                is_worth_it = is_stale or isinstance(error, NeedsHttp1 | Unprocessed)
                if is_worth_it and outgoing.is_repeatable and (attempts := attempts + 1) < _ATTEMPTS:
                    continue
                # In TLS 1.3, an origin turns a client away only after the handshake has seemed to succeed.
                is_turned_away = not was_used and isinstance(error, ssl.SSLError | ConnectionError)
                if is_turned_away and outgoing.scheme == "https":
                    await self._tls.check_for_client_certificate(outgoing.host, outgoing.port, sent=True)
                raise failure_from(error, outgoing.host) from None
            if incoming.switched:
                pool.give_away(connection)
            elif is_endless(incoming.headers):
                pool.end_turn(connection)
            return incoming

    async def _borrow(self, owner: Hashable, outgoing: Outgoing) -> tuple[Pool, Connection]:
        name = outgoing.request.connection_name
        needs_http1 = bool(name) or outgoing.is_upgrade or outgoing.authority in self._http1_only
        offers_http2 = outgoing.scheme == "https" and not needs_http1
        origin = outgoing.scheme, outgoing.host, outgoing.port
        pool = self._pools.named(
            (owner, name, origin, outgoing.is_upgrade, offers_http2), may_be_http2=offers_http2
        )
        dial = partial(self._dial, outgoing, offers_http2)
        # What cannot be repeated gets a new connection, so that its outcome never hangs on an idle one's.
        may_reuse = outgoing.is_repeatable or bool(name)
        return pool, await pool.borrow(dial, priority_of(outgoing.request), may_reuse=may_reuse)

    async def _check(self, outgoing: Outgoing, incoming: Incoming) -> None:
        """Raises FetchError for a reply that would mislead the browser."""
        if incoming.status < 200:
            raise failure_from(BadReply("it switched protocols unasked"), outgoing.host)
        if incoming.status == 407 and self._route.proxy_fields is not None:
            # The browser would take it for the CSI's own challenge.
            raise proxy_refusal(outgoing.host, "407, it wants another password", sent=True)
        is_page = outgoing.is_repeatable and is_navigation(outgoing.request)
        if incoming.status == 400 and outgoing.scheme == "https" and is_page:
            # Some servers finish the handshake without a client certificate, and then answer every request so.
            await self._tls.check_for_client_certificate(outgoing.host, outgoing.port, sent=True)

    async def _dial(self, outgoing: Outgoing, offers_http2: bool) -> Connection:
        """A process that is out of files closes its idle connections, and waits for others to end."""
        deadline = time.monotonic() + CONNECT_TIMEOUT_S
        while time.monotonic() < deadline:
            with suppress(OutOfFiles):
                return await self._dial_once(outgoing, offers_http2)
            if time.monotonic() - self._warned_at >= _WARN_EVERY_S:
                self._warned_at = time.monotonic()
                log.warning(str(OutOfFiles()))
            self._pools.close_idle()
            await asyncio.sleep(_WAIT_FOR_FILES_S)
        raise OutOfFiles

    async def _dial_once(self, outgoing: Outgoing, offers_http2: bool) -> Connection:
        host, port = outgoing.host, outgoing.port
        if outgoing.scheme == "https":
            duplex, is_http2 = await self._tls.connect(host, port, offers_http2=offers_http2)
            return Http2(duplex) if is_http2 else Http1(duplex)
        if outgoing.is_upgrade:
            return Http1(await self._route.connect(host, port))
        return Http1(await self._route.connect_for_plain_http(host, port), self._route.proxy_fields)

    async def _download_certificate(self, url: str) -> bytes:
        """Over plain http alone, since https could need the very certificate that is being fetched."""
        request = Request("GET", url)
        for _ in range(1 + _CERTIFICATE_REDIRECTS):
            response = await self.fetch("certificates", request)
            data = await read_body(response.body, _MAX_CERTIFICATE_BYTES)
            if not (following := redirected(request, response.status, response.headers)):
                return data or b""
            if not following.url.startswith("http://"):
                break
            request = following
        return b""
