"""Reads version 2 of HAProxy's PROXY protocol, by which a balancer says whose a connection is.

A device picks its profile, and so its budget, by the address that the SSI sees it at. The balancer's would not do.
"""

import asyncio
import socket
from ipaddress import ip_address

from wire_protocol.frames import ProtocolError

_SIGNATURE = b"\r\n\r\n\0\r\nQUIT\n"
_RELAYED = 0x21
_ADDRESS_BYTES = {1: 4, 2: 16}
"""By the number of the address family."""


async def read_source(sock: socket.socket) -> str | None:
    """The client's address. None for a health check, which is the balancer's own or hangs up without a word."""
    if not (head := await _read(sock, 16)):
        return None
    if len(head) < 16 or not head.startswith(_SIGNATURE):
        raise ProtocolError(
            "it sent no PROXY header. An SSI with a server_name must be reached through its balancer"
        )
    addresses = await _read(sock, int.from_bytes(head[14:]))
    if head[12] != _RELAYED:
        return None
    size = _ADDRESS_BYTES.get(head[13] >> 4)
    if not size or len(addresses) < size:
        raise ProtocolError("its PROXY header has no IP address")
    return str(ip_address(addresses[:size]))


async def _read(sock: socket.socket, size: int) -> bytes:
    """Never more, since TLS follows, and less only if the connection ends."""
    data = b""
    while len(data) < size and (more := await asyncio.get_running_loop().sock_recv(sock, size - len(data))):
        data += more
    return data
