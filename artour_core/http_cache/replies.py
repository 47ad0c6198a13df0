"""Reads stored responses in order to tell whether one is an impostor."""

import asyncio

from artour_core.http_cache.responses import Saved
from artour_core.http_cache.stored_response import StoredResponse
from artour_core.hypertext.outages import Reply, notice_in
from artour_core.storage.bodies import Bodies


async def reply_of(bodies: Bodies, stored: Saved | StoredResponse) -> Reply:
    return Reply(stored.url, stored.headers.get("content-type"), await bodies.start_of(stored.name))


async def new_notice(bodies: Bodies, old: StoredResponse, new: StoredResponse) -> str:
    """As `notice_in`, unless the old copy was a notice too."""
    notice = await asyncio.to_thread(notice_in, await reply_of(bodies, new))
    return notice if notice and not await asyncio.to_thread(notice_in, await reply_of(bodies, old)) else ""
