"""Shows a saved copy when the origin cannot be asked."""

from dataclasses import replace
from typing import TYPE_CHECKING

from web_cache import rules
from web_cache.responses import Saved
from wire_protocol.http import Request, Response

if TYPE_CHECKING:
    from csi.interceptor import Csi


class Copies:
    def __init__(self, csi: "Csi") -> None:
        self._cache = csi.cache

    async def show(self, request: Request, saved: Saved) -> Response | None:
        # The browser's own copy may be another version with the same date, or carry an outdated status bar.
        unconditional = replace(request, headers=request.headers.without(*rules.CONDITIONALS))
        response = await self._cache.answer(unconditional, saved, "hit; detail=offline")
        if response:
            self._cache.note_shown(request, saved)
            response.headers = response.headers.without("expires").with_value("Cache-Control", "no-store")
        return response
