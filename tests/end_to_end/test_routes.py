"""Which way a request goes, and where it may not go. Every address here is the test's own, on loopback."""

import base64
import random
import socket
import socketserver
import ssl
import threading
from contextlib import closing, suppress
from http.client import HTTPSConnection

import pytest

from tests.support.processes import wait_until


def basic(credentials):
    return f"Basic {base64.b64encode(credentials.encode()).decode()}"


def fetch_undecrypted(csi, origin, authority):
    """Trusts the origin's authority alone, so it fails if the CSI shows a certificate of its own."""
    tls = ssl.create_default_context(cafile=authority.file)
    with closing(HTTPSConnection("127.0.0.1", csi.port, context=tls)) as connection:
        connection.set_tunnel("www.bank.test", origin.port)
        connection.request("GET", "/")
        return connection.getresponse().read()


def test_a_passthrough_host_crosses_the_link_undecrypted(world, origin, authority):
    csi, _ = world.pair(passthrough=["Bank.test"])
    origin.serve("/", b"balance" * 1000)
    assert fetch_undecrypted(csi, origin, authority) == b"balance" * 1000
    assert csi.link.down_bytes > 7000
    csi.cut()
    with pytest.raises(OSError, match="504"):
        fetch_undecrypted(csi, origin, authority)


def test_what_a_tunnels_client_sent_before_closing_all_arrives(csi):
    sent = b"\0" + random.Random(0).randbytes(400_000)
    csi.link.bytes_per_s = 400_000
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(40)
        with socket.create_connection(("127.0.0.1", csi.port)) as client:
            where = f"site.test:{listener.getsockname()[1]}"
            client.sendall(f"CONNECT {where} HTTP/1.1\r\nHost: {where}\r\n\r\n".encode())
            assert b" 200 " in client.recv(1000)
            client.sendall(sent[:1])
            far = listener.accept()[0]
            assert far.recv(1) == sent[:1]
            csi.link.stall()
            for at in range(1, len(sent), 20_000):
                client.sendall(sent[at : at + 20_000])
                csi.call("link.status")
        csi.call("link.status")
        csi.link.restore()
        with far, far.makefile("rb") as rest:
            assert rest.read() == sent[1:]


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
def test_a_direct_host_needs_no_link_and_is_cached(csi, plain_origin, host):
    plain_origin.serve("/", b"near", {"Cache-Control": "max-age=600"})
    csi.cut()
    first, second = (csi.fetch(plain_origin.url("/", host)) for _ in range(2))
    assert (first.body, first.is_hit, second.body, second.is_hit) == (b"near", False, b"near", True)


def test_the_ssi_reaches_no_private_address_unless_it_is_allowed(world, origin, plain_origin, authority):
    csi = world.csi(world.ssi(flags=()), direct=[], passthrough=["bank.test"])
    hosts = "site.test", "127.0.0.1", "[::ffff:127.0.0.1]"
    for url in origin.url(), *(plain_origin.url("/", host) for host in hosts):
        for reply in csi.fetch(url), csi.fetch(url, "POST", body=b"x"):
            assert reply.status == 403 and "--allow-net" in reply.text
    with pytest.raises(OSError, match="403"):
        fetch_undecrypted(csi, origin, authority)
    assert not origin.asked and not plain_origin.asked


def test_a_proxy_with_a_password_serves_only_those_who_give_it(world, plain_origin):
    csi, url = world.csi(password="tide table"), plain_origin.serve("/", b"in")
    for given in {}, {"Proxy-Authorization": basic("me:wrong")}, {"Proxy-Authorization": "Basic \xe9"}:
        assert csi.fetch(url, headers=given).status == 407
    with pytest.raises(OSError, match="407"):
        csi.fetch("https://site.test/")
    assert csi.fetch(url, headers={"Proxy-Authorization": basic("me:tide table")}).body == b"in"
    assert [asked.headers["Proxy-Authorization"] for asked in plain_origin.asked] == [None]


class UpstreamProxy(socketserver.BaseRequestHandler):
    """Leads to the named port on loopback, whatever the host."""

    def handle(self):
        head = self.request.recv(65536)
        method, target = head.decode().split()[:2]
        self.server.asked.append((method, target))
        if basic(self.server.credentials).encode() not in head:
            return self.request.sendall(b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
        port = int(target.rpartition(":")[2].partition("/")[0])
        with socket.create_connection(("127.0.0.1", port)) as far:
            if method == "CONNECT":
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                far.sendall(
                    head.replace(target.encode(), b"/", 1).replace(b"\r\n", b"\r\nConnection: close\r\n", 1)
                )
            threading.Thread(target=self.pump, args=(self.request, far), daemon=True).start()
            self.pump(far, self.request)

    def pump(self, source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)


def test_origins_are_reached_through_an_upstream_proxy(world, origin, plain_origin, authority):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), UpstreamProxy) as proxy:
        proxy.asked, proxy.credentials, proxy.daemon_threads = [], "me:p@ss", True
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        ssi = world.ssi(upstream_proxy=f"http://me:p%40ss@127.0.0.1:{proxy.server_address[1]}")
        csi = world.csi(ssi, passthrough=["bank.test"])
        for site in origin, plain_origin:
            site.serve("/", b"far")
            # Only the proxy knows this name.
            assert csi.fetch(site.url("/", "unknown.test")).body == b"far"
        assert fetch_undecrypted(csi, origin, authority) == b"far"
        assert [method for method, _ in proxy.asked] == ["CONNECT", "GET", "CONNECT"]
        proxy.credentials = "changed"
        for site in origin, plain_origin:
            reply = csi.fetch(site.url("/", "other.test"))
            assert reply.status == 502 and "upstream proxy" in reply.text and "407" in reply.text
        proxy.shutdown()


def test_the_line_that_invite_prints_pairs_a_laptop(world, ssi):
    line = ssi.run("invite", "newcomer", "--address", f"127.0.0.1:{ssi.port}").stdout.split()
    laptop = world.csi()
    assert line[0] == "artour" and f"127.0.0.1:{ssi.port}" in laptop.run(*line[1:]).stdout
    laptop.wait_for_link("up")


def test_revoking_a_device_cuts_it_off_at_once_and_no_other(csi, ssi, world, origin):
    lost, url = world.csi(ssi), origin.serve("/", b"page")
    ssi.run("devices", "revoke", lost.data.name)
    wait_until(lambda: "has revoked this device" in lost.run("status").stdout)
    assert "pair again" in lost.fetch(url).text and not origin.asked
    assert csi.fetch(url).body == b"page"
    assert ssi.run("devices").stdout.count("revoked") == 1
