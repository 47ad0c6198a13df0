"""Answers a device's search on the stream that asked it."""

import msgspec

from artour_core.jobs.view.broker import Broker
from artour_core.jobs.view.messages import SEARCH_CALL, Ask
from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError, read_body
from wire_protocol.messages import Call
from wire_protocol.streams import Priority, Stream
from wire_protocol.transfer import BodyWriter, receive_body

_MAX_ASK_BYTES = 256 * 1024


async def serve_search(broker: Broker, device_id: int, stream: Stream, call: Call) -> None:
    if call.name != SEARCH_CALL:
        raise FetchError(
            FailureKind.HTTP_REQUEST_DENIED, f"A device cannot make the call {call.name[:64]!r}."
        )
    stream.priority = Priority.PAGE
    try:
        ask = msgspec.json.decode(
            await read_body(receive_body(stream, None), _MAX_ASK_BYTES) or b"", type=Ask
        )
    except (msgspec.DecodeError, RecursionError) as error:
        raise FetchError(
            FailureKind.HTTP_REQUEST_DENIED, f"The server cannot read this search: {error}."
        ) from None
    await BodyWriter(stream).write(msgspec.json.encode(await broker.answer(device_id, ask)), last=True)
