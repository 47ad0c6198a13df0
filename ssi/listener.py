"""Accepts devices' connections and joins each to its conversation."""

import asyncio
import logging
import socket
import ssl
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from artour_core.storage.database import StoreError
from ssi import identity
from ssi.metrics import Metrics
from ssi.moving.arrivals import Arrivals
from ssi.proxy_protocol import read_source
from ssi.records import DeviceRecord
from ssi.services import Services
from ssi.serving import open_session
from ssi.session import Device, Session
from wire_protocol.coding.coders import available
from wire_protocol.connection import Connection, tls_context
from wire_protocol.frames import ProtocolError
from wire_protocol.greetings import FEATURES, MOVES, Hello, Refusal, VersionError, Welcome
from wire_protocol.pace import Pace

log = logging.getLogger(__name__)

MAX_STRANGERS = 256
ACK_DELAY_S = 2.5
_GREETING_SILENCE_S = 90
_CONNECTION_SILENCE_S = 900
_CONVERSATION_LIFETIME_S = 3600
_REVOCATION_CHECK_S = 0.5
_PING_TIMEOUT_S = 8
_MOVE_WAIT_S = 8
_MOVING = "The server's operator is moving this device to another server. Its work goes on when that is done."
_MOVED = "This device has been moved to another server. Upgrade artour, which can then follow it."
_DUPLICATE = (
    "Another artour is connected with this one's invite, so one data directory is a copy of the other. This one has "
    "stopped dialling. Give it an invite of its own with `artour pair`, or stop the other and restart this one."
)


