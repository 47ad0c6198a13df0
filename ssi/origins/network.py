"""Connections to origins, made only to addresses that the guard allows."""

import asyncio
import errno
import socket
from collections.abc import Iterable, Sequence
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Any

import aiohappyeyeballs

from wire_protocol.failures import FailureKind, cause_of
from wire_protocol.http import FetchError

CONNECT_TIMEOUT_S = 15
_NAT64 = ip_network("64:ff9b::/96")


class OutOfFiles(FetchError):
    """No socket could be opened. That passes as soon as another is closed."""

    def __init__(self) -> None:
        message = "artour has too many files open to connect to a site. Raise its limit, as with `ulimit -n`."
        super().__init__(FailureKind.CONNECTION_LIMIT_REACHED, message, sent=False)


async def look_up(host: str, port: int) -> Sequence[Any]:
    return await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)


class Guard:
    """Allows public addresses, and those of the private networks that it is given."""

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
        except (OSError, UnicodeError) as error:
            _check_for_files(error)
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


async def connect(guard: Guard, host: str, port: int) -> socket.socket:
    """Raises FetchError, or OutOfFiles."""
    try:
        async with asyncio.timeout(CONNECT_TIMEOUT_S):
            addresses = await guard.resolve(host, port)
            return await aiohappyeyeballs.start_connection(addresses, happy_eyeballs_delay=0.25)
    except TimeoutError:
        message = f"{host} did not answer on port {port}. Try again later."
        raise FetchError(FailureKind.CONNECTION_TIMEOUT, message, sent=False) from None
    except OSError as error:
        _check_for_files(error)
        is_refused = isinstance(error, ConnectionError)
        kind = FailureKind.CONNECTION_REFUSED if is_refused else FailureKind.DESTINATION_UNAVAILABLE
        cause = cause_of(error) if error.errno else "no address answered"
        message = f"Could not connect to {host} on port {port}: {cause}. Try again later."
        raise FetchError(kind, message, sent=False) from None


def _check_for_files(error: Exception) -> None:
    if getattr(error, "errno", None) in (errno.EMFILE, errno.ENFILE):
        raise OutOfFiles from None
