"""What a peer can ask about views. It learns only of those that are shared with it.

`messages.py` has the JSON of each call:

- `view.offers` replies with the views that are shared with the caller, at once and after each change.
- `view.refer` takes a scope, and how many more brokers may be asked. It replies with other servers' public views
  that may meet the scope, each with its route.
- `view.consult` takes a route, a view, and a search, hits to describe or a page whose links to list. It is passed
  on along the route, and has one reply.
- `view.lend` takes a view, and up to 100 addresses with the stamps that the caller has. It replies with the pages
  that have changed, and their text if it was asked for.
"""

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
