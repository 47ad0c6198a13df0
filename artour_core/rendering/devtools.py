"""Speaks Chromium's DevTools protocol over a socket: JSON messages that each end in a zero byte.

The browser-testing libraries will not do: the SSI has to choose Chromium's user and its network namespace, and to
answer each hop of a redirect.
"""

import asyncio
import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import msgspec

type Json = dict[str, Any]
type Listener = Callable[[str, Json, str], object]
"""Is given an event's name, its parameters and its session."""

MAX_MESSAGE_BYTES = 64 * 2**20


class DevToolsError(Exception):
    """The browser refused a command, or has gone."""


class DevTools:
    """Matches replies to commands, and passes each event to those who are listening."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._listeners: list[Listener] = []
        self.was_cut = False
        """The browser went away, as against being closed from here."""
        self._reader, self._writer = reader, writer
        self._ids = itertools.count(1)
        self._replies: dict[int, asyncio.Future[Json]] = {}
        self._reading = asyncio.create_task(self._read())

    @property
    def is_open(self) -> bool:
        return not self._reading.done()

    async def call(self, method: str, session: str = "", /, **params: object) -> Json:
        """A command for the page that `session` is attached to, or with none for the browser itself."""
        if not self.is_open:
            raise DevToolsError("the browser has gone")
        number = next(self._ids)
        message = {"id": number, "method": method, "params": params}
        # If the connection is going, the reader is about to say so.
        if not self._writer.is_closing():
            self._writer.write(
                msgspec.json.encode(message | ({"sessionId": session} if session else {})) + b"\0"
            )
        reply = self._replies[number] = asyncio.get_running_loop().create_future()
        try:
            answer = await reply
        finally:
            del self._replies[number]
        if "error" in answer:
            raise DevToolsError(f"{method}: {answer['error']['message']}")
        result: Json = answer["result"]
        return result

    @contextmanager
    def listening(self, listener: Listener) -> Iterator[None]:
        self._listeners.append(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    async def detach(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        """Leaves the speaking to another, between one message and the next."""
        self._reading.cancel()
        await asyncio.wait([self._reading])
        return self._reader, self._writer

    def close(self) -> None:
        self._reading.cancel()
        self._writer.transport.abort()

    async def _read(self) -> None:
        try:
            with suppress(asyncio.LimitOverrunError):
                while True:
                    # A page can put half a surrogate pair in an event, which a strict parser would refuse.
                    with suppress(msgspec.DecodeError):
                        self._take(msgspec.json.decode((await self._reader.readuntil(b"\0"))[:-1]))
        except (OSError, asyncio.IncompleteReadError):
            self.was_cut = True
        finally:
            for reply in self._replies.values():
                if not reply.done():
                    reply.set_result({"error": {"message": "the browser has gone"}})

    def _take(self, message: Json) -> None:
        if "id" not in message:
            for listener in self._listeners:
                listener(message["method"], message.get("params", {}), message.get("sessionId", ""))
        elif (reply := self._replies.get(message["id"])) and not reply.done():
            reply.set_result(message)
