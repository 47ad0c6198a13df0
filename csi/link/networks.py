"""Which network the laptop is on, and which profile is for it.

A network is known by two addresses: the laptop's own, and the one that the SSI sees it at. The first alone would not
do, since most routers hand out the same ones, and a ship's keeps them when it changes from shore to satellite.
"""

import socket
from contextlib import suppress
from ipaddress import ip_address, ip_network

from msgspec import Struct

from artour_core.storage.database import Database, state_statement
from csi.profiles import Profile, networks_in

_REMEMBERED = 200


class Network(Struct, frozen=True):
    own_address: str
    seen_address: str | None
    """Empty if the SSI does not tell, and None if it has not been asked."""
    server_address: str

    @property
    def name(self) -> str:
        """As a profile's `networks` would name it. A router may give out any address of such a block."""
        blocks = (_block(self.own_address, 64), self.seen_address and _block(self.seen_address, 48))
        return " via ".join(filter(None, blocks))

    def is_in(self, pattern: str) -> bool:
        """Until the SSI has been asked, what it would say is taken to match."""
        own, seen = ip_address(self.own_address), self.seen_address and ip_address(self.seen_address)
        match networks_in(pattern):
            case [first, second]:
                return own in first and (seen is None or (not isinstance(seen, str) and seen in second))
            case either:
                return any(each in either[0] for each in (own, seen) if each and not isinstance(each, str))


def _block(address: str, ipv6_bits: int) -> str:
    return str(ip_network((address, ipv6_bits if ":" in address else 24), strict=False))


def plain_address(address: str) -> str:
    """Without a zone, and as IPv4 if it only stands for one. Empty if it is no address."""
    try:
        parsed = ip_address(address.partition("%")[0])
    except ValueError:
        return ""
    return str(getattr(parsed, "ipv4_mapped", None) or parsed)


class Networks:
    """Remembers the present network and the profile that the user chose on each, and picks one for a new network."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self.present: Network | None = db.state("network", Network | None, None)  # type: ignore[arg-type]
        self.is_unknown = db.state("network_is_unknown", bool, False)
        """The present network counts as metered only because nobody has said what it is."""
        self._chosen = db.state("network_profiles", dict[str, str], {})
        self._last_used = db.state("used_profiles", list[str], []) or [
            name for (name,) in db.rows("SELECT profile FROM meter GROUP BY profile ORDER BY max(day)")
        ]

    @property
    def warning(self) -> str:
        return (
            "This network is new, so it counts as metered until you choose its profile."
            if self.is_unknown
            else ""
        )

    def arrive(self, network: Network, in_use: str, profiles: dict[str, Profile]) -> str:
        """The profile to use. On the same network as before, that is the one in use."""
        before, self.present = self.present, network
        if before and before.name == network.name:
            return in_use
        self._note_use(in_use)
        metered = [name for name in self._last_used if name in profiles and profiles[name].metered]
        known = self._known_for(network, profiles)
        # The first network of all is the one that the user had in mind for the profile in use.
        self.is_unknown = bool(before and metered and not known)
        self._save()
        return known or (metered[-1] if self.is_unknown else in_use)

    def choose(self, name: str) -> None:
        """The user says that this profile is the one for the present network."""
        self._note_use(name)
        self.is_unknown = False
        if self.present and self.present.seen_address is not None:
            self._chosen.pop(self.present.name, None)
            self._chosen = dict([*self._chosen.items(), (self.present.name, name)][-_REMEMBERED:])
        self._save()

    def chosen_for(self, name: str) -> list[str]:
        return [network for network, profile in self._chosen.items() if profile == name]

    def forget(self, name: str) -> None:
        self._chosen = {network: profile for network, profile in self._chosen.items() if profile != name}
        self._save()

    def look(self) -> Network | None:
        """The network, if the laptop's own address shows that it has changed. This sends nothing."""
        if not (present := self.present):
            return None
        family = socket.AF_INET6 if ":" in present.server_address else socket.AF_INET
        with suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as sock:
            sock.connect((present.server_address, 9))
            now = Network(plain_address(sock.getsockname()[0]), None, present.server_address)
            if now.name != _block(present.own_address, 64):
                return now
        return None

    def _known_for(self, network: Network, profiles: dict[str, Profile]) -> str:
        """Names the profile that claims this network. If several do, a metered one wins."""
        named = [name for name, profile in profiles.items() if any(map(network.is_in, profile.networks))]
        if network.seen_address is None:
            # Only a connection can tell more, so this is a guess at which profile would allow one.
            named += [name for each, name in self._chosen.items() if network.is_in(each) and name in profiles]
            return min(named, key=lambda name: profiles[name].metered, default="")
        chosen = self._chosen.get(network.name, "")
        return max(
            named, key=lambda name: profiles[name].metered, default=chosen if chosen in profiles else ""
        )

    def _note_use(self, name: str) -> None:
        self._last_used = [*(each for each in self._last_used if each != name), name]

    def _save(self) -> None:
        self._db.write_later(
            state_statement("network", self.present),
            state_statement("network_is_unknown", self.is_unknown),
            state_statement("network_profiles", self._chosen),
            state_statement("used_profiles", self._last_used),
        )
