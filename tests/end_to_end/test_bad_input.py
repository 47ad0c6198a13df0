"""Each gives one message with the cause and the next step. `artour` and `World` fail on any traceback."""

import socket
import threading
from contextlib import closing, suppress
from dataclasses import replace

import pytest

from ssi import identity
from tests.support.origin import Authority, Origin
from tests.support.processes import artour, wait_until
from tests.support.programs import free_port
from wire_protocol.coding import varints
from wire_protocol.connection import tls_context
from wire_protocol.frames import Frame, Kind
from wire_protocol.greetings import Hello, encode_greeting
from wire_protocol.invites import Invite

FROM_THE_FUTURE = Frame(Kind.GREETING, 0, varints.pack(99) + b"anything").encode()


def refusal(data, *words):
    done = artour(*words, "--data", data, check=False)
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1, done.stderr
    return done.stderr


@pytest.mark.parametrize("command", ["csi", "ssi"])
def test_a_port_in_use(tmp_path, plain_origin, command):
    message = refusal(tmp_path, command, "--listen", f"127.0.0.1:{plain_origin.port}")
    assert "that port is in use" in message and "--listen" in message


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["pair", "https://example.com/"], "not an invite"),
        (["pair", "artour://host:1/abcdefgh"], "cut short or mistyped"),
        (["ssi", "--listen", "7443"], "HOST:PORT"),
        (["ssi", "--listen", "a..b:7443"], "'a..b:7443' is not an address"),
        (["ssi", "--allow-net", "office"], "'office' is not a network"),
        (["ssi", "--listen", "127.0.0.1:0", "--origin-ca", "missing.pem"], "missing.pem"),
        (["invite", "boat", "--address", "nowhere"], "HOST:PORT"),
        (["devices", "revoke", "nobody"], "no data of an SSI"),
    ],
)
def test_a_bad_argument(tmp_path, words, expected):
    assert expected in refusal(tmp_path, *words)


def test_a_bad_setting(tmp_path):
    (tmp_path / "settings.toml").write_text("[csi]\ncache_md = 5\n")
    message = refusal(tmp_path, "csi")
    assert "cache_md (perhaps cache_mb)" in message and "settings.toml" in message


def test_a_damaged_key_file(tmp_path):
    for command, file in ("ssi", "ssi/key.pem"), ("csi", "csi/authority.pem"):
        (tmp_path / command).mkdir(exist_ok=True)
        (tmp_path / file).write_text("oops")
        assert f"{file} is damaged" in refusal(tmp_path, command, "--listen", "127.0.0.1:0")


def test_a_bad_origin_certificate_an_unknown_host_and_a_closed_port(csi, tmp_path):
    with closing(Origin(Authority(tmp_path))) as untrusted:
        cases = [
            (untrusted.url(), "tls_certificate_error", "--origin-ca"),
            ("https://unknown.test/", "dns_error", "Check its spelling"),
            (f"http://site.test:{free_port()}/", "connection_refused", "Try again later"),
        ]
        for url, kind, step in cases:
            reply = csi.navigate(url)
            assert reply.status == 502 and kind in reply.headers["Proxy-Status"] and step in reply.text
        assert not untrusted.asked and not csi.entries()


@pytest.mark.parametrize(
    "answer", [b"", b"SSH-2.0\r\n\r\n", b"HTTP/1.1 200 OK\r\nContent-Length: 1, 2\r\n\r\n"]
)
def test_an_origin_that_does_not_speak_http(csi, origin, answer):
    reply = csi.fetch(origin.serve("/", lambda asked: (asked.handler.wfile.write(answer), None)[1]))
    assert reply.status == 502 and "site.test gave no whole reply" in reply.text


@pytest.mark.parametrize(
    "line",
    [
        b"nonsense",
        b"GET ftp://site.test/ HTTP/1.1",
        b"GET http://site.test:99999/ HTTP/1.1",
        b"GET http://[bad/ HTTP/1.1",
        b"GET http:/// HTTP/1.1",
        b"GET http://a..test/ HTTP/1.1",
        b"CONNECT site.test HTTP/1.1",
    ],
)
def test_a_malformed_request(csi, line):
    with socket.create_connection(("127.0.0.1", csi.port)) as client:
        client.sendall(line + b"\r\nHost: x\r\n\r\n")
        assert client.recv(999).split()[1] in (b"400", b"502")


def cause_after_pairing(csi, invite):
    csi.call("link.pair", invite=invite.encode())
    wait_until(lambda: csi.call("link.status")["link"]["state"] == "down")
    return csi.call("link.status")["link"]["cause"]


def test_a_wrong_invite_and_a_server_of_another_version(world, ssi):
    csi, invite = world.csi(), Invite.decode(ssi.invite("wrong"))
    assert "Ask its operator for a new one" in cause_after_pairing(csi, replace(invite, secret=bytes(16)))
    assert "not have the key" in cause_after_pairing(csi, replace(invite, fingerprint=bytes(32)))

    def greet(listener):
        with suppress(OSError):
            while True:
                with tls.wrap_socket(listener.accept()[0], server_side=True) as connection:
                    connection.recv(999)
                    connection.sendall(FROM_THE_FUTURE)

    tls = tls_context(identity.key_file(ssi.data / "ssi"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=greet, args=(listener,), daemon=True).start()
        cause = cause_after_pairing(csi, replace(invite, port=listener.getsockname()[1]))
    assert "version 99" in cause and "Install the same release" in cause


@pytest.mark.parametrize(
    ("is_greeted", "sent", "logged"),
    [
        (False, FROM_THE_FUTURE, "version 99"),
        (False, Frame(Kind.DATA, 1, b"x").encode(), "not a greeting"),
        (True, Frame(Kind.MESSAGE, 1, b"\0\xc1").encode(), "malformed message"),
        (True, b"\x0b\xff\xff\xff\x7f", "over the limit"),
        (True, Frame(Kind.ACK, 0, varints.pack(500)).encode(), "500 frames were acknowledged"),
        (True, Frame(Kind.RESET, 0).encode(), "stream 0"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_frame_or_a_device_of_another_version_ends_that_connection_alone(
    csi, ssi, origin, is_greeted, sent, logged
):
    before, connections = len(ssi.log), csi.link.connections
    if is_greeted:
        secret = Invite.decode(ssi.invite(f"device{before}")).secret
        sent = encode_greeting(Hello(secret, [0, 1], b"", b"", 0)) + sent
    with tls_context().wrap_socket(socket.create_connection(("127.0.0.1", ssi.port), 20)) as connection:
        connection.sendall(sent)
        while connection.recv(999):
            pass
    wait_until(lambda: logged in ssi.log[before:])
    assert len(ssi.log[before:].splitlines()) == 1
    assert csi.fetch(origin.serve("/", b"fine")).body == b"fine" and csi.link.connections == connections
