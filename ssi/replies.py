"""Sends a response to a device in the fewest bytes: as a name, or against bases."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass
from functools import partial

from artour_core.browsing.sites import site_of
from artour_core.http_cache import rules
from artour_core.http_cache.cache import MIN_BASE_BYTES, is_endless, is_secret
from ssi.buffers import RATION_BYTES, Claim
from ssi.ledger import Ledger, Sent, sketch_of
from wire_protocol.gathering import Gatherer
from wire_protocol.http import ClosingBody, Headers, Request, Response, body_of, close_body
from wire_protocol.messages import REF_BYTES, Head, name_of
from wire_protocol.streams import Priority, Stream
from wire_protocol.transfer import BodyWriter

_BULK_BYTES = 1024 * 1024


@dataclass(slots=True)
class Reply:
    """A response whose body has been gathered for as long as that was worth waiting for."""

    request: Request
    status: int
    headers: Headers
    start: bytes
    rest: Gatherer | None = None
    claim: Claim | None = None

    @classmethod
    async def gather(
        cls, request: Request, response: Response, lull_s: float, claim: Claim | None = None
    ) -> "Reply":
        async def claimed(claim: Claim) -> AsyncGenerator[bytes]:
            async for chunk in response.body:
                claim.grow(len(chunk))
                if claim.refusal:
                    raise claim.refusal
                if claim.is_rationed:
                    gatherer.run_bytes = RATION_BYTES
                yield chunk

        body = ClosingBody(claimed(claim), partial(close_body, response.body)) if claim else response.body
        gatherer = Gatherer(body, 0 if is_endless(response.headers) else lull_s)
        reply = cls(request, response.status, response.headers, b"", gatherer, claim)
        try:
            reply.start = await gatherer.take(may_be_empty=True)
            if claim and claim.refusal:
                # Before the head has gone, so that the user gets the reason and not a broken download.
                raise claim.refusal
        except BaseException:
            reply.close()
            raise
        if gatherer.is_finished:
            reply.rest = None
            if reply.start:
                reply.headers = reply.headers.with_value("Content-Length", str(len(reply.start)))
        return reply

    @property
    def head(self) -> Head:
        return Head(self.status, self.headers)

    @property
    def is_rationed(self) -> bool:
        return self.claim is not None and self.claim.is_rationed

    def note_sent(self, size: int) -> None:
        """Nothing is kept of an endless body, which would otherwise fill the budget as it goes on."""
        if self.claim and is_endless(self.headers):
            self.claim.shrink(size)

    def as_response(self) -> Response:
        return Response(self.status, self.headers, ClosingBody(self._body(), self._aclose))

    def close(self) -> None:
        if self.rest:
            self.rest.close()
        if self.claim:
            self.claim.release()

    async def _aclose(self) -> None:
        self.close()

    async def _body(self) -> AsyncGenerator[bytes]:
        yield self.start
        while self.rest and not self.rest.is_finished:
            yield await self.rest.take()


async def send_body(stream: Stream, ledger: Ledger, reply: Reply, *, is_kept: bool = False) -> None:
    """Follows the message that carries the reply's head."""
    is_local = stream.conversation.pace.is_local
    if (reply.headers.content_length or 0) > _BULK_BYTES and reply.rest:
        stream.priority = max(stream.priority, Priority.BULK)
    is_empty = not reply.start and not reply.rest
    try:
        if is_local or is_empty or is_endless(reply.headers) or reply.is_rationed:
            await _write_runs(stream, reply, BodyWriter(stream))
        elif reply.rest:
            await _send_in_runs(stream, ledger, reply)
        else:
            await _send_whole(stream, ledger, reply, is_kept)
        if reply.status == 304 and not is_local:
            ledger.freshen(reply.request.url, stream.party, reply.headers)
    finally:
        reply.close()


async def _send_whole(stream: Stream, ledger: Ledger, reply: Reply, is_kept: bool) -> None:
    request, headers, data = reply.request, reply.headers, reply.start
    name = name_of(data)
    outline = await sketch_of(name, data, headers, stream)
    async with ledger.sending(request, stream, name) as is_held:
        if len(data) >= MIN_BASE_BYTES and is_held:
            BodyWriter(stream).write_name(name, partial(body_of, data), len(data))
        else:
            bases = await ledger.bases_for(request, headers, stream, outline)
            # A browser that leaves a page abandons what is in flight, and the device keeps none of it.
            stream.on_peer_reset = partial(ledger.forget, [name[:REF_BYTES]])
            await BodyWriter(stream, bases).write(data, last=True, shared_as=_shared_as(reply, name))
        ledger.note(request, reply.status, headers, stream, Sent(name, data, outline, is_kept))


def _shared_as(reply: Reply, name: bytes) -> bytes:
    request, headers = reply.request, reply.headers
    is_public = not rules.is_personal_reply(request, headers) and not is_secret(request, headers)
    return name + site_of(request.url).encode() if is_public else b""


async def _send_in_runs(stream: Stream, ledger: Ledger, reply: Reply) -> None:
    request, headers = reply.request, reply.headers
    if not reply.start:
        await stream.flush()
    outline = await sketch_of(name_of(reply.start), reply.start, headers, stream)
    bases = await ledger.bases_for(request, headers, stream, outline)
    data = await _write_runs(stream, reply, BodyWriter(stream, bases, keeps_whole=True))
    if data is not None:
        name = name_of(data)
        sent = Sent(name, data, await sketch_of(name, data, headers, stream))
        ledger.note(request, reply.status, headers, stream, sent)


async def _write_runs(stream: Stream, reply: Reply, writer: BodyWriter) -> bytes | None:
    """Returns the whole body, if it can be a base."""
    rest, sent_bytes = reply.rest, len(reply.start)
    if reply.start or not rest:
        await writer.write(reply.start, last=not rest)
        reply.start = b""
        reply.note_sent(sent_bytes)
    while rest and not rest.is_finished:
        run = await rest.take()
        if reply.is_rationed:
            # A writer keeps its bases and the last that it wrote, and a new one has nothing.
            writer = BodyWriter(stream)
            if (sent_bytes := sent_bytes + len(run)) > _BULK_BYTES:
                stream.priority = max(stream.priority, Priority.BULK)
        await writer.write(run, last=rest.is_finished)
        reply.note_sent(len(run))
    return None if reply.is_rationed else writer.whole
