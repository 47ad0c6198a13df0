"""Opens an entry's snapshot under its own origin."""

from typing import TYPE_CHECKING

from wire_protocol.http import Request, Response

if TYPE_CHECKING:
    from csi.interceptor import Csi


class Snapshots:
    def __init__(self, csi: "Csi") -> None:
        self._csi = csi

    async def respond(self, request: Request) -> Response | None:
        return None
