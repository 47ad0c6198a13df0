import asyncio
import socket
from contextlib import closing, suppress

import pytest

from ssi.origins.client import Origins
from ssi.origins.network import OPEN, Guard
from tests.ssi.origins.asking import ask
from wire_protocol.http import FetchError


class SocksProxy:
    """Leads to the named port on loopback, whatever the host."""

    def __init__(self):
        self.hosts, self.port = [], 0

    async def serve(self, reader, writer):
        with suppress(OSError, asyncio.IncompleteReadError), closing(writer):
            greet = self._greet_4 if await reader.readexactly(1) == b"\4" else self._greet_5
            host, port, granted = await greet(reader, writer)
            self.hosts.append(host)
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", int.from_bytes(port))
            writer.write(granted)
            await asyncio.gather(self._pump(reader, far_writer), self._pump(far_reader, writer))

    async def _greet_4(self, reader, writer):
        asked = await reader.readexactly(7)
        await reader.readuntil(b"\0")
        host = socket.inet_ntoa(asked[3:]) if asked[3] else (await reader.readuntil(b"\0"))[:-1].decode()
        return host, asked[1:3], b"\0\x5a" + bytes(6)

    async def _greet_5(self, reader, writer):
        async def counted():
            return await reader.readexactly(ord(await reader.readexactly(1)))

        await counted()
        writer.write(b"\5\2")
        await reader.readexactly(1)
        writer.write(b"\1\0" if (await counted(), await counted()) == (b"me", b"p@ss") else b"\1\1")
        await reader.readexactly(4)
        return (await counted()).decode(), await reader.readexactly(2), b"\5\0\0\1" + bytes(6)

    async def _pump(self, reader, writer):
        with suppress(OSError), closing(writer):
            while data := await reader.read(65536):
                writer.write(data)


@pytest.fixture
async def socks():
    proxy = SocksProxy()
    with closing(await asyncio.start_server(proxy.serve, "127.0.0.1", 0)) as server:
        proxy.port = server.sockets[0].getsockname()[1]
        yield proxy


@pytest.mark.parametrize(
    ("start", "host"),
    [("socks5://me:p%40ss@", "site.test"), ("socks4a://", "site.test"), ("socks4://", "127.0.0.1")],
)
async def test_origins_are_reached_through_socks(trust, socks, plain_origin, http2_origin, start, host):
    with closing(Origins(OPEN, trust, f"{start}127.0.0.1:{socks.port}")) as origins:
        for site in plain_origin, http2_origin:
            assert (await ask(origins, site.serve("/", b"far"))).body == b"far"
    assert socks.hosts == [host] * 2


@pytest.mark.parametrize(
    ("guard", "password", "cause"),
    [(OPEN, "wrong", "upstream proxy"), (Guard([]), "p%40ss", "private address")],
)
async def test_a_wrong_password_or_a_private_address_stops_it(trust, socks, origin, guard, password, cause):
    origins = Origins(guard, trust, f"socks5://me:{password}@127.0.0.1:{socks.port}")
    with closing(origins), pytest.raises(FetchError, match=cause) as raised:
        await ask(origins, origin.url())
    assert not raised.value.sent and not socks.hosts
