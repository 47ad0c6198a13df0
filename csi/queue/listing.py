"""Describes entries for pages, commands and scripts."""

from typing import Any, Literal

import msgspec

from csi.queue.activity import Flights, Retries
from csi.queue.entries import OUTSTANDING, PENDING, STATES, TROUBLED, Entry, QueueName, State
from csi.queue.states import Held, next_phase
from csi.queue.store import Order, Store
from csi.queue.uploads import Uploads

type Record = dict[str, Any]
type Show = Literal["all", "forms", "unread", "outstanding", "held", "attention", "done"]

_STATES_SHOWN: dict[Show, tuple[State, ...]] = {
    "outstanding": OUTSTANDING,
    "held": ("held",),
    "attention": TROUBLED,
    "done": ("done",),
}
_PLAIN = (
    "id",
    "queue",
    "method",
    "url",
    "state",
    "hold_reason",
    "title",
    "created_at",
    "finished_at",
    "is_unread",
)


class Listing:
    """Joins what is stored of an entry with what is being done with it now."""

    def __init__(self, store: Store, flights: Flights, retries: Retries, uploads: Uploads) -> None:
        self._uploads = uploads
        self._store, self._flights, self._retries = store, flights, retries

    async def find_ids(self, queue: QueueName, show: Show, search: str, order: Order) -> list[int]:
        return await self._store.find_ids(
            queue,
            _STATES_SHOWN.get(show, STATES),
            show if show in ("unread", "forms") else None,
            search,
            order,
        )

    def counts(self, queue: QueueName = "main") -> dict[str, int]:
        """How many entries there are of each group of states that is shown together."""
        return _grouped(self._store.counts(queue))

    def counts_of_forms(self) -> dict[str, int]:
        return _grouped(self._store.counts_of_forms())

    def record_of(self, entry: Entry) -> Record:
        details, is_pending = entry.details, entry.state in PENDING
        progress_bytes, total_bytes = self._flights.progress_of(entry) or (None, None)
        ahead = self._store.blocker_of(entry)
        return {name: getattr(entry, name) for name in _PLAIN} | {
            "note": entry.explanation,
            "is_form": entry.is_form,
            "headline": entry.headline,
            "files": entry.files,
            "can_be_edited": details.typed is not None,
            "is_in_line": entry.is_in_line,
            "can_hold": entry.is_handed_over or next_phase(entry, Held()) is not None,
            "has_result": bool(details.result_url) and not is_pending,
            "result_status": details.result_status or None,
            "result_bytes": details.result_bytes,
            "missing": details.missing,
            "plain_url": entry.plain_url,
            "progress_bytes": progress_bytes,
            "total_bytes": total_bytes or None,
            "upload": self._uploads.estimate_for(entry),
            "waits_behind": ahead and {"id": ahead.id, "state": ahead.state},
            "next_attempt_at": self._retries.next_attempt_at(entry.origin)
            if entry.state == "queued"
            else None,
            "attributes": msgspec.to_builtins(details.attributes),
        }


def _grouped(counts: dict[str, int]) -> dict[str, int]:
    return {show: sum(counts.get(state, 0) for state in states) for show, states in _STATES_SHOWN.items()}
