"""Sync and hang up: connects, drains everybody's queue, and goes offline."""

import asyncio
import time
from collections import Counter
from collections.abc import Collection
from typing import Any, Literal, Protocol

from artour_core.runtime.tasks import Tasks
from artour_core.storage.database import StoreError
from csi.costs.policy import CostPolicy
from csi.errors import UserError
from csi.events import Events
from csi.link.links import Links
from csi.queue.dispatcher import Dispatcher
from csi.queue.entries import OUTSTANDING, QueueName
from csi.queue.queue import Queue
from csi.queue.store import Store

_LOOK_S = 0.1
# Long enough for what the SSI has kept for this device to start arriving, and for the last notices to leave.
_QUIET_S = 0.5
_STUCK_S = 5
_DOWN_S = 60
_SILENT_S = 300


class Member(Protocol):
    """One person's queue."""

    store: Store
    queue: Queue
    dispatcher: Dispatcher


class Sync:
    """One run at a time of "sync and hang up", with its progress."""

    def __init__(
        self,
        members: Collection[Member],
        links: Links,
        policy: CostPolicy,
        events: Events,
        tasks: Tasks,
    ) -> None:
        self._members = members
        self._links, self._policy, self._events, self._tasks = links, policy, events, tasks
        self.state: Literal["idle", "running", "done", "stopped"] = "idle"
        self._note = ""
        self._total = self._bytes_at_start = self._bytes = 0
        self._is_cancelled = False

    async def start(self) -> None:
        if not self._links.is_started:
            raise UserError("artour is not running. Start it with `artour`, then sync again.")
        if self._policy.budget.is_spent_for_queue:
            raise UserError(
                "The budget is spent. Raise it with `artour profile set`, then sync again.",
                on_page="The budget is spent. Allow more or raise it under Costs, then sync again.",
            )
        if self.state != "running":
            self.state, self._note, self._is_cancelled = "running", "Connecting.", False
            self._total, self._bytes, self._bytes_at_start = self._waiting(), 0, self._link_bytes()
            self._tasks.start(self._run())
            self._events.publish("sync", state=self.state, text=self._note)

    def cancel(self) -> None:
        self._is_cancelled = True

    def progress(self) -> dict[str, Any]:
        waiting = self._waiting()
        return {
            "state": self.state,
            "note": self._note,
            "finished": max(0, self._total - waiting),
            "waiting": waiting,
            "bytes": self._bytes,
        }

    async def _run(self) -> None:
        cause = "It failed. The log has the details."
        try:
            for member in list(self._members):
                await member.queue.release_held_at_start()
            is_dialled = self._links.mode == "offline"
            with self._policy.syncing(is_for_queue_alone=is_dialled):
                if is_dialled:
                    # Not remembered, so that a crash leaves the link hung up.
                    self._links.use_mode("async")
                for member in self._members:
                    member.dispatcher.try_now()
                outcome = await self._drain()
                await self._links.set_mode("offline")
            cause = outcome
        except StoreError as error:
            cause = str(error)
        finally:
            # Whatever went wrong, the user is not left paying for a link that they take to be hung up.
            self._links.use_mode("offline")
            self._note = f"{cause or self._summary()} The link is hung up."
            self.state = "stopped" if cause else "done"
            self._events.publish("sync", state=self.state, text=self._note)

    async def _drain(self) -> str:
        """Returns why it could not finish, if it could not."""
        link, seen = self._links.main, None
        changed_at = up_at = time.monotonic()
        while True:
            now, waiting = time.monotonic(), self._waiting()
            self._total, self._bytes = max(self._total, waiting), self._link_bytes() - self._bytes_at_start
            is_sending = bool(self._waiting(("sending", "partial")))
            progress = waiting, is_sending, link.state, self._bytes if is_sending else 0
            if progress != seen:
                seen, changed_at = progress, now
            if self._is_cancelled or self._links.mode == "offline":
                return "Stopped at your word."
            if self._policy.budget.is_spent_for_queue:
                return "The budget is spent."
            if link.state != "up":
                link.want()
                self._note = f"Connecting. {link.cause if link.state == 'down' else ''}".strip()
                if now - up_at > _DOWN_S:
                    return link.cause or "The server did not answer."
            else:
                up_at, self._note = now, "Connected."
                if not waiting and now - changed_at > _QUIET_S:
                    return ""
                if now - changed_at > (_SILENT_S if is_sending else _STUCK_S):
                    return f"{waiting} could not go now. The queue says why."
            await asyncio.sleep(_LOOK_S)

    def _summary(self) -> str:
        counts = self._counts("main")
        others = [f"{count} {state}" for state, count in counts.items() if state != "done"]
        return f"Nothing is left to send. See the queue for {', '.join(others)}." if others else "All done."

    def _waiting(self, states: tuple[str, ...] = OUTSTANDING) -> int:
        counts = self._counts(None)
        return sum(counts.get(state, 0) for state in states)

    def _counts(self, queue: QueueName | None) -> Counter[str]:
        return sum((Counter(member.store.counts(queue)) for member in self._members), Counter())

    def _link_bytes(self) -> int:
        return self._links.sent_bytes + self._links.received_bytes
