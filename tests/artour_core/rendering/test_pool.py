"""The pool of browsers, with a real Chromium."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path

import pytest

from artour_core.rendering import pool, remote
from artour_core.rendering.chromium import Chromium
from artour_core.rendering.renderer import Order, RenderFailed
from artour_core.runtime.tasks import Tasks
from tests.support.fleet import make_render_key
from tests.support.programs import need
from wire_protocol.http import Headers, Response


def order_of(html):
    headers = Headers([("content-type", "text/html")])
    return Order(url="https://site.test/", headers=headers, body=html.encode(), wants="plain")


async def nothing(request):
    return Response(404)


@pytest.fixture
async def renderer():
    need("chromium", "chromium")
    tasks = Tasks()
    made = pool.BrowserPool(1, Chromium.start, tasks, lambda cpu_s, memory_bytes: None)
    yield made
    await tasks.cancel()
    await made.close()


def descendants_of(pid):
    children = " ".join(file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/children")).split()
    return [each for child in children for each in (Path(f"/proc/{child}"), *descendants_of(child))]


async def test_a_page_runs_in_a_sandbox_with_no_network_and_not_as_root(renderer):
    seen = []

    async def look(request):
        for process in descendants_of(os.getpid()):
            if b"artour-chromium" in (command := (process / "cmdline").read_bytes()):
                status = dict(line.split(":\t", 1) for line in (process / "status").read_text().splitlines())
                seen.append((b"--type=renderer" in command, status, (process / "net/dev").read_text()))
        return Response(404)

    await renderer.render(order_of("<p>Tides<script src=/look></script>"), look, "boat")

    assert all(status["Uid"].split()[0] != "0" and devices.count(":") == 1 for _, status, devices in seen)
    assert {status["Seccomp"] for is_page, status, _ in seen if is_page} == {"2"}


@pytest.mark.parametrize(
    ("limit", "value", "why"),
    [
        ("TIMEOUT_S", 3, "not drawn within"),
        ("MAX_MEMORY_BYTES", 50 * 2**20, "too much memory"),
    ],
)
async def test_a_page_that_passes_a_limit_fails_alone(renderer, monkeypatch, limit, value, why):
    await renderer.render(order_of("<p>Warm"), nothing, "boat")
    await asyncio.wait(renderer._preparing)
    with monkeypatch.context() as patch:
        patch.setattr(pool, limit, value)
        with pytest.raises(RenderFailed, match=why):
            await renderer.render(order_of("<p>Tides<script>for (;;);</script>"), nothing, "boat")

    assert "Next" in (await renderer.render(order_of("<p>Next"), nothing, "boat")).html


async def test_a_renderer_ends_a_browser_that_takes_too_much_memory(tmp_path, monkeypatch, caplog):
    need("chromium", "chromium")
    monkeypatch.setattr(remote, "MAX_MEMORY_BYTES", 2**20)
    key, lender = make_render_key(tmp_path / "render.pem"), remote.Lender(1)
    ours, theirs = (remote.shared_key_context(key, is_renderer=each) for each in (False, True))
    async with await asyncio.start_server(lender.lend, "127.0.0.1", ssl=theirs) as server:
        reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname(), ssl=ours)
        with suppress(ConnectionError):
            assert await asyncio.wait_for(reader.read(), 60) == b""
        writer.close()
    assert "took too much memory" in caplog.text


async def test_owners_take_turns(renderer):
    finished = []

    async def render(owner):
        await renderer.render(order_of("<p>Tides"), nothing, owner)
        finished.append(owner)

    await asyncio.gather(*map(render, ["greedy"] * 4 + ["other"]))

    assert finished.index("other") <= 2
