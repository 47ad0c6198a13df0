"""Tells whether a TCP connection was made by the account that runs the CSI.

Root counts as another account, because a relay that runs as root, such as a container engine's, carries anybody's
connections.

On Linux the kernel names the socket's owner. On macOS, on Windows and on a Linux without `sock_diag`, psutil looks
for the socket among the account's processes. The CSI's own connections are its account's, so nobody else may open
an undecrypted tunnel to the proxy's port number.
"""

import asyncio
import os
import socket
import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address
from itertools import chain
from typing import Any, NamedTuple

import psutil

# These are from sock_diag(7): a netlink header with an inet_diag_req_v2, and then one with an inet_diag_msg.
_QUESTION = struct.Struct("=IHH8x BB2xI 2s2s16s16s4x8s")
_ANSWER = struct.Struct("=4xH10x 6x2s44x 12xII")
_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST = 4, 20, 1
_ANY_STATE, _ANY_COOKIE = 0xFFFFFFFF, b"\xff" * 8


class Endpoint(NamedTuple):
    """One end of a TCP connection, with an IPv4 address as such even if a dual-stack socket reported it."""

    address: IPv4Address | IPv6Address
    port: int

    @classmethod
    def of(cls, name: tuple[Any, ...]) -> "Endpoint":
        address = ip_address(name[0].partition("%")[0])
        return cls(getattr(address, "ipv4_mapped", None) or address, name[1])


class LocalAccounts:
    """Asks Linux who owns the client's socket. Elsewhere it looks for that socket among the account's processes."""

    def __init__(self, listener: socket.socket) -> None:
        own = Endpoint.of(listener.getsockname())
        # Some kernels and sandboxes lack sock_diag, which shows when they do not know of our own socket.
        self._asks_kernel = _uid_of(own, Endpoint(type(own.address)(0), 0)) is not None
        self._searcher = ThreadPoolExecutor(1)
        self._last_found: list[psutil.Process] = []

    async def is_owner(self, client: Endpoint, server: Endpoint) -> bool:
        if not client.address.is_loopback and client.address != server.address:
            return False
        if sys.platform == "linux" and self._asks_kernel:
            return _uid_of(client, server) == os.geteuid()
        return await asyncio.get_running_loop().run_in_executor(self._searcher, self._search, client, server)

    def _search(self, client: Endpoint, server: Endpoint) -> bool:
        """Only root may list all connections on macOS, so each process is asked, starting with the likeliest."""
        account = psutil.Process().username()
        for process in chain(self._last_found, psutil.process_iter()):
            with suppress(psutil.Error, OSError):
                connections = process.net_connections("tcp") if process.username() == account else []
                ends = [
                    (Endpoint.of(each.laddr), Endpoint.of(each.raddr)) for each in connections if each.raddr
                ]
                if (client, server) in ends:
                    self._last_found = [process]
                    return True
        return False


def _uid_of(near: Endpoint, far: Endpoint) -> int | None:
    """Returns the user who holds the socket at `near` that is connected to `far`, if Linux knows of one."""
    if sys.platform != "linux":
        return None
    family = socket.AF_INET if near.address.version == 4 else socket.AF_INET6
    header = _QUESTION.size, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST
    ends = near.port.to_bytes(2), far.port.to_bytes(2), near.address.packed, far.address.packed
    with (
        suppress(OSError, struct.error),
        socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel,
    ):
        kernel.send(_QUESTION.pack(*header, family, socket.IPPROTO_TCP, _ANY_STATE, *ends, _ANY_COOKIE))
        kind, far_port, uid, inode = _ANSWER.unpack_from(kernel.recv(4096, socket.MSG_DONTWAIT))
        # Linux falls back on a listener at that port, and reports a closed socket, which has no inode, as root's.
        if kind == _SOCK_DIAG_BY_FAMILY and int.from_bytes(far_port) == far.port and inode:
            return int(uid)
    return None
