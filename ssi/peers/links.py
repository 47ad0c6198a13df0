"""One connection with each peer, on which either may call the other. Whoever was invited dials, and keeps it up.

Unlike a device's, this conversation ends with its connection: a caller would rather know at once and do without.
"""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from functools import partial

from artour_core.jobs.peers import TIMEOUT_S, Peer, PeerError, Peers
from artour_core.runtime.tasks import Tasks
from artour_core.storage.database import Database, StoreError
from ssi.peers.calls import CallNamed, answer_call, make_call
from ssi.peers.records import PeerRecords, site_names
from ssi.streams import run_stream
from wire_protocol.coding.coders import available
from wire_protocol.connection import Connection, dial, tls_context
from wire_protocol.conversation import Conversation
from wire_protocol.dialling import Refused, check_key, explain, introduce
from wire_protocol.frames import ProtocolError
from wire_protocol.greetings import Hello, Refusal, Welcome
from wire_protocol.invites import Invite
from wire_protocol.messages import Call, Message, Sites
from wire_protocol.pace import Pace
from wire_protocol.streams import Stream

log = logging.getLogger(__name__)

_PEER_STORE_ID = b"peer"
"""Marks a Hello as a peer's, so that neither kind of secret is ever tried as the other."""
SILENCE_S = 12
_PING_EVERY_S = 4
_REDIAL_S = 2
_REFUSED_REDIAL_S = 60
_FOLLOW_EVERY_S = 0.5
_WIRED_BYTES_PER_S = 2_000_000


class _Link:
    def __init__(self, peer: Peer) -> None:
        self.peer = peer
        self.connection: Connection | None = None
        self.conversation: Conversation | None = None
        self.is_up = asyncio.Event()
        self.down_at = time.monotonic()
        self.dialling: asyncio.Task[None] | None = None

    def hang_up(self) -> None:
        if self.connection and self.conversation:
            self.connection.close()
            self.conversation.end()
            self.connection = self.conversation = None
            self.is_up.clear()
            self.down_at = time.monotonic()


