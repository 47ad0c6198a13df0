"""What is being done with entries at this moment: which are on their way, which are open in an editor, and whose
origins are being left alone for a while."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from artour_core.runtime.backoff import Backoff
from artour_core.storage.database import Database, state_statement
from csi.link.remote import MAX_RETRY_S
from csi.queue.entries import Entry

EDITING_S = 600
"""An open editor renews this, so it runs out only after a crash of the browser."""
FULL_DISK_RETRY_S = 900

_UNREACHABLE = Backoff(1, MAX_RETRY_S)
# An attempt that finds no room has fetched for nothing, so this grows faster and further.
_NO_ROOM = Backoff(2, FULL_DISK_RETRY_S, factor=3)


@dataclass(eq=False)
class Flight:
    """One exchange with an SSI, for one entry or for a batch of refreshes."""

    entries: list[Entry]
    interrupt: Callable[[], object]
    progress: Callable[[], tuple[int, int]] = lambda: (0, 0)
    """The bytes so far, and in all if that is known."""


class Flights:
    """The entries that are on their way, which the dispatcher must not offer a second time."""

    def __init__(self) -> None:
        self._by_id: dict[int, Flight] = {}

    def all(self) -> set[Flight]:
        return set(self._by_id.values())

    def add(self, flight: Flight) -> None:
        self._by_id.update((entry.id, flight) for entry in flight.entries)

    def remove(self, flight: Flight) -> None:
        for entry in flight.entries:
            self._by_id.pop(entry.id, None)

    def interrupt(self, entry_id: int) -> None:
        if flight := self._by_id.get(entry_id):
            flight.interrupt()

    def progress_of(self, entry: Entry) -> tuple[int, int] | None:
        flight = self._by_id.get(entry.id)
        return flight.progress() if flight and entry.kind != "refresh" else None


class Editing:
    """The entries that must not be offered, because the user is editing them or taking them back."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._taking_back: list[set[int]] = []
        self._until = {
            entry_id: time.monotonic() + min(until - time.time(), EDITING_S)
            for entry_id, until in db.state("editing", dict[int, float], {}).items()
        }

    def __contains__(self, entry_id: int) -> bool:
        is_leaving = any(entry_id in ids for ids in self._taking_back)
        return is_leaving or self._until.get(entry_id, 0) > time.monotonic()

    def is_any_ending_after(self, moment: float) -> bool:
        return any(until > moment for until in self._until.values())

    async def set(self, entry_id: int, duration_s: float) -> None:
        """Keeps an entry back for this long from now, even across a restart."""
        now = time.monotonic()
        self._until[entry_id] = now + duration_s
        self._until = {each: until for each, until in self._until.items() if until > now}
        stored = {each: time.time() + until - now for each, until in self._until.items()}
        await self._db.write(state_statement("editing", stored))

    @contextmanager
    def taking_back(self, ids: list[int]) -> Iterator[None]:
        self._taking_back.append(chosen := set(ids))
        try:
            yield
        finally:
            self._taking_back.remove(chosen)


@dataclass
class _Retry:
    failures: int = 0
    at: float = 0


class Retries:
    """The back-off of each origin that has failed. One dead host must not hold back its site's others."""

    def __init__(self) -> None:
        self._by_origin: dict[str, _Retry] = {}

    def __contains__(self, origin: str) -> bool:
        return origin in self._by_origin

    def note_failure(self, origin: str, least_s: float = 0) -> None:
        retry = self._by_origin.setdefault(origin, _Retry())
        if retry.at <= (now := time.monotonic()):
            retry.at = now + max(least_s, _UNREACHABLE.delay_s(retry.failures))
            retry.failures += 1

    def note_success(self, origin: str) -> None:
        self._by_origin.pop(origin, None)

    def end_backoff(self, origin: str) -> None:
        """Lets the origin be tried now. If that fails, the next wait is still longer than the last."""
        self._by_origin[origin].at = 0

    def clear(self) -> None:
        self._by_origin.clear()

    def backoff_for_room_s(self, origin: str) -> float:
        return _NO_ROOM.delay_s(self._by_origin.get(origin, _Retry()).failures)

    def backing_off(self, moment: float) -> list[str]:
        """The origins that are not to be tried until after this moment."""
        return [origin for origin, retry in self._by_origin.items() if retry.at > moment]

    def next_attempt_at(self, origin: str) -> float | None:
        retry = self._by_origin.get(origin)
        return time.time() + max(0, retry.at - time.monotonic()) if retry else None
