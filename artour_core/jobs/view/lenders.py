"""Cooperation: a robot asks a peer's view for a page before it asks the origin.

A view lends only what its own robot fetched, so a page never goes round in a circle of borrowers.

The robot waits for a peer that is on its first round. It waits for one that is out of reach until a whole round has
been missed, and then fetches that part itself.
"""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from itertools import islice

from artour_core.jobs.peers import Peer, PeerError, Peers
from artour_core.jobs.view.messages import LOANS_AT_ONCE, Borrowing, Loan, Offer
from artour_core.jobs.view.scope import region_of
from artour_core.jobs.view.store import Store

_REPLY_CHARS = 2_000_000


class Lender:
    """A peer's view from which a robot borrows pages, several in each request."""

    def __init__(self, peers: Peers, peer: Peer, offer: Offer, *, with_text: bool) -> None:
        self.id, self.with_text = offer.id, with_text
        self._peers = peers
        self._peer = peer
        self._region = region_of(offer.scope)
        self._coming: dict[str, None] = {}
        self._loans: dict[str, Loan | None] = {}
        self._lock = asyncio.Lock()

    def expect(self, url: str) -> None:
        """It will be asked for, so it can go along with an earlier request."""
        if url not in self._loans and self._region.may_have(url):
            self._coming[url] = None

    async def borrow(self, url: str, stamp_of: Callable[[str], str]) -> Loan | None:
        """None if the peer does not have it. Raises PeerError."""
        if not self._region.may_have(url):
            return None
        async with self._lock:
            if url not in self._loans:
                urls = list(dict.fromkeys([url, *islice(self._coming, LOANS_AT_ONCE - 1)]))
                for each in urls:
                    self._coming.pop(each, None)
                self._loans |= await self._ask({each: stamp_of(each) for each in urls})
            return self._loans.pop(url)

    async def _ask(self, stamps: dict[str, str]) -> dict[str, Loan | None]:
        loans: dict[str, Loan | None] = dict.fromkeys(stamps)
        request = Borrowing(self.id, stamps, self.with_text)
        async with aclosing(self._peers.call(self._peer, "view.lend", request, list[Loan])) as replies:
            async for reply in replies:
                for loan in reply:
                    about = [loan.entry, loan.page and loan.page.facts]
                    if loan.url not in stamps or any(each and each.url != loan.url for each in about):
                        raise PeerError(self._peer, "sent a page that was not asked for")
                    loans[loan.url] = loan
        return loans


async def lend(store: Store, request: Borrowing) -> AsyncGenerator[list[Loan]]:
    loans, chars = [], 0
    for url, stamp in request.stamps.items():
        row = store.row(url)
        if not row or row.lender or (row.page.facts and not store.index.has(url)):
            continue
        if stamp and stamp == row.page.stamp:
            loans.append(Loan(url, None))
            continue
        entry = (await store.index.entries([url])).get(url) if request.with_text and row.page.facts else None
        loans.append(Loan(url, row.page, entry))
        chars += (len(entry.text) if entry else 0) + sum(map(len, row.page.links))
        if chars > _REPLY_CHARS:
            yield loans
            loans, chars = [], 0
    yield loans
