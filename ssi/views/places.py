"""Where a page's server is: on the network, and on the Earth."""

from typing import Any

from artour_core.jobs.view.conditions import Facts
from artour_core.jobs.view.earth import Place
from artour_core.storage.database import StoreError
from ssi.origins import network
from wire_protocol.http import host_of, port_of


class Places:
    def __init__(self, given: dict[str, Place], geoip: str) -> None:
        self._given = {host.lower(): place for host, place in given.items()}
        self._geoip = _opened(geoip) if geoip else None

    async def locate(self, url: str) -> Facts:
        host = host_of(url)
        try:
            found = [str(info[4][0]) for info in await network.look_up(host, port_of(url))]
        except (OSError, UnicodeError):
            found = []
        # A host with several addresses must get the same one each time.
        address = min(found, key=lambda each: (":" in each, each), default=None)
        names = (host.split(".", cut)[-1] for cut in range(host.count(".") + 1))
        given = next((self._given[name] for name in names if name in self._given), None)
        return Facts(url, address, given or (self._place_of(address) if address else None))

    def _place_of(self, address: str) -> Place | None:
        try:
            record = self._geoip.get(address) if self._geoip else {}
            location = record.get("location", record)
            return float(location["latitude"]), float(location["longitude"])
        except (AttributeError, KeyError, TypeError, ValueError, RuntimeError):
            return None


def _opened(geoip: str) -> Any:
    # Imported here because few SSIs have such a file, and every start would pay for it.
    import maxminddb

    try:
        return maxminddb.open_database(geoip)
    except (OSError, ValueError, maxminddb.InvalidDatabaseError) as error:
        cause = getattr(error, "strerror", None) or "it is not in the MaxMind DB format"
        raise StoreError(f"Cannot use {geoip} as a GeoIP database: {cause}.") from None
