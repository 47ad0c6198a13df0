"""Collects a body into runs that are long enough to code well, without holding up one that trickles."""

import asyncio
from contextlib import suppress

from wire_protocol.coding.coders import MAX_SEGMENT_BYTES
from wire_protocol.failures import FailureKind
from wire_protocol.http import Body, FetchError, close_body

_LATER_RUN_BYTES = 1024 * 1024
_LULLS_PER_RUN = 5


class Gatherer:
    def __init__(self, body: Body, lull_s: float) -> None:
        self.is_finished = False
        """The last run has been taken."""
        self._lull_s = lull_s
        self.run_bytes = MAX_SEGMENT_BYTES
        """The longest that a run may be. It can be lowered at any time."""
        self._chunks: list[bytes] = []
        self._size = 0
        self._is_drained = False
        self._error: FetchError | None = None
        self._arrived, self._taken = asyncio.Event(), asyncio.Event()
        self._task = asyncio.create_task(self._fill(body))

    async def take(self, *, may_be_empty: bool = False) -> bytes:
        """The next run: all that comes before a lull, up to a segment's size."""
        while not (may_be_empty or self._size or self._is_drained):
            await self._wait()
        await self._wait_for_run()
        if self._error and not self._size:
            raise self._error
        data = b"".join(self._chunks)
        run, rest = data[: self.run_bytes], data[self.run_bytes :]
        self._chunks, self._size = [rest], len(rest)
        self.is_finished = self._is_drained and not rest and not self._error
        if run:
            self.run_bytes = min(self.run_bytes, _LATER_RUN_BYTES)
        self._taken.set()
        return run

    async def peek_rest(self, max_bytes: int) -> bytes | None:
        """All that is left, which stays to be taken. None if that is longer, or does not come before a lull."""
        run_bytes, self.run_bytes = self.run_bytes, max_bytes + 1
        self._taken.set()
        try:
            await self._wait_for_run()
        finally:
            self.run_bytes = min(self.run_bytes, run_bytes)
        return b"".join(self._chunks) if self._is_drained and not self._error else None

    def close(self) -> None:
        self._task.cancel()

    async def _wait_for_run(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(self._lull_s * _LULLS_PER_RUN):
                while self._size < self.run_bytes and not self._is_drained:
                    await asyncio.wait_for(self._wait(), self._lull_s)

    async def _wait(self) -> None:
        self._arrived.clear()
        await self._arrived.wait()

    async def _fill(self, body: Body) -> None:
        try:
            async for chunk in body:
                self._chunks.append(chunk)
                self._size += len(chunk)
                self._arrived.set()
                while self._size >= self.run_bytes:
                    self._taken.clear()
                    await self._taken.wait()
        except FetchError as error:
            self._error = error
        except BaseException as error:
            # Whatever stopped it, a body that did not end must not pass for a whole one.
            self._error = FetchError(
                FailureKind.PROXY_INTERNAL_ERROR, f"The body could not be read: {error!r}"
            )
            if not isinstance(error, OSError):
                raise
        finally:
            self._is_drained = True
            self._arrived.set()
            await close_body(body)
