import asyncio
import socket

import pytest

from csi.proxy.local_accounts import LocalAccounts
from csi.proxy.server import Proxy
from wire_protocol.http import plain


class Names:
    """A handler that notes whose each request was."""

    def __init__(self):
        self.seen = []

    async def respond(self, request, person):
        self.seen.append(("respond", person))
        return plain(200, "")

    async def upgrade(self, request, person):
        self.seen.append(("upgrade", person))
        return plain(403, "")

    async def tunnel(self, host, port, person):
        self.seen.append(("tunnel", person))
        return plain(403, "")

    def note_handshake(self, host, person, **outcome):
        pass

    def passes_through(self, host):
        return host == "bank.test"


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["http://a.test/1", "http://a.test/2"], ["respond"] * 2),
        (["--http1.1", "https://a.test/1", "https://a.test/2"], ["respond"] * 2),
        (["--http2", "https://a.test/1", "https://a.test/2"], ["respond"] * 2),
        (["--proxytunnel", "-H", "Upgrade: websocket", "http://a.test/"], ["upgrade"]),
        (["https://bank.test/"], ["tunnel"]),
    ],
)
async def test_the_handler_hears_whose_each_request_is(tmp_path, words, expected):
    async def identify(credentials, is_owner):
        return "Kim" if credentials == ("kim", "ti:de") and is_owner else None

    with socket.create_server(("127.0.0.1", 0)) as sock:
        proxy = f"http://127.0.0.1:{sock.getsockname()[1]}"
        serving = asyncio.create_task(Proxy(tmp_path, names := Names(), identify).serve(sock))
        for login in "kim:wrong", "kim:ti:de":
            curl = ["curl", "-q", "-skm20", "--noproxy", "", "-x", proxy, "-U", login, *words]
            await (await asyncio.create_subprocess_exec(*curl)).wait()
        serving.cancel()
        await asyncio.wait([serving])
    assert names.seen == [(each, "Kim") for each in expected]


async def test_nobody_else_can_tunnel_back_to_the_proxy_to_pass_for_its_owner(tmp_path, monkeypatch):
    async def is_owner(*_):
        return False

    async def identify(*_):
        return "Kim"

    monkeypatch.setattr(LocalAccounts, "is_owner", is_owner)
    with socket.create_server(("127.0.0.1", 0)) as sock:
        port = sock.getsockname()[1]
        serving = asyncio.create_task(Proxy(tmp_path, names := Names(), identify).serve(sock))
        for target in f"bank.test:{port}", f"localhost:{port}", "localhost:22":
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            writer.write(
                f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\nConnection: close\r\n\r\n\0".encode()
            )
            await reader.read()
            writer.close()
        serving.cancel()
        await asyncio.wait([serving])
    assert names.seen == [("tunnel", "Kim")]
