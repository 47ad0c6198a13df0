"""Takes a double click on a form's button for one submission."""

import asyncio
import hashlib
import time
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any

from artour_core.runtime.tasks import Tasks
from artour_core.storage.spool import Spool
from csi.queue.entries import Entry
from csi.requests import ClientRequest
from wire_protocol.http import Request, Response, close_body

DOUBLE_CLICK_S = 1
_CANCELLING_S = 0.5

type Take = Callable[[asyncio.Event], Coroutine[Any, Any, Response | Entry]]
"""Takes in a form. It is given an event that is set if the browser stops waiting, and does not click again."""


@dataclass
class _Click:
    taking: asyncio.Task[Response | Entry]
    abandoned: asyncio.Event
    is_awaited: bool = True
    is_collected: bool = False


class Clicks:
    """The forms that are being taken in. That goes on when the browser hangs up, as it does on a second click."""

    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        self._clicks: dict[bytes, _Click] = {}

    async def share(self, request: ClientRequest, spool: Spool, take: Take) -> Response | Entry:
        """What `take` gives, or what it gave for the first click of which this is the second."""
        key = await asyncio.to_thread(_fingerprint, request, spool)
        # A script that writes the same thing twice means it twice.
        if not (click := await self._earlier_click(key) if request.wants_page else None):
            abandoned = asyncio.Event()
            click = self._clicks[key] = _Click(self._tasks.start(take(abandoned), quiet=True), abandoned)
            self._tasks.start(self._expire(key, click))
        click.is_awaited = True
        try:
            outcome = await asyncio.shield(click.taking)
        except Exception:
            click.is_collected = True
            raise
        finally:
            click.is_awaited = False
        click.is_collected = isinstance(outcome, Response)
        return outcome

    async def _earlier_click(self, key: bytes) -> _Click | None:
        """A second click cancels the first one's wait. Two that stay awaited come from two tabs."""
        deadline = time.monotonic() + _CANCELLING_S
        while (click := self._clicks.get(key)) and click.is_awaited:
            if time.monotonic() > deadline:
                return None
            await asyncio.sleep(0.01)
        return click if click and not click.is_collected else None

    async def _expire(self, key: bytes, click: _Click) -> None:
        was_awaited = True
        while not (await asyncio.wait([click.taking], timeout=DOUBLE_CLICK_S))[0]:
            if not was_awaited and not click.is_awaited:
                click.abandoned.set()
            was_awaited = click.is_awaited
        await asyncio.sleep(DOUBLE_CLICK_S)
        if self._clicks.get(key) is click:
            del self._clicks[key]
        if not click.is_collected and not click.taking.exception():
            outcome = click.taking.result()
            await close_body(outcome.body if isinstance(outcome, Response) else None)


def _fingerprint(request: Request, spool: Spool) -> bytes:
    """The same for two clicks on one form, though each multipart body has a boundary of its own."""
    boundary = request.headers.get("content-type").partition("boundary=")[2].encode("latin-1")
    digest, file = hashlib.sha256(f"{request.method} {request.url}".encode()), spool.as_file()
    # Boundaries have one length, so they lie at the same offsets, and one that a chunk's edge cuts is rare.
    while chunk := file.read(4 * 1024 * 1024):
        digest.update(chunk.replace(boundary, b"") if boundary else chunk)
    return digest.digest()
