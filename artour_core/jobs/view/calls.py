"""What a peer can ask about views. It learns only of those that are shared with it."""

import asyncio
from collections.abc import AsyncGenerator

from artour_core.jobs.host import Host
from artour_core.jobs.peers import Peer, PeerCall, PeerCalls
from artour_core.jobs.view import lenders
from artour_core.jobs.view.choosing import refer
from artour_core.jobs.view.consulting import consult, view_for
from artour_core.jobs.view.messages import Borrowing, Consultation, Loan, Offers, Referral, Reply

FOLLOW_EVERY_S = 0.5


async def offers(host: Host, peer: Peer, _: None) -> AsyncGenerator[Offers]:
    """Now, and again after each change."""
    told = None
    while True:
        shared = [view.offer for view in host.views.records.all() if view.is_open_to(peer)]
        if shared != told:
            yield Offers(told := shared)
        await asyncio.sleep(FOLLOW_EVERY_S)


async def referred(host: Host, peer: Peer, referral: Referral) -> AsyncGenerator[Offers]:
    yield await refer(host.views, referral, peer)


async def consulted(host: Host, peer: Peer, request: Consultation) -> AsyncGenerator[Reply]:
    yield await consult(host.views, request, peer)


async def lend(host: Host, peer: Peer, request: Borrowing) -> AsyncGenerator[list[Loan]]:
    store = await host.views.store(view_for(host.views, request.view, peer).id)
    async for loans in lenders.lend(store, request):
        yield loans


CALLS: PeerCalls = {
    "offers": PeerCall(type(None), offers),
    "refer": PeerCall(Referral, referred),
    "consult": PeerCall(Consultation, consulted),
    "lend": PeerCall(Borrowing, lend),
}
