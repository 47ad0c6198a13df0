"""What the queue records of a request. An entry is immutable: `csi.queue.states` makes the next one from it."""

import secrets
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from artour_core.browsing.sites import site_of
from csi.link.sent_files import SentFile
from csi.sign_ins.authors import credential_in, id_in
from wire_protocol.errand_ids import KEY_BYTES, next_id
from wire_protocol.forms import FormCheck, Seen, Verdict
from wire_protocol.http import Field, Headers, Request, origin_of, port_of
from wire_protocol.messages import Images

type Kind = Literal["page", "refresh", "write", "job"]
"""A GET that the user asked for, a new copy of a saved page, an unsafe request, or the face of a job."""
type State = Literal[
    "queued",
    "held",
    "sending",
    "partial",
    "done",
    "failed",
    "refused",
    "needs-sign-in",
    "conflict",
    "unknown",
]
type HoldReason = Literal["user", "start", "new", "forms", "size", "metered", "copy", "upload", "repeat"]
type QueueName = Literal["main", "refresh"]
type Role = Literal["result", "page"]
"""Which of an entry's snapshots: what it fetched, or the page that its form was filled in on."""

OUTSTANDING: tuple[State, ...] = ("queued", "sending", "partial")
PENDING: tuple[State, ...] = (*OUTSTANDING, "held")
TROUBLED: tuple[State, ...] = ("failed", "refused", "needs-sign-in", "conflict", "unknown")
STATES: tuple[State, ...] = (*PENDING, "done", *TROUBLED)

_WHY_HELD: dict[HoldReason | None, str] = {
    "user": "You held it.",
    "start": "It was held when artour started, as Settings asks.",
    "new": "The queue is set to hold all new requests.",
    "metered": "It is large, and the link is metered. It waits for an unmetered one, unless you send it sooner.",
    "forms": "The queue is set to hold new forms.",
    "upload": "This file goes with the form that you send from its page.",
    "repeat": "It looks like another try at an earlier entry. If you meant both, send this too.",
}


def new_errand_id() -> bytes:
    return secrets.token_bytes(KEY_BYTES)


