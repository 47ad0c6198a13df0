"""What the two ends say to each other on a stream. docs/protocol.md has the order in which they say it.

Header contexts, uploads, predicted pushes and turns are each person's own, by the first half of a message's
`party`.
"""

import hashlib
from enum import IntEnum
from typing import Literal

from msgspec import Struct

from wire_protocol.failures import FailureKind
from wire_protocol.forms import FormCheck, Seen, Upload, Verdict
from wire_protocol.http import FetchError, Headers, Request

type Images = Literal["original", "lean", "tiny", "off"]

IMAGES_FIELD = "artour-images"
"""The response field that names the image setting under which a body was reduced."""
_ANSWERS_HTTP = "; plain-http"
"""Added to the kind of a failure to reach a host by https, if it does answer on port 80."""
NAME_BYTES = 16
REF_BYTES = 6
MAX_SPEC_BYTES = 4 * 1024**2
MAX_UPLOAD_BYTES = 2 * 1024**3
MIN_EXCERPT_BYTES = 16 * 1024
KEPT_UPLOAD_S = 3600
"""How long the SSI keeps a live form that is large enough to take an Excerpt from."""


def name_of(body: bytes) -> bytes:
    return hashlib.sha256(body).digest()[:NAME_BYTES]


class Message(Struct, array_like=True, omit_defaults=True):
    @property
    def opens_stream(self) -> bool:
        """Any other message for an unknown stream is a straggler from one that was reset."""
        return isinstance(
            self, Fetch | Tunnel | Errand | Withdraw | Recall | Push | Job | Collect | Call | Erase | Vetting
        )


# Bodies


class Segment(Message, tag=0):
    """A run of a body. Its coded bytes follow as data."""

    coder: int
    size: int
    coded_size: int
    block_size: int
    checks: bytes
    refs: bytes = b""
    more: bool = False


class Same(Message, tag=1):
    """A whole body that the receiver already holds."""

    name: bytes


class Excerpt(Message, tag=44):
    """A run of a request's body, which lies in an earlier upload that the SSI should hold. More follows it."""

    name: bytes
    offset: int
    size: int


class Recall(Message, tag=2):
    """Asks for a Segment, a Same or an Excerpt again, with no bases."""

    stream_id: int
    serial: int


class Failure(Message, tag=3):
    """A FetchError as it crosses the link."""

    error: str
    """A FailureKind with its parameters. It is text, because another release may know other kinds."""
    message: str
    sent: bool = True

    @property
    def kind(self) -> FailureKind:
        return FailureKind(self.error.partition(";")[0])

    @classmethod
    def of(cls, error: FetchError) -> "Failure":
        return cls(error.kind + (_ANSWERS_HTTP if error.answers_http else ""), str(error), error.sent)

    def as_error(self) -> FetchError:
        return FetchError(self.kind, self.message, sent=self.sent, answers_http=_ANSWERS_HTTP in self.error)


# Live requests


class Fetch(Message, tag=4):
    method: str
    url: str
    headers: Headers
    images: Images = "original"
    push: bool = False
    follow: bool = False
    """The Cookie header would be the same for any path of this origin, so a redirect can be followed."""
    has_body: bool = False
    once_id: bytes = b""
    is_form: bool = False
    max_bytes: int = 0
    """Of a larger download only the head is sent. Zero is no limit."""
    connection_sign_in: str = ""
    party: str = ""
    """Whose it is, as `wire_protocol.parties` describes."""

    @classmethod
    def of(cls, request: Request) -> "Fetch":
        return cls(
            request.method, request.url, request.headers, connection_sign_in=request.connection_sign_in
        )

    def request(self) -> Request:
        """A sign-in that the device gave no name must still be kept from its other requests."""
        name = self.connection_sign_in or ("unnamed" if self.headers.signs_in_connection else "")
        return Request(self.method, self.url, self.headers, connection_sign_in=name)


class Tunnel(Message, tag=5):
    host: str
    port: int


class Head(Message, tag=6):
    status: int
    headers: Headers


class Push(Message, tag=7):
    """Opens the stream that carries a page's embeds."""

    page_stream_id: int
    urls: list[str]


class Promise(Message, tag=8):
    """More URLs that will follow on a push stream."""

    urls: list[str]


class Part(Message, tag=9):
    """A response that the browser has not asked for yet: a push, or part of an errand's result."""

    url: str
    head: Head
    variant: bytes = b""
    cookie_digest: bytes = b""
    is_streamed: bool = False
    """The SSI did not have the whole body when it began."""
    name: bytes = b""
    """Given for a large body, which can then be resumed."""
    offset: int = 0


class Retraction(Message, tag=10):
    url: str


# Queued work


class Wanted(Struct, array_like=True):
    url: str
    headers: Headers
    held_name: bytes = b""
    """A large body that the device has for this URL. The SSI knows of the smaller ones."""


