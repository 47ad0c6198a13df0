"""Fetches from origins over HTTP/1.1, with the URL and the header fields exactly as they were given."""

import base64
import ssl
import time
from collections import OrderedDict
from collections.abc import AsyncGenerator, Awaitable, Callable, Hashable, Iterator
from contextlib import contextmanager
from email.utils import formatdate
from typing import Any
from urllib.parse import unquote, urlsplit

import httpcore2

from artour_core.runtime.tasks import Tasks
from ssi.origins.content_codings import decoded
from ssi.origins.network import OPEN, Guard, Network
from wire_protocol.failures import FailureKind
from wire_protocol.http import (
    DEFAULT_PORTS,
    SAFE_METHODS,
    ClosingBody,
    FetchError,
    Headers,
    Request,
    Response,
    host_of,
    origin_of,
    port_of,
    split_url,
)
from wire_protocol.invites import format_address
from wire_protocol.messages import IMAGES_FIELD

type Duplex = httpcore2.AsyncNetworkStream
type BeforeWrite = Callable[[], Awaitable[None]]

SILENCE_TIMEOUT_S = 600
MAX_REPLY_HEAD_BYTES = httpcore2.AsyncHTTP11Connection.MAX_INCOMPLETE_EVENT_SIZE
_POOLS = 256
_KEEP_ALIVE_S = 50


class Origins:
    """The SSI's HTTP client. It pools connections by owner, sign-in and origin, and fails with FetchError."""

    def __init__(self, guard: Guard, tls: ssl.SSLContext, upstream_proxy: str = "") -> None:
        self.guard = guard
        self._tls = tls
        self._proxy = _proxy_at(upstream_proxy, tls) if upstream_proxy else None
        # The operator chose the proxy, wherever it is. What is asked of it is checked by name instead.
        self._network = Network(OPEN if self._proxy else guard)
        self._pools: OrderedDict[Hashable, httpcore2.AsyncConnectionPool] = OrderedDict()
        self._swept_at = time.monotonic()
        self._closing = Tasks()

    async def fetch(
        self, owner: Hashable, request: Request, before_write: BeforeWrite | None = None
    ) -> Response:
        """`before_write` runs once there is a connection, before the request's first byte."""
        reply = await self._send(owner, request, before_write)
        return _response(request, reply)

    async def upgrade(self, owner: Hashable, request: Request) -> tuple[Response, Duplex | None]:
        """For a request to switch protocols. There is a connection to talk on if the origin agreed."""
        reply = await self._send(owner, request, None)
        if reply.status != 101:
            return _response(request, reply), None
        return Response(101, Headers.from_bytes(reply.headers)), _Upgraded(reply)

    async def connect(self, host: str, port: int) -> Duplex:
        if not self._proxy:
            return await self._network.connect_tcp(host, port)
        await self._check_by_name(host, port)
        url, target = self._proxy.url, format_address(host, port).encode()
        request = httpcore2.Request(
            "CONNECT",
            httpcore2.URL(scheme=url.scheme, host=url.host, port=url.port, target=target),
            headers=[(b"Host", target), *self._proxy.headers],
        )
        connection = httpcore2.AsyncHTTPConnection(url.origin, self._tls, network_backend=self._network)
        with _named_errors(host, lambda: False):
            reply = await connection.handle_async_request(request)
            if reply.status != 200:
                await connection.aclose()
                raise httpcore2.ProxyError(reply.status)
        return _Upgraded(reply)

    async def close(self) -> None:
        for pool in self._pools.values():
            await pool.aclose()
        await self._closing.finish()

    async def _send(
        self, owner: Hashable, request: Request, before_write: BeforeWrite | None
    ) -> httpcore2.Response:
        is_written = is_new_connection = False

        async def trace(event: str, info: dict[str, Any]) -> None:
            nonlocal is_written, is_new_connection
            is_new_connection |= event == "connection.connect_tcp.started"
            if event == "http11.send_request_headers.started" and info["request"].method != b"CONNECT":
                if before_write:
                    await before_write()
                is_written = True

        try:
            host, outgoing = host_of(request.url), _outgoing(request, trace)
        except (ValueError, KeyError):
            raise FetchError(
                FailureKind.HTTP_REQUEST_ERROR, "That is not a Web address.", sent=False
            ) from None
        if self._proxy:
            await self._check_by_name(host, port_of(request.url))
        is_repeatable = request.method in SAFE_METHODS and request.body is None
        with _named_errors(host, lambda: is_written):
            while True:
                try:
                    reply = await self._pool(owner, request, is_repeatable).handle_async_request(outgoing)
                    if self._proxy and reply.status == 407:
                        # The browser would take it for the CSI's own challenge.
                        await reply.aclose()
                        raise httpcore2.ProxyError("407, it wants another password")
                    return reply
                except (httpcore2.RemoteProtocolError, httpcore2.ReadError):
                    # The origin may have closed an idle connection just as it was used again.
                    if is_new_connection or not is_repeatable:
                        raise

    def _pool(self, owner: Hashable, request: Request, is_repeatable: bool) -> httpcore2.AsyncConnectionPool:
        """What cannot be repeated gets a new connection, so that its outcome never hangs on an idle one's."""
        keeps_alive = is_repeatable or bool(request.connection_sign_in)
        key = owner, request.connection_sign_in, origin_of(request.url), keeps_alive
        if time.monotonic() - self._swept_at > _KEEP_ALIVE_S:
            self._sweep()
        if key not in self._pools:
            idle = (old for old, pool in self._pools.items() if all(c.is_idle() for c in pool.connections))
            if len(self._pools) >= _POOLS and (oldest := next(idle, None)):
                self._closing.start(self._pools.pop(oldest).aclose())
            self._pools[key] = httpcore2.AsyncConnectionPool(
                self._tls,
                self._proxy,
                max_connections=None,
                max_keepalive_connections=16 if keeps_alive else 0,
                keepalive_expiry=_KEEP_ALIVE_S,
                network_backend=self._network,
            )
        self._pools.move_to_end(key)
        return self._pools[key]

    def _sweep(self) -> None:
        """A pool closes its expired connections only when it is next used, which may be never."""
        self._swept_at = time.monotonic()
        for key, pool in list(self._pools.items()):
            if all(each.is_idle() and each.has_expired() for each in pool.connections):
                self._closing.start(self._pools.pop(key).aclose())

    async def _check_by_name(self, host: str, port: int) -> None:
        try:
            await self.guard.resolve(host, port)
        except FetchError as error:
            # Behind a proxy, names often resolve only at the proxy.
            if error.kind is not FailureKind.DNS_ERROR:
                raise


