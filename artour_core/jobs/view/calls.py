"""What a peer can ask about views. It learns only of those that are shared with it."""

import asyncio
from collections.abc import AsyncGenerator
from functools import partial

from artour_core.jobs.peers import Peer, PeerCall, PeerCalls
from artour_core.jobs.view import lenders
from artour_core.jobs.view.choosing import refer
from artour_core.jobs.view.consulting import consult, view_for
from artour_core.jobs.view.messages import Borrowing, Consultation, Loan, Offers, Referral, Reply
from artour_core.jobs.view.views import Views

FOLLOW_EVERY_S = 0.5


async def offers(views: Views, peer: Peer, _: None) -> AsyncGenerator[Offers]:
    """Now, and again after each change."""
    told = None
    while True:
        shared = [view.offer for view in views.records.all() if view.is_open_to(peer)]
        if shared != told:
            yield Offers(told := shared)
        await asyncio.sleep(FOLLOW_EVERY_S)


async def referred(views: Views, peer: Peer, referral: Referral) -> AsyncGenerator[Offers]:
    yield await refer(views, referral, peer)


async def consulted(views: Views, peer: Peer, request: Consultation) -> AsyncGenerator[Reply]:
    yield await consult(views, request, peer)


async def lend(views: Views, peer: Peer, request: Borrowing) -> AsyncGenerator[list[Loan]]:
    store = await views.store(view_for(views, request.view, peer).id)
    async for loans in lenders.lend(store, request):
        yield loans


def calls_for(views: Views) -> PeerCalls:
    return {
        "offers": PeerCall(type(None), partial(offers, views)),
        "refer": PeerCall(Referral, partial(referred, views)),
        "consult": PeerCall(Consultation, partial(consulted, views)),
        "lend": PeerCall(Borrowing, partial(lend, views)),
    }