class Listener:
    """Greets whoever connects, and keeps at most one connection for each device."""

    def __init__(self, services: Services, device_with_id: Callable[[int], Device]) -> None:
        self._services, self._device_with_id = services, device_with_id
        self._tls = tls_context(identity.key_file(services.folder))
        self._strangers: OrderedDict[Connection, asyncio.Task[None]] = OrderedDict()
        self._links: dict[int, _Link] = {}
        self._arrivals = Arrivals(services)
        self._metrics = services.metrics
        self._metrics.connected.set_function(
            lambda: sum(not link.connection.closed.done() for link in list(self._links.values()))
        )

    async def serve(self, sock: socket.socket) -> None:
        sock.setblocking(False)
        await self._services.records.check_for_restore()
        self._services.tasks.supervise(self._watch)
        await self._services.tasks.supervise(partial(self._accept_all, sock))

    async def _accept_all(self, sock: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        while True:
            try:
                accepted, address = await loop.sock_accept(sock)
            except OSError as error:
                log.warning("Could not accept a connection: %s", error.strerror)
                await asyncio.sleep(0.1)
                continue
            if len(self._strangers) >= MAX_STRANGERS:
                # The oldest goes, so that idle strangers cannot keep a device out.
                self._strangers.popitem(last=False)[1].cancel()
            connection = Connection(accepted, self._tls)
            self._strangers[connection] = self._services.tasks.start(
                self._meet(connection, accepted, address[0])
            )

    async def _meet(self, connection: Connection, sock: socket.socket, address: str) -> None:
        link = None
        try:
            async with asyncio.timeout(_GREETING_SILENCE_S):
                if self._services.settings.server_name:
                    if not (source := await read_source(sock)):
                        return await _answer_health_check(connection)
                    address = source
                await connection.shake_hands()
                link = await self._greet(connection, address)
            self._strangers.pop(connection, None)
            if link and isinstance(cause := await asyncio.shield(connection.closed), ProtocolError):
                link.session.conversation.end()
                log.warning("Dropped %s, which broke the protocol: %s. It starts afresh.", link.name, cause)
        except ProtocolError as error:
            self._metrics.connections.labels("malformed").inc()
            log.warning("Refused %s: %s.", address, error)
        except (OSError, ssl.SSLError) as error:
            self._metrics.connections.labels("no_greeting").inc()
            log.debug("No greeting from %s: %r", address, error)
        finally:
            self._strangers.pop(connection, None)
            if link and link in self._links.values():
                link.session.connected.clear()
            if not self._services.peers.carries(connection) and connection not in self._arrivals.connections:
                connection.close()

    async def _greet(self, connection: Connection, address: str) -> "_Link | None":
        try:
            hello = await connection.read_greeting()
        except VersionError:
            with suppress(OSError):
                await connection.greet(Refusal("The protocol versions differ."))
            raise
        if not isinstance(hello, Hello):
            raise ProtocolError("its greeting is not a Hello")
        if await self._services.peers.admit(connection, hello) or await self._arrivals.admit(
            connection, hello
        ):
            return None
        record = await self._record_once_moved(hello.secret)
        if record and record.moved_to:
            await connection.greet(Refusal(_MOVED, moved_to=record.moved_to))
            return None
        if record is None or record.revoked_at:
            cause = "has revoked this device's invite" if record else "does not know this device's invite"
            self._metrics.connections.labels("refused").inc()
            log.warning("Refused %s: the server %s.", address, cause)
            await connection.greet(
                Refusal(f"The server {cause}. Ask its operator for a new one, and pair again.")
            )
            return None
        if (rival := self._links.get(record.id)) and await rival.is_another_device_than(hello):
            self._metrics.connections.labels("refused").inc()
            log.warning("Refused %s: another running device has the invite of %s.", address, record.name)
            await connection.greet(Refusal(_DUPLICATE, is_duplicate=True))
            return None
        # Nothing is awaited from here until it has its session, so a departure that begins later finds that.
        if not self._is_served(record.id):
            await connection.greet(Refusal(_MOVING))
            return None
        if earlier := self._links.pop(record.id, None):
            earlier.connection.close()
        session = self._session_for(record, hello)
        session.note_address(address)
        link = self._links[record.id] = _Link(record.name, session, connection, hello, self._metrics)
        self._metrics.connections.labels("accepted").inc()
        coders = sorted(session.pace.coders)
        journal_id, run_id = self._services.records.ids_for(record.id, session.id)
        welcome = Welcome(list(coders), journal_id, session.id, session.conversation.received, run_id)
        welcome.features, welcome.seen_from = sorted(session.pace.features), address
        await connection.greet(welcome)
        connection.carry(session.conversation)
        session.connected.set()
        return link

    async def _record_once_moved(self, secret: bytes) -> DeviceRecord | None:
        """A move is usually over in moments, and waiting for it spares the device an outage."""
        deadline = time.monotonic() + _MOVE_WAIT_S
        while record := self._services.records.device_with(secret):
            if record.stage == "arrived":
                # Only an SSI that has let the device go tells it of this one.
                with suppress(StoreError):
                    await self._services.records.change_stage(record.id, "arrived", "here")
            if record.revoked_at or self._is_served(record.id) or time.monotonic() > deadline:
                break
            await asyncio.sleep(0.1)
        return record

    def _is_served(self, device_id: int) -> bool:
        return self._services.records.stage_of(device_id) in ("here", "leaving")

    def _session_for(self, record: DeviceRecord, hello: Hello) -> Session:
        device = self._device_with_id(record.id)
        self._services.records.note_seen(record.id, hello.store_id, can_move=MOVES in hello.features)
        session = device.session
        if self._is_rolled_back(record.id, session, hello):
            self._services.records.disown_runs(record.id)
        if session and session.id == hello.conversation_id and not session.conversation.is_over:
            try:
                session.conversation.resume(hello.received)
            except ProtocolError:
                session.conversation.end()
            else:
                return session
        if hello.store_id != record.store_id:
            self._services.db.write_later(("DELETE FROM ledger WHERE device_id = ?", (record.id,)))
        coders = frozenset(coder for coder in available() if coder in hello.coders or not coder)
        features = frozenset(FEATURES).intersection(hello.features)
        return open_session(self._services, device, Pace(coders, features=features))

    def _is_rolled_back(self, device_id: int, session: Session | None, hello: Hello) -> bool:
        """Whether the device has heard from this server what the server does not remember saying."""
        if session and session.id == hello.conversation_id:
            return hello.received > session.conversation.sent
        return bool(hello.conversation_id) and not self._services.records.knows_run(
            device_id, hello.conversation_id
        )

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(_REVOCATION_CHECK_S)
            revoked = self._services.records.revoked_ids() if self._links else set()
            for device_id, link in list(self._links.items()):
                silence_s = time.monotonic() - link.heard_at
                is_over = device_id in revoked or link.session.conversation.is_over
                if is_over or silence_s > _CONNECTION_SILENCE_S:
                    link.connection.close()
                if is_over or silence_s > _CONVERSATION_LIFETIME_S:
                    link.session.conversation.end()
                    del self._links[device_id]


async def _answer_health_check(connection: Connection) -> None:
    """A handshake shows the balancer that this process is at work, and not only that its port is open."""
    with suppress(OSError):
        await connection.shake_hands()


class _Link:
    """A device's connection. It is never left to wonder for long whether what it sent has arrived."""

    def __init__(
        self, name: str, session: Session, connection: Connection, hello: Hello, metrics: Metrics
    ) -> None:
        self.name, self.session, self.connection = name, session, connection
        self._metrics = metrics
        self.heard_at = time.monotonic()
        self._asked_for = hello.conversation_id
        self._is_heard = asyncio.Event()
        self._ack: asyncio.TimerHandle | None = None
        connection.on_read, connection.on_write = self._heard, self._spoke

    async def is_another_device_than(self, hello: Hello) -> bool:
        """Whether the greeting is from a device that this connection displaced, while this one is still alive.

        A device that has restarted names no conversation. One that reconnects names this one, or the same as last
        time if the Welcome was lost. And any device hangs up before it greets again, so it would not answer here.
        """
        if hello.conversation_id in (b"", self.session.id, self._asked_for) or self.connection.closed.done():
            return False
        self._is_heard.clear()
        self.session.conversation.acknowledge(ask_for_reply=True)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._is_heard.wait(), _PING_TIMEOUT_S)
        return self._is_heard.is_set()

    def _heard(self, size: int, is_news: bool) -> None:
        self._is_heard.set()
        self._metrics.received_bytes.inc(size)
        self.heard_at = time.monotonic()
        if is_news and not self._ack:
            self._ack = asyncio.get_running_loop().call_later(
                ACK_DELAY_S, self.session.conversation.acknowledge
            )

    def _spoke(self, size: int) -> None:
        self._metrics.sent_bytes.inc(size)
        if self._ack:
            self._ack.cancel()
            self._ack = None
