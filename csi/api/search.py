"""Calls that search."""

from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from web_cache.search.entries import Hit
from web_cache.search.question import question_in

if TYPE_CHECKING:
    from csi.interceptor import Csi

MAX_HITS = 1000
_PATIENCE_S = 0.5


class SearchApi:
    def __init__(self, csi: "Csi") -> None:
        self._csi = csi

    async def saved(
        self,
        text: str,
        limit: Annotated[int, Meta(ge=1, le=MAX_HITS)] = 10,
        offset: Annotated[int, Meta(ge=0, le=MAX_HITS)] = 0,
        is_patient: bool = True,
    ) -> list[Hit]:
        """Best first. Unless `is_patient`, it does not wait for pages that are still being indexed."""
        await self._csi.index.settle(None if is_patient else _PATIENCE_S)
        return await self._csi.index.search(question_in(text), limit, offset)


CALLS = SearchApi
