"""Gathers a response into a reply, and reduces it if it is an image that may be."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from cachetools import LRUCache

from artour_core.http_cache import rules
from artour_core.storage.bodies import Bodies
from ssi.buffers import RATION_BYTES, Buffers, Claim
from ssi.images.reduction import Reduced, Setting, reduce
from ssi.replies import Reply
from wire_protocol.coding.coders import MAX_SEGMENT_BYTES
from wire_protocol.http import Request, Response, close_body
from wire_protocol.messages import IMAGES_FIELD, Images, name_of
from wire_protocol.pace import Pace
from wire_protocol.pages import split_fit, wish_in

MAX_IMAGE_BYTES = 24 * 2**20
_LONG_LULL_S = 2
_REMEMBERED = 4096
_OF_THE_ORIGINAL = ("accept-ranges", "content-digest", "repr-digest", "content-md5")


class ImageReducer:
    def __init__(self, bodies: Bodies) -> None:
        self._bodies = bodies
        self._done: LRUCache[tuple[bytes, str, str, int], tuple[bytes, str] | None] = LRUCache(_REMEMBERED)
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
        async with _slot_for(response, buffers):
            reply = await Reply.gather(request, response, _LONG_LULL_S, claim)
            try:
                original = await _whole_body(reply)
                if original and (smaller := await self._reduced(request, original, images, pace)):
                    _replace_image(reply, smaller, f"{images}; was={len(original)}")
            except BaseException:
                reply.close()
                raise
            return reply

    async def _reduced(
        self, request: Request, original: bytes, images: Setting, pace: Pace
    ) -> Reduced | None:
        accept = request.headers.get("accept")
        screen_px = wish.screen_px if (wish := wish_in(request.headers)) else 0
        key = name_of(original), images, accept, screen_px
        if key in self._done:
            if (known := self._done[key]) is None:
                return None
            if data := self._bodies.find(known[0]):
                return Reduced(data, known[1])
        work = partial(
            reduce, original, images, accept, bytes_per_s=pace.coding_bytes_per_s, screen_px=screen_px
        )
        smaller = await pace.worker.run(work, is_slow=True)
        if smaller and len(smaller.body) > MAX_SEGMENT_BYTES:
            smaller = None
        self._done[key] = (self._bodies.remember(smaller.body), smaller.media_type) if smaller else None
        return smaller


@asynccontextmanager
async def _slot_for(response: Response, buffers: Buffers | None) -> AsyncIterator[None]:
    """Without turns, a gallery's originals would spend the budget while they wait to be reduced."""
    if not buffers or (response.headers.content_length or RATION_BYTES) < RATION_BYTES:
        yield
        return
    try:
        await buffers.image_slots.acquire()
    except asyncio.CancelledError:
        await close_body(response.body)
        raise
    try:
        yield
    finally:
        buffers.image_slots.release()


async def _whole_body(reply: Reply) -> bytes | None:
    """A camera's original is longer than one run. The reply is left as it is, in case it cannot be reduced."""
    if not reply.rest:
        return reply.start
    size = reply.headers.content_length or MAX_IMAGE_BYTES
    is_flowing = len(reply.start) == MAX_SEGMENT_BYTES
    if not is_flowing or size > MAX_IMAGE_BYTES or (reply.claim and not reply.claim.reserve(size)):
        return None
    rest = await reply.rest.peek_rest(size - len(reply.start))
    return None if rest is None else reply.start + rest


def _may_reduce(request: Request, response: Response) -> bool:
    return (
        response.status == 200
        and not split_fit(request.url)[1]
        and response.headers.media_type.startswith("image/")
        and "content-encoding" not in response.headers
        and not any("no-transform" in rules.directives(each) for each in (request.headers, response.headers))
    )


def _replace_image(reply: Reply, smaller: Reduced, label: str) -> None:
    reply.headers = (
        reply.headers.without(*_OF_THE_ORIGINAL)
        .with_value("Content-Type", smaller.media_type)
        .with_value("Content-Length", str(len(smaller.body)))
        .plus((IMAGES_FIELD, label))
    )
    if reply.rest:
        reply.rest.close()
    reply.start, reply.rest = smaller.body, None
    if reply.claim:
        reply.claim.held_bytes = len(smaller.body)
