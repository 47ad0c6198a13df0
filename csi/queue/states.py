"""The queue's transition table: what can happen to an entry, and what that makes of it. There is no I/O here.

An SSI sends an unsafe request at most once for each errand id. So a write can go twice only if it takes a new id after
the old one has gone, and these are the only events that give it one:

- `NotSent` and `Withdrawn`, on the SSI's word that the old id has not gone and never will;
- `Resent`, `Revised` and `Resized`, which are the user's own decision.

While only the SSI knows whether a write has gone, its phase is "handed-over", and nothing but the SSI's word moves it.
"""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from csi.link.sent_files import SentFile
from csi.queue.entries import (
    PENDING,
    STATES,
    TROUBLED,
    Attributes,
    Details,
    Entry,
    HoldReason,
    Kind,
    State,
    Typed,
)
from wire_protocol.forms import FormCheck, Verdict

type Phase = State | Literal["handed-over", "deleted"]
"""A state, but with a write that is handed over told apart from others that are "sending"."""


# An edit that adds more than this has added a file, whose cost nobody has agreed to.
_EDIT_BYTES = 16 * 1024


class IllegalMove(Exception):
    """The table does not allow this event for this entry."""


@dataclass(frozen=True)
class Event:
    """Something that has happened to an entry."""

    @property
    def target(self) -> Phase | None:
        """The phase that it leads to, where the table allows several."""
        return None

    def changes(self, entry: Entry, now: float) -> dict[str, Any]:
        """New values for the fields of the entry and of its details, besides those that follow from the phase."""
        return {}


@dataclass(frozen=True)
class Offered(Event):
    """The CSI has begun to give it to an SSI."""

    def changes(self, entry: Entry, now: float) -> dict[str, Any]:
        return {"left_at": entry.details.left_at or now}


@dataclass(frozen=True)
class HandedOver(Event):
    """This run of an SSI is about to get the end of the body, on which it sends the request."""

    run_id: bytes

    def changes(self, entry: Entry, now: float) -> dict[str, Any]:
        return {"run_ids": list(dict.fromkeys([*entry.details.run_ids, self.run_id]))}


@dataclass(frozen=True)
class PageArrived(Event):
    """The page is here, and its embeds are on their way."""

    url: str
    title: str

    def changes(self, entry: Entry, now: float) -> dict[str, Any]:
        return {"result_url": self.url, "title": self.title}


@dataclass(frozen=True)
class Postponed(Event):
    """The attempt broke off. The next one has the same errand id."""

    note: str = ""

    def changes(self, entry: Entry, now: float) -> dict[str, Any]:
        return {"note": self.note}


@dataclass(frozen=True)
class NotSent(Event):
    """It is certain that the request has not reached its site, and will not under this errand id."""

    note: str = ""

    def changes(self, entry: Entry, now: float) -> dict[str, Any]:
        return _new_attempt(entry) | {"note": self.note}


@dataclass(frozen=True)
class FoundLarge(Event):
    """The reply is larger than may be fetched without asking."""

    note: str

    def changes(self, entry: Entry, now: float) -> dict[str, Any]:
        return _new_attempt(entry) | {"note": self.note, "hold_reason": "size", "is_any_size": True}


@dataclass(frozen=True)
class FoundCostly(Event):
    """The form is larger than may be sent over a metered link without asking."""

    has_photos: bool = False

    def changes(self, entry: Entry, now: float) -> dict[str, Any]:
        return {"note": "", "hold_reason": "metered", "is_unread": True, "has_photos": self.has_photos}


@dataclass(frozen=True)
class FoundAlike(Event):
    """A script's write may only be another try at an earlier one, and its user is asked."""

    note: str
    new_ids: bytes
    """Digests of the ids that the earlier one lacks, joined."""

    def changes(self, entry: Entry, now: float) -> dict[str, Any]:
        subject = entry.details.subject and replace(entry.details.subject, names=self.new_ids)
        return {"note": self.note, "hold_reason": "repeat", "is_unread": True, "subject": subject}


@dataclass(frozen=True)
class Resized(Event):
    """The user has had the form's photographs shrunk, or put back. Its new size has yet to be weighed."""

    body_name: bytes
    body_size: int
    originals: list[SentFile]
    hold_reason: HoldReason | None = None

    @property
    def target(self) -> Phase:
        return "held" if self.hold_reason else "queued"

    def changes(self, entry: Entry, now: float) -> dict[str, Any]:
        fields = list(entry.request.headers.with_value("Content-Length", str(self.body_size)))
        weighed = {"is_any_size": False, "has_photos": False, "is_unread": False}
        body = {"body_name": self.body_name, "body_size": self.body_size, "fields": fields}
        return (
            _new_attempt(entry)
            | body
            | weighed
            | {"originals": self.originals, "hold_reason": self.hold_reason}
        )


class Result(NamedTuple):
    """The page that an entry ended with."""

    url: str
    status: int
    size: int
    """With its embeds."""
    title: str


