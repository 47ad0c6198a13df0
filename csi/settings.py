"""The CSI's settings. docs/settings.md describes each."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from ipaddress import ip_address, ip_network
from typing import Annotated, Any, Literal

from ada_url import idna_to_ascii
from msgspec import Meta, Struct, field

from csi.errors import UserError
from csi.profiles import profiles_from
from wire_protocol.invites import parse_address

type SaveSettings = Callable[[dict[str, Any]], CsiSettings]
"""Writes these changes to the settings file and returns what it then says. Raises UserError for a bad one."""

OWN_HOST = "artour.web.express"
_PRIVATE_NETWORKS = ["127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "169.254.0.0/16"]
SINGLE_LABELS = "<local>"
"""In a list of hosts, this stands for every name with no dot, as it does in a browser's proxy settings."""
_PRIVATE_NAMES = ["localhost", "local", "lan", "home.arpa", "internal", SINGLE_LABELS]
DEFAULT_DIRECT = (*_PRIVATE_NAMES, *_PRIVATE_NETWORKS, "::1", "fc00::/7", "fe80::/10")
_MOST = {"cache_mb": (10_000_000, "MB"), "coherency_s": (2**31, "seconds")}


class CsiSettings(Struct, forbid_unknown_fields=True, kw_only=True):
    listen: str = "127.0.0.1:8080"
    password: str = ""
    images: Literal["auto", "original", "lean", "tiny", "off"] = "auto"
    pages: Literal["auto", "full", "lite", "text"] = "auto"
    cache_mb: Annotated[int, Meta(ge=1)] = 2048
    coherency_s: Annotated[int, Meta(ge=0)] = 0
    direct: list[str] = field(default_factory=lambda: list(DEFAULT_DIRECT))
    passthrough: list[str] = []
    stand_in: Literal["page", "204"] = "page"
    hold_at_start: bool = False
    status_bar: bool = False
    notify: bool = True
    token_names: list[str] = []
    profile: str = "unmetered"
    profiles: dict[str, dict[str, Any]] = {}
    block_lists: list[str] = []
    never_block: list[str] = []

    def __post_init__(self) -> None:
        parse_address(self.listen)
        self.profile = self.profile.strip().lower()
        if self.profile not in (known := profiles_from(self.profiles)):
            raise ValueError(f"there is no profile named {self.profile!r}. Choose from {', '.join(known)}")
        only_hosts = [host for profile in known.values() for host in profile.only_hosts]
        for pattern in self.direct + self.passthrough + self.never_block + only_hosts:
            if not (_is_network(pattern.strip()) or _name_in(pattern) or pattern == SINGLE_LABELS):
                raise ValueError(
                    f"{pattern!r} is not a host or a network. Write it like bank.example or 10.0.0.0/8"
                )

    def check_changed(self, names: Iterable[str]) -> None:
        """Raises ValueError for a new value that can only be a slip. One that is in the file already stops no start."""
        only_hosts = [
            host for profile in profiles_from(self.profiles).values() for host in profile.only_hosts
        ]
        hosts = {name: getattr(self, name) for name in ("direct", "passthrough", "never_block")}
        hosts |= {"listen": [parse_address(self.listen)[0]], "profiles": only_hosts}
        for name in names:
            for host in hosts.get(name, ()):
                # A browser takes a name that ends in a number for an address.
                if _name_in(host).rpartition(".")[2].isdecimal() and not _is_network(host.strip()):
                    raise ValueError(
                        f"{host!r} is not an address. One has four numbers from 0 to 255, as in 10.0.0.30. "
                        "For a whole network, write 10.0.0.0/24"
                    )
            if name in _MOST and getattr(self, name) > _MOST[name][0]:
                raise ValueError(
                    f"{getattr(self, name)} is too large. The most is {_MOST[name][0]:,} {_MOST[name][1]}"
                )

    def check_closed(self, *, has_log_ins: bool) -> None:
        """Raises UserError if strangers could use the proxy."""
        host, _ = parse_address(self.listen)
        if not (self.password or has_log_ins or is_listed(host, ("localhost", "127.0.0.0/8", "::1"))):
            raise UserError(
                f"To listen on {host}, where others can reach it, set a password under [csi], "
                "or give everybody a log-in with `artour person add`.",
                on_page=f"Others can reach {host}. First set a password here, or give everybody a log-in under People.",
            )


def is_own_host(host: str) -> bool:
    return f".{host.rstrip('.')}".endswith(f".{OWN_HOST}")


@lru_cache(maxsize=4096)
def is_listed(host: str, patterns: tuple[str, ...]) -> bool:
    """A name covers its subdomains, and a network covers address literals. No name is ever looked up."""
    if _is_network(host):
        networks = filter(_is_network, map(str.strip, patterns))
        return any(ip_address(host) in ip_network(each, strict=False) for each in networks)
    if SINGLE_LABELS in patterns and host and "." not in host:
        return True
    names = filter(None, map(_name_in, patterns))
    return any(f".{host.rstrip('.')}".endswith(f".{name}") for name in names)


def _name_in(pattern: str) -> str:
    """As a browser would send it. Empty if it is no host name."""
    found = re.fullmatch(r"(?:\*?\.)?([\w-]+(?:\.[\w-]+)*)\.?", pattern.strip().lower())
    name = idna_to_ascii(found[1]).decode() if found else ""
    return name if all(len(label) < 64 for label in name.split(".")) else ""


def _is_network(text: str) -> bool:
    try:
        ip_network(text, strict=False)
    except ValueError:
        return False
    return True
