"""Unguessable addresses under a site's own origin, which the CSI answers itself and never forwards."""

import secrets
from collections import OrderedDict
from collections.abc import Awaitable, Callable

from csi.settings import OWN_HOST
from wire_protocol.http import Request, Response, origin_of, plain, split_url

type Handle = Callable[[Request, str], Awaitable[Response]]
"""Is given the request, and the part of its target that follows the ticket."""

RESERVED_PATH = f"/.{OWN_HOST}/"
_TICKETS = 2000
_TOKEN_CHARS = 32


class Tickets:
    def __init__(self) -> None:
        self._issued: OrderedDict[str, Handle] = OrderedDict()

    def issue(self, url: str, handle: Handle) -> str:
        """A new address under this URL's origin. `handle` answers it and all that starts with it."""
        ticket = origin_of(url) + RESERVED_PATH + secrets.token_hex(_TOKEN_CHARS // 2)
        self._issued[ticket] = handle
        if len(self._issued) > _TICKETS:
            self._issued.popitem(last=False)
        return ticket

    async def respond(self, request: Request) -> Response | None:
        if RESERVED_PATH in (referrer := request.headers.get("referer")):
            request.headers = request.headers.with_value(
                "referer", referrer.partition(RESERVED_PATH)[0] + "/"
            )
        target = split_url(request.url)[2]
        if not target.startswith(RESERVED_PATH):
            return None
        end = len(RESERVED_PATH) + _TOKEN_CHARS
        ticket = origin_of(request.url) + target[:end]
        if ticket not in self._issued:
            return plain(410, f"This link has expired. Open it again from http://{OWN_HOST}/HTEP/.")
        self._issued.move_to_end(ticket)
        return await self._issued[ticket](request, target[end:])