@dataclass(frozen=True)
class Concluded(Event):
    """Its outcome is known, or is known to be unknowable."""

    state: State
    note: str = ""
    verdict: Verdict | None = None
    result: Result | None = None
    missing: list[str] = field(default_factory=list)

    @classmethod
    def by(cls, verdict: Verdict) -> "Concluded":
        return cls(verdict.state, verdict.note, verdict)

    @property
    def target(self) -> Phase:
        return self.state

    def changes(self, entry: Entry, now: float) -> dict[str, Any]:
        changes = _finishing(entry, self.note, now) | {
            "is_in_line": entry.is_in_line and self.state != "done",
            "verdict": self.verdict,
            "missing": self.missing,
            "run_ids": [],
            "partial_name": b"",
        }
        if self.state == "done":
            changes.update(originals=[], sent_files=[])
        if result := self.result:
            # A form is known by the page that it was filled in on.
            title = entry.title if entry.kind == "write" and entry.title else result.title or entry.title
            changes.update(
                title=title, result_url=result.url, result_status=result.status, result_bytes=result.size
            )
        return changes


@dataclass(frozen=True)
class Answered(Event):
    """A form that was stored while the browser waited has had its reply there, so the queue has no more to do."""


@dataclass(frozen=True)
class Held(Event):
    """It is to wait until it is released."""

    reason: HoldReason = "user"
    note: str = ""

    def changes(self, entry: Entry, now: float) -> dict[str, Any]:
        # Such a note says what releasing it would mean, which a second hold must not hide.
        return (
            {}
            if entry.hold_reason in ("size", "copy", "upload", "repeat")
            else {"hold_reason": self.reason, "note": self.note}
        )


@dataclass(frozen=True)
class Withdrawn(Event):
    """The user asked for it back, and the SSI has promised never to send it."""

    def changes(self, entry: Entry, now: float) -> dict[str, Any]:
        return _new_attempt(entry) | {"hold_reason": "user", "note": ""}


@dataclass(frozen=True)
class Released(Event):
    """The user lets it go, or the unmetered link that it was waiting for is there."""

    is_by_user: bool = True

    def changes(self, entry: Entry, now: float) -> dict[str, Any]:
        agreed = {"is_any_size": True} if self.is_by_user and entry.hold_reason == "metered" else {}
        return {"note": "", "is_unread": False} | agreed


@dataclass(frozen=True)
class Resent(Event):
    """The user wants it tried again. `check` is the form's check with what the user has waived."""

    check: FormCheck | None = None
    despite_conflict: bool = False

    def changes(self, entry: Entry, now: float) -> dict[str, Any]:
        waived = {"seen": None} if self.despite_conflict else {}
        return _starting_again(entry) | {"check": self.check or entry.details.check} | waived


@dataclass(frozen=True)
class Revised(Event):
    """The user has edited the form. `details` holds the new header fields, body, page and check."""

    url: str
    details: Details
    hold_reason: HoldReason | None = None

    @property
    def target(self) -> Phase:
        return "held" if self.hold_reason else "queued"

    def changes(self, entry: Entry, now: float) -> dict[str, Any]:
        names = "fields", "body_name", "body_size", "form_url", "check", "subject", "typed", "seen"
        edited = {name: getattr(self.details, name) for name in names}
        if self.details.body_size > entry.details.body_size + _EDIT_BYTES:
            edited["is_any_size"] = False
        return _starting_again(entry) | edited | {"url": self.url, "hold_reason": self.hold_reason}


@dataclass(frozen=True)
class CameLate(Event):
    """This new entry holds an edit of a form that had already gone. It goes nowhere unless the user sends it."""

    note: str

    def changes(self, entry: Entry, now: float) -> dict[str, Any]:
        return _finishing(entry, self.note, now) | {"is_in_line": False}


@dataclass(frozen=True)
class SetAside(Event):
    """The user lets its site's later forms go ahead of it, or a later save has. `note` is added to its own."""

    note: str = ""

    def changes(self, entry: Entry, now: float) -> dict[str, Any]:
        return {"is_in_line": False, "note": f"{entry.note} {self.note}".strip()}


@dataclass(frozen=True)
class Reported(Event):
    """The job that it stands for has a new status. A job holds itself when it is larger than was allowed."""

    state: State
    note: str = ""
    title: str = ""
    reason: HoldReason = "size"

    @property
    def target(self) -> Phase:
        return self.state

    def changes(self, entry: Entry, now: float) -> dict[str, Any]:
        return {
            "note": self.note,
            "title": self.title or entry.title,
            "hold_reason": self.reason,
            "is_unread": self.state in ("done", "failed", "held") and self.reason == "size",
            "finished_at": now if self.state in ("done", "failed") else None,
        }


