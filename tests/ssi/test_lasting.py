"""One fault neither ends what must last nor leaves anybody waiting."""

import asyncio
import socket

from artour_core.storage.database import StoreError
from ssi import listener
from ssi.interceptor import Ssi
from ssi.settings import SsiSettings
from tests.ssi.waiting import until
from wire_protocol.connection import Connection, dial, tls_context
from wire_protocol.http import Headers
from wire_protocol.messages import Collect, Collected, Errand, Lane, Wanted
from wire_protocol.streams import Priority


async def test_an_errand_that_is_released_before_its_first_step_ends(connect):
    session = connect()[1]
    errands, errand = session.device.errands, Errand(b"id", [Wanted("https://a.test/", Headers())])
    result = await errands.accept(session.conversation.notices, errand, None)
    errands.release(errand.id)
    await until(lambda: result.is_finished)


async def test_a_lane_goes_on_hearing_receipts_after_a_full_disk(services, connect, monkeypatch):
    deleted, faults = [], [StoreError("full")]

    async def delete(owner, job_id):
        if faults:
            raise faults.pop()
        deleted.append(job_id)

    monkeypatch.setattr(services.scheduler, "delete", delete)
    lane = connect()[0].open(Collect(Lane.ANSWERS, 0), Priority.EMBED)
    lane.send(Collected(1, [b"first"]))
    lane.send(Collected(2, [b"second"]))
    await until(lambda: sorted(deleted) == [b"first", b"second"])


async def test_connections_are_accepted_after_one_that_could_not_be_set_up(tmp_path, monkeypatch):
    def fail_once(accepted, tls):
        monkeypatch.setattr(listener, "Connection", Connection)
        accepted.close()
        raise OSError

    monkeypatch.setattr(listener, "Connection", fail_once)
    with socket.create_server(("127.0.0.1", 0)) as sock:
        ssi = await Ssi.open(tmp_path, SsiSettings())
        try:
            ssi.services.tasks.start(ssi.serve(sock))
            (await dial(*sock.getsockname())).close()
            connection = Connection(await dial(*sock.getsockname()), tls_context())
            assert await asyncio.wait_for(connection.shake_hands(), 40)
            connection.close()
        finally:
            await ssi.close()
