"""What the proxy needs from the rest of the CSI."""

from collections.abc import Awaitable, Callable
from typing import Protocol

from wire_protocol.http import Request, Response
from wire_protocol.streams import Stream

type Credentials = tuple[str, str]
"""These are the user name and the password that a client gave to the proxy."""

type Identify = Callable[[Credentials | None, bool], Awaitable[str | None]]
"""Returns the name of the person who is asking, or None to refuse them.

Its second argument is true for a connection from the CSI's own account on this machine. It is called with no
credentials when a connection opens, and then for each request that is not inside a tunnel, so it must be quick.
"""


class Reset(Exception):
    """The request is to be broken off with no response at all."""


class Handler(Protocol):
    """Answers what the proxy has read. `person` is the name that `Identify` gave for the request or its tunnel."""

    async def respond(self, request: Request, person: str) -> Response: ...

    async def respond_unproxied(self, request: Request, is_owner: bool) -> Response:
        """Answers a request that was sent to the proxy's own address, which carries no proxy credentials."""

    async def upgrade(self, request: Request, person: str) -> Response | tuple[Response, Stream]: ...

    async def tunnel(self, host: str, port: int, person: str) -> Response | Stream: ...

    def note_handshake(self, host: str, person: str, *, was_used: bool, was_refused: bool) -> None:
        """Hears whether a client that was shown artour's certificate went on to ask for anything, or refused it."""

    def passes_through(self, host: str) -> bool: ...
