"""A link to an SSI: whether it is up, and the conversation that goes over it."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Literal

from artour_core.browsing.uploads import RecentUploads
from wire_protocol.conversation import Conversation
from wire_protocol.failures import FailureKind
from wire_protocol.grants import Purse
from wire_protocol.http import FetchError
from wire_protocol.messages import Message
from wire_protocol.pace import Pace

type State = Literal["up", "connecting", "idle", "down"]
"""An idle link has no connection and no reason to think that it could not make one."""
type NewConversation = Callable[..., Conversation]
"""Makes the client's end of one, given its `pace` and its `purse`."""

SET_OFFLINE = "artour is set to stay offline."


class LinkDown(FetchError):
    def __init__(self, cause: str) -> None:
        super().__init__(FailureKind.DESTINATION_UNAVAILABLE, cause)


class Link:
    """One way to an SSI. It knows whether it is up, and holds the conversation that streams are opened in."""

    is_embedded = False

    def __init__(self, new_conversation: NewConversation, on_change: Callable[[], object]) -> None:
        self.state: State = "idle"
        self.cause = ""
        """Why it is down, as a sentence."""
        self.down_since: float | None = None
        self.journal_id = self.run_id = b""
        self.conversation: Conversation | None = None
        self.uploads = RecentUploads()
        self._new_conversation, self._on_change = new_conversation, on_change
        self._is_up = asyncio.Event()
        self._outage_timeouts: dict[asyncio.Timeout, float] = {}

    def want(self) -> None:
        """Something has use for the link now."""

    async def ready(self) -> Conversation:
        """Waits for a connection that is being made, but never for a link that is down."""
        if self.state != "up":
            self.want()
            if self.state == "down":
                raise LinkDown(self.cause)
            async with self.outage_timeout(0):
                await self._is_up.wait()
        assert self.conversation
        return self.conversation

    @asynccontextmanager
    async def outage_timeout(self, down_s: float) -> AsyncIterator[None]:
        """Ends the block with LinkDown once the link has been down for this long on end."""
        timeout = asyncio.timeout(down_s if self.state == "down" else None)
        try:
            async with timeout:
                self._outage_timeouts[timeout] = down_s
                yield
        except TimeoutError:
            if timeout.expired():
                raise LinkDown(self.cause) from None
            raise
        finally:
            self._outage_timeouts.pop(timeout, None)

    def notify(self, message: Message, context: str = "", *, hurry: bool = False) -> None:
        """Sends a notice, if there is a conversation. Losing one costs only bytes or room."""
        if self.conversation:
            self.conversation.notices.send(message, context=context, hurry=hurry)

    def _begin_conversation(self, pace: Pace, purse: Purse | None = None) -> Conversation:
        if self.conversation:
            self.conversation.end()
        self.uploads = RecentUploads()
        self.conversation = self._new_conversation(pace=pace, purse=purse)
        return self.conversation

    def _set_state(self, state: State, cause: str = "") -> None:
        was_down, changed = self.state == "down", (state, cause) != (self.state, self.cause)
        self.state, self.cause = state, cause or self.cause
        (self._is_up.set if state == "up" else self._is_up.clear)()
        if was_down != (state == "down"):
            self.down_since = None if was_down else time.time()
            now = asyncio.get_running_loop().time()
            for timeout, down_s in self._outage_timeouts.items():
                if not timeout.expired():
                    timeout.reschedule(None if was_down else now + down_s)
        if changed:
            self._on_change()


class EmbeddedLink(Link):
    """To the SSI inside this process. It is always up; the laptop's own network may not be."""

    is_embedded = True

    def join(self, ssi: Callable[[Conversation], tuple[bytes, bytes]]) -> None:
        self.journal_id, self.run_id = ssi(self._begin_conversation(Pace.local()))
        self._set_state("up")