@dataclass(frozen=True)
class Amended(Event):
    """Some of the facts that have no bearing on its state have changed."""

    position: int | UnsetType = UNSET
    is_unread: bool | UnsetType = UNSET
    attributes: Attributes | UnsetType = UNSET
    check: FormCheck | UnsetType | None = UNSET
    sign_in_confirmed_at: float | UnsetType = UNSET
    author: str | UnsetType = UNSET
    was_offered: bool | UnsetType = UNSET
    is_urgent: bool | UnsetType = UNSET
    lacks_https: bool | UnsetType = UNSET
    partial_name: bytes | UnsetType = UNSET
    sent_files: list[SentFile] | UnsetType = UNSET
    typed: Typed | UnsetType = UNSET

    def changes(self, entry: Entry, now: float) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not UNSET}


@dataclass(frozen=True)
class Deleted(Event):
    """Its owner has deleted it."""


class Move(NamedTuple):
    event: type[Event]
    kinds: tuple[Kind, ...]
    sources: tuple[Phase, ...]
    targets: tuple[Phase, ...]
    """Empty if the entry stays in its phase."""


_READS: tuple[Kind, ...] = ("page", "refresh")
_REQUESTS: tuple[Kind, ...] = (*_READS, "write")
_ALL: tuple[Kind, ...] = (*_REQUESTS, "job")

TRANSITIONS = (
    Move(Offered, _REQUESTS, ("queued",), ("sending",)),
    Move(Offered, _REQUESTS, ("sending", "partial", "handed-over"), ()),
    Move(HandedOver, ("write",), ("sending", "handed-over"), ("handed-over",)),
    Move(PageArrived, ("page",), ("sending", "partial"), ("partial",)),
    Move(Postponed, _REQUESTS, ("sending", "partial"), ("queued",)),
    Move(Postponed, ("write",), ("handed-over",), ()),
    Move(NotSent, _REQUESTS, ("sending", "partial", "handed-over"), ("queued",)),
    Move(FoundLarge, _READS, ("sending", "partial"), ("held",)),
    Move(FoundCostly, ("write",), ("queued", "sending"), ("held",)),
    Move(FoundAlike, ("write",), ("queued",), ("held",)),
    Move(Resized, ("write",), ("queued", "held"), ("queued", "held")),
    Move(Concluded, _READS, ("sending", "partial"), ("done", "failed", "needs-sign-in")),
    Move(Concluded, ("write",), ("sending", "handed-over"), ("done", *TROUBLED)),
    Move(Answered, ("write",), ("sending", "handed-over"), ("deleted",)),
    Move(Held, _REQUESTS, PENDING, ("held",)),
    Move(Held, ("job",), ("queued", "held"), ("held",)),
    Move(Withdrawn, ("write",), ("handed-over",), ("held",)),
    Move(Released, _ALL, ("held",), ("queued",)),
    Move(Resent, _REQUESTS, TROUBLED, ("queued",)),
    Move(Revised, ("page", "write"), ("queued", "held", *TROUBLED), ("queued", "held")),
    Move(CameLate, ("page", "write"), ("queued",), ("failed",)),
    Move(SetAside, _REQUESTS, TROUBLED, ()),
    Move(Reported, ("job",), STATES, (*PENDING, "done", "failed")),
    Move(Amended, _ALL, (*STATES, "handed-over"), ()),
    Move(Deleted, _ALL, STATES, ("deleted",)),
)

_TARGETS = {
    (move.event, kind, source): move.targets or (source,)
    for move in TRANSITIONS
    for kind in move.kinds
    for source in move.sources
}


def phase_of(entry: Entry) -> Phase:
    return "handed-over" if entry.is_handed_over else entry.state


def next_phase(entry: Entry, event: Event) -> Phase | None:
    """Where the table takes the entry, or None if it does not allow the event."""
    targets = _TARGETS.get((type(event), entry.kind, phase_of(entry)), ())
    return next((each for each in targets if event.target in (None, each)), None)


def apply(entry: Entry, event: Event, now: float) -> Entry:
    """The entry after the event. One that the event deletes is returned as it was."""
    if (phase := next_phase(entry, event)) is None:
        raise IllegalMove(f"{event} cannot happen to a {entry.kind} that is {phase_of(entry)}")
    if phase == "deleted":
        return entry
    changes = event.changes(entry, now) | {"state": "sending" if phase == "handed-over" else phase}
    if phase != "held":
        changes["hold_reason"] = None
    details = {name: changes.pop(name) for name in Details.__struct_fields__ if name in changes}
    return replace(entry, details=replace(entry.details, **details), **changes)


def _new_attempt(entry: Entry) -> dict[str, Any]:
    return {"errand_id": entry.next_errand_id(), "run_ids": [], "left_at": 0}


def _starting_again(entry: Entry) -> dict[str, Any]:
    return _new_attempt(entry) | {
        "note": "",
        "finished_at": None,
        "is_unread": False,
        "is_in_line": entry.kind == "write",
        "verdict": None,
        "result_url": "",
    }


def _finishing(entry: Entry, note: str, now: float) -> dict[str, Any]:
    return {"note": note, "finished_at": now, "is_unread": entry.kind != "refresh"}
