"""Shows a saved copy when the origin cannot be asked."""

from dataclasses import replace
from typing import TYPE_CHECKING

from csi.errors import UserError
from csi.saved.status_bar import StatusBar
from csi.saved.way_in import as_attachment, is_download, way_in
from web_cache import rules
from web_cache.responses import Saved
from wire_protocol.http import Request, Response

if TYPE_CHECKING:
    from csi.interceptor import Csi


class Copies:
    def __init__(self, csi: "Csi") -> None:
        self._cache = csi.cache
        self._tickets = csi.tickets
        self.bar = StatusBar(csi)

    async def show(self, request: Request, saved: Saved) -> Response | None:
        # The browser's own copy may be another version with the same date, or carry an outdated status bar.
        unconditional = replace(request, headers=request.headers.without(*rules.CONDITIONALS))
        response = await self._cache.answer(unconditional, saved, "hit; detail=offline")
        if response:
            self._cache.note_shown(request, saved)
            response.headers = response.headers.without("expires").with_value("Cache-Control", "no-store")
            response = self.bar.on_copy(request, response, saved)
        return response

    def address(self, url: str) -> str:
        """Opens the saved copy even if the link is up."""

        async def opened(request: Request) -> Response | None:
            if not (response := await self.show(replace(request, method="GET"), saved)):
                return None
            # Going back to a posted page needs the browser's copy of it, which answers nothing else.
            response.headers = response.headers.with_value("Cache-Control", "private, no-cache")
            return as_attachment(response, saved) if is_download(saved) else response

        if not (copies := self._cache.responses.of_url(url)):
            raise UserError(f"{url} is no longer saved.")
        saved = copies[0]
        return way_in(self._tickets, saved, opened)
