"""Connections to origins, made only to addresses that the guard allows."""

import asyncio
import os
import socket
import ssl
from collections.abc import Iterable, Sequence
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Any

import aiohappyeyeballs
import httpcore2

from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError

CONNECT_TIMEOUT_S = 15
_NAT64 = ip_network("64:ff9b::/96")


async def look_up(host: str, port: int) -> Sequence[Any]:
    return await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)


class Guard:
    def __init__(self, allowed: Iterable[str]) -> None:
        self._allowed = [ip_network(network, strict=False) for network in allowed]

    def allows(self, text: str) -> bool:
        address = ip_address(text)
        if isinstance(address, IPv6Address):
            translated = ip_address(address.packed[-4:]) if address in _NAT64 else None
            address = address.ipv4_mapped or address.sixtofour or translated or address
        is_public = (
            address.is_global and not address.is_multicast and not getattr(address, "is_site_local", False)
        )
        return is_public or any(address in network for network in self._allowed)

    async def resolve(self, host: str, port: int) -> list[Any]:
        """The host's addresses that may be connected to."""
        try:
            found = await look_up(host, port)
        except (OSError, UnicodeError):
            message = f"The name {host} could not be found. Check its spelling."
            raise FetchError(FailureKind.DNS_ERROR, message, sent=False) from None
        if allowed := [info for info in found if self.allows(str(info[4][0]))]:
            return allowed
        message = (
            f"{host} is at a private address, which the server does not reach. "
            "Its operator can allow that network with --allow-net, or you can put the host on the direct list."
        )
        raise FetchError(FailureKind.DESTINATION_IP_PROHIBITED, message, sent=False)


OPEN = Guard(["0.0.0.0/0", "::/0"])


class Network(httpcore2.AsyncNetworkBackend):
    def __init__(self, guard: Guard) -> None:
        self._guard = guard

    async def connect_tcp(
        self, host: str, port: int, timeout: float | None = None, *_: Any, **__: Any
    ) -> httpcore2.AsyncNetworkStream:
        try:
            async with asyncio.timeout(CONNECT_TIMEOUT_S):
                addresses = await self._guard.resolve(host, port)
                sock = await aiohappyeyeballs.start_connection(addresses, happy_eyeballs_delay=0.25)
                loop, reader = asyncio.get_running_loop(), _Reader()
                transport, protocol = await loop.create_connection(
                    lambda: asyncio.StreamReaderProtocol(reader), sock=sock
                )
                return _Stream(reader, asyncio.StreamWriter(transport, protocol, reader, loop))
        except TimeoutError:
            message = f"{host} did not answer on port {port}. Try again later."
            raise FetchError(FailureKind.CONNECTION_TIMEOUT, message, sent=False) from None
        except OSError as error:
            kind = (
                FailureKind.CONNECTION_REFUSED
                if isinstance(error, ConnectionError)
                else FailureKind.DESTINATION_UNAVAILABLE
            )
            cause = os.strerror(error.errno).lower() if error.errno else "no address answered"
            message = f"Could not connect to {host} on port {port}: {cause}. Try again later."
            raise FetchError(kind, message, sent=False) from None


class _Reader(asyncio.StreamReader):
    """Reads as a socket does, which is what httpcore2 expects."""

    unread_bytes = 0
    _failure: Exception | None = None

    def feed_data(self, data: Any) -> None:
        self.unread_bytes += len(data)
        super().feed_data(data)

    def set_exception(self, exc: Exception) -> None:
        # An origin that refuses an upload resets the connection after its reply, which asyncio would drop.
        self._failure = exc
        self.feed_eof()

    async def read(self, n: int = -1) -> bytes:
        data = await super().read(n)
        self.unread_bytes -= len(data)
        if not data and self._failure:
            raise self._failure
        return data

    async def read_sparing_last(self, max_bytes: int) -> bytes:
        """Hands over the last byte that has arrived only by itself.

        A parser reads only while its message is unfinished. So if it is done and no byte is unread, it has
        been given nothing beyond that message. httpcore2 has no public way to ask that of its parser.
        """
        first = b"" if self.unread_bytes > 1 else await self.read(1)
        more_bytes = min(max_bytes - len(first), self.unread_bytes - 1)
        return first + await self.read(more_bytes) if more_bytes > 0 else first


class _Stream(httpcore2.AsyncNetworkStream):
    def __init__(self, reader: _Reader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        try:
            async with asyncio.timeout(timeout):
                # Only HTTP exchanges have a timeout. A tunnel is never used again, so it takes all there is.
                read = self._reader.read_sparing_last if timeout else self._reader.read
                return await read(max_bytes)
        except TimeoutError:
            raise httpcore2.ReadTimeout from None
        except OSError as error:
            raise httpcore2.ReadError(error) from None

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        try:
            if self._writer.is_closing():
                raise ConnectionResetError
            self._writer.write(buffer)
            async with asyncio.timeout(timeout):
                await self._writer.drain()
        except OSError as error:
            raise httpcore2.WriteError(error) from None

    async def aclose(self) -> None:
        self._writer.transport.abort()

    async def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore2.AsyncNetworkStream:
        try:
            await self._writer.start_tls(
                ssl_context, server_hostname=server_hostname, ssl_handshake_timeout=CONNECT_TIMEOUT_S
            )
        except ssl.SSLCertVerificationError as error:
            message = (
                f"The certificate of {server_hostname} is not trusted: {error.verify_message.rstrip('.')}. "
                "Nothing was sent to it. If it is from a private authority, name that with --origin-ca."
            )
            raise FetchError(FailureKind.TLS_CERTIFICATE_ERROR, message, sent=False) from None
        except OSError as error:
            cause = getattr(error, "reason", None) or "the connection was closed"
            message = f"No secure connection could be made to {server_hostname}: {cause}. Try again later."
            raise FetchError(FailureKind.TLS_PROTOCOL_ERROR, message, sent=False) from None
        return self

    def get_extra_info(self, info: str) -> Any:
        if info == "is_readable":
            return self._reader.unread_bytes > 0 or self._reader.at_eof() or self._writer.is_closing()
        return None
