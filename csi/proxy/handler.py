"""What the proxy needs from the rest of the CSI."""

from typing import Protocol

from wire_protocol.http import Request, Response
from wire_protocol.streams import Stream


class Reset(Exception):
    """The request is to be broken off with no response at all."""


class Handler(Protocol):
    async def respond(self, request: Request) -> Response: ...

    async def respond_unproxied(self, request: Request) -> Response:
        """For a request that was sent to the proxy's own address."""

    async def upgrade(self, request: Request) -> Response | tuple[Response, Stream]: ...

    async def tunnel(self, host: str, port: int) -> Response | Stream: ...

    def passes_through(self, host: str) -> bool: ...
