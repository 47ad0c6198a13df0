"""Gathers a response into a reply, and reduces it if it is an image that may be."""

import asyncio
from collections import OrderedDict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from ssi.buffers import RATION_BYTES, Buffers, Claim
from ssi.images.reduction import Reduced, Setting, reduce
from ssi.replies import Reply
from web_cache import rules
from web_cache.bodies import Bodies
from wire_protocol.http import Request, Response, close_body
from wire_protocol.messages import IMAGES_FIELD, Images, name_of
from wire_protocol.pace import Pace

_LONG_LULL_S = 2
_REMEMBERED = 4096
_OF_THE_ORIGINAL = ("accept-ranges", "content-digest", "repr-digest", "content-md5")


class ImageReducer:
    def __init__(self, bodies: Bodies) -> None:
        self._bodies = bodies
        self._done: OrderedDict[tuple[bytes, str, str], tuple[bytes, str] | None] = OrderedDict()
        """The name and type of what each became. None if it could not be made smaller."""

    async def gather(
        self,
        request: Request,
        response: Response,
        images: Images,
        pace: Pace,
        buffers: Buffers | None = None,
        *,
        whole: bool = False,
    ) -> Reply:
        """With `whole`, or for an image to reduce, it waits longer for the end of the body."""
        claim = Claim(buffers, response.headers) if buffers else None
        if images == "original" or not _may_reduce(request, response):
            return await Reply.gather(request, response, _LONG_LULL_S if whole else pace.lull_s, claim)
        async with _turn_for(response, buffers):
            reply = await Reply.gather(request, response, _LONG_LULL_S, claim)
            try:
                if not reply.rest and (smaller := await self._reduced(reply, images, pace)):
                    _replace_image(reply, smaller, images)
            except BaseException:
                reply.close()
                raise
            return reply

    async def _reduced(self, reply: Reply, images: Setting, pace: Pace) -> Reduced | None:
        accept = reply.request.headers.get("accept")
        key = name_of(reply.start), images, accept
        if key in self._done:
            if (known := self._done[key]) is None:
                return None
            if data := self._bodies.find(known[0]):
                return Reduced(data, known[1])
        work = partial(reduce, reply.start, images, accept, bytes_per_s=pace.bytes_per_s)
        smaller = await pace.worker.run(work, is_slow=True)
        self._done[key] = (self._bodies.remember(smaller.body), smaller.media_type) if smaller else None
        if len(self._done) > _REMEMBERED:
            self._done.popitem(last=False)
        return smaller


@asynccontextmanager
async def _turn_for(response: Response, buffers: Buffers | None) -> AsyncIterator[None]:
    """Without turns, a gallery's originals would spend the budget while they wait to be reduced."""
    if not buffers or (response.headers.content_length or RATION_BYTES) < RATION_BYTES:
        yield
        return
    try:
        await buffers.image_turn.acquire()
    except asyncio.CancelledError:
        await close_body(response.body)
        raise
    try:
        yield
    finally:
        buffers.image_turn.release()


def _may_reduce(request: Request, response: Response) -> bool:
    return (
        response.status == 200
        and response.headers.media_type.startswith("image/")
        and "content-encoding" not in response.headers
        and not any("no-transform" in rules.directives(each) for each in (request.headers, response.headers))
    )


def _replace_image(reply: Reply, smaller: Reduced, images: Images) -> None:
    reply.headers = (
        reply.headers.without(*_OF_THE_ORIGINAL)
        .with_value("Content-Type", smaller.media_type)
        .with_value("Content-Length", str(len(smaller.body)))
        .plus((IMAGES_FIELD, f"{images}; was={len(reply.start)}"))
    )
    reply.start = smaller.body
    if reply.claim:
        reply.claim.held_bytes = len(smaller.body)
