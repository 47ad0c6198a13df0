"""Both halves of a call between peers, on one stream."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any

import msgspec

from artour_core.jobs.peers import Peer, PeerCall, PeerError
from wire_protocol.conversation import Conversation
from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError, body_of, read_body
from wire_protocol.messages import MAX_SPEC_BYTES, Answer, Call, Failure
from wire_protocol.streams import Priority, Stream, StreamLost
from wire_protocol.transfer import BodyWriter, receive_body

type CallNamed = Callable[[str], PeerCall[Any]]
"""Raises ValueError for a name that it does not know."""

MAX_REPLY_BYTES = 32 * 1024**2


async def make_call[T](
    conversation: Conversation,
    peer: Peer,
    name: str,
    request: object,
    reply: type[T],
    timeout_s: float | None,
) -> AsyncGenerator[T]:
    stream = conversation.open(Call(name), Priority.EMBED, hurry=False)
    try:
        async with asyncio.timeout(timeout_s):
            await _send(stream, request)
        stream.end(hurry=True)
        while message := await asyncio.wait_for(stream.receive(), timeout_s):
            if isinstance(message, Failure):
                raise message.as_error()
            yield await asyncio.wait_for(_receive(stream, reply, MAX_REPLY_BYTES), timeout_s)
    except TimeoutError:
        raise PeerError(peer, f"made no progress for {timeout_s:g} seconds") from None
    except StreamLost:
        raise PeerError(peer, "was lost before it had answered") from None
    except (FetchError, ValueError) as error:
        raise PeerError(peer, f"could not answer: {str(error)[:300]}") from None
    finally:
        stream.reset()


async def answer_call(call_named: CallNamed, peer: Peer, stream: Stream, name: str) -> None:
    try:
        call = call_named(name)
        request = await _receive(stream, call.request, MAX_SPEC_BYTES)
        async with aclosing(call.answer(peer, request)) as replies:
            async for reply in replies:
                stream.send(Answer(), hurry=False)
                await _send(stream, reply)
    except ValueError as error:
        raise FetchError(FailureKind.HTTP_REQUEST_DENIED, str(error)) from None


async def _send(stream: Stream, value: object) -> None:
    await BodyWriter(stream).write_all(body_of(msgspec.json.encode(value)))


async def _receive[T](stream: Stream, kind: type[T], max_bytes: int) -> T:
    if (data := await read_body(receive_body(stream, None), max_bytes)) is None:
        raise ValueError(f"A message is over the limit of {max_bytes >> 20} MiB.")
    try:
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"A message cannot be read: {error}.") from None
