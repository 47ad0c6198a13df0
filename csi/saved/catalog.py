"""The list of saved pages."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from csi.interceptor import Csi


class Catalog:
    def __init__(self, csi: "Csi") -> None:
        self._csi = csi

    async def run(self) -> None:
        pass
