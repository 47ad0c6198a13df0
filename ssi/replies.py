"""Sends a response to a device in the fewest bytes: as a name, against bases, or as a smaller image."""

from collections import OrderedDict
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from functools import partial

from ssi.images import reduce
from ssi.ledger import Ledger, Sent, sketch_of
from web_cache import rules
from web_cache.bodies import Bodies
from web_cache.cache import MIN_BASE_BYTES, is_endless, is_secret
from web_cache.sites import site_of
from wire_protocol.gathering import Gatherer
from wire_protocol.http import Headers, Request, Response, body_of
from wire_protocol.messages import IMAGES_FIELD, REF_BYTES, Head, Images, name_of
from wire_protocol.pace import Pace
from wire_protocol.streams import Priority, Stream
from wire_protocol.transfer import BodyWriter

_LONG_LULL_S = 2
_BULK_BYTES = 1024 * 1024
_REDUCED_IMAGES = 4096


@dataclass(slots=True)
class Reply:
    """A response whose body has been gathered for as long as that was worth waiting for."""

    request: Request
    status: int
    headers: Headers
    start: bytes
    rest: Gatherer | None = None

    @classmethod
    async def gather(cls, request: Request, response: Response, lull_s: float) -> "Reply":
        gatherer = Gatherer(response.body, 0 if is_endless(response.headers) else lull_s)
        try:
            start = await gatherer.take(may_be_empty=True)
        except BaseException:
            gatherer.close()
            raise
        headers = response.headers
        if not gatherer.is_finished:
            return cls(request, response.status, headers, start, gatherer)
        if start:
            headers = headers.with_value("Content-Length", str(len(start)))
        return cls(request, response.status, headers, start)

    @property
    def head(self) -> Head:
        return Head(self.status, self.headers)

    def as_response(self) -> Response:
        return Response(self.status, self.headers, self._body())

    def close(self) -> None:
        if self.rest:
            self.rest.close()

    async def _body(self) -> AsyncGenerator[bytes]:
        try:
            yield self.start
            while self.rest and not self.rest.is_finished:
                yield await self.rest.take()
        finally:
            self.close()


class ImageReducer:
    def __init__(self, bodies: Bodies) -> None:
        self._bodies = bodies
        self._done: OrderedDict[tuple[bytes, str, str], tuple[bytes, str] | None] = OrderedDict()

    async def gather(
        self, request: Request, response: Response, images: Images, pace: Pace, *, whole: bool = False
    ) -> Reply:
        """The reply, with its image reduced if the setting and both sides' headers allow.

        With `whole`, or for an image to reduce, it waits longer for the end of the body.
        """
        controls = rules.directives(request.headers), rules.directives(response.headers)
        may_reduce = (
            response.status == 200
            and response.headers.media_type.startswith("image/")
            and "content-encoding" not in response.headers
            and not any("no-transform" in control for control in controls)
        )
        if images == "original" or not may_reduce:
            return await Reply.gather(request, response, _LONG_LULL_S if whole else pace.lull_s)
        reply = await Reply.gather(request, response, _LONG_LULL_S)
        if reply.rest:
            return reply
        key = name_of(reply.start), images, request.headers.get("accept")
        known = self._done.get(key)
        data = self._bodies.find(known[0]) if known else None
        if key not in self._done or (known and not data):
            work = partial(reduce, reply.start, images, key[2], bytes_per_s=pace.bytes_per_s)
            smaller = await pace.worker.run(work, is_slow=True)
            data = smaller.body if smaller else None
            known = (self._bodies.remember(smaller.body), smaller.media_type) if smaller else None
            self._done[key] = known
            if len(self._done) > _REDUCED_IMAGES:
                self._done.popitem(last=False)
        if known and data:
            headers = reply.headers.without("accept-ranges", "content-digest", "repr-digest", "content-md5")
            headers = headers.with_value("Content-Type", known[1]).with_value(
                "Content-Length", str(len(data))
            )
            reply.headers = headers.plus((IMAGES_FIELD, f"{images}; was={len(reply.start)}"))
            reply.start = data
        return reply


async def send_body(stream: Stream, ledger: Ledger, reply: Reply, *, is_kept: bool = False) -> None:
    """Follows the message that carries the reply's head."""
    request, headers, data = reply.request, reply.headers, reply.start
    if (headers.content_length or 0) > _BULK_BYTES and reply.rest:
        stream.priority = max(stream.priority, Priority.BULK)
    try:
        if stream.conversation.pace.is_local or is_endless(headers) or (not data and not reply.rest):
            writer = BodyWriter(stream)
            await writer.write(data, last=not reply.rest)
            if reply.rest:
                await writer.write_rest(reply.rest)
        elif reply.rest:
            await _send_in_runs(stream, ledger, reply, reply.rest)
        else:
            name, outline = name_of(data), await sketch_of(data, headers, stream)
            if len(data) >= MIN_BASE_BYTES and ledger.holds(request, stream, name):
                BodyWriter(stream).write_name(name, partial(body_of, data), len(data))
            else:
                bases = await ledger.bases_for(request, headers, stream, outline)
                # A browser that leaves a page abandons what is in flight, and the device keeps none of it.
                stream.on_peer_reset = partial(ledger.forget, [name[:REF_BYTES]])
                await BodyWriter(stream, bases).write(data, last=True, shared_as=_shared_as(reply, name))
            ledger.note(request, reply.status, headers, stream, Sent(name, data, outline, is_kept))
        if reply.status == 304 and not stream.conversation.pace.is_local:
            ledger.freshen(request.url, headers)
    finally:
        reply.close()


def _shared_as(reply: Reply, name: bytes) -> bytes:
    request, headers = reply.request, reply.headers
    is_public = not rules.is_personal(request.headers, headers) and not is_secret(request, headers)
    return name + site_of(request.url).encode() if is_public else b""


async def _send_in_runs(stream: Stream, ledger: Ledger, reply: Reply, rest: Gatherer) -> None:
    if not reply.start:
        await stream.flush()
    outline = await sketch_of(reply.start, reply.headers, stream)
    writer = BodyWriter(stream, await ledger.bases_for(reply.request, reply.headers, stream, outline))
    if reply.start:
        await writer.write(reply.start, last=False)
    await writer.write_rest(rest)
    if (data := writer.whole) is not None:
        sent = Sent(name_of(data), data, await sketch_of(data, reply.headers, stream))
        ledger.note(reply.request, reply.status, reply.headers, stream, sent)
