"""The link to a paired SSI: dialling with back-off, noticing silence, and stopping when it may not be used."""

import asyncio
import logging
import math
import random
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from artour_core.runtime.backoff import Backoff
from csi.link.link import SET_OFFLINE, Link, NewConversation
from csi.link.liveness import Liveness
from csi.link.networks import Network, plain_address
from csi.link.progress import Progress
from csi.link.speed import Speed
from wire_protocol.coding.coders import available
from wire_protocol.connection import Connection, dial, tls_context
from wire_protocol.dialling import Duplicate, Moved, Refused, check_key, explain, introduce
from wire_protocol.frames import ProtocolError
from wire_protocol.grants import LAST_BYTES, Purse
from wire_protocol.greetings import FEATURES, GRANTS, Hello
from wire_protocol.invites import Invite
from wire_protocol.pace import Pace

log = logging.getLogger(__name__)

MAX_RETRY_S = 30
MAX_IDLE_RETRY_S = 900
_FIRST_RETRY_S = 0.25
_MIN_RETRY_S = 1
_DIAL_SILENCE_S = 25
_CONVERSATION_TIMEOUT_S = 1800
_TICK_S = 0.25
_CHECK_EVERY_S = 20
_MOVES_IN_A_ROW = 8


class RemoteLink(Link):
    """Keeps a connection to the paired SSI while there is use for one, and carries one conversation across them."""

    def __init__(
        self,
        invite: Invite,
        store_id: bytes,
        new_conversation: NewConversation,
        on_change: Callable[[], object],
        on_bytes: Callable[[int, int], object],
        on_network: Callable[[Network], object],
        on_moved: Callable[[Invite], object],
        purse: Purse,
    ) -> None:
        super().__init__(new_conversation, on_change)
        self.invite = invite
        self._on_bytes = on_bytes
        """Hears of all bytes on the connection, TLS handshakes included."""
        self._on_network, self._purse = on_network, purse
        self._on_moved = on_moved
        """Hears of the invite that takes the place of this one, when the device has been moved to another SSI."""
        self.speed = Speed()
        self.heard_at: float | None = None
        self.is_fault = False
        """Whether it is down for a cause that waiting does not mend, such as an invite that has been revoked."""
        self.next_attempt_at: float | None = None
        self.is_switched_off = False
        self.is_duplicate = False
        """Another running CSI has this invite, so this one dials only when the user asks."""
        self._store_id = store_id
        self._tls = tls_context()
        self._connection: Connection | None = None
        self._conversation_id = b""
        self._liveness = Liveness(time.monotonic())
        self._frames_sent = 0
        self._failures = self._idle_drops = self._moves = 0
        self._progress = Progress()
        self._checked_at = -math.inf
        self._logged_causes: set[str] = set()
        self._was_used = False
        self._attempted_at = self._down_at = 0.0
        self._next_attempt = 0.0
        self._poke = asyncio.Event()

    def want(self) -> None:
        self._was_used = True
        if self.state == "idle":
            self.try_now()
        elif self.state == "down" and not self.is_duplicate and not self._progress.is_stuck:
            self._attempt_at(min(self._next_attempt, self._attempted_at + _MIN_RETRY_S))

    def try_now(self) -> None:
        self._failures = 0
        self._attempt_at(0)

    def check(self) -> None:
        """Finds out whether the SSI is there, for somebody who is looking at the link's state."""
        now = time.monotonic()
        if now - self._checked_at < _CHECK_EVERY_S:
            return
        if self.state == "idle":
            self._checked_at = now
            self.try_now()
        elif self.state == "up" and self.conversation and time.time() - (self.heard_at or 0) > _CHECK_EVERY_S:
            self._checked_at = now
            self._liveness.asked(now)
            self.conversation.acknowledge(ask_for_reply=True)

    def switch_off(self, cause: str) -> None:
        """Until it is switched on, not a byte is sent.

        Unless the user has hung up, the connection is left open and silent, so that what has been paid for arrives.
        """
        self.is_switched_off = True
        if cause == SET_OFFLINE:
            self._hang_up()
        self._go_down(cause)
        self._poke.set()

    def switch_on(self) -> None:
        if self.is_switched_off:
            self.is_switched_off = False
            self._hang_up()
            self._set_state("idle")
            self.try_now()

    def note_costs(self, *, is_metered: bool, draws_pages: bool) -> None:
        """The profile or a limit may have changed."""
        self.speed.is_metered = is_metered
        self.speed.draws_pages = draws_pages
        if self.conversation and self.conversation.payer:
            self.conversation.payer.review()
            self.speed.update(self.conversation)

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._tick())
                await self._dial_when_due()
        finally:
            self._hang_up()
            self._set_state("down", "This link is no longer in use.")
            if self.conversation:
                self.conversation.end()

    async def _dial_when_due(self) -> None:
        while True:
            self._poke.clear()
            wait_s = self._next_attempt - time.monotonic()
            if self.state == "up" or self.is_switched_off or wait_s == math.inf:
                self.next_attempt_at = None
                await self._poke.wait()
            elif wait_s > 0:
                self.next_attempt_at = time.time() + wait_s
                self._on_change()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._poke.wait(), wait_s)
            else:
                await self._attempt()

    def _attempt_at(self, moment: float) -> None:
        self._next_attempt = moment
        self._poke.set()

    async def _attempt(self) -> None:
        self._attempted_at, self.next_attempt_at = time.monotonic(), None
        if self.state != "down":
            self._set_state("connecting")
            self._liveness.asked(self._attempted_at)
        try:
            await self._connect()
        except Duplicate as error:
            log.warning("%s", error)
            self.is_duplicate = True
            self._go_down(str(error))
            self._attempt_at(math.inf)
        except Moved as moved:
            self._follow(moved)
        except (Refused, ProtocolError, OSError) as error:
            self._failed(explain(error, self.invite.address), is_fault=not isinstance(error, OSError))

    def _follow(self, moved: Moved) -> None:
        self.invite = replace(moved.to, secret=self.invite.secret)
        self._on_moved(self.invite)
        self._moves += 1
        if self._moves > _MOVES_IN_A_ROW:
            self._failed("The servers send this device back and forth. Tell their operator.", is_fault=True)
        else:
            log.info("This device has been moved to another server, at %s.", self.invite.address)

    def _failed(self, cause: str, *, is_fault: bool) -> None:
        if self.state == "up" or self.is_switched_off:
            return
        if self.state != "down":
            self._logged_causes.clear()
        # Once for each outage, since causes may take turns for days.
        if cause not in self._logged_causes:
            self._logged_causes.add(cause)
            log.log(logging.WARNING if is_fault else logging.INFO, "%s", cause)
        self._go_down(cause, is_fault=is_fault)
        delay_s = Backoff(_FIRST_RETRY_S, MAX_IDLE_RETRY_S if is_fault else MAX_RETRY_S).delay_s(
            self._failures
        )
        self._failures += 1
        self._attempt_at(time.monotonic() + delay_s * random.uniform(0.8, 1))

    def _go_down(self, cause: str, *, is_fault: bool = False) -> None:
        self.is_fault = is_fault
        if self.state != "down":
            self._down_at = time.monotonic()
        self._set_state("down", cause)

    async def _connect(self) -> None:
        loop = asyncio.get_running_loop()
        async with asyncio.timeout(_DIAL_SILENCE_S) as silence:
            connection = Connection(
                await dial(self.invite.host, self.invite.port), self._tls, self.invite.server_name
            )

            def progress(size: int, _: bool) -> None:
                self._on_bytes(0, size)
                self._liveness.heard(time.monotonic(), is_news=True)
                self._liveness.asked(time.monotonic())
                if not silence.expired():
                    silence.reschedule(loop.time() + _DIAL_SILENCE_S)

            connection.on_read, connection.on_write = progress, lambda size: self._on_bytes(size, 0)
            try:
                await check_key(connection, self.invite)
                # The old connection may have come back to life meanwhile.
                if self.state != "up" and not self.is_switched_off:
                    await self._greet(connection)
            finally:
                if connection is not self._connection:
                    connection.close()

    async def _greet(self, connection: Connection) -> None:
        self._hang_up()
        self._end_if_overcommitted()
        old = self.conversation if self.conversation and not self.conversation.is_over else None
        # A duplicate that named no conversation would pass for a restart, and displace the other device.
        known = self._conversation_id if old or self.is_duplicate else b"", old.received if old else 0
        asked_at = time.monotonic()
        welcome = await introduce(
            connection, Hello(self.invite.secret, sorted(available()), self._store_id, *known, [*FEATURES])
        )
        self.speed.note_greeting(time.monotonic() - asked_at)
        own, server = map(plain_address, connection.addresses)
        self._on_network(Network(own, plain_address(welcome.seen_from), server))
        if old and welcome.conversation_id == self._conversation_id and self._end_if_overcommitted():
            return
        if old and welcome.conversation_id == self._conversation_id:
            # If the server has forgotten what it acknowledged, the next greeting names a conversation that it
            # never had. That starts afresh, and tells it that it has been rolled back.
            conversation, self._conversation_id = old, secrets.token_bytes(8)
            if old.is_over:
                raise ConnectionAbortedError("it answered too late")
            old.resume(welcome.received)
            if GRANTS in old.pace.features:
                # An SSI that sees a new address waits for this.
                old.acknowledge()
        else:
            pace = Pace(frozenset(c for c in available() if c in welcome.coders))
            pace.features = frozenset(FEATURES).intersection(welcome.features)
            conversation = self._begin_conversation(pace, self._purse)
            self.speed.note_new_conversation()
            self._frames_sent = 0
        self._conversation_id, self.journal_id = welcome.conversation_id, welcome.journal_id
        self.run_id = welcome.run_id
        self.is_duplicate, self._moves = False, 0
        if self.is_switched_off:
            return
        self._connection, self._failures, self._was_used = connection, 0, False
        self._liveness = Liveness(time.monotonic())
        self.heard_at = time.time()
        connection.on_read, connection.on_write = self._heard, self._spoke
        connection.closed.add_done_callback(lambda closed: self._lost(connection, closed.result()))
        self._set_state("up")
        connection.carry(conversation)
        self.speed.update(conversation)
        log.info("Connected to the server at %s.", self.invite.address)

    def _end_if_overcommitted(self) -> bool:
        """An SSI that resumes goes on by its old grants, and they may be from before the ship left port."""
        conversation = self.conversation
        if not conversation or not conversation.payer or not conversation.payer.is_overcommitted:
            return False
        conversation.end()
        return True

    def _hang_up(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()

    def _lost(self, connection: Connection, cause: Exception) -> None:
        if connection is not self._connection:
            return
        assert self.conversation
        self._connection = None
        if isinstance(cause, ProtocolError):
            self.conversation.end()
            log.warning("The server broke the protocol: %s. Starting afresh.", cause)
        self._progress.note_loss(self.conversation, time.monotonic() - self._attempted_at)
        if self._progress.is_stuck and not self.is_switched_off:
            self._go_down(
                f"Each connection to the server at {self.invite.address} breaks before anything has crossed. "
                "Every try costs a handshake, so they are made ever less often."
            )
            return self._attempt_at(time.monotonic() + self._progress.delay_s)
        # A link that comes and goes with nothing to send must not spend the day on handshakes.
        is_busy = self._was_used and not isinstance(cause, ProtocolError)
        self._idle_drops = 0 if is_busy else self._idle_drops + 1
        delay_s = Backoff(0.1, MAX_IDLE_RETRY_S, factor=3).delay_s(self._idle_drops)
        if self.state == "up":
            self._set_state("idle")
        self._attempt_at(0 if is_busy or self.conversation.is_awaiting else time.monotonic() + delay_s)

    def _heard(self, size: int, is_news: bool) -> None:
        now, self.heard_at = time.monotonic(), time.time()
        self._count(0, size)
        self._liveness.heard(now, is_news=is_news)
        if self.is_switched_off:
            # An SSI that knows no grants can be stopped in no other way.
            if self._purse.room() < -2 * LAST_BYTES:
                self._hang_up()
        elif self._connection and self.conversation and not self._connection.closed.done():
            self.speed.note_read(now, size, more_follows=self._connection.is_mid_burst)
            if self.state == "down":
                self._set_state("up")
            self.speed.update(self.conversation)

    def _spoke(self, size: int) -> None:
        assert self.conversation
        self._count(size, 0)
        if self.conversation.sent > self._frames_sent:
            self._frames_sent = self.conversation.sent
            self._was_used |= len(self.conversation.streams) > 1
            self._liveness.asked(time.monotonic())

    def _count(self, sent: int, received: int) -> None:
        assert self.conversation and self.conversation.payer
        self._on_bytes(sent, received)
        self.conversation.payer.note_metered(sent)

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(_TICK_S)
            now, conversation = time.monotonic(), self.conversation
            if self.state in ("up", "connecting") and self._liveness.is_overdue(now, self.speed.rtt_s):
                self._go_down(f"The server at {self.invite.address} has stopped answering.")
                log.info("%s", self.cause)
                self._attempt_at(self._next_attempt if self._connection is None else 0)
            elif self.state == "up" and conversation:
                if self._liveness.should_probe(now, self.speed.rtt_s, is_awaiting=conversation.is_awaiting):
                    conversation.acknowledge(ask_for_reply=True)
            elif self.state == "down" and conversation and now - self._down_at > _CONVERSATION_TIMEOUT_S:
                # If the old connection came back to life, the link would be up with a conversation that is over.
                self._hang_up()
                conversation.end()
