"""Bytes and money by day, profile and site.

It is saved every two seconds. What is spent is every byte on the socket, TLS handshakes included, plus an estimate
for TCP over IPv4: 78 bytes for each packet of up to 1,448 (its headers and half an acknowledgement) and 380 for
each connection.
"""

import datetime
import math
import operator
from collections import defaultdict
from dataclasses import astuple, dataclass, field, replace

from artour_core.storage.database import Database
from csi.link.unattended import Unattended
from csi.profiles import MB, Profile
from wire_protocol.grants import cost_of
from wire_protocol.http import SAFE_METHODS
from wire_protocol.messages import Fetch, Push, Recall
from wire_protocol.parties import person_in
from wire_protocol.streams import Stream

LINK_ITSELF = "(the link itself)"
FORGOTTEN = "(forgotten sites)"
REPORTS = "(reports)"
KEPT_DAYS = 400

_SEGMENT_BYTES = 1448
# IPv4 and TCP headers with timestamps, and an acknowledgement for every second segment.
_SEGMENT_OVERHEAD_BYTES = 52 + 26
# Three packets open a TCP connection and four close it.
_CONNECTION_BYTES = 2 * 60 + 5 * 52
_WITH_HEADERS = 1 + _SEGMENT_OVERHEAD_BYTES / _SEGMENT_BYTES
_ADDING = """ON CONFLICT (day, profile, site, person) DO UPDATE SET spent_bytes = spent_bytes + excluded.spent_bytes,
    alone_bytes = alone_bytes + excluded.alone_bytes, spent_money = spent_money + excluded.spent_money,
    alone_money = alone_money + excluded.alone_money, connections = connections + excluded.connections"""


@dataclass(slots=True)
class _Tally:
    spent_bytes: float = 0
    alone_bytes: float = 0
    connections: int = 0

    def priced(self, profile: Profile) -> tuple[float, ...]:
        """In the order of the table's columns."""
        sizes, price = (self.spent_bytes, self.alone_bytes), profile.price_per_mb / MB
        return *sizes, *(size * price for size in sizes), self.connections


@dataclass
class _Unsaved:
    """What has been counted under one profile since the last save."""

    profile: Profile
    size_bytes: int = 0
    by_person: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    tallies: defaultdict[tuple[str, str], _Tally] = field(default_factory=lambda: defaultdict(_Tally))
    """By site and person."""


class Meter:
    """Counting is an addition in memory. `save` dates and prices what has been counted since the last time."""

    def __init__(self, db: Database, name: str, profile: Profile) -> None:
        self.unattended = Unattended()
        self._db = db
        self._by_profile: dict[str, _Unsaved] = {}
        self.use_profile(name, profile)

    @property
    def unsaved_bytes(self) -> int:
        """The bytes that have crossed under the present profile since the last save."""
        return self._unsaved.size_bytes

    def unsaved_bytes_of(self, person: str) -> float:
        return self._unsaved.by_person[person]

    def use_profile(self, name: str, profile: Profile) -> None:
        """What has been counted so far stays with the profile that it was spent under."""
        self._unsaved = self._by_profile.setdefault(name, _Unsaved(profile))
        self._unsaved.profile = profile

    def count_link(self, size: int) -> None:
        """One read or write on the socket, TLS included."""
        self._spend(size + math.ceil(size / _SEGMENT_BYTES) * _SEGMENT_OVERHEAD_BYTES)

    def count_connection(self) -> None:
        self._spend(_CONNECTION_BYTES)
        self._unsaved.tallies[LINK_ITSELF, ""].connections += 1

    def count_stream(self, stream: Stream, size: int) -> None:
        """Says which site some of the link's bytes were for. The total does not change."""
        person, site = person_in(stream.party), stream.context.partition(" ")[0]
        self.unattended.count(stream, person, site, cost_of(size))
        if site:
            self.count_share(person, site, size, is_estimated=_is_estimated(stream))

    def count_share(self, person: str, site: str, size: int, *, is_estimated: bool = False) -> None:
        share, tally = size * _WITH_HEADERS, self._unsaved.tallies[site, person]
        self._unsaved.tallies[LINK_ITSELF, ""].spent_bytes -= share
        self._unsaved.by_person[person] += share
        tally.spent_bytes += share
        if not is_estimated:
            tally.alone_bytes += share

    def count_alone(self, person: str, site: str, size: float) -> None:
        self._unsaved.tallies[site, person].alone_bytes += size * _WITH_HEADERS

    async def save(self) -> None:
        """One call at a time. What cannot be written stays counted, so a full disk does not lift the budget."""
        for name, unsaved in list(self._by_profile.items()):
            await self._save(name, unsaved)

    async def forget(self, person: str, site: str | None) -> None:
        """Removes a site's name from a person's share, or all names. The bytes stay, since they were paid for."""
        chosen = "person = ?1 AND site = coalesce(?2, site) AND site != ?3"
        move = f"""INSERT INTO meter SELECT day, profile, ?3, spent_bytes, alone_bytes, spent_money, alone_money,
            connections, person FROM meter WHERE {chosen} {_ADDING}"""
        values = person, site, FORGOTTEN
        self.unattended.forget(person, site)
        await self._db.write((move, values), (f"DELETE FROM meter WHERE {chosen}", values))

    def spent_by_person(self, since: datetime.date, profile: str) -> dict[str, tuple[float, float]]:
        """The bytes and the money that have been saved for each person's key, without the link's own."""
        sql = """SELECT person, total(spent_bytes), total(spent_money) FROM meter
            WHERE day >= ? AND profile = ? AND site != ? GROUP BY person"""
        return {
            person: (size, money)
            for person, size, money in self._db.rows(sql, str(since), profile, LINK_ITSELF)
        }

    async def _save(self, name: str, unsaved: _Unsaved) -> None:
        tallies = {key: replace(each) for key, each in unsaved.tallies.items()}
        saved_bytes, day = unsaved.size_bytes, datetime.date.today()
        rows = [
            (str(day), name, site, *tally.priced(unsaved.profile), person)
            for (site, person), tally in tallies.items()
        ]
        if rows:
            await self._db.write(
                (f"INSERT INTO meter VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) {_ADDING}", list(rows)),
                ("DELETE FROM meter WHERE day < ?", (str(day - datetime.timedelta(KEPT_DAYS)),)),
            )
        unsaved.size_bytes -= saved_bytes
        for key, saved in tallies.items():
            if key[0] != LINK_ITSELF:
                unsaved.by_person[key[1]] -= saved.spent_bytes
            if (now := unsaved.tallies.pop(key)) != saved:
                unsaved.tallies[key] = _Tally(*map(operator.sub, astuple(now), astuple(saved)))

    def _spend(self, size: int) -> None:
        self.unattended.count_link(size)
        self._unsaved.size_bytes += size
        self._unsaved.tallies[LINK_ITSELF, ""].spent_bytes += size


def _is_estimated(stream: Stream) -> bool:
    """Only live reads are compared with the browser alone. For the rest no saving is claimed."""
    opening = stream.opening
    if isinstance(opening, Fetch):
        return opening.method in SAFE_METHODS and "upgrade" not in opening.headers
    return isinstance(opening, Push | Recall)
