"""Each person's part of the budget."""

import datetime
import math
from functools import partial

from csi.events import Events
from csi.link.budget import Metered
from csi.people import People
from csi.profiles import MB
from wire_protocol.grants import Purse


class Allowances:
    """Compares what each person has spent in the budget's period with what the profile allows them.

    People are named by their keys. What the link itself costs counts against the budget, and against no person.
    """

    def __init__(self, links: Metered, people: People, events: Events) -> None:
        self._links, self._people, self._events = links, people, events
        self._limits: dict[str, float] = {}
        self._saved: dict[str, tuple[float, float]] = {}
        self._purses: dict[str, Purse] = {}
        self.spent: frozenset[str] = frozenset()
        """Those who had nothing left when it was last announced."""

    def limit_bytes(self, person: str) -> int | None:
        return round(self._limits[person]) if person in self._limits else None

    def room_bytes(self, person: str) -> float:
        if person not in self._limits:
            return math.inf
        spent_bytes = self._saved.get(person, (0, 0))[0] + self._links.meter.unsaved_bytes_of(person)
        return self._limits[person] - spent_bytes

    def purses_of(self, person: str) -> list[Purse]:
        """In a crew everybody has one, since a limit may come while a stream is open."""
        if person not in self._limits and not self._people.has_log_ins:
            return []
        if person not in self._purses:
            self._purses[person] = Purse(partial(self.room_bytes, person), on_empty=self.announce)
        return [self._purses[person]]

    def update(self, since: datetime.date) -> None:
        profile = self._links.profile
        sizes = {
            each.key: profile.allowances.get(each.name, profile.allowance_mb) for each in self._people.all()
        }
        self._limits = {person: size_mb * MB for person, size_mb in sizes.items() if size_mb}
        self._saved = (
            self._links.meter.spent_by_person(since, self._links.profile_name) if self._limits else {}
        )
        self.announce()

    def announce(self) -> None:
        before, self.spent = (
            self.spent,
            frozenset(each for each in self._limits if self.room_bytes(each) <= 0),
        )
        if self.spent != before:
            self._events.publish("retry")
