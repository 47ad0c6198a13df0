"""Peers between real SSIs in this process."""

import asyncio
import json
import socket
from contextlib import AsyncExitStack, aclosing, suppress
from types import SimpleNamespace

import pytest

from artour_core.jobs.peers import Peer, PeerCall, PeerError, Peers
from artour_core.jobs.query import calls
from ssi.identity import fingerprint
from ssi.interceptor import Ssi
from ssi.peers import links
from ssi.peers.records import PeerRecords, site_names
from ssi.settings import SsiSettings
from tests.ssi.waiting import until
from tests.support.processes import artour
from wire_protocol.connection import Connection, dial, tls_context
from wire_protocol.conversation import Conversation
from wire_protocol.dialling import Refused, check_key, introduce
from wire_protocol.greetings import Hello
from wire_protocol.http import Headers
from wire_protocol.invites import Invite
from wire_protocol.messages import Call, Fetch, Job
from wire_protocol.pace import Pace
from wire_protocol.streams import Priority, StreamLost


@pytest.fixture
async def pair(tmp_path, monkeypatch):
    """A has invited B. The call "query.echo" repeats a list's items, and then waits if the last is "wait"."""
    ended = asyncio.Event()

    async def echo(peer, items):
        try:
            for item in items:
                yield f"{peer.name}: {item}"
            if items[-1] == "wait":
                await asyncio.Event().wait()
        finally:
            ended.set()

    real = calls.calls_for
    monkeypatch.setattr(calls, "calls_for", lambda host: real(host) | {"echo": PeerCall(list[str], echo)})
    async with AsyncExitStack() as stack:

        async def start(name):
            sock = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            ssi = await Ssi.open(tmp_path / name, SsiSettings())
            stack.push_async_callback(ssi.close)
            ssi.services.tasks.start(ssi.serve(sock))
            return SimpleNamespace(
                services=ssi.services,
                peers=ssi.services.peers,
                records=PeerRecords(ssi.services.db),
                invite=lambda secret: Invite(*sock.getsockname(), fingerprint(tmp_path / name), secret),
            )

        a, b = await start("a"), await start("b")
        await b.records.add("a", a.invite(await a.records.invite("b", ["a.test"])), ["b.test"])
        await until(lambda: a.peers.for_url("http://b.test/") and b.peers.for_url("http://www.a.test/"))
        yield SimpleNamespace(a=a, b=b, ended=ended)


def call(end, request, name="query.echo", **options):
    return aclosing(end.peers.call(end.peers.all()[0], name, request, str, **options))


async def all_of(calling):
    async with calling as replies:
        return [reply async for reply in replies]


async def greet(invite, store_id):
    connection = Connection(await dial(invite.host, invite.port), tls_context())
    try:
        await check_key(connection, invite)
        await introduce(connection, Hello(invite.secret, [0], store_id, b"", 0))
    except Refused:
        connection.close()
        raise
    connection.carry(conversation := Conversation(is_client=True, pace=Pace.local(), on_stream=print))
    return connection, conversation


async def test_each_can_call_the_other_and_is_told_who_calls(pair):
    large = "tide " * 600_000
    assert await all_of(call(pair.a, ["one", large])) == ["a: one", f"a: {large}"]
    assert await all_of(call(pair.b, ["two"])) == ["b: two"]


async def test_closing_a_call_cancels_its_handler(pair):
    async with call(pair.a, ["wait"]) as replies:
        await anext(replies)
        assert not pair.ended.is_set()
    await until(pair.ended.is_set)


@pytest.mark.parametrize(
    ("name", "request_", "cause"),
    [
        ("query.echo", ["wait"], "made no progress for 1 seconds"),
        ("query.echo", 7, "could not answer: A message cannot be read"),
        ("nothing.here", [], "could not answer: It knows no call named"),
    ],
)
async def test_a_call_that_fails_names_the_peer_and_the_cause(pair, name, request_, cause):
    with pytest.raises(PeerError, match=f"The peer b {cause}"):
        await all_of(call(pair.a, request_, name, timeout_s=1 if request_ == ["wait"] else 30))