class _Upgraded(httpcore2.AsyncNetworkStream):
    def __init__(self, reply: httpcore2.Response) -> None:
        self._reply = reply
        self._inner: Duplex = reply.extensions["network_stream"]

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return await self._inner.read(max_bytes)

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        await self._inner.write(buffer)

    async def aclose(self) -> None:
        await self._reply.aclose()


def origin_tls_context(extra_ca_file: str) -> ssl.SSLContext:
    context = httpcore2.default_ssl_context()
    if extra_ca_file:
        context.load_verify_locations(extra_ca_file)
    return context


def _proxy_at(url: str, tls: ssl.SSLContext) -> httpcore2.Proxy:
    parts = urlsplit(url)
    credentials = base64.b64encode(
        f"{unquote(parts.username or '')}:{unquote(parts.password or '')}".encode()
    )
    return httpcore2.Proxy(
        f"{parts.scheme}://{format_address(parts.hostname or '', parts.port or DEFAULT_PORTS[parts.scheme])}",
        headers=[(b"Proxy-Authorization", b"Basic " + credentials)] if parts.username else [],
        ssl_context=tls if parts.scheme == "https" else None,
    )


def _outgoing(request: Request, trace: Callable[[str, dict[str, Any]], Awaitable[None]]) -> httpcore2.Request:
    scheme, authority, target = split_url(request.url)
    if scheme not in DEFAULT_PORTS or not host_of(request.url):
        raise ValueError(request.url)
    headers = Headers([("Host", authority.rpartition("@")[2]), *request.headers])
    if request.body is not None and "content-length" not in headers:
        headers = headers.plus(("Transfer-Encoding", "chunked"))
    port = port_of(request.url)
    url = httpcore2.URL(
        scheme=scheme,
        host=host_of(request.url).encode("ascii"),
        port=None if port == DEFAULT_PORTS[scheme] else port,
        target=target.encode("latin-1"),
    )
    timeouts = {"read": SILENCE_TIMEOUT_S, "write": SILENCE_TIMEOUT_S}
    extensions = {"timeout": timeouts, "trace": trace}
    return httpcore2.Request(
        request.method, url, headers=headers.to_bytes(), content=request.body, extensions=extensions
    )


def _response(request: Request, reply: httpcore2.Response) -> Response:
    headers = Headers.from_bytes(reply.headers)
    if "transfer-encoding" in headers:
        headers = headers.without("content-length")
    headers = headers.end_to_end().without(IMAGES_FIELD)
    if reply.status == 204:
        # HTTP/2 clients take a length with no such body for a protocol error (RFC 9113 section 8.1.1).
        headers = headers.without("content-length")
    if "date" not in headers:
        # RFC 9110 section 6.6.1. Without it, a result that waited here for hours would arrive as new.
        headers = headers.plus(("Date", formatdate(usegmt=True)))
    body = ClosingBody(_chunks(reply, host_of(request.url)), reply.aclose)
    return decoded(request.headers, Response(reply.status, headers, body))


async def _chunks(reply: httpcore2.Response, host: str) -> AsyncGenerator[bytes]:
    with _named_errors(host, lambda: True, FailureKind.HTTP_RESPONSE_INCOMPLETE):
        async for chunk in reply.aiter_stream():
            yield chunk
    # Bytes past the end of this reply would be taken for the start of the next, which may be another device's
    # (RFC 9112 section 6.3). Our own stream still has one of them, if there are any.
    stream: Duplex = reply.extensions["network_stream"]
    if stream.get_extra_info("is_readable"):
        await stream.aclose()


@contextmanager
def _named_errors(
    host: str, is_written: Callable[[], bool], kind: FailureKind = FailureKind.HTTP_PROTOCOL_ERROR
) -> Iterator[None]:
    try:
        yield
    except httpcore2.ProxyError as error:
        message = f"The upstream proxy would not connect to {host}: {error}. Ask the server's operator."
        raise FetchError(FailureKind.DESTINATION_UNAVAILABLE, message, sent=is_written()) from None
    except httpcore2.TimeoutException:
        message = f"{host} was silent for {SILENCE_TIMEOUT_S // 60} minutes. Try again later."
        raise FetchError(FailureKind.HTTP_RESPONSE_TIMEOUT, message, sent=is_written()) from None
    except httpcore2.LocalProtocolError as error:
        raise FetchError(
            FailureKind.HTTP_REQUEST_ERROR, f"The request is not valid: {error}.", sent=is_written()
        ) from None
    except (httpcore2.NetworkError, httpcore2.ProtocolError) as error:
        cause = str(error).rstrip(".")[:200] or "the connection broke"
        if cause == "Receive buffer too long":
            cause = f"its headers are over the limit of {MAX_REPLY_HEAD_BYTES >> 10} KiB"
        raise FetchError(kind, f"{host} gave no whole reply: {cause}.", sent=is_written()) from None
