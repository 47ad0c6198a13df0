"""A profile's budget: how much of it is used, and what to tell the user."""

import datetime
from typing import Protocol

from artour_core.storage.database import Database
from csi.events import Events
from csi.link.meter import Meter
from csi.profiles import MB, Profile

WARN_AT_SHARE = 0.8


class Metered(Protocol):
    profile_name: str
    profile: Profile
    meter: Meter


class Budget:
    def __init__(self, db: Database, links: Metered, events: Events) -> None:
        self.spent_bytes = self.spent_money = 0.0
        """In this period, under this profile, as of the last `update`."""
        self._db, self._links, self._events = db, links, events
        self._level = 0
        self.update()

    @property
    def share(self) -> float:
        return self.share_after(0)

    def share_after(self, more_bytes: int) -> float:
        """Of whichever limit is nearer. It includes what the meter has not saved yet."""
        profile, unsaved_mb = self._links.profile, (self._links.meter.unsaved_bytes + more_bytes) / MB
        pairs = (
            (self.spent_bytes / MB + unsaved_mb, profile.budget_mb),
            (self.spent_money + unsaved_mb * profile.price_per_mb, profile.budget_money),
        )
        return max((spent / limit for spent, limit in pairs if limit), default=0)

    @property
    def is_spent(self) -> bool:
        return self.share >= 1

    @property
    def warning(self) -> str:
        profile = self._links.profile
        period = "Today's" if profile.budget_period == "day" else "This month's"
        if self.is_spent:
            return f"{period} budget is spent. Queued work waits, and pages ask first."
        if self.share >= WARN_AT_SHARE:
            return f"{period} budget is {int(self.share * 100)}% spent."
        return "This profile holds queued work until you choose to sync." if profile.hold_queue else ""

    def update(self) -> None:
        today = datetime.date.today()
        since = today if self._links.profile.budget_period == "day" else today.replace(day=1)
        sql = "SELECT total(spent_bytes), total(spent_money) FROM meter WHERE day >= ? AND profile = ?"
        self.spent_bytes, self.spent_money = self._db.rows(sql, str(since), self._links.profile_name)[0]
        before, self._level = self._level, (self.share >= WARN_AT_SHARE) + self.is_spent
        if self._level > before:
            self._events.publish("budget", text=self.warning)
        elif self._level < before:
            self._events.publish("retry")
