"""Reopens a queued form in its own page."""

from typing import TYPE_CHECKING

from wire_protocol.http import Request, Response

if TYPE_CHECKING:
    from csi.interceptor import Csi


class Editor:
    def __init__(self, csi: "Csi") -> None:
        self._csi = csi

    async def respond(self, request: Request) -> Response | None:
        return None
