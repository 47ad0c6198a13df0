"""HTTP/1.1 with an origin. h11 writes requests, and llhttp reads replies once their heads are mended."""

import re
from collections.abc import AsyncGenerator
from contextlib import suppress

import h11
import httptools

from ssi.origins.duplex import Duplex
from ssi.origins.exchange import (
    HEAD_TOO_LONG,
    MAX_REPLY_HEAD_BYTES,
    SILENCE_TIMEOUT_S,
    Connection,
    Incoming,
    Outgoing,
)
from ssi.origins.heads import HEAD_END, STATUS_LINE_START, BadReply, RawField, mended_head
from wire_protocol.failures import FailureKind
from wire_protocol.http import Body, ClosingBody, FetchError, Headers, body_of

_NO_BODY = (101, 204, 205, 304)
_MAX_INTERIM_REPLIES = 100
_TAIL_BYTES = 16
_LAST_CHUNK = re.compile(rb"\n0+[ \t]*\r?\n[\r\n]*\Z")


class Http1(Connection):
    """Carries one exchange at a time, and is used again only if the last one ended exactly where it should."""

    def __init__(self, duplex: Duplex, proxy_fields: Headers | None = None) -> None:
        """With `proxy_fields` it leads to a proxy, which is given those and each request's whole URL."""
        super().__init__(duplex)
        self._proxy_fields = proxy_fields

    @property
    def has_room(self) -> bool:
        return not self.borrowers and self.duplex.is_quiet

    async def send(self, outgoing: Outgoing) -> Incoming:
        request, target, fields = outgoing.request, outgoing.target, outgoing.http1_fields()
        if self._proxy_fields is not None:
            target, fields = f"http://{outgoing.authority}{target}", fields.plus(*self._proxy_fields)
        try:
            is_written = await write_request(self.duplex, request.method, target, fields, request.body)
            reply = await read_head(self.duplex)
        except BaseException:
            self._finish(may_go_on=False)
            raise
        may_go_on = is_written and reply.keeps_alive and "close" not in fields.tokens("connection")
        headers = Headers.from_bytes(reply.fields)
        if reply.status == 101 and outgoing.is_upgrade:
            return Incoming(101, headers, body_of(), True, self.duplex)
        if request.method == "HEAD" or reply.status in _NO_BODY or reply.is_whole:
            has_unread_body = reply.status == 205 and not reply.is_whole
            self._finish(may_go_on and reply.status != 101 and not has_unread_body)
            return Incoming(reply.status, headers, body_of(), True)

        async def finish() -> None:
            self._finish(may_go_on and reply.is_whole and not reply.has_excess)

        is_framed = "content-length" in headers or "transfer-encoding" in headers
        body = ClosingBody(self._body(reply, is_framed), finish)
        return Incoming(reply.status, headers, body, is_framed)

    async def _body(self, reply: "Reply", is_framed: bool) -> AsyncGenerator[bytes]:
        while not reply.is_whole:
            if not (data := await self.duplex.read(SILENCE_TIMEOUT_S)):
                if is_framed and not reply.has_had_last_chunk:
                    raise BadReply("it hung up before the end")
                return
            if chunk := reply.feed(data):
                yield chunk
            if reply.fault:
                if reply.has_had_last_chunk:
                    return
                raise BadReply(reply.fault)

    def _finish(self, may_go_on: bool) -> None:
        # Bytes past the end of this reply would be taken for the start of the next (RFC 9112 section 6.3).
        if not (may_go_on and self.duplex.is_quiet):
            self.close()
        self.give_back()


