import asyncio
import ssl
from contextlib import asynccontextmanager

from ssi.origins import client
from ssi.origins.network import OPEN
from wire_protocol.http import Request, read_body


@asynccontextmanager
async def origins_and_url(serve):
    origins = client.Origins(OPEN, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    try:
        yield origins, f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/"
    finally:
        await origins.close()
        server.close()


async def test_a_refusal_is_heard_though_the_origin_resets_in_the_middle_of_the_upload():
    async def refuse(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 413 Too Large\r\nContent-Length: 2\r\n\r\nno")
        await asyncio.sleep(0.05)
        writer.transport.abort()

    async def upload():
        while True:
            yield bytes(100_000)

    async with origins_and_url(refuse) as (origins, url):
        response = await origins.fetch(1, Request("POST", url, body=upload()))
        assert (response.status, await read_body(response.body, 9)) == (413, b"no")


async def test_an_idle_connection_is_closed_though_its_origin_is_never_asked_again(monkeypatch, plain_origin):
    async def answer(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 204 Fine\r\n\r\n")
        await reader.read()
        is_closed.set()

    is_closed = asyncio.Event()
    monkeypatch.setattr(client, "_KEEP_ALIVE_S", 0.2)
    async with origins_and_url(answer) as (origins, url), asyncio.timeout(20):
        await read_body((await origins.fetch(1, Request("GET", url))).body, 0)
        while not is_closed.is_set():
            await read_body(
                (await origins.fetch(1, Request("GET", plain_origin.url(host="127.0.0.1")))).body, 99
            )
