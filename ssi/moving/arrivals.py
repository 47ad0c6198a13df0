"""Takes in the devices that other SSIs send. A device is here whole, or not at all."""

import itertools
import logging
import re
import secrets
import time
from contextlib import closing, suppress

import msgspec

from artour_core.storage.bodies import drop_refs, retain
from artour_core.storage.database import StoreError
from ssi.errands.quota import upload_label
from ssi.moving.admissions import is_admitted
from ssi.moving.parcel import ARRIVAL, SILENCE_S, Parcel, migrations_of, unpacking
from ssi.services import Services
from ssi.streams import run_stream
from wire_protocol.connection import Connection
from wire_protocol.conversation import Conversation
from wire_protocol.failures import FailureKind
from wire_protocol.greetings import Hello, Refusal, Welcome
from wire_protocol.http import FetchError, body_of, read_body
from wire_protocol.messages import Answer, Message
from wire_protocol.pace import Pace
from wire_protocol.streams import Stream
from wire_protocol.transfer import BodyWriter, receive_body

log = logging.getLogger(__name__)

_MAX_PARCEL_BYTES = 2 * 1024**3
_NO_ADMISSION = "It has no such admission, or that is over a day old. Run `artour devices admit` there again."


class Arrivals:
    """Receives a moving device's parcel and bodies from its old SSI, and stores them."""

    def __init__(self, services: Services) -> None:
        self._services, self._db = services, services.db
        self.connections: set[Connection] = set()
        # What a stop cut short.
        self._db.write_later(
            ("UPDATE devices SET revoked_at = ? WHERE stage = 'void' AND revoked_at IS NULL", (time.time(),)),
            ("DELETE FROM body_refs WHERE owner GLOB 'arriving *'", ()),
        )

    async def admit(self, connection: Connection, hello: Hello) -> bool:
        """Whether the Hello announces a parcel. If so it has been answered, and `connections` tells how."""
        if hello.store_id != ARRIVAL:
            return False
        if is_admitted(self._db, hello.secret):
            await connection.greet(Welcome([], b"", b"", 0))
            self.connections.add(connection)
            self._services.tasks.start(self._carry(connection))
        else:
            await connection.greet(Refusal(_NO_ADMISSION))
        return True

    async def _carry(self, connection: Connection) -> None:
        def accept(stream: Stream, _: Message) -> None:
            run_stream(self._services.tasks, stream, self._take(stream))

        conversation = Conversation(is_client=False, pace=Pace.local(), on_stream=accept)
        try:
            with suppress(TimeoutError):
                await connection.carry_to_the_end(conversation, SILENCE_S)
        finally:
            self.connections.remove(connection)

    async def _take(self, stream: Stream) -> None:
        try:
            data = await read_body(receive_body(stream, None), _MAX_PARCEL_BYTES)
            if data is None:
                raise ValueError(f"The device's records are over the limit of {_MAX_PARCEL_BYTES >> 30} GiB.")
            parcel = msgspec.msgpack.decode(data, type=Parcel)
            self._check(parcel)
            device_id, name = await self._take_in(parcel, stream)
            stream.send(Answer())
            await BodyWriter(stream).write_all(body_of(name.encode()))
            # The other SSI has let the device go.
            await stream.expect(Answer)
            await self._services.records.change_stage(device_id, "arrived", "here")
        except (ValueError, StoreError) as error:
            raise FetchError(FailureKind.HTTP_REQUEST_DENIED, str(error)) from None
        log.info("The device %s has moved here.", name)
        stream.send(Answer())

    def _check(self, parcel: Parcel) -> None:
        if parcel.migrations != migrations_of(self._db):
            raise ValueError("The two SSIs run different releases. Install the same one on both.")
        sql = "SELECT name FROM devices WHERE secret_hash = ? AND seen_at NOT NULL AND revoked_at IS NULL"
        if name := self._db.value(sql, parcel.secret_hash):
            raise ValueError(f"It serves that device already, as {name!r}.")
        for _, kind, _, spec, *_ in parcel.rows["jobs"]:
            try:
                self._services.scheduler.checked(kind, spec, owner=-1)
            except ValueError as error:
                raise ValueError(f"It would not run a {kind} that the device has. {error}") from None

    async def _take_in(self, parcel: Parcel, stream: Stream) -> tuple[int, str]:
        """Returns the id and the name that the device has here."""
        key = secrets.token_hex(32)
        sql = "INSERT INTO devices (name, secret_hash, invited_at, stage) VALUES (?1, ?1, 0, 'void')"
        holder = f"arriving {key}"
        try:
            await self._db.write((sql, (key,)))
            device_id = self._db.value("SELECT id FROM devices WHERE secret_hash = ?", key)
            await self._services.scheduler.hold(frozenset(self._services.records.stages_of_the_absent()))
            await self._take_files(parcel, stream, device_id, holder)
            # A record of an earlier stay, or of a move that the other SSI gave up. Had the device used that, the
            # secret would stay its own, and this would fail.
            voiding = """UPDATE devices SET stage = 'void', secret_hash = randomblob(32), revoked_at = ?
                WHERE secret_hash = ? AND (seen_at IS NULL OR revoked_at NOT NULL)"""
            name = self._free_name(parcel)
            await self._db.write(
                (voiding, (time.time(), parcel.secret_hash)),
                *unpacking(parcel, device_id, name),
                durable=True,
            )
        finally:
            # The record has this key only if it is still void. Being revoked has it erased.
            giving_up = "UPDATE devices SET revoked_at = ? WHERE secret_hash = ?", (time.time(), key)
            self._db.write_later(giving_up, drop_refs(holder))
        return device_id, name

    async def _take_files(self, parcel: Parcel, stream: Stream, device_id: int, holder: str) -> None:
        bodies = self._services.bodies
        for _, site in parcel.bodies:
            draft = await bodies.draft_of(receive_body(stream, None))
            await bodies.save(draft, site, retain(holder, draft.name))
        for key in parcel.uploads:
            if not re.fullmatch(r"[0-9a-f]+", key):
                raise ValueError(f"{key!r} cannot name an upload.")
            with closing(await bodies.resume_draft(upload_label(device_id, key))) as draft:
                async for chunk in receive_body(stream, None):
                    draft.write(chunk)

    def _free_name(self, parcel: Parcel) -> str:
        sql = "SELECT 1 FROM devices WHERE name = ? AND revoked_at IS NULL AND secret_hash != ?"
        names = itertools.chain([parcel.name], (f"{parcel.name}-{number}" for number in itertools.count(2)))
        return next(name for name in names if not self._db.value(sql, name, parcel.secret_hash))