class Submission(Struct, array_like=True):
    method: str
    size: int
    name: bytes
    check: FormCheck | None
    is_repeat: bool
    """The SSI may have some of it, so the body waits for Accepted."""
    run_ids: list[bytes] = []
    """The runs of an SSI that have been given the body's end, and so may have sent it."""
    uploads: list[Upload] = []
    """Their bodies follow the form's own, in this order, and count in `size` and `name`."""
    seen: Seen | None = None


class Errand(Message, tag=11):
    id: bytes
    wanted: list[Wanted]
    embeds: bool = True
    images: Images = "original"
    max_bytes: int = 0
    """A larger body is not sent, and its Outcome gives its size. Zero is no limit."""
    is_urgent: bool = False
    submission: Submission | None = None
    partial_name: bytes = b""
    partial_size: int = 0
    party: str = ""
    """Whose it is, as `wire_protocol.parties` describes."""


class Accepted(Message, tag=12):
    offset: int | None
    """Where the body is to go on from. None if the SSI has taken this id already, and needs no body."""


class Outcome(Message, tag=13):
    """Closes one Wanted, after the Parts that it names."""

    wanted: int
    page_url: str = ""
    """Where its redirects ended."""
    embeds: list[str] = []
    """All that the page needs. One that had no Part could not be fetched."""
    substitutes: dict[str, str] = {}
    """Other sizes of an image, and the embed that stands in for each."""
    failure: Failure | None = None
    verdict: Verdict | None = None
    set_cookies: list[tuple[str, Headers]] = []
    oversize: int = 0


class Hosts(Message, tag=14):
    """From the SSI, hosts that it would send embeds of. From the CSI, those of them that are not blocked."""

    hosts: list[str]
    page_site: str = ""
    """The site of the page that embeds them, if the SSI knows it."""


class Vetting(Message, tag=36):
    """Opens a stream on which the SSI asks about the hosts of a page that it is rendering. Hosts answers it."""

    question: Hosts


class Withdraw(Message, tag=15):
    id: bytes
    run_ids: list[bytes] = []


class Withdrawal(Message, tag=16):
    confirmed: bool


class Erase(Message, tag=28):
    """The SSI is to take what it holds of these sites for this device off its disk."""

    site_digests: list[bytes]


# Notices, on stream 0


class Report(Message, tag=17):
    bytes_per_s: int
    rtt_ms: int
    has_block_list: bool
    is_metered: bool = False
    draws_pages: bool = False
    """The device is set to ask for lite or text pages, so the SSI may start its browser."""


class Release(Message, tag=18):
    id: bytes


class Forget(Message, tag=19):
    refs: bytes


class Unused(Message, tag=20):
    urls: list[str]


# Grants, on stream 0 and outside its window


class Grant(Message, tag=40):
    """The server may send on this tab until it has drawn this much in all. None is no limit."""

    tab: int
    limit_bytes: int | None
    asks_count: bool = False


class Drawn(Message, tag=41):
    """The server's count, and the limit that it is going by."""

    tab: int
    drawn_bytes: int
    limit_bytes: int
    is_exhausted: bool = False


class Charge(Message, tag=42):
    """The streams that the sender opens from here on draw on these tabs."""

    tabs: list[int]


class Close(Message, tag=43):
    tab: int


# Jobs


class Lane(IntEnum):
    """Mail keeps its order within a lane."""

    ANSWERS = 0
    BULK = 1


class Job(Message, tag=21):
    """Its spec follows as a body. With no kind, the job is to be deleted."""

    id: bytes
    kind: str
    version: int
    is_paused: bool = False


class Collect(Message, tag=22):
    lane: Lane
    after: int
    paused: list[bytes] = []
    """Jobs whose items are to be kept for a later Collect."""
    partial: tuple[bytes, int] | None = None
    """The name of a large body whose start the device has, and the size of that. None if it cannot resume."""


class Mail(Message, tag=23):
    """A Part and its body follow if it is a page, else a report as a body."""

    job_id: bytes
    version: int
    serial: int
    is_page: bool = False


class Collected(Message, tag=24):
    serial: int
    finished: list[bytes] = []
    """Jobs that the SSI can forget."""


# Between peers


class Call(Message, tag=25):
    """Its request follows as a body."""

    name: str


class Answer(Message, tag=26):
    """One reply to a Call follows as a body."""


class Sites(Message, tag=27):
    """A notice: the sites that the sender is close to."""

    sites: list[str]


def split_refs(refs: bytes) -> list[bytes]:
    return [refs[at : at + REF_BYTES] for at in range(0, len(refs), REF_BYTES)]


def cookie_digest(request: Headers) -> bytes:
    """Stands for a request's credentials, whatever the order of its cookies."""
    credentials = [*sorted(request.get("cookie").split("; ")), request.get("authorization")]
    return hashlib.sha256("\n".join(credentials).encode()).digest()[:8] if any(credentials) else b""
