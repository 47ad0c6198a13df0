"""A profile's budget: how much of it is left, and what to tell the user."""

import calendar
import datetime
import math
from typing import Protocol

from artour_core.storage.database import Database
from csi.events import Events
from csi.link.meter import Meter
from csi.profiles import MB, Profile

WARN_AT_SHARE = 0.8
_LEAST_STEP_BYTES = 100_000


class Metered(Protocol):
    profile_name: str
    profile: Profile
    meter: Meter


class Budget:
    """Compares the meter with the limits of the profile in use, and holds what the user has allowed beyond them."""

    def __init__(self, db: Database, links: Metered, events: Events) -> None:
        self.spent_bytes = self.spent_money = 0.0
        """In this period, under this profile, as of the last `update`."""
        self.since = datetime.date.min
        self._db, self._links, self._events = db, links, events
        self._terms: tuple[object, ...] = ()
        self._extra_bytes = self._extra_for_queue_bytes = 0.0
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

    def room_bytes(self) -> float:
        """What may still cross the link, with what the user has allowed beyond the budget."""
        return self._left_bytes + self._extra_bytes

    @property
    def is_spent(self) -> bool:
        """True if nothing may cross."""
        return self.room_bytes() <= 0

    @property
    def is_spent_for_queue(self) -> bool:
        return self._left_bytes + self._extra_for_queue_bytes <= 0

    @property
    def step_bytes(self) -> int:
        """How much more to offer at a time: a tenth of the budget."""
        return round(max(_LEAST_STEP_BYTES, min(self._bytes_within_limits(0, 0), 1e12) / 10))

    @property
    def warning(self) -> str:
        profile = self._links.profile
        period = "Today's" if profile.budget_period == "day" else "This month's"
        if self.is_spent:
            return f"{period} budget is spent. Nothing crosses the link until more is allowed."
        if self._left_bytes <= 0:
            waiting = " Queued work waits." if self.is_spent_for_queue else ""
            return f"{period} budget is spent, and more has been allowed.{waiting}"
        if self.share >= WARN_AT_SHARE:
            return f"{period} budget is {int(self.share * 100)}% spent."
        return "This profile holds queued work until you choose to sync." if profile.hold_queue else ""

    def allow_more(self, size: float, *, is_for_queue_too: bool) -> None:
        """Leaves this much to spend past the budget. It lapses if the period, the profile or its budget changes."""
        self._extra_bytes = max(self._extra_bytes, size - min(self._left_bytes, 0))
        if is_for_queue_too:
            self._extra_for_queue_bytes = self._extra_bytes
        self.announce()

    def update(self) -> None:
        name, profile = self._links.profile_name, self._links.profile
        self.since = period_start(profile, datetime.date.today())
        if (terms := (name, self.since, profile.budget_mb, profile.budget_money)) != self._terms:
            self._terms = terms
            self._extra_bytes = self._extra_for_queue_bytes = 0
        sql = "SELECT total(spent_bytes), total(spent_money) FROM meter WHERE day >= ? AND profile = ?"
        self.spent_bytes, self.spent_money = self._db.rows(sql, str(self.since), name)[0]
        self.announce()

    def announce(self) -> None:
        level = (self.share >= WARN_AT_SHARE) + self.is_spent_for_queue + self.is_spent
        before, self._level = self._level, level
        if level > before:
            self._events.publish("budget", text=self.warning)
        elif level < before:
            self._events.publish("retry")

    @property
    def _left_bytes(self) -> float:
        left = self._bytes_within_limits(self.spent_bytes, self.spent_money)
        return left - self._links.meter.unsaved_bytes

    def _bytes_within_limits(self, spent_bytes: float, spent_money: float) -> float:
        profile, left = self._links.profile, math.inf
        if profile.budget_mb:
            left = profile.budget_mb * MB - spent_bytes
        if profile.budget_money:
            left = min(left, (profile.budget_money - spent_money) / profile.price_per_mb * MB)
        return left


def period_start(profile: Profile, today: datetime.date) -> datetime.date:
    """In a month that lacks the start day, the period starts on the last."""

    def start_in(day: datetime.date) -> datetime.date:
        return day.replace(day=min(profile.budget_start_day, calendar.monthrange(day.year, day.month)[1]))

    if profile.budget_period == "day":
        return today
    start = start_in(today)
    return start if start <= today else start_in(today.replace(day=1) - datetime.timedelta(1))