class Reply:
    """What llhttp makes of one reply. The methods that start with `on_` are the ones that it calls."""

    def __init__(self, head: bytes) -> None:
        self.status = 0
        self.fields: list[RawField] = []
        self.keeps_alive = self.is_whole = self.has_excess = False
        self.has_had_last_chunk = False
        """All of the body has come, though the lines that should follow it may not have."""
        self.fault = ""
        self._chunks: list[bytes] = []
        self._tail = b"\n"
        self._is_within_chunk = self._has_trailer = False
        self._parser = httptools.HttpResponseParser(self)
        # Its leniency for lines that end in a bare LF stays off, since that can shift a chunk's bytes.
        self._parser.set_dangerous_leniencies(lenient_spaces_after_chunk_size=True)
        self._parse(head)
        if self.fault:
            raise BadReply(self.fault)

    def feed(self, data: bytes) -> bytes:
        """Returns the bytes of the body that were in it."""
        self._tail = (self._tail + data[-_TAIL_BYTES:])[-_TAIL_BYTES:]
        last = _LAST_CHUNK.search(self._tail)
        before_last = max(0, len(data) - len(last[0]) + 1) if last else len(data)
        self._parse(data[:before_last])
        # What looks like the last chunk is that only if all before it was sound, and ended a chunk.
        self.has_had_last_chunk = bool(last) and not self.fault and not self._is_within_chunk
        if not self.fault:
            self._parse(data[before_last:])
        self.has_had_last_chunk = self._has_trailer or (self.has_had_last_chunk and not self._is_within_chunk)
        chunk, self._chunks = b"".join(self._chunks), []
        return chunk

    def on_message_begin(self) -> None:
        self.has_excess = self.is_whole

    def on_header(self, name: bytes, value: bytes) -> None:
        if self.status:
            self._has_trailer = True
        else:
            self.fields.append((name, value))

    def on_headers_complete(self) -> None:
        if not self.status:
            self.status, self.keeps_alive = self._parser.get_status_code(), self._parser.should_keep_alive()

    def on_body(self, data: bytes) -> None:
        self._is_within_chunk = True
        if not self.is_whole:
            self._chunks.append(data)

    def on_chunk_complete(self) -> None:
        self._is_within_chunk = False

    def on_message_complete(self) -> None:
        self.is_whole = True

    def _parse(self, data: bytes) -> None:
        try:
            with suppress(httptools.HttpParserUpgrade):
                self._parser.feed_data(data)
        except httptools.HttpParserError as error:
            self.has_excess = self.is_whole
            self.fault = "" if self.is_whole else f"it is not valid HTTP ({error})"


async def write_request(duplex: Duplex, method: str, target: str, fields: Headers, body: Body | None) -> bool:
    """False if the origin hung up first, which it may have done after a reply."""
    writer = h11.Connection(h11.CLIENT)

    async def write(event: h11.Event) -> None:
        if data := writer.send(event):
            await duplex.write(data, SILENCE_TIMEOUT_S)

    try:
        await write(h11.Request(method=method, target=target, headers=fields.to_bytes()))
        async for chunk in body or body_of():
            if chunk:
                await write(h11.Data(chunk))
        await write(h11.EndOfMessage())
    except ConnectionError:
        return False
    except h11.LocalProtocolError as error:
        raise FetchError(FailureKind.HTTP_REQUEST_ERROR, f"The request is not valid: {error}.") from None
    return True


async def read_head(duplex: Duplex) -> Reply:
    """Skips interim replies, and leaves what follows the head unread."""
    for _ in range(_MAX_INTERIM_REPLIES):
        reply = Reply(mended_head(await _next_head(duplex)))
        if reply.status >= 200 or reply.status == 101:
            return reply
    raise BadReply("it sends interim replies without end")


async def _next_head(duplex: Duplex) -> bytes:
    held = bytearray()
    while data := await duplex.read(SILENCE_TIMEOUT_S):
        held += data
        if not (start := STATUS_LINE_START.match(held)):
            if len(held) >= 8:
                raise BadReply("it does not speak HTTP")
            continue
        end = HEAD_END.search(held, max(start.end(), len(held) - len(data) - 2))
        if (end.end() if end else len(held)) > MAX_REPLY_HEAD_BYTES:
            raise BadReply(HEAD_TOO_LONG)
        if end:
            duplex.unread(bytes(held[end.end() :]))
            return bytes(held[start.end() : end.start()])
    raise BadReply("it hung up in the middle of its headers" if held else "it hung up without a word")