class Attributes(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """How a request is handled. None leaves the choice to its queue, and then to the settings."""

    embeds: bool | None = None
    images: Images | None = None
    coherency_s: Annotated[int, Meta(ge=0, le=2**31)] | None = None
    """A saved copy younger than this will do, and nothing is fetched."""

    def taking(self, other: "Attributes", only: list[str] | None) -> "Attributes":
        """These, with the values of `other` for those that `only` names. None names all."""
        names = [name for name in self.__struct_fields__ if only is None or name in only]
        return msgspec.structs.replace(self, **{name: getattr(other, name) for name in names})

    def over(self, other: "Attributes") -> "Attributes":
        pairs = zip(msgspec.structs.astuple(self), msgspec.structs.astuple(other), strict=True)
        return Attributes(*(theirs if ours is None else ours for ours, theirs in pairs))


class Subject(Struct, frozen=True, omit_defaults=True):
    """What a write is about, in digests, so that writes can be related without reading their bodies."""

    record: bytes
    """Of its address and the values that say which record it concerns."""
    action: bytes = b""
    """Of its hidden values and its button, which tell sending from saving a draft."""
    names: bytes = b""
    """One for each value by which a later write could refer to what this one makes or changes, joined."""
    mentions: bytes = b""
    """One for each of its own values that could be such a reference, joined."""
    content: bytes = b""
    """Of all that it holds, for an upload, a form in a frame, or a script's write of something typed."""
    is_scripts: bool = False
    is_trial: bool = False
    """It only asks for a preview."""
    is_edit: bool = False
    """It changes a record that its page showed."""
    outline: bytes = b""
    """For a script's write that would take effect twice, `record` without what a script makes afresh for each try."""
    likeness: bytes = b""
    """For the same, of all else that it holds."""


class Attachment(Struct, frozen=True):
    """A script's upload that is stored with a form, and goes just before it."""

    method: str
    url: str
    fields: list[Field]
    body_name: bytes
    body_size: int
    filenames: list[str]


class Typed(Struct, frozen=True, omit_defaults=True):
    """What the user put into a form, so that it can be listed and found without reading its body."""

    headline: str = ""
    """Its first few values."""
    values: list[tuple[str, str]] = []
    """Each label with its text, up to a limit."""
    files: list[str] = []


class Details(Struct, frozen=True, omit_defaults=True):
    """The fields of an entry that are stored as one msgpack blob, and never used in SQL."""

    fields: list[Field]
    """The request's header fields, as `csi.sign_ins.credentials.stripped` leaves them."""
    attributes: Attributes = Attributes()
    body_name: bytes = b""
    body_size: int = 0
    form_url: str = ""
    """The page that a form was filled in on. Its copy is the entry's "page" snapshot."""
    check: FormCheck | None = None
    errand_id: bytes = msgspec.field(default_factory=new_errand_id)
    """Names this attempt to the SSI, which sends an unsafe request at most once for each id."""
    run_ids: list[bytes] = []
    """The runs of an SSI that may have sent `errand_id`. Each is on the disk before it is given the body's end."""
    left_at: float = 0
    """When `errand_id` first left with the cookies of that moment."""
    sign_in_confirmed_at: float = 0
    """When the user last said that it may go under the present sign-in."""
    was_offered: bool = False
    """True once offered under any errand id, so the upload may be resumable."""
    is_urgent: bool = False
    is_any_size: bool = False
    """The user has been told its size, so releasing it fetches it however large it is."""
    seen_note: str = ""
    """Of the last refresh, which the user has followed with this one. The same doubt does not stop it again."""
    has_photos: bool = False
    """It was held for its cost, and has photographs that can be shrunk."""
    originals: list[SentFile] = []
    """By the name of each shrunk photograph, where its original lies. Those bodies are kept until it is delivered."""
    sent_files: list[SentFile] = []
    """The files of its last upload, which the SSI keeps unless it was delivered."""
    lacks_https: bool = False
    """Its last attempt failed as it would at a site that has only plain http."""
    partial_name: bytes = b""
    """The name of a large body whose start is on the disk, so that the next attempt fetches only the rest."""
    verdict: Verdict | None = None
    result_url: str = ""
    result_status: int = 0
    result_bytes: int = 0
    missing: list[str] = []
    """Embeds that could not be fetched."""
    author: str = "earlier"
    """Whose cookies and credentials it goes with. The default is for entries from before sign-ins were told apart."""
    page_author: str = ""
    """Whose cookies its page has, if that is on another host of the site and shares none with the form."""
    is_page_own: bool = False
    """The page that it was filled in on was its author's, so new cookies since then are only the site's renewals."""
    subject: Subject | None = None
    typed: Typed | None = None
    """None for a body that has no fields."""
    attachments: list[Attachment] = []
    tie: str = ""
    """For an upload, the id that it shares with the form that is to take it along."""
    seen: Seen | None = None


class Entry(Struct, frozen=True):
    """One request in the queue, with what has become of it."""

    id: int
    kind: Kind
    method: str
    url: str
    details: Details
    position: int
    created_at: float
    title: str = ""
    state: State = "queued"
    hold_reason: HoldReason | None = None
    note: str = ""
    finished_at: float | None = None
    is_unread: bool = False
    is_in_line: bool = False
    """True for a write that has not been delivered or set aside, and so may hold back its site's later ones."""

    @property
    def queue(self) -> QueueName:
        return "refresh" if self.kind == "refresh" else "main"

    @property
    def site(self) -> str:
        return site_of(self.origin)

    @property
    def origin(self) -> str:
        return origin_of(self.url)

    @property
    def is_form(self) -> bool:
        """True for a write, and for a GET that a form made."""
        return self.kind == "write" or bool(self.details.form_url)

    @property
    def stands_aside(self) -> bool:
        """Whether it is held and yet lets its site's later writes pass."""
        return self.hold_reason in ("upload", "repeat")

    @property
    def has_blank(self) -> bool:
        """Whether its page can be filled in again."""
        return bool(self.details.check and not self.details.check.is_scripts)

    @property
    def is_edit(self) -> bool:
        """Whether it changes a record, so that its page is no blank form for another."""
        return bool(self.details.subject and self.details.subject.is_edit)

    @property
    def files(self) -> list[str]:
        """The names of those in its body and those that go with it."""
        own = self.details.typed.files if self.details.typed else []
        return own + [name for each in self.details.attachments for name in each.filenames]

    @property
    def typed_text(self) -> str | None:
        """What a search of the queue looks through. None if it is no form."""
        values = self.details.typed.values if self.details.typed else []
        return " ".join([*(text for _, text in values), *self.files]) if self.is_form else None

    @property
    def upload_bytes(self) -> int:
        """The size of its body and its attachments."""
        return self.details.body_size + sum(each.body_size for each in self.details.attachments)

    @property
    def body_names(self) -> list[bytes]:
        return [self.details.body_name, *(each.body_name for each in self.details.attachments)]

    @property
    def is_handed_over(self) -> bool:
        """An SSI may have the whole of this write, so only the SSI can say that it has not gone."""
        return bool(self.details.run_ids)

    def has_author_of(self, other: "Entry") -> bool:
        """Each write from a browser with no cookies is given an author of its own, though nothing tells them apart."""
        if any(each.request.headers.get("cookie") for each in (self, other)):
            return id_in(self.details.author) == id_in(other.details.author)
        return credential_in(self.details.author) == credential_in(other.details.author)

    def next_errand_id(self) -> bytes:
        """An id for the next attempt, which tells the SSI whether the user knows that this one has gone."""
        verdict = self.details.verdict
        return next_id(self.details.errand_id, may_have_gone=bool(verdict and verdict.sent))

    @property
    def headline(self) -> str:
        """The first values that were typed into a form, which tell it from others of its page."""
        return self.details.typed.headline if self.details.typed else ""

    @property
    def explanation(self) -> str:
        """The note, which for a held entry says why it is held."""
        return self.note or _WHY_HELD.get(self.hold_reason, "")

    @property
    def plain_url(self) -> str | None:
        """The same address over http, to offer when https has failed. It is never used unasked."""
        is_stuck = self.details.lacks_https and self.state in ("queued", "failed")
        is_upgraded = self.url.startswith("https:") and port_of(self.url) == 443
        is_offered = self.kind == "page" and not self.is_form and is_stuck and is_upgraded
        return self.url.replace("https:", "http:", 1) if is_offered else None

    @property
    def request(self) -> Request:
        return Request(self.method, self.url, Headers(self.details.fields))

    def owner(self, role: Role | Literal["request", "original"]) -> str:
        """The key in `body_refs` that protects this entry's bodies from eviction."""
        return f"entry {self.id} {role}"
