"""The command's part in moving a device away. It works whether or not the SSI is running."""

import asyncio
import io
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import BinaryIO

import msgspec

from artour_core.storage.bodies import open_unchecked, read_file
from artour_core.storage.database import Database
from ssi.errands.quota import upload_label
from ssi.identity import fingerprint
from ssi.moving.parcel import ARRIVAL, SILENCE_S, Parcel, pack
from ssi.records import DeviceRecord, Records
from wire_protocol.connection import Connection, dial, tls_context
from wire_protocol.conversation import Conversation
from wire_protocol.dialling import Refused, check_key, explain, introduce
from wire_protocol.frames import ProtocolError
from wire_protocol.greetings import Hello
from wire_protocol.http import FetchError, read_body
from wire_protocol.invites import SECRET_BYTES, Invite
from wire_protocol.messages import Answer, Call
from wire_protocol.pace import Pace
from wire_protocol.streams import Priority, Stream
from wire_protocol.transfer import BodyWriter, receive_body

_DIAL_TIMEOUT_S = 20
_REPLY_TIMEOUT_S = 60


@dataclass(frozen=True)
class Arrival:
    name: str
    """The device's, on the other SSI."""
    is_confirmed: bool
    """Whether the other SSI has confirmed the move. If not, the device's jobs there wait until it dials."""


def movable(db: Database, name: str) -> DeviceRecord:
    """Raises ValueError."""
    device = Records(db).device_named(name)
    if not device.can_move:
        raise ValueError(
            f"{name} could not follow a move: it has yet to connect here with a release later than 0.1.0. "
            "Upgrade it, or wait until it has connected"
        )
    if device.stage == "arrived":
        raise ValueError(
            f"{name} may still be served by the SSI that it was to come from. Move it from there, or wait until it "
            "has connected here"
        )
    return device


async def move(
    db: Database, device: DeviceRecord, admission: Invite, is_running: Callable[[], bool]
) -> Arrival:
    """Raises ValueError, and then the device is served here as before."""
    records = Records(db)
    if admission.fingerprint == fingerprint(db.path.parent):
        raise ValueError("That line is this SSI's own. Run `artour devices admit` on the other one")
    try:
        # Before the device is disturbed, so that a mistyped line costs it nothing.
        with closing(await _connect(admission)) as connection:
            await records.change_stage(device.id, "here", "leaving")
            await _wait_until_stopped(records, device, is_running)
            with _stream_on(connection) as stream:
                name = await _hand_over(db, records.device_named(device.name), stream)
                await records.note_moved(device.id, replace(admission, secret=bytes(SECRET_BYTES)).encode())
                if records.stage_of(device.id) != "moved":
                    raise ValueError(
                        f"{device.name} was revoked meanwhile. Revoke {name!r} on the other SSI too"
                    )
                return Arrival(name, await _confirm(stream))
    except (Refused, FetchError) as error:
        raise ValueError(f"{device.name} stays here, as the other SSI did not take it. {error}") from None
    except (ProtocolError, OSError) as error:
        raise ValueError(f"{device.name} stays here. {explain(error, admission.address)}") from None
    finally:
        await records.take_back(device.id)


async def _connect(admission: Invite) -> Connection:
    async with asyncio.timeout(_DIAL_TIMEOUT_S):
        connection = Connection(
            await dial(admission.host, admission.port), tls_context(), admission.server_name
        )
        try:
            await check_key(connection, admission)
            await introduce(connection, Hello(admission.secret, [], ARRIVAL, b"", 0))
        except BaseException:
            connection.close()
            raise
    return connection


async def _wait_until_stopped(records: Records, device: DeviceRecord, is_running: Callable[[], bool]) -> None:
    """An SSI that starts from now on finds that the device is leaving, and sends nothing for it."""
    deadline = time.monotonic() + _REPLY_TIMEOUT_S
    while (stage := records.stage_of(device.id)) != "stopped":
        if not is_running():
            await records.change_stage(device.id, stage, "stopped")
        elif time.monotonic() > deadline:
            raise ValueError(
                f"{device.name} stays here, as the reply to one of its forms is still on its way. Try again later"
            )
        await asyncio.sleep(0.1)


@contextmanager
def _stream_on(connection: Connection) -> Iterator[Stream]:
    """It is lost if the connection ends or the other SSI falls silent."""
    conversation = Conversation(is_client=True, pace=Pace.local(), on_stream=lambda stream, _: stream.reset())

    async def carry() -> None:
        with suppress(TimeoutError):
            await connection.carry_to_the_end(conversation, SILENCE_S)

    carrying = asyncio.create_task(carry())
    try:
        yield conversation.open(Call("arrive"), Priority.EMBED)
    finally:
        carrying.cancel()


async def _hand_over(db: Database, device: DeviceRecord, stream: Stream) -> str:
    """Returns the device's name on the other SSI, once that has stored all of it."""
    prefix = upload_label(device.id, "")
    uploads = sorted((db.path.parent / "partial").glob(f"{prefix}*"))
    parcel = pack(db, device, [path.name.removeprefix(prefix) for path in uploads])

    async def send() -> None:
        await _send_parcel(db, parcel, stream)
        for path in uploads:
            await _send_file(stream, path.open("rb"))

    try:
        # The other SSI may refuse at any point, and then reads no further.
        async with asyncio.TaskGroup() as group:
            group.create_task(send())
            await stream.expect(Answer)
            name = await read_body(receive_body(stream, None), 1024) or b""
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return name.decode()


async def _confirm(stream: Stream) -> bool:
    """Tells the other SSI that this one has let the device go. Returns whether it heard."""
    stream.send(Answer())
    try:
        await stream.expect(Answer)
    except FetchError:
        return False
    return True


async def _send_parcel(db: Database, parcel: Parcel, stream: Stream) -> None:
    await _send_file(stream, io.BytesIO(msgspec.msgpack.encode(parcel)))
    for name, _ in parcel.bodies:
        # The other SSI names a body by what it holds, so one that is lost or damaged here is simply missing there.
        file: BinaryIO = io.BytesIO()
        with suppress(FileNotFoundError):
            file = open_unchecked(db, name)
        await _send_file(stream, file)


async def _send_file(stream: Stream, file: BinaryIO) -> None:
    await BodyWriter(stream).write_all(read_file(file))
