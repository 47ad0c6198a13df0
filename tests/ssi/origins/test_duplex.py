"""A connection to an origin, on the event loop that the SSI really runs."""

import asyncio
import socket
import ssl

import pytest

from artour.running import run
from ssi.origins.duplex import Duplex


@pytest.mark.parametrize("size", range(300_000, 800_000, 100_000))
def test_a_slow_reader_gets_all_that_an_origin_sent_before_it_hung_up(authority, size):
    def send_and_hang_up(listener):
        with authority.server_context().wrap_socket(listener.accept()[0], server_side=True) as tls:
            tls.sendall(bytes(size))

    async def read_slowly(listener):
        sending = asyncio.create_task(asyncio.to_thread(send_and_hang_up, listener))
        duplex = await Duplex.on(socket.create_connection(listener.getsockname()))
        await duplex.start_tls(ssl.create_default_context(cafile=authority.file), "localhost")
        received = bytearray()
        while await asyncio.sleep(0.05) or (data := await duplex.read(30)):
            received += data
        duplex.close()
        await sending
        return len(received)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert run(read_slowly(listener)) == size
