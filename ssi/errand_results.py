"""Sends an errand's result to the device as it grows."""

import asyncio
from contextlib import AsyncExitStack, suppress

from msgspec.structs import replace

from artour_core.browsing.sites import context_of, site_of
from artour_core.http_cache.stored_response import StoredResponse
from ssi.errands.results import Result
from ssi.session import Session
from ssi.stored_responses import send_stored
from wire_protocol.failures import FailureKind
from wire_protocol.header_reduction import fits
from wire_protocol.http import FetchError, Request, host_of
from wire_protocol.messages import Errand, Hosts, Outcome
from wire_protocol.streams import Priority, Stream

_LOCK_TIMEOUT_S = 1


async def serve_errand(session: Session, stream: Stream, errand: Errand) -> None:
    if not errand.wanted:
        raise FetchError(FailureKind.HTTP_REQUEST_ERROR, "The errand asks for nothing.", sent=False)
    first = errand.wanted[0]
    stream.context = context_of(Request("GET", first.url, first.headers))
    stream.party = errand.party
    is_urgent = errand.is_urgent or errand.submission is not None
    stream.priority = Priority.BULK if is_urgent else Priority.BACKGROUND
    errands = session.device.errands
    result = await errands.accept(stream, errand, session.holdings(site_of(first.url)))
    sent = 0
    while sent < len(result.items) or not result.is_finished:
        await result.wait_beyond(sent)
        async with AsyncExitStack() as lock:
            if not is_urgent and not session.pace.is_local:
                await lock.enter_async_context(errands.turns.sending(errand))
            while sent < len(result.items):
                await _send_item(session, stream, errand, result, sent)
                sent += 1
                with suppress(TimeoutError):
                    await asyncio.wait_for(result.wait_beyond(sent), _LOCK_TIMEOUT_S)
            if result.is_finished:
                stream.end()
            stream.conversation.wake()
            await stream.flush()
    stream.end(hurry=True)


def _fitted(outcome: Outcome) -> Outcome:
    """An outcome must arrive, so its lists are cut until it fits in a message. The embeds themselves have crossed."""
    while not fits(outcome):
        verdict = outcome.verdict
        if verdict and verdict.theirs and not fits(Outcome(0, verdict=verdict)):
            note = f"{verdict.note} The changes are too long to list."
            outcome = replace(outcome, verdict=replace(verdict, theirs=(), note=note))
        elif outcome.substitutes:
            outcome = replace(outcome, substitutes={})
        elif outcome.embeds:
            outcome = replace(outcome, embeds=outcome.embeds[: len(outcome.embeds) * 3 // 4])
        elif outcome.set_cookies:
            outcome = replace(outcome, set_cookies=outcome.set_cookies[1:])
        else:
            break
    return outcome


async def _send_item(session: Session, stream: Stream, errand: Errand, result: Result, index: int) -> None:
    item = result.items[index]
    if isinstance(item, Outcome):
        # The outcomes of a long refresh are a few bytes each, and would otherwise take a packet each.
        stream.send(_fitted(item), hurry=len(errand.wanted) == 1)
        return
    if session.vetting.has_block_list and not await _is_allowed(session, stream, errand, result, index):
        return
    held, begun = {wanted.held_name for wanted in errand.wanted}, (errand.partial_name, errand.partial_size)
    is_sent = await send_stored(stream, session.services.bodies, session.ledger, item, held, begun)
    if not is_sent and not errand.submission:
        session.device.errands.release(errand.id)
        raise FetchError(FailureKind.PROXY_INTERNAL_ERROR, "The server lost its copy.", sent=False)


async def _is_allowed(session: Session, stream: Stream, errand: Errand, result: Result, index: int) -> bool:
    """Whether the device lets this response's host through. It is asked about the later ones at the same time."""
    stored = [(at, each) for at, each in enumerate(result.items) if isinstance(each, StoredResponse)]
    earlier_pages = [each.url for at, each in stored if at < index and not each.is_embed]
    item, *later = (each for at, each in stored if at >= index)
    if any(host_of(wanted.url) == host_of(item.url) for wanted in errand.wanted):
        return True
    # A page is no third party, whatever led to it.
    site = site_of([errand.wanted[0].url, *earlier_pages][-1]) if item.is_embed else ""
    if session.vetting.allows(host_of(item.url), site) is None:
        hosts = sorted({host_of(each.url) for each in (item, *later) if each.is_embed == item.is_embed})
        stream.send(Hosts(hosts, site))
        allowed = (await stream.expect(Hosts)).hosts
        for host in hosts:
            session.vetting.note(host, site, is_allowed=host in allowed)
    return bool(session.vetting.allows(host_of(item.url), site))
