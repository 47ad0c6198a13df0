"""Finds entries, and describes them for pages, commands and scripts."""

from typing import TYPE_CHECKING, Any, Literal

import msgspec

from csi.filtering import having_words
from csi.queue.entries import OUTSTANDING, PENDING, TROUBLED, Entry, QueueName

if TYPE_CHECKING:
    from csi.interceptor import Csi

type Record = dict[str, Any]
type Show = Literal["all", "unread", "outstanding", "held", "attention", "done"]
type Order = Literal["line", "news"]

STATES_SHOWN = {"outstanding": OUTSTANDING, "held": ("held",), "attention": TROUBLED, "done": ("done",)}
_ORDERS = {
    "line": "position",
    "news": f"state NOT IN {TROUBLED}, state NOT IN {PENDING}, finished_at DESC, position",
}
_PLAIN = ("id", "queue", "method", "url", "state", "title", "note", "created_at", "finished_at", "is_unread")


async def find_ids(csi: "Csi", queue: QueueName, show: Show, search: str, order: Order = "line") -> list[int]:
    """Each word of `search` must be in the title or the URL."""
    conditions, values = ["queue = ?"], [str(queue)]
    if show == "unread":
        conditions.append("is_unread")
    elif states := STATES_SHOWN.get(show):
        conditions.append(f"state IN ({', '.join('?' * len(states))})")
        values += states
    for condition, pattern in having_words(search):
        conditions.append(condition)
        values.append(pattern)
    sql = f"SELECT id FROM entries WHERE {' AND '.join(conditions)} ORDER BY {_ORDERS[order]}"
    return [row[0] for row in await csi.db.scan(sql, *values)]


def grouped(counts: dict[str, int]) -> dict[str, int]:
    """Counts by state, as counts by what is shown together."""
    return {show: sum(counts.get(state, 0) for state in states) for show, states in STATES_SHOWN.items()}


def record_of(csi: "Csi", entry: Entry) -> Record:
    details, is_pending = entry.details, entry.state in PENDING
    progress_bytes, total_bytes = csi.dispatcher.progress_of(entry.id) or (None, None)
    first = csi.queue.entries.first_in_line(entry.site) if entry.is_in_line and is_pending else None
    ahead = first if first and first.id != entry.id else None
    return {name: getattr(entry, name) for name in _PLAIN} | {
        "is_form": entry.is_form,
        "is_in_line": entry.is_in_line,
        "has_result": bool(details.result_url) and not is_pending,
        "result_status": details.result_status or None,
        "result_bytes": details.result_bytes,
        "missing": details.missing,
        "plain_url": entry.plain_url,
        "progress_bytes": progress_bytes,
        "total_bytes": total_bytes or None,
        "waits_behind": ahead and {"id": ahead.id, "state": ahead.state},
        "next_attempt_at": csi.dispatcher.retries.next_attempt_at(entry.origin)
        if entry.state == "queued"
        else None,
        "attributes": msgspec.to_builtins(details.attributes),
    }
