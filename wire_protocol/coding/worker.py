"""Where a sender's heavy work runs."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial

from wire_protocol.coding.coders import Coded, Coder, encode, is_brief_to_code


class Worker:
    """For an end that serves nobody else."""

    async def run[T](self, work: Callable[[], T], *, is_slow: bool = False, is_brief: bool = False) -> T:
        """Off the event loop, unless it `is_brief`. Other work never waits behind what `is_slow`."""
        if not is_brief:
            return await asyncio.to_thread(work)
        # On a busy machine, waking a thread and then the loop takes longer than such work. Others go first.
        await asyncio.sleep(0)
        return work()

    async def encode(
        self,
        data: bytes,
        bases: Sequence[bytes],
        bytes_per_s: float,
        coders: frozenset[Coder],
        shared_as: bytes,
    ) -> Coded:
        """Only data that anyone may be sent has a name to be `shared_as`."""
        code = partial(encode, data, bases, bytes_per_s=bytes_per_s, coders=coders)
        return await self.run(code, is_brief=is_brief_to_code(len(data), bytes_per_s))
