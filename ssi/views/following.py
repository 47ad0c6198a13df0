"""Keeps the robots' jobs in step with the operator's views, and the scope base with the peers'."""

import asyncio
import logging
from contextlib import aclosing, suppress
from functools import partial

from artour_core.jobs.peers import Peer, PeerError
from artour_core.jobs.scheduler import Scheduler
from artour_core.jobs.view.calls import FOLLOW_EVERY_S
from artour_core.jobs.view.messages import Offers
from artour_core.jobs.view.views import OPERATOR, Views
from artour_core.runtime.tasks import Tasks
from artour_core.storage.database import StoreError

log = logging.getLogger(__name__)

_RETRY_S = 2

type _Versions = dict[str, tuple[int, bool]]
"""For each view's id, its version and whether it is paused."""


async def follow_views(views: Views, scheduler: Scheduler) -> None:
    tasks = Tasks()
    followed: _Versions | None = None
    listening: dict[int, asyncio.Task[None]] = {}
    try:
        while True:
            peers = {peer.id: peer for peer in views.host.peers.all()}
            for peer_id in listening.keys() - peers.keys():
                listening.pop(peer_id).cancel()
            for peer_id in peers.keys() - listening.keys():
                listening[peer_id] = tasks.supervise(partial(_listen, views, peers[peer_id]))
            versions = {view.id: (view.version, view.plan.is_paused) for view in views.records.all()}
            if versions != followed:
                with suppress(StoreError):
                    await _follow_records(views, scheduler, versions)
                    followed = versions
            await asyncio.sleep(FOLLOW_EVERY_S)
    finally:
        await tasks.cancel()


async def _follow_records(views: Views, scheduler: Scheduler, versions: _Versions) -> None:
    for (job_id,) in views.host.db.rows("SELECT id FROM jobs WHERE owner = ?", OPERATOR):
        if job_id.hex() not in versions:
            await scheduler.delete(OPERATOR, job_id)
    await views.keep_only(set(versions))
    for view_id, (version, is_paused) in versions.items():
        try:
            await scheduler.put(OPERATOR, bytes.fromhex(view_id), "view", version, b"null", is_paused)
        except ValueError as error:
            log.warning("A view's robot cannot run: %s", error)


async def _listen(views: Views, peer: Peer) -> None:
    while True:
        with suppress(PeerError, StoreError):
            calling = views.host.peers.call(peer, "view.offers", None, Offers, timeout_s=None)
            async with aclosing(calling) as replies:
                async for reply in replies:
                    await views.records.set_offers(peer, reply.offers)
        await asyncio.sleep(_RETRY_S)
