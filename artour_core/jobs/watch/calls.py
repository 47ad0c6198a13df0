"""A peer's data agent. The call is the watch's life there, so nothing is left behind when the caller has gone.

`watch.follow` takes the URL, the interval, and the validators and hash of the last answer, as `polling.py` defines
them. It replies with the site's answer now, and then with each one that differs, for as long as the stream is open.
"""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncGenerator
from functools import partial

from artour_core.jobs.host import Host
from artour_core.jobs.intervals import interval_s
from artour_core.jobs.peers import Peer, PeerCall, PeerCalls
from artour_core.jobs.watch.polling import Answer, Standing, poll
from artour_core.jobs.watch.timing import until_next_s

MAX_WATCHES_PER_PEER = 200

_following = Counter[int]()


async def follow(host: Host, peer: Peer, standing: Standing) -> AsyncGenerator[Answer]:
    if not standing.url.startswith(("http://", "https://")) or not peer.may_ask_for(standing.url):
        raise ValueError("It was asked about a site that it does not work on.")
    if _following[peer.id] >= MAX_WATCHES_PER_PEER:
        raise ValueError(f"It keeps at most {MAX_WATCHES_PER_PEER} watches for one peer.")
    every_s = max(standing.every_s, interval_s(host.settings.min_watch_interval))
    known, told = standing.known, None
    _following[peer.id] += 1
    try:
        while any(each.id == peer.id and each.may_ask_for(standing.url) for each in host.peers.all()):
            answer = await poll(host, standing.url, known, peer.may_ask_for)
            gist = answer.name, answer.problem, answer.moved_to, answer.headers.get("last-modified")
            if gist != told:
                told = gist
                yield answer
            answer = answer.in_brief
            known = known if answer.problem else answer
            await asyncio.sleep(until_next_s(standing.url, every_s, time.time()))
    finally:
        _following[peer.id] -= 1


def calls_for(host: Host) -> PeerCalls:
    return {"follow": PeerCall(Standing, partial(follow, host))}
