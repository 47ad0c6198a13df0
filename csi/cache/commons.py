"""What the people on one box may take from each other's caches: public replies, and bodies that the SSI names.

A reply is public if it is not personal, may be stored, and was asked for with no unusual header field. A personal
one is always fetched for its own person, and costs only its name if another has had the very same bytes. A page
that its site wants revalidated costs each person that short exchange, and people who ask at the same moment share
one crossing.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from artour_core.http_cache.responses import Saved
from artour_core.storage.bodies import Bodies
from wire_protocol.http import Body

# After this a person asks for themselves, and the SSI still sends the body only once.
_WAIT_S = 5


@dataclass(frozen=True)
class Share:
    """What one person offers the others."""

    copies_of: Callable[[str], list[Saved]]
    bodies: Bodies
    coming: dict[str, asyncio.Event] = field(default_factory=dict)
    """The URLs that are being fetched, and may turn out to be public."""


class Commons:
    """One person's view of the others' caches. `shares` is one dict for the whole box, by each person's key."""

    def __init__(self, shares: dict[str, Share], person: str) -> None:
        self._shares, self._person = shares, person

    def join(self, share: Share) -> None:
        self._shares[self._person] = share

    def leave(self) -> None:
        del self._shares[self._person]

    @property
    def is_empty(self) -> bool:
        return len(self._shares) < 2

    def expect(self, url: str) -> Callable[[], None]:
        """Has the others wait for this person's fetch of a URL, until the function that is returned is called."""
        coming, is_over = self._shares[self._person].coming, asyncio.Event()
        coming.setdefault(url, is_over)

        def end() -> None:
            is_over.set()
            if coming.get(url) is is_over:
                del coming[url]

        return end

    async def wait_for(self, url: str) -> None:
        """Waits a little for a fetch that another person has under way."""
        if is_over := next((share.coming[url] for share in self._others() if url in share.coming), None):
            with suppress(TimeoutError):
                await asyncio.wait_for(is_over.wait(), _WAIT_S)

    def copies_of(self, url: str) -> list[Saved]:
        """The others' public copies, newest first."""
        found = [saved for share in self._others() for saved in share.copies_of(url)]
        return sorted(found, key=lambda saved: -saved.received_at)

    def has(self, name: bytes) -> bool:
        return any(share.bodies.has(name) for share in self._others())

    # The SSI knows only that the device holds a body. It names another person's personal one only if the site has
    # sent this person the very same bytes.

    def find(self, ref: bytes) -> bytes | None:
        return next(
            (data for share in self._others() if (data := share.bodies.find_own(ref)) is not None), None
        )

    async def open(self, name: bytes) -> Body | None:
        holder = next((share.bodies for share in self._others() if share.bodies.has(name)), None)
        return await holder.open(name) if holder else None

    def _others(self) -> list[Share]:
        return [share for person, share in self._shares.items() if person != self._person]
