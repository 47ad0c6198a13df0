"""Where a sender's heavy work runs."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial

from wire_protocol.coding.coders import Coded, Coder, encode


class Worker:
    """For an end that serves nobody else."""

    async def run[T](self, work: Callable[[], T], *, is_slow: bool = False) -> T:
        """Off the event loop. Other work never waits behind what `is_slow`."""
        return await asyncio.to_thread(work)

    async def encode(
        self,
        data: bytes,
        bases: Sequence[bytes],
        bytes_per_s: float,
        coders: frozenset[Coder],
        shared_as: bytes,
    ) -> Coded:
        """Only data that anyone may be sent has a name to be `shared_as`."""
        return await self.run(partial(encode, data, bases, bytes_per_s=bytes_per_s, coders=coders))
