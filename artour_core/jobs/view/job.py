"""A view's robot as a kind of job. Its owner is the operator, and its id is the view's."""

import logging
import time
from contextlib import aclosing
from functools import partial

from msgspec.structs import replace

from artour_core.jobs.host import Host
from artour_core.jobs.job import Kind, Run
from artour_core.jobs.peers import PeerError
from artour_core.jobs.view.lenders import Lender
from artour_core.jobs.view.messages import Offers
from artour_core.jobs.view.records import View
from artour_core.jobs.view.robot import Robot
from artour_core.jobs.view.scope import region_of
from artour_core.jobs.view.views import OPERATOR, Views
from artour_core.search.index import is_damage
from artour_core.storage.database import StoreError
from wire_protocol.http import FetchError

log = logging.getLogger(__name__)

_LENDER_RETRY_S = 2
_LOST_LENDER_RETRY_S = 30
_FAILURE_RETRY_S = 600
_REBUILD_AFTER_S = 1


class _NotYet(Exception):
    """A lender is on its first round, and would have only some of its pages."""


async def run_round(views: Views, run: Run[None]) -> float | None:
    if not (view := views.records.with_id(run.id.hex())):
        return None
    progress, every_s = view.progress, view.plan.every_s
    if progress.is_round_over or progress.version != view.version:
        progress.round += 1
        progress.fetched = progress.unchanged = progress.borrowed = progress.failed = 0
        progress.failures = []
        progress.is_round_over = False
        progress.version = view.version
    try:
        await _walk(views, view)
        return every_s if progress.state == "ready" else min(every_s, _FAILURE_RETRY_S)
    except _NotYet as error:
        progress.state, progress.note = "waiting", str(error)
        return _LENDER_RETRY_S
    except PeerError as error:
        progress.state, progress.note = "waiting", str(error)
        return _LOST_LENDER_RETRY_S
    except FetchError as error:
        progress.state, progress.note = "failed", str(error)
        return min(every_s, _FAILURE_RETRY_S)
    except Exception as error:
        if is_damage(error):
            log.warning("The index of the view %s is damaged, so it is being made again.", view.name)
            await views.discard(view.id)
            progress.state = "crawling"
            progress.is_whole = False
            progress.is_round_over = True
            return _REBUILD_AFTER_S
        progress.state, progress.note = "failed", "The robot failed. The SSI's log has the details."
        if isinstance(error, StoreError):
            # The scheduler waits for room on the disk.
            progress.note = str(error)
            raise
        # Left to the scheduler, it would never have another round.
        log.exception("A view's robot failed")
        return min(every_s, _FAILURE_RETRY_S)
    finally:
        await views.records.set_progress(view.id, progress)


async def _walk(views: Views, view: View) -> None:
    progress, started_at = view.progress, time.monotonic()
    progress.scope = await views.anchored(view.plan.scope)
    lenders, notes = await _lenders_of(views, view)
    progress.state, progress.note = "crawling", ""
    await views.records.set_progress(view.id, progress)
    store = await views.store(view.id)
    cut_short = await Robot(views, view, store, lenders).run()
    progress.index_bytes = store.size_bytes
    progress.is_round_over, progress.finished_at = True, time.time()
    progress.took_s = time.monotonic() - started_at
    has_pages = progress.pages and progress.failed < progress.read
    has_failed = bool(progress.failures) and not has_pages
    progress.state = "failed" if has_failed else "ready"
    progress.is_whole = not (cut_short or has_failed)
    notes.append(cut_short)
    if has_failed:
        url, cause = progress.failures[0]
        notes.append(f"{url}: {cause}")
    progress.note = " ".join(filter(None, notes))


async def _lenders_of(views: Views, view: View) -> tuple[list[Lender], list[str]]:
    """Returns the peers' views that it can borrow from, and a note on each that it has to do without."""
    progress, peers = view.progress, views.host.peers
    lenders, notes, unready = [], [], ""
    for peer in peers.all():
        if not (sharing := dict(view.plan.borrows).get(peer.id)):
            continue
        try:
            async with aclosing(peers.call(peer, "view.offers", None, Offers)) as replies:
                offers = (await anext(replies, Offers([]))).offers
        except PeerError as error:
            # It is waited for until a whole round has been missed.
            if time.time() - (progress.finished_at or progress.created_at) < 2 * view.plan.every_s:
                raise
            notes.append(f"{error} Its part was fetched here.")
            continue
        offers = [offer for offer in offers if region_of(offer.scope).may_meet(view.region)]
        notes += [] if offers else [f"The peer {peer.name} shares no view that overlaps this one."]
        # Of two views that would borrow from each other, one has to do the fetching.
        for offer in (each for each in offers if view.id not in each.lenders or view.id > each.id):
            lenders.append(Lender(peers, peer, offer, with_text=sharing == "index"))
            if offer.state in ("new", "crawling") and not offer.is_whole:
                unready = replace(offer, peer=peer.name).label
    progress.lenders = tuple(lender.id for lender in lenders)
    if unready:
        raise _NotYet(f"The view {unready} is still being indexed.")
    return lenders, notes


def _check(spec: None, host: Host, owner: int) -> None:
    if owner != OPERATOR:
        raise ValueError("Only the server's operator can add a view.")


def kind_for(views: Views) -> Kind[None]:
    return Kind(type(None), partial(run_round, views), _check)
