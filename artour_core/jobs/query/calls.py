"""A peer's part in a query.

The home SSI opens the query, and keeps that call going. Like the paper's listening socket, it is the query's life: when
it ends, for whatever reason, the peer forgets the query, so cancelling needs no message of its own.

`messages.py` has the JSON of both calls:

- `query.open` takes the query's text and limits, and replies with a ticket.
- `query.agents` takes the ticket and agents, as `[trail, states]`. It replies in batches with the pages read, the
  pages found, and agents for other sites. Its end means that the bundle is done.
"""

import asyncio
import secrets
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial

from artour_core.jobs.crawler import Crawler
from artour_core.jobs.host import Host
from artour_core.jobs.peers import Peer, PeerCall, PeerCalls
from artour_core.jobs.query.messages import Bundle, News, Spec
from artour_core.jobs.query.site import Site

MAX_OPEN_PER_PEER = 64

_open: dict[tuple[int, str], Site] = {}


async def open_query(host: Host, peer: Peer, spec: Spec) -> AsyncGenerator[str]:
    plan, ticket = spec.plan(), secrets.token_hex(8)
    crawler = Crawler(await host.fetcher_from(plan.starts[0]), host.politeness, spec.bounds)
    if sum(peer_id == peer.id for peer_id, _ in _open) >= MAX_OPEN_PER_PEER:
        raise ValueError(f"It runs at most {MAX_OPEN_PER_PEER} queries at once for one peer.")
    _open[peer.id, ticket] = Site(plan, crawler, peer.may_ask_for, {})
    try:
        yield ticket
        await asyncio.sleep(spec.bounds.seconds)
    finally:
        del _open[peer.id, ticket]


async def run_agents(peer: Peer, bundle: Bundle) -> AsyncGenerator[News]:
    if not (site := _open.get((peer.id, bundle.ticket))):
        raise ValueError("The query is not open there.")
    if not all(peer.may_ask_for(agent.url) for agent in bundle.agents):
        raise ValueError("It was asked about a site that it does not work on.")
    async with aclosing(site.run(bundle.agents)) as replies:
        async for news in replies:
            yield news


def calls_for(host: Host) -> PeerCalls:
    return {
        "open": PeerCall(Spec, partial(open_query, host)),
        "agents": PeerCall(Bundle, run_agents),
    }