async def test_a_removed_peer_is_cut_off_mid_call_and_refused(pair):
    async with call(pair.b, ["wait"]) as replies:
        await anext(replies)
        await pair.a.records.remove("b")
        with pytest.raises(PeerError, match="was lost"):
            await anext(replies)
    await until(lambda: "no such invite" in pair.b.records.all()[0].fault)
    assert pair.a.peers.all() == []


async def test_a_peer_that_falls_silent_is_dropped(pair, monkeypatch):
    monkeypatch.setattr(links, "SILENCE_S", 0.3)
    monkeypatch.setattr(links, "_PING_EVERY_S", 0.1)
    connection, conversation = await greet(pair.a.invite(await pair.a.records.invite("mute", [])), b"peer")
    conversation.take = lambda frame: None
    await asyncio.wait_for(connection.closed, 30)
    await until(lambda: "nothing came" in pair.a.records.all()[1].fault)


async def test_neither_kind_of_invite_gives_the_others_powers(pair):
    as_peer = pair.a.invite(await pair.a.records.invite("c", []))
    as_device = pair.a.invite(await pair.a.services.records.invite("laptop"))
    fetch, job = Fetch("GET", "http://127.0.0.1/", Headers()), Job(b"id", "query", 1)
    for invite, right, wrong, openings in (
        (as_peer, b"peer", b"store", [fetch, job]),
        (as_device, b"store", b"peer", [Call("query.echo")]),
    ):
        with pytest.raises(Refused):
            await greet(invite, wrong)
        connection, conversation = await greet(invite, right)
        for opening in openings:
            with suppress(StreamLost):
                answer = await conversation.open(opening, Priority.PAGE).receive()
                assert answer.message == "A device cannot make the call 'query.echo'."
        connection.close()


async def test_a_peer_runs_agents_only_on_the_sites_that_it_named(pair):
    text = 'SELECT {"x"} START http://c.test/ WHERE DOC_OF(START) DOC_OF("x")'
    async with call(pair.a, {"text": text}, "query.open") as opened:
        bundle = {"ticket": await anext(opened), "agents": [[["http://c.test/"], [0]]]}
        with pytest.raises(PeerError, match="a site that it does not work on"):
            await all_of(call(pair.a, bundle, "query.agents"))


def test_the_most_exact_claim_to_a_site_wins():
    peers = Peers()
    wide, narrow = Peer(1, "wide", ("a.test",), ("own.a.test",)), Peer(2, "narrow", ("docs.a.test:81",), ())
    peers.all = lambda: [wide, narrow]
    hosts = "docs.a.test", "docs.a.test:81", "x.own.a.test", "nota.test"
    assert [peers.for_url(f"http://{host}/") for host in hosts] == [wide, narrow, None, None]


def test_sites_are_taken_as_typed_but_not_a_whole_suffix():
    assert site_names(["https://Docs.Example.org/", "127.0.0.1:81"]) == ["127.0.0.1:81", "docs.example.org"]
    for text in ("org", "co.uk", "a b", "example.org/docs", ""):
        with pytest.raises(ValueError, match=repr(text)):
            site_names([text])


def test_the_printed_line_adds_the_peer(tmp_path):
    a, b = ("--data", tmp_path / "a"), ("--data", tmp_path / "b")
    line = artour("peer", "invite", "b", "--address", "127.0.0.1:7443", *a).stdout.replace("'", "").split()
    artour(*line[1:], "--site", "B.test", *b)
    assert [peer["our_sites"] for peer in json.loads(artour("peer", "list", "--json", *b).stdout)] == [
        ["b.test"]
    ]
    assert "No peer is named 'c'" in artour("peer", "remove", "c", *a, check=False).stderr
