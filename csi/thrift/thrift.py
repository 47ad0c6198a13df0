"""What the rest of the CSI asks before it spends."""

from typing import TYPE_CHECKING

from csi.link.link import Link
from wire_protocol.http import Request, Response

if TYPE_CHECKING:
    from csi.interceptor import Csi


class Thrift:
    def __init__(self, csi: "Csi") -> None:
        self._csi = csi

    async def run(self) -> None:
        pass

    def refusal_of(self, request: Request) -> Response | None:
        return None

    async def ask_first(self, request: Request, response: Response, link: Link) -> Response | None:
        return None
