"""Joins a stream to a connection, for a tunnel or a WebSocket: the browser's at the CSI, the origin's at the SSI."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from wire_protocol.http import FetchError
from wire_protocol.streams import Stream


async def relay(
    stream: Stream,
    read: Callable[[], Awaitable[bytes]],
    write: Callable[[bytes], Awaitable[None]],
    close: Callable[[], Awaitable[None]],
    breakage: type[Exception],
) -> None:
    """Passes bytes both ways until either side stops.

    `read` gives nothing at the connection's end, or after `close`. It and `write` raise `breakage` if it breaks.
    """

    async def from_stream() -> None:
        with suppress(FetchError, breakage):
            while isinstance(data := await stream.receive(), bytes):
                await write(data)
        await close()

    stream.is_open_ended = True
    receiving = asyncio.create_task(from_stream())
    try:
        try:
            with suppress(breakage):
                while data := await read():
                    await stream.write(data)
        finally:
            receiving.cancel()
            await close()
        # A reset would overtake the connection's last words.
        stream.end(hurry=True)
        await stream.wait_for_peer_end()
        await stream.flush()
    finally:
        stream.reset()
