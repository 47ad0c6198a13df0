"""Calls for "sync and hang up"."""

from typing import Any

from csi.crew import Crew
from csi.interceptor import Csi


class SyncApi:
    def __init__(self, csi: Csi, crew: Crew) -> None:
        self._sync = crew.sync

    async def start(self) -> None:
        """Returns at once. It goes on in the CSI until the state of `progress` is no longer "running"."""
        await self._sync.start()

    async def progress(self) -> dict[str, Any]:
        return self._sync.progress()

    async def stop(self) -> None:
        """Hangs up now. What is left stays queued."""
        self._sync.cancel()
