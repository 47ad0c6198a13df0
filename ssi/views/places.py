"""Where a page's server is: on the network, and on the Earth."""

from typing import Any

import maxminddb

from jobs.view.conditions import Facts, Place
from ssi.origins import network
from web_cache.database import StoreError
from wire_protocol.http import host_of, port_of


class Places:
    def __init__(self, given: dict[str, Place], geoip: str) -> None:
        self._given = {host.lower(): place for host, place in given.items()}
        try:
            self._geoip = maxminddb.open_database(geoip) if geoip else None
        except (OSError, ValueError, maxminddb.InvalidDatabaseError) as error:
            cause = getattr(error, "strerror", None) or "it is not in the MaxMind DB format"
            raise StoreError(f"Cannot use {geoip} as a GeoIP database: {cause}.") from None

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
            record: Any = self._geoip and self._geoip.get(address)
            location = record.get("location", record)
            return float(location["latitude"]), float(location["longitude"])
        except (AttributeError, KeyError, TypeError, ValueError, maxminddb.InvalidDatabaseError):
            return None
