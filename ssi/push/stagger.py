"""Starts a page's fetches a few at a time, so that a near origin serves them over a few connections.

A TLS handshake takes this machine longer than a near origin takes to answer. A far origin soon gets its full share.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

_AT_FIRST = 3
_HEAD_START_S = 0.02


class Stagger:
    def __init__(self) -> None:
        self._places = asyncio.Semaphore(_AT_FIRST)

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """The next may start when this one ends, or has had its head start."""
        await self._places.acquire()
        head_start = asyncio.create_task(asyncio.sleep(_HEAD_START_S))
        head_start.add_done_callback(lambda _: self._places.release())
        try:
            yield
        finally:
            head_start.cancel()
