"""Unguessable addresses under a site's own origin, which the CSI answers itself and never forwards.

A ticket is either a path under RESERVED_PATH, or the whole body of a POST to a real URL. Both can be told
from a site's own requests without knowing the ticket, so one that has expired is not forwarded either.
"""

import secrets
from collections.abc import Awaitable, Callable, Mapping

from cachetools import LRUCache

from csi.proxy.handler import Reset
from csi.requests import ClientRequest
from csi.settings import OWN_HOST
from wire_protocol.http import Request, Response, body_of, origin_of, plain, read_body, split_url

type Handle = Callable[[ClientRequest, str], Awaitable[Response]]
"""Is given the request, and the part of its target that follows the ticket."""

RESERVED_PATH = f"/.{OWN_HOST}/"
_TICKETS = 2000
_TOKEN_CHARS = 32
_POSTED_START = f"{OWN_HOST}=".encode()
_POSTED_BYTES = len(_POSTED_START) + _TOKEN_CHARS + len("\r\n")


class Tickets:
    """The most recently used tickets, each with the function that answers it."""

    def __init__(self) -> None:
        self._issued: LRUCache[str, Handle] = LRUCache(_TICKETS)

    def issue(self, url: str, handle: Handle) -> str:
        """A new address under this URL's origin. `handle` answers it and all that starts with it."""
        ticket = origin_of(url) + RESERVED_PATH + secrets.token_hex(_TOKEN_CHARS // 2)
        self._issued[ticket] = handle
        return ticket

    def issue_for_posting(self, url: str, handle: Handle) -> str:
        """The value for a text/plain form whose only field is named OWN_HOST, and whose action is `url`."""
        return self.issue(url, handle)[-_TOKEN_CHARS:]

    async def respond(self, request: ClientRequest, signed: Mapping[str, Handle]) -> Response | None:
        """`signed` answers, by the first word under RESERVED_PATH, the addresses that outlive a restart."""
        if RESERVED_PATH in (referrer := request.headers.get("referer")):
            request.headers = request.headers.with_value(
                "referer", referrer.partition(RESERVED_PATH)[0] + "/"
            )
        target = await _posted_ticket(request) or split_url(request.url)[2]
        if not target.startswith(RESERVED_PATH):
            return None
        end = len(RESERVED_PATH) + _TOKEN_CHARS
        ticket = origin_of(request.url) + target[:end]
        if ticket in self._issued:
            return await self._issued[ticket](request, target[end:])
        word, _, rest = target.removeprefix(RESERVED_PATH).partition("/")
        if word in signed:
            return await signed[word](request, rest)
        if ticket.replace("https:", "http:", 1) in self._issued:
            # The browser upgraded a plain address of its own accord, and this makes it fall back.
            raise Reset
        return plain(410, f"This link has expired. Open it again from http://{OWN_HOST}/HTEP/.")


async def _posted_ticket(request: Request) -> str | None:
    shape = request.method, request.headers.media_type, request.headers.content_length
    if shape != ("POST", "text/plain", _POSTED_BYTES) or not request.body:
        return None
    data = await read_body(request.body, _POSTED_BYTES) or b""
    request.body = body_of(data)
    token = data.removeprefix(_POSTED_START)
    return RESERVED_PATH + token.decode("latin-1").rstrip() if token != data else None