class PeerLinks(Peers):
    """Keeps a connection to each paired SSI, makes calls on it, and answers the calls that arrive."""

    def __init__(self, db: Database, tasks: Tasks, call_named: CallNamed) -> None:
        self._records = PeerRecords(db)
        self._tasks = tasks
        self._call_named = call_named
        self._links: dict[int, _Link] = {}

    def all(self) -> list[Peer]:
        return [link.peer for link in self._links.values()]

    async def call[T](
        self, peer: Peer, name: str, request: object, reply: type[T], *, timeout_s: float | None = TIMEOUT_S
    ) -> AsyncGenerator[T]:
        if not (link := self._links.get(peer.id)):
            raise PeerError(peer, "has been removed")
        if not link.conversation:
            # Just after a start or a cut, the next dialling is worth waiting for.
            with suppress(TimeoutError):
                await asyncio.wait_for(link.is_up.wait(), link.down_at + 2 * _REDIAL_S - time.monotonic())
        if not link.conversation:
            raise PeerError(peer, "is out of reach")
        async with aclosing(make_call(link.conversation, peer, name, request, reply, timeout_s)) as replies:
            async for each in replies:
                yield each

    async def run(self) -> None:
        while True:
            self._follow_records()
            await asyncio.sleep(_FOLLOW_EVERY_S)

    async def admit(self, connection: Connection, hello: Hello) -> bool:
        """Whether the Hello is a peer's. If so it has been answered, and `carries` tells how."""
        if hello.store_id != _PEER_STORE_ID:
            return False
        if peer_id := self._records.id_with(hello.secret):
            await connection.greet(Welcome(sorted(available()), b"", b"", 0))
            self._follow_records()
            if link := self._links.get(peer_id):
                self._carry(link, connection, hello.coders, is_client=False)
        else:
            cause = "The other SSI has no such invite for a peer. Ask its operator for a new one."
            await connection.greet(Refusal(cause))
        return True

    def carries(self, connection: Connection) -> bool:
        return any(link.connection is connection for link in self._links.values())

    def _follow_records(self) -> None:
        records = {record.peer.id: record for record in self._records.all()}
        for peer_id in self._links.keys() - records.keys():
            link = self._links.pop(peer_id)
            link.hang_up()
            if link.dialling:
                link.dialling.cancel()
        for peer_id, record in records.items():
            link = self._links.setdefault(peer_id, _Link(record.peer))
            if link.conversation and link.peer.our_sites != record.peer.our_sites:
                link.conversation.notices.send(Sites(list(record.peer.our_sites)))
            link.peer = record.peer
            if record.invite and not link.dialling:
                link.dialling = self._tasks.supervise(partial(self._keep_dialling, link, record.invite))

    async def _keep_dialling(self, link: _Link, invite: Invite) -> None:
        fault = ""
        while True:
            try:
                await self._dial(link, invite)
                fault, wait_s = "", _REDIAL_S
            except (Refused, ProtocolError, OSError) as error:
                wait_s = _REDIAL_S if isinstance(error, OSError) else _REFUSED_REDIAL_S
                earlier, fault = fault, explain(error, invite.address)
                if fault != earlier:
                    self._note_fault(link, fault)
            await asyncio.sleep(wait_s)

    async def _dial(self, link: _Link, invite: Invite) -> None:
        connection = Connection(
            await asyncio.wait_for(dial(invite.host, invite.port), SILENCE_S),
            tls_context(),
            invite.server_name,
        )
        try:
            async with asyncio.timeout(SILENCE_S):
                await check_key(connection, invite)
                hello = Hello(invite.secret, sorted(available()), _PEER_STORE_ID, b"", 0)
                welcome = await introduce(connection, hello)
            await self._carry(link, connection, welcome.coders, is_client=True)
        finally:
            connection.close()

    def _carry(
        self, link: _Link, connection: Connection, coders: list[int], *, is_client: bool
    ) -> asyncio.Task[None]:
        def accept(stream: Stream, opening: Message) -> None:
            if isinstance(opening, Call):
                run_stream(
                    self._tasks, stream, answer_call(self._call_named, link.peer, stream, opening.name)
                )
            else:
                stream.reset()

        pace = Pace(frozenset(each for each in available() if each in coders or not each), _WIRED_BYTES_PER_S)
        conversation = Conversation(is_client=is_client, pace=pace, on_stream=accept)
        link.hang_up()
        link.connection, link.conversation = connection, conversation
        link.is_up.set()
        conversation.notices.send(Sites(list(link.peer.our_sites)))
        run_stream(self._tasks, conversation.notices, self._take_notices(link, conversation))
        log.info("Connected to the peer %s.", link.peer.name)
        connection.carry(conversation)
        return self._tasks.start(self._watch(link, connection, conversation))

    async def _watch(self, link: _Link, connection: Connection, conversation: Conversation) -> None:
        try:
            cause = await _until_lost(connection, conversation)
            if link.connection is connection:
                self._note_fault(link, f"The connection was lost: {cause}.")
        finally:
            if link.connection is connection:
                link.hang_up()

    async def _take_notices(self, link: _Link, conversation: Conversation) -> None:
        while notice := await conversation.notices.receive():
            if isinstance(notice, Sites):
                try:
                    await self._records.set_sites(link.peer.id, site_names(notice.sites))
                except (ValueError, StoreError) as error:
                    self._note_fault(link, f"Its sites were ignored: {str(error)[:300].rstrip('.')}.")
                self._follow_records()

    def _note_fault(self, link: _Link, fault: str) -> None:
        log.warning("Peer %s: %s", link.peer.name, fault)
        self._records.note_fault(link.peer.id, fault)


async def _until_lost(connection: Connection, conversation: Conversation) -> str:
    silent_pings = 0

    def heard(size: int, is_news: bool) -> None:
        nonlocal silent_pings
        silent_pings = 0

    connection.on_read = heard
    # Pings are counted, not seconds, so that a stall of this process is not blamed on the peer.
    while silent_pings * _PING_EVERY_S < SILENCE_S:
        silent_pings += 1
        conversation.acknowledge(ask_for_reply=True)
        if (await asyncio.wait([connection.closed], timeout=_PING_EVERY_S))[0]:
            return str(connection.closed.result())
    return f"nothing came for {SILENCE_S} seconds"
