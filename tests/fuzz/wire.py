"""What arrives over the link, or from an origin, before anything has checked it."""

import asyncio
import gzip
import zlib
from contextlib import suppress

import brotli
import zstandard

from ssi.origins.content_codings import decoded
from tests.fuzz.target import target
from wire_protocol import messages
from wire_protocol.coding import copies, primed, varints, zstd
from wire_protocol.coding.coders import Coder, Decoder
from wire_protocol.conversation import Conversation
from wire_protocol.frames import Frame, FrameReader, Kind, ProtocolError
from wire_protocol.greetings import Hello, Refusal, Welcome, decode_greeting, encode_greeting
from wire_protocol.header_reduction import MessageDecoder, MessageEncoder
from wire_protocol.http import FetchError, Headers, Response, body_of, read_body
from wire_protocol.invites import Invite
from wire_protocol.pace import Pace

HEADERS = Headers([("Accept", "*/*"), ("Cookie", "a=1; b=2")])
MESSAGES = [
    messages.Fetch("GET", "https://site.test/", HEADERS),
    messages.Errand(b"id", [messages.Wanted("https://site.test/", HEADERS)]),
    messages.Part("https://site.test/a", messages.Head(200, HEADERS)),
    messages.Outcome(0, "u", ["e"], {"a": "b"}, messages.Failure("k", "m"), set_cookies=[("u", HEADERS)]),
    messages.Segment(1, 9, 5, 9, b"checks"),
    messages.Collect(messages.Lane.BULK, 3),
]
PAYLOADS = [MessageEncoder().encode(each, context)[0] for each in MESSAGES for context in ("", "site")]
LATER_FRAMES = [
    Frame(Kind.MORE, 1, b"ab"),
    Frame(Kind.CREDIT, 1, varints.pack(9)),
    Frame(Kind.ACK, 1, varints.pack(0)),
    Frame(Kind.END, 1),
    Frame(Kind.RESET, 1),
]
BASE = b"".join(b"<tr><td>Buoy %d<td>%d.5 m</tr>\n" % (n, n * 7) for n in range(40))
BODY = BASE.replace(b"14.5", b"15.0")


@target(*(b"".join(map(Frame.encode, [Frame(Kind.MESSAGE, 1, each), *LATER_FRAMES])) for each in PAYLOADS))
def frames(data):
    conversation = Conversation(
        is_client=False,
        pace=Pace(frozenset(Coder)),
        on_stream=lambda stream, _: (stream.send(messages.Accepted(0)), stream.end()),
    )
    with suppress(ProtocolError):
        for frame in FrameReader().feed(data):
            conversation.take(frame)
            conversation.pull(2048)


@target(*PAYLOADS)
def message(data):
    try:
        first, _ = MessageDecoder().decode(data)
    except ProtocolError:
        return
    assert MessageDecoder().decode(MessageEncoder().encode(first, "site", thorough=False)[0])[0] == first


@target(*map(encode_greeting, [Hello(b"s", [0], b"i", b"c", 1), Welcome([1], b"j", b"c", 0), Refusal("No")]))
def greeting(data):
    with suppress(ProtocolError):
        for frame in FrameReader().feed(data):
            decode_greeting(frame)


@target(*(f"artour pair '{Invite(host, 7443, bytes(32), bytes(16)).encode()}'" for host in ("a.test", "::1")))
def invite(data):
    try:
        first = Invite.decode(data.decode(errors="surrogateescape"))
    except ValueError as error:
        assert "invite" in str(error)
    else:
        assert Invite.decode(first.encode()) == first


@target(
    bytes([Coder.RAW, 200]) + BODY,
    bytes([Coder.ZSTD, 5]) + zstd.encode(BODY, [BASE], 3),
    bytes([Coder.BROTLI, 5]) + brotli.compress(BODY),
    bytes([Coder.PPMD, 5]) + primed.encode(BODY, [BASE], 16, 1024),
)
def coders(data):
    """The first two bytes choose the coder and the size of the pieces."""
    if len(data) > 2:
        decoder, step = Decoder(Coder(data[0] % len(Coder)), [BASE], len(BODY)), data[1] + 1
        with suppress(ValueError):
            starts = range(2, len(data), step)
            parts = [decoder.feed(data[at : at + step], last=at == starts[-1]) for at in starts]
            assert len(b"".join(parts)) == len(BODY)


@target(copies.encode(b"\xff" + BODY, BASE))
def copy_scripts(data):
    """Inside PPMd's payload, where changing a byte would scramble all the rest."""
    with suppress(ValueError):
        whole, decoder = b"".join(copies.Decoder(BASE).feed(data)), copies.Decoder(BASE)
        assert whole == b"".join(part for byte in data for part in decoder.feed(bytes([byte])))


@target(
    b"\0" + gzip.compress(b"a", mtime=0) * 2,
    b"\0" + zlib.compress(BODY),
    b"\1" + brotli.compress(BODY),
    b"\2" + zstandard.compress(BODY) * 2,
)
def content_codings(data):
    if data:
        headers = Headers([("Content-Encoding", ("gzip", "br", "zstd")[data[0] % 3])])
        response = decoded(Headers([("Accept-Encoding", "*")]), Response(200, headers, body_of(data[1:])))
        with suppress(FetchError):
            asyncio.run(read_body(response.body, 2**20))
