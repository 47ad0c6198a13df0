"""The names and addresses by which other devices reach this CSI."""

import re
import socket
from contextlib import suppress
from ipaddress import ip_address

import psutil

from csi.settings import is_listed
from wire_protocol.invites import parse_address

_LOOPBACK = "localhost", "127.0.0.0/8", "::1"
_LOCAL_NAME = re.compile(r"[\w-]+|([\w-]+\.)+(localhost|local|localdomain|lan|home|home\.arpa|internal)")


def is_name_of_box(host: str) -> bool:
    """A name that anybody can register could be a site's, pointed at this address to read what is served here."""
    with suppress(ValueError):
        ip_address(host)
        return True
    name = host.removesuffix(".")
    return bool(_LOCAL_NAME.fullmatch(name)) or name == socket.gethostname().lower()


def addresses_for_phones(asked_at: str, listen: str) -> list[tuple[str, int]]:
    """Returns the hosts and ports to give a phone, of which there are none while the proxy is on loopback.

    `asked_at` is the address at which the set-up page was opened.
    """
    if not is_listed(parse_address(asked_at)[0], _LOOPBACK):
        return [parse_address(asked_at)]
    host, port = parse_address(listen)
    if host not in ("0.0.0.0", "::"):
        return [] if is_listed(host, _LOOPBACK) else [(host, port)]
    running = {name for name, state in psutil.net_if_stats().items() if state.isup}
    own = (each for name, found in psutil.net_if_addrs().items() if name in running for each in found)
    hosts = (each.address for each in own if each.family == socket.AF_INET)
    return [(host, port) for host in hosts if not is_listed(host, _LOOPBACK)]
