"""More at once than is allowed: the limit's worth goes ahead, and the rest wait or are told."""

import asyncio
import socket
import ssl
import threading
from contextlib import AsyncExitStack, aclosing, closing
from http.client import HTTPConnection
from types import SimpleNamespace

import pytest
from h2.connection import H2Connection
from h2.events import RemoteSettingsChanged, StreamEnded

from artour_core.jobs.query.calls import MAX_OPEN_PER_PEER, open_query
from artour_core.jobs.query.language import simple_query
from artour_core.jobs.query.messages import Limits, Spec
from artour_core.jobs.scheduler import MAX_RUNNING_PER_OWNER
from csi.proxy.http2 import _MAX_STREAMS
from ssi import listener
from ssi.errands.errands import MAX_RUNNING
from ssi.interceptor import Ssi
from ssi.session import Device
from ssi.settings import SsiSettings
from tests.limits.conftest import TIMEOUT_S, ended
from tests.support.origin import HTML
from tests.support.processes import wait_until
from wire_protocol.connection import tls_context
from wire_protocol.conversation import Conversation
from wire_protocol.frames import Frame, Kind
from wire_protocol.greetings import MAX_GREETING_BYTES
from wire_protocol.http import FetchError, Headers
from wire_protocol.messages import Errand, Wanted
from wire_protocol.pace import Pace
from wire_protocol.streams import Priority


def test_as_many_http2_streams_as_the_browser_is_told_of_are_all_answered(csi, origin, others_are_unharmed):
    origin.serve("/", b"tides")
    context, h2 = ssl.create_default_context(cadata=csi.ca_pem()), H2Connection()
    context.set_alpn_protocols(["h2"])
    with closing(HTTPConnection("127.0.0.1", csi.port, timeout=TIMEOUT_S)) as tunnel:
        tunnel.set_tunnel("site.test", origin.port)
        tunnel.connect()
        with context.wrap_socket(tunnel.sock, server_hostname="site.test") as sock:

            def wait_for(kind, count):
                while count > 0:
                    sock.sendall(h2.data_to_send())
                    data = sock.recv(65536)
                    assert data
                    count -= sum(isinstance(event, kind) for event in h2.receive_data(data))

            h2.initiate_connection()
            wait_for(RemoteSettingsChanged, 1)
            assert h2.remote_settings.max_concurrent_streams == _MAX_STREAMS
            for n in range(_MAX_STREAMS):
                fields = {":method": "GET", ":scheme": "https", ":authority": f"site.test:{origin.port}"}
                h2.send_headers(2 * n + 1, [*fields.items(), (":path", f"/?{n}")], end_stream=True)
            wait_for(StreamEnded, _MAX_STREAMS)
    assert len(origin.requests("/")) == _MAX_STREAMS


def test_a_devices_further_job_waits_for_one_of_the_others_to_end(csi, plain_origin, others_are_unharmed):
    turns, had_to_wait = threading.Semaphore(0), threading.Event()
    plain_origin.serve("/", lambda asked: (turns.acquire(timeout=TIMEOUT_S), (200, HTML, "<h1>Port"))[1])
    plain_origin.serve("/last", lambda asked: (200, HTML, f"<h1>{had_to_wait.is_set()}"))

    def start(url):
        return csi.call("recipe.run", text=f'start = "{url}"\nfields.name = "h1"')

    others = [start(plain_origin.url("/", f"site{n}.test")) for n in range(MAX_RUNNING_PER_OWNER)]
    wait_until(lambda: len(plain_origin.requests("/")) == len(others), "the others to start", TIMEOUT_S)
    last = start(plain_origin.url("/last"))
    wait_until(lambda: csi.call("recipe.show", id=last["id"])["state"] != "queued", "the SSI to have it")
    csi.fetch(plain_origin.url("/meanwhile"))
    had_to_wait.set()
    turns.release(len(others))
    assert {ended(csi, job["entry_id"])["state"] for job in [*others, last]} == {"done"}
    assert csi.call("recipe.show", id=last["id"])["rows"][0]["cells"] == {"name": "True"}


def test_a_greeting_that_is_too_long_is_not_waited_for(ssi, others_are_unharmed):
    start = Frame(Kind.GREETING, 0, bytes(MAX_GREETING_BYTES + 1)).encode()[:20]
    with tls_context().wrap_socket(socket.create_connection(("127.0.0.1", ssi.port), 60)) as sock:
        sock.sendall(start)
        assert sock.recv(1) == b""


@pytest.fixture
async def inner_ssi(tmp_path):
    opened = await Ssi.open(tmp_path / "ssi", SsiSettings(allow_net=["127.0.0.0/8"]))
    await opened.services.records.invite("laptop")
    yield opened
    await opened.close()


async def test_a_stranger_who_says_nothing_is_closed_in_time(inner_ssi, monkeypatch):
    monkeypatch.setattr(listener, "_GREETING_SILENCE_S", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as sock:
        inner_ssi.services.tasks.start(inner_ssi.serve(sock))
        reader, writer = await asyncio.open_connection(*sock.getsockname())
        with closing(writer):
            assert await asyncio.wait_for(reader.read(), 60) == b""


async def test_a_further_errand_is_turned_away_unsent_until_one_is_released(inner_ssi, plain_origin):
    """A CSI offers far fewer at once, so the test takes its place."""
    errands = Device(inner_ssi.services, 1).errands
    conversation = Conversation(is_client=True, pace=Pace.local(), on_stream=print)

    async def offer(number):
        errand = Errand(number.to_bytes(8), [Wanted(plain_origin.url("/", "127.0.0.1"), Headers())])
        await errands.accept(conversation.open(errand, Priority.BULK), errand, None)

    for number in range(MAX_RUNNING):
        await offer(number)
    with pytest.raises(FetchError, match="too much queued work") as caught:
        await offer(MAX_RUNNING)
    assert not caught.value.sent
    errands.release(bytes(8))
    await offer(MAX_RUNNING)


async def test_a_peers_further_query_is_refused_and_another_peers_is_not():
    host = SimpleNamespace(fetcher_from=lambda url: asyncio.sleep(0), politeness=None)
    spec = Spec(simple_query("tide", "https://site.test/", 1, leaves_host=False), Limits())
    async with AsyncExitStack() as stack:

        async def open_for(peer_id):
            opening = open_query(host, SimpleNamespace(id=peer_id, may_ask_for=None), spec)
            return await anext(await stack.enter_async_context(aclosing(opening)))

        for _ in range(MAX_OPEN_PER_PEER):
            await open_for(1)
        with pytest.raises(ValueError, match="at most 64 queries"):
            await open_for(1)
        assert await open_for(2)
