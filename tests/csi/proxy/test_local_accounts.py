import os
import socket
import subprocess
from contextlib import contextmanager

import pytest

from csi.proxy import local_accounts
from csi.proxy.local_accounts import Endpoint, LocalAccounts

NOBODY = 65534
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="Only root can act as another account.")


def curl_as_nobody(*words):
    command = ["curl", "-q", "-sm20", *words]
    options = {
        "user": NOBODY,
        "group": NOBODY,
        "extra_groups": [],
        "cwd": "/",
        "env": {"PATH": "/usr/bin:/bin"},
    }
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)


def status_for_nobody(*words):
    return curl_as_nobody("-o", "/dev/null", "-w", "%{http_connect} %{http_code}", *words).communicate()[0]


@pytest.fixture(params=["kernel", "psutil"])
def listen(request, monkeypatch):
    """Each test runs with the other way of finding out taken away."""
    if request.param == "psutil":
        monkeypatch.setattr(local_accounts, "_uid_of", lambda *_: None)
    else:
        monkeypatch.delattr(LocalAccounts, "_search")

    @contextmanager
    def listening(host):
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = socket.create_server((host, 0), family=family, dualstack_ipv6="ffff" in host)
        except (OSError, ValueError):
            pytest.skip("This machine has no IPv6.")
        with listener:
            listener.settimeout(20)
            yield listener, LocalAccounts(listener)

    return listening


def ends_of(accepted):
    return Endpoint.of(accepted.getpeername()), Endpoint.of(accepted.getsockname())


@pytest.mark.parametrize(
    ("host", "dialled"),
    [("127.0.0.1",) * 2, ("::1",) * 2, ("::ffff:127.0.0.1", "127.0.0.1"), ("127.0.0.1", "::ffff:127.0.0.1")],
)
async def test_our_own_connection_is_the_owners_until_it_is_closed(listen, host, dialled):
    with listen(host) as (listener, accounts):
        client = socket.create_connection((dialled, listener.getsockname()[1]))
        with client, listener.accept()[0] as accepted:
            assert await accounts.is_owner(*ends_of(accepted))
            client.close()
            assert not await accounts.is_owner(*ends_of(accepted))


async def test_a_listener_of_ours_does_not_vouch_for_a_connection_from_its_port(listen):
    with listen("127.0.0.1") as (listener, accounts):
        own = Endpoint.of(listener.getsockname())
        assert not await accounts.is_owner(own, own._replace(port=9))


@as_root
async def test_another_accounts_connection_is_not_the_owners(listen):
    with listen("127.0.0.1") as (listener, accounts):
        curl = curl_as_nobody(f"http://127.0.0.1:{listener.getsockname()[1]}/")
        with curl, listener.accept()[0] as accepted:
            assert not await accounts.is_owner(*ends_of(accepted))


@as_root
def test_another_account_is_refused_at_the_proxy_and_at_its_own_address(csi):
    proxy = f"http://127.0.0.1:{csi.port}"
    assert csi.navigate("http://artour.web.express/").status == 200
    assert status_for_nobody("-x", proxy, "http://artour.web.express/") == "000 407"
    assert status_for_nobody("-x", proxy, "-U", "me:", "https://artour.web.express/") == "407 000"
    assert status_for_nobody(f"{proxy}/") == status_for_nobody(f"{proxy}/ca.pem") == "000 403"


@as_root
def test_another_account_that_gives_the_password_is_let_in(world):
    proxy = f"http://127.0.0.1:{world.csi(password='tide: täble').port}"
    assert status_for_nobody("-x", proxy, "-U", "me:tide: täble", "http://artour.web.express/") == "000 200"
    assert status_for_nobody(f"{proxy}/ca.pem") == "000 200"
