"""Slows down whoever guesses at the proxy's passwords."""

import asyncio
import time
from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass, field

from cachetools import TTLCache

from csi.proxy.handler import Credentials, Identify

FREE_GUESSES = 5
PAUSE_S = 2
_REMEMBERED_S = 600
_SOURCES = 4096


@dataclass
class _Record:
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    wrong: deque[int] = field(default_factory=lambda: deque(maxlen=FREE_GUESSES))
    next_at: float = 0


class Guesses:
    """Checks each source's credentials one at a time, and pauses after each wrong guess but the first few.

    The pause comes before the next check, whether that is right or wrong, so that nothing is learnt by hanging up
    early or by opening many connections. A program that repeats an outdated password makes no new guess.
    """

    def __init__(self, identify: Identify) -> None:
        self._identify = identify
        self._records: TTLCache[Hashable, _Record] = TTLCache(_SOURCES, _REMEMBERED_S)

    async def check(self, source: Hashable, credentials: Credentials, is_owner: bool) -> str | None:
        record = self._records.setdefault(source, _Record())
        async with record.turn:
            if (wait_s := record.next_at - time.monotonic()) > 0:
                await asyncio.sleep(wait_s)
            person = await self._identify(credentials, is_owner)
            if person is None and hash(credentials) not in record.wrong:
                record.wrong.append(hash(credentials))
                if len(record.wrong) == FREE_GUESSES:
                    record.next_at = time.monotonic() + PAUSE_S
                self._records[source] = record
            return person
