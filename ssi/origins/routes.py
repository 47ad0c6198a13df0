"""The ways to an origin: straight, or through the HTTP or SOCKS proxy that the operator has named."""

import base64
import ssl
from collections.abc import Callable
from urllib.parse import unquote, urlsplit

from python_socks import ProxyConnectionError, ProxyError, ProxyTimeoutError, ProxyType
from python_socks.async_.asyncio import Proxy

from ssi.origins import network
from ssi.origins.duplex import Duplex
from ssi.origins.heads import BadReply
from ssi.origins.http1 import read_head, write_request
from ssi.origins.network import CONNECT_TIMEOUT_S, OPEN, Guard
from wire_protocol.failures import FailureKind
from wire_protocol.http import DEFAULT_PORTS, FetchError, Headers
from wire_protocol.invites import format_address

_SOCKS_PORT = 1080


class Route:
    """Connects straight to origins, at the addresses that its guard allows."""

    proxy_fields: Headers | None = None
    """Given if plain http is not tunnelled, but sent to a proxy with these fields."""

    def __init__(self, guard: Guard) -> None:
        self.guard = guard

    async def connect(self, host: str, port: int) -> Duplex:
        return await Duplex.on(await network.connect(self.guard, host, port))

    async def connect_for_plain_http(self, host: str, port: int) -> Duplex:
        return await self.connect(host, port)


class _Proxied(Route):
    """The operator chose the proxy, wherever it is. What is asked of it is checked by name instead."""

    def __init__(self, guard: Guard, url: str) -> None:
        super().__init__(guard)
        parts = urlsplit(url)
        self._scheme, self._host = parts.scheme, parts.hostname or ""
        self._port = parts.port or DEFAULT_PORTS.get(parts.scheme, _SOCKS_PORT)
        self._user, self._password = unquote(parts.username or ""), unquote(parts.password or "")

    async def _check_by_name(self, host: str, port: int) -> None:
        try:
            await self.guard.resolve(host, port)
        except FetchError as error:
            # Behind a proxy, names often resolve only at the proxy.
            if error.kind is not FailureKind.DNS_ERROR:
                raise


class _HttpProxy(_Proxied):
    proxy_fields: Headers

    def __init__(self, guard: Guard, url: str, tls: Callable[[], ssl.SSLContext]) -> None:
        super().__init__(guard, url)
        self._tls = tls
        credentials = base64.b64encode(f"{self._user}:{self._password}".encode()).decode()
        self.proxy_fields = Headers([("Proxy-Authorization", f"Basic {credentials}")] if self._user else [])

    async def connect(self, host: str, port: int) -> Duplex:
        duplex, address = await self.connect_for_plain_http(host, port), format_address(host, port)
        try:
            await write_request(duplex, "CONNECT", address, self.proxy_fields.plus(("Host", address)), None)
            if (status := (await read_head(duplex)).status) != 200:
                raise BadReply(str(status))
        except BaseException as error:
            duplex.close()
            if isinstance(error, BadReply | OSError):
                raise proxy_refusal(host, error) from None
            raise
        return duplex

    async def connect_for_plain_http(self, host: str, port: int) -> Duplex:
        await self._check_by_name(host, port)
        duplex = await Duplex.on(await network.connect(OPEN, self._host, self._port))
        if self._scheme == "https":
            try:
                await duplex.start_tls(self._tls(), self._host)
            except OSError as error:
                raise proxy_refusal(host, error) from None
        return duplex


class _SocksProxy(_Proxied):
    async def connect(self, host: str, port: int) -> Duplex:
        destination = host
        if self._scheme == "socks4":
            # It carries no names, and IPv4 addresses alone.
            addresses = (str(info[4][0]) for info in await self.guard.resolve(host, port))
            if not (destination := next((each for each in addresses if ":" not in each), "")):
                raise proxy_refusal(host, "SOCKS 4 cannot reach an IPv6 address")
        else:
            await self._check_by_name(host, port)
        version = ProxyType.SOCKS4 if self._scheme.startswith("socks4") else ProxyType.SOCKS5
        proxy = Proxy(version, self._host, self._port, self._user or None, self._password or None, rdns=True)
        try:
            return await Duplex.on(await proxy.connect(destination, port, timeout=CONNECT_TIMEOUT_S))
        except (ProxyError, ProxyConnectionError, ProxyTimeoutError, OSError, ValueError) as error:
            raise proxy_refusal(host, error) from None


def route_through(upstream_proxy: str, guard: Guard, tls: Callable[[], ssl.SSLContext]) -> Route:
    """`tls` gives the context for a proxy that is itself reached by https."""
    if not upstream_proxy:
        return Route(guard)
    if urlsplit(upstream_proxy).scheme in DEFAULT_PORTS:
        return _HttpProxy(guard, upstream_proxy, tls)
    return _SocksProxy(guard, upstream_proxy)


def proxy_refusal(host: str, cause: object, *, sent: bool = False) -> FetchError:
    reason = str(cause).rstrip(".") or "it hung up"
    message = f"The upstream proxy would not connect to {host}: {reason}. Ask the server's operator."
    return FetchError(FailureKind.DESTINATION_UNAVAILABLE, message, sent=sent)
