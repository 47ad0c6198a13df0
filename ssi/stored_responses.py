"""Sends a stored response to a device."""

from collections.abc import AsyncGenerator, Container
from functools import partial

from artour_core.browsing.sites import context_of
from artour_core.http_cache.stored_response import StoredResponse
from artour_core.storage.bodies import Bodies
from ssi.ledger import Ledger, Sent
from ssi.replies import Reply, send_body
from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError, Request
from wire_protocol.messages import Head, Part
from wire_protocol.streams import Stream
from wire_protocol.transfer import BodyWriter

RESUMABLE_FROM_BYTES = 64 * 1024


async def send_stored(
    stream: Stream,
    bodies: Bodies,
    ledger: Ledger,
    stored: StoredResponse,
    held_names: Container[bytes] = (),
    begun: tuple[bytes, int] | None = None,
) -> bool:
    """False if its body has been lost. A device that can resume says what it has `begun`: a name and a size."""
    request = Request("GET", stored.url, stored.asked)
    part = Part(stored.url, Head(stored.status, stored.headers), stored.variant, stored.cookie_digest)
    async with ledger.sending(request, stream, stored.name) as is_listed:
        is_held = stored.name in held_names or is_listed
        if begun and stored.size >= RESUMABLE_FROM_BYTES and not is_held:
            part.name, part.offset = stored.name, min(begun[1], stored.size) if begun[0] == stored.name else 0
        if not part.offset and (data := bodies.find(stored.name)) is not None:
            stream.send(part, context=context_of(request), hurry=False)
            await send_body(stream, ledger, Reply(request, stored.status, stored.headers, data), is_kept=True)
            return True
        if (body := await bodies.open(stored.name, range(part.offset, stored.size))) is None:
            return False
        stream.send(part, context=context_of(request), hurry=False)
        if is_held:
            BodyWriter(stream).write_name(stored.name, partial(_stored, bodies, stored.name), 0)
        else:
            await BodyWriter(stream).write_all(body)
        ledger.note(request, stored.status, stored.headers, stream, Sent(stored.name, is_kept=True))
        return True


async def _stored(bodies: Bodies, name: bytes) -> AsyncGenerator[bytes]:
    if (body := await bodies.open(name)) is None:
        raise FetchError(FailureKind.PROXY_INTERNAL_ERROR, "The server lost its copy.", sent=False)
    async for chunk in body:
        yield chunk
