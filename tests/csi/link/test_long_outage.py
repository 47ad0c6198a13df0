"""A link that has been down for so long that its conversation is given up."""

import asyncio
import socket
from contextlib import closing
from functools import partial

import pytest

from csi.link import liveness, remote
from csi.link.exchanges import exchange
from tests.support.relay import Relay
from wire_protocol.conversation import Conversation
from wire_protocol.grants import Purse
from wire_protocol.http import Headers, read_body
from wire_protocol.invites import Invite
from wire_protocol.messages import Fetch

new_conversation = partial(Conversation, is_client=True, on_stream=print)


async def until(condition):
    async with asyncio.timeout(40):
        while not condition():
            await asyncio.sleep(0.005)


@pytest.fixture
async def linked(ssi, request):
    with closing(Relay(ssi.port)) as relay:
        invite = Invite.decode(ssi.invite(request.node.name[-30:], relay.port))
        link = remote.RemoteLink(
            invite, b"", new_conversation, lambda: None, lambda *sizes: None, print, print, Purse()
        )
        running = asyncio.create_task(link.run())
        await until(lambda: link.state == "up")
        yield link, relay
        running.cancel()
        await asyncio.wait([running])


async def get(link, url):
    await until(lambda: link.state == "up")
    return await read_body((await exchange(link, Fetch("GET", url, Headers()), None, None)).body, 100)


async def test_it_works_again_if_the_old_connection_comes_back_to_life(linked, plain_origin, monkeypatch):
    link, relay = linked
    old = link.conversation
    with socket.socket() as deaf, monkeypatch.context() as hurried:
        deaf.bind(("127.0.0.1", 0))
        hurried.setattr(liveness, "SILENCE_S", 0)
        hurried.setattr(liveness, "KEEP_ALIVE_S", 0)
        hurried.setattr(remote, "_CONVERSATION_TIMEOUT_S", 0)
        relay.stall()
        # New connections are refused, so the old one is the first to speak.
        relay.target_port, port = deaf.getsockname()[1], relay.target_port
        await until(lambda: old.is_over)
        hurried.undo()
        relay.restore()
        await until(lambda: link.state == "up" or not link._connection)
    relay.target_port = port
    link.try_now()
    assert await get(link, plain_origin.serve("/", b"tides")) == b"tides"


async def test_it_works_again_if_it_is_given_up_during_the_greeting(linked, plain_origin, monkeypatch):
    link, relay = linked
    old, introduce = link.conversation, remote.introduce

    async def introduce_too_late(connection, hello):
        old.end()
        return await introduce(connection, hello)

    monkeypatch.setattr(remote, "introduce", introduce_too_late)
    relay.break_connections()
    await until(lambda: old.is_over)
    assert await get(link, plain_origin.serve("/", b"tides")) == b"tides"
