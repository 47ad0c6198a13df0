"""The first frame that each end sends on a connection."""

import msgspec
from msgspec import Struct

from wire_protocol.coding import varints
from wire_protocol.frames import Frame, Kind, ProtocolError, read_varint

VERSION = 1
MAX_GREETING_BYTES = 1024

GRANTS = "grants"
PAGES = "pages"
PAUSES = "pauses"
EXCERPTS = "excerpts"
RENEWALS = "renewals"
MOVES = "moves"
RECORDS = "records"
FEATURES = (GRANTS, PAGES, PAUSES, EXCERPTS, RENEWALS, MOVES, RECORDS)
"""What this release can do beyond the first. The client offers these, and the server answers with those it has too."""


class Hello(Struct, array_like=True, tag=0):
    secret: bytes
    coders: list[int]
    store_id: bytes
    """Changes when the device has lost its saved bodies."""
    conversation_id: bytes
    received: int
    features: list[str] = []


class Welcome(Struct, array_like=True, tag=1):
    coders: list[int]
    journal_id: bytes
    conversation_id: bytes
    """The one in the Hello if that conversation goes on, else a new one."""
    received: int
    run_id: bytes = b""
    """Names this conversation to the journal, which can later say whether it has all that was sent in it."""
    features: list[str] = []
    seen_from: str = ""
    """The client's address as the server sees it, which tells the client what network it is on."""


class Refusal(Struct, array_like=True, tag=2):
    message: str
    is_duplicate: bool = False
    """Another running device has the same invite. This one is not to dial again until its user says so."""
    moved_to: str = ""
    """An invite with no secret. The device is served there from now on, with the secret that it has."""


type Greeting = Hello | Welcome | Refusal


class VersionError(ProtocolError):
    def __init__(self, theirs: int) -> None:
        super().__init__(
            f"the other end speaks protocol version {theirs} and this one speaks {VERSION}. "
            "Install the same release of artour on both"
        )


def encode_greeting(greeting: Greeting) -> bytes:
    return Frame(Kind.GREETING, 0, varints.pack(VERSION) + msgspec.msgpack.encode(greeting)).encode()


def decode_greeting(frame: Frame) -> Greeting:
    if frame.kind is not Kind.GREETING:
        raise ProtocolError(f"the first frame is {frame.kind.name}, not a greeting")
    version, at = read_varint(frame.payload)
    if version != VERSION:
        raise VersionError(version)
    try:
        greeting: Greeting = msgspec.msgpack.decode(frame.payload[at:], type=Hello | Welcome | Refusal)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise ProtocolError(f"malformed greeting: {error}") from None
    return greeting
