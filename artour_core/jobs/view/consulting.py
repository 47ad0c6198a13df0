"""Puts one question to one view, wherever it is."""

import asyncio
from contextlib import aclosing
from functools import partial

from msgspec.structs import replace

from artour_core.jobs.peers import Peer, PeerError
from artour_core.jobs.view.conditions import Links
from artour_core.jobs.view.messages import (
    MAX_HITS,
    Consultation,
    Describe,
    Find,
    Found,
    ListLinks,
    Part,
    Reply,
    is_usable,
)
from artour_core.jobs.view.records import View
from artour_core.jobs.view.scope import region_of
from artour_core.jobs.view.store import Store
from artour_core.jobs.view.views import Views
from artour_core.search.index import FAILURES
from artour_core.search.question import Question
from artour_core.search.snippets import shortened
from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError

SNIPPET_CHARS = 130
_TITLE_CHARS = 100
_MAX_NAMED = 2000


async def consult(views: Views, request: Consultation, caller: Peer | None = None) -> Reply:
    """With no `caller` it is for one of this SSI's devices. Raises FetchError."""
    if request.route:
        return await _pass_on(views, request, caller)
    view = view_for(views, request.view, caller, is_relayed=request.is_relayed)
    try:
        store = await views.store(view.id)
        match request.work:
            case Find() as find:
                return await _find(views, view, store, find, caller)
            case Describe(question, urls):
                hits = await store.index.describe(urls, question, SNIPPET_CHARS)
                return Reply(hits=[Found(h.url, shortened(h.title, _TITLE_CHARS), h.snippet) for h in hits])
            case ListLinks(url):
                return Reply(hits=store.links_of(url))
    except FAILURES:
        raise FetchError(FailureKind.PROXY_INTERNAL_ERROR, "Its index cannot be read.") from None


def view_for(views: Views, view_id: str, caller: Peer | None, *, is_relayed: bool = False) -> View:
    view = views.records.with_id(view_id)
    if not view or (caller and not view.is_open_to(caller, is_relayed=is_relayed)):
        raise FetchError(FailureKind.HTTP_REQUEST_DENIED, "It shares no such view.")
    return view


async def ask_peer[T](views: Views, peer: Peer, name: str, request: object, kind: type[T], steps: int) -> T:
    """`steps` is how many SSIs may stand behind the peer. Each gives up a little before the one in front of it."""
    timeout_s = views.timeout_s * (1 + steps / 4)
    try:
        async with (
            asyncio.timeout(timeout_s),
            aclosing(views.host.peers.call(peer, name, request, kind, timeout_s=None)) as replies,
        ):
            async for reply in replies:
                return reply
    except TimeoutError:
        raise PeerError(peer, f"did not answer within {timeout_s:g} seconds") from None
    raise PeerError(peer, "gave no answer")


async def _pass_on(views: Views, request: Consultation, caller: Peer | None) -> Reply:
    peer = next((peer for peer in views.host.peers.all() if peer.id == request.route[0]), None)
    if not peer:
        raise FetchError(FailureKind.DESTINATION_UNAVAILABLE, "Its server is no longer a peer.")
    work, onward = request.work, replace(request, route=request.route[1:], is_relayed=bool(caller))
    may_borrow = isinstance(work, Find) and not work.is_for_borrower
    reply = await ask_peer(views, peer, "view.consult", onward, Reply, len(onward.route) + may_borrow)
    question = work.question if isinstance(work, Find) else Question(())
    size, counts = len(question.phrases), len(question.phrases + question.pairs)
    for part in reply.parts:
        part.route, candidates = (peer.id, *part.route), part.findings.candidates
        if len(part.findings.pages_with) != size or not all(
            len(each.counts) == counts and is_usable(each.url) for each in candidates
        ):
            raise PeerError(peer, "sent an answer that does not fit the question")
    return reply


async def _find(views: Views, view: View, store: Store, find: Find, caller: Peer | None) -> Reply:
    accept = None
    if find.scope and not (region := region_of(find.scope)).includes(view.region):
        limits = [each for term in region.terms for each in term if isinstance(each, Links)]
        hops = await store.hops_from({e.around: e.radius for e in sorted(limits, key=lambda e: e.radius)})
        accept = partial(store.among, region=region, hops=hops)
    own = accept if find.only is None else set(find.only).intersection
    reply = Reply([Part((), view.id, await store.index.find(find.question, find.wanted, own))], missing=[])

    async def find_at(lender: str) -> None:
        offers = views.records.offers_from(views.host.peers.all())
        try:
            if not (offer := next((each for each in offers if each.id == lender), None)):
                raise FetchError(
                    FailureKind.DESTINATION_UNAVAILABLE, "The peer that holds it no longer shares it."
                )
            # The lender is told which of its pages count, unless they are so many that its best will hold enough.
            urls = store.away_at(lender, _MAX_NAMED + 1)
            only = None if len(urls) > _MAX_NAMED else list(accept(urls) if accept else urls)
            wanted = find.wanted if only is not None else max(find.wanted, MAX_HITS)
            work = Find(find.question, wanted, None, only, is_for_borrower=True)
            for part in (await consult(views, Consultation(offer.route, lender, work), caller)).parts[:1]:
                found = part.findings.candidates
                ours = [each.url for each in found if store.is_away(each.url)]
                kept = accept(ours) if accept else set(ours)
                part.findings.candidates = [each for each in found if each.url in kept]
                reply.parts.append(part)
        except FetchError as error:
            reply.missing = [*reply.missing, f"Part of the view {view.name} is missing. {error}"][:10]

    await asyncio.gather(*map(find_at, [] if find.is_for_borrower else store.lenders()))
    return reply
