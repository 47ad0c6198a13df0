"""Which servers to search for a scope.

Peers tell each other of the views that they share, and each SSI keeps these as its scope base. For a search, the
broker:

1. Takes the views that may meet the search's scope: its filters, and `--near` or `--scope`.
2. If it cannot tell that they cover the scope, asks its peers' brokers for public views, up to three SSIs away.
   Those are searched by way of the SSIs between.
3. Leaves out the farthest views whose part is included in the others. They stand in if one of the others fails.
4. Searches the rest in parallel, and merges the hits. An address or a text is listed once.

The choice is kept for that device's searches in that scope, for ten minutes or until the scope base changes.
"""

import asyncio
import time
from dataclasses import dataclass

from msgspec.structs import replace

from artour_core.jobs.peers import Peer, PeerError
from artour_core.jobs.view.consulting import ask_peer
from artour_core.jobs.view.messages import MAX_ROUTE, MAX_VIEWS, Offer, Offers, Referral
from artour_core.jobs.view.scope import MAX_TERMS, Region, Scope, region_of, union
from artour_core.jobs.view.views import Views

_KEPT_S = 600
_FAULTY_KEPT_S = 30


@dataclass(frozen=True)
class Choice:
    scope: Scope
    """With its reference pages looked up."""
    chosen: list[Offer]
    spares: list[Offer]
    """They add nothing, unless one of the chosen fails."""
    missing: list[str]
    known: list[Offer]
    """The scope base that it was made from."""
    until: float


def known_to(views: Views) -> list[Offer]:
    return [*(view.offer for view in views.records.all()), *views.records.offers_from(views.host.peers.all())]


async def choose(views: Views, scope: Scope, label: str) -> Choice:
    """With a `label`, only the views of that name are considered."""
    known, scope = known_to(views), await views.anchored(scope)
    region = region_of(scope)

    def fitting(offers: list[Offer]) -> list[Offer]:
        named = [each for each in offers if not label or label in (each.name, each.label)]
        return _meeting(named, region)

    offers, missing = fitting(known), list[str]()
    if not (offers if label else _covers(offers, region)):
        referred = await _ask_brokers(views, Referral(scope, MAX_ROUTE - 2), None)
        offers, missing = fitting(known + referred.offers), referred.missing
    chosen, spares = list(offers), []
    # The farthest are the first to go.
    for offer in reversed(offers):
        if _covers([each for each in chosen if each is not offer], region & region_of(offer.scope)):
            chosen.remove(offer)
            spares.append(offer)
    until = time.monotonic() + (_FAULTY_KEPT_S if missing or not chosen else _KEPT_S)
    return Choice(scope, chosen, spares, missing, known, until)


async def refer(views: Views, referral: Referral, caller: Peer) -> Offers:
    """The public views of other servers that this broker knows or can learn of."""
    others = [peer for peer in views.host.peers.all() if peer.id != caller.id]
    region = region_of(referral.scope)
    offers = _meeting([each for each in views.records.offers_from(others) if each.is_public], region)
    if not referral.steps_left or _covers(offers, region):
        return Offers(offers[:MAX_VIEWS])
    further = await _ask_brokers(views, Referral(referral.scope, referral.steps_left - 1), caller)
    return Offers(_meeting(offers + further.offers, region)[:MAX_VIEWS], further.missing)


async def _ask_brokers(views: Views, referral: Referral, but: Peer | None) -> Offers:
    async def ask(peer: Peer) -> Offers:
        try:
            reply = await ask_peer(views, peer, "view.refer", referral, Offers, referral.steps_left)
        except PeerError as error:
            return Offers([], [f"{error} Views that only it knows of were not searched."])
        near = (each for each in reply.offers if 0 < len(each.route) < MAX_ROUTE)
        return Offers([replace(each, route=(peer.id, *each.route)) for each in near], reply.missing)

    replies = await asyncio.gather(*(ask(peer) for peer in views.host.peers.all() if peer != but))
    offers = [offer for reply in replies for offer in reply.offers]
    return Offers(offers, [line for reply in replies for line in reply.missing][:10])


def _meeting(offers: list[Offer], region: Region) -> list[Offer]:
    """Nearest first, and each by its shortest route."""
    nearest: dict[str, Offer] = {}
    for offer in sorted(offers, key=lambda each: len(each.route)):
        nearest.setdefault(offer.id, offer)
    return [offer for offer in nearest.values() if region_of(offer.scope).may_meet(region)]


def _covers(offers: list[Offer], region: Region) -> bool:
    whole = union(region_of(offer.scope) for offer in offers if offer.is_whole)
    return len(region.terms) <= MAX_TERMS and bool(whole.includes(region))
