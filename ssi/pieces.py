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


async def send_piece(
    stream: Stream,
    bodies: Bodies,
    ledger: Ledger,
    piece: StoredResponse,
    held_names: Container[bytes] = (),
    begun: tuple[bytes, int] | None = None,
) -> bool:
    """False if its body has been lost. A device that can resume says what it has `begun`: a name and a size."""
    request = Request("GET", piece.url, piece.asked)
    part = Part(piece.url, Head(piece.status, piece.headers), piece.variant, piece.cookie_digest)
    is_held = piece.name in held_names or ledger.holds(request, stream, piece.name)
    if begun and piece.size >= RESUMABLE_FROM_BYTES and not is_held:
        part.name, part.offset = piece.name, min(begun[1], piece.size) if begun[0] == piece.name else 0
    if not part.offset and (data := bodies.find(piece.name)) is not None:
        stream.send(part, context=context_of(request), hurry=False)
        await send_body(stream, ledger, Reply(request, piece.status, piece.headers, data), is_kept=True)
        return True
    if (body := await bodies.open(piece.name, range(part.offset, piece.size))) is None:
        return False
    stream.send(part, context=context_of(request), hurry=False)
    if is_held:
        BodyWriter(stream).write_name(piece.name, partial(_stored, bodies, piece.name), 0)
    else:
        await BodyWriter(stream).write_all(body)
    ledger.note(request, piece.status, piece.headers, stream, Sent(piece.name, is_kept=True))
    return True


async def _stored(bodies: Bodies, name: bytes) -> AsyncGenerator[bytes]:
    if (body := await bodies.open(name)) is None:
        raise FetchError(FailureKind.PROXY_INTERNAL_ERROR, "The server lost its copy.", sent=False)
    async for chunk in body:
        yield chunk
