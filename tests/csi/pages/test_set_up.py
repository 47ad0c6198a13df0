import plistlib
import re
import socket
import ssl
from contextlib import closing
from http.client import HTTPConnection
from types import SimpleNamespace

import psutil
import pytest

from csi.pages.reaching import addresses_for_phones


def get(csi, path, host="shipbox.local:8080", agent=""):
    with closing(HTTPConnection("127.0.0.1", csi.port, timeout=30)) as connection:
        connection.request("GET", path, headers={"Host": host, "User-Agent": agent})
        reply = connection.getresponse()
        return SimpleNamespace(status=reply.status, kind=reply.headers["Content-Type"], body=reply.read())


@pytest.mark.parametrize(
    "host", ["ShipBox.local:8080", "shipbox:8080", "box.home.arpa:3128", "192.168.1.5:8080", "[fd00::5]:8080"]
)
def test_the_box_answers_to_its_local_names_and_gives_them_as_the_proxy(csi, host):
    assert f"http://{host.lower()}/proxy.pac" in get(csi, "/", host).body.decode()
    assert f'"PROXY {host.lower()}"' in get(csi, "/proxy.pac", host).body.decode()
    assert get(csi, "/HTEP/", host).status == 404


@pytest.mark.parametrize(
    "host", ["shipbox.local.rebound.test", "rebound.notlocal", 'a"b.local', "[", "box:port"]
)
def test_a_name_that_a_site_could_have_gets_nothing(csi, host):
    assert get(csi, "/", host).status == get(csi, "/ca.crt", host).status == 421


@pytest.mark.parametrize(
    ("agent", "expected"),
    [("Linux; Android 14", "android"), ("iPhone; CPU", "ios"), ("X11; Linux", "computer")],
)
def test_the_page_opens_at_the_steps_for_the_device(csi, agent, expected):
    page = get(csi, "/", agent=agent).body.decode()
    assert re.findall(r'id="(\w+)" open', page) == [expected]
    assert 'alt="A QR code for http://shipbox.local:8080/"' in page


def test_each_phone_gets_the_authority_in_its_own_form(csi):
    der, profile = ssl.PEM_cert_to_DER_cert(csi.ca_pem()), get(csi, "/ca.mobileconfig")
    assert get(csi, "/ca.crt").body == der and profile.kind == "application/x-apple-aspen-config"
    [payload] = plistlib.loads(profile.body)["PayloadContent"]
    assert (payload["PayloadType"], payload["PayloadContent"]) == ("com.apple.security.root", der)


def test_a_proxy_on_loopback_says_how_to_let_phones_in(csi):
    page = csi.navigate("http://artour.web.express/set-up").text
    assert f"<code>0.0.0.0:{csi.port}</code>" in page and "<img" not in page


def test_on_the_box_itself_phones_are_given_its_addresses_on_the_network(monkeypatch):
    cards = {"lo": "127.0.0.1", "wifi": "192.168.1.5", "unplugged": "10.0.0.5"}
    found = {name: [SimpleNamespace(family=socket.AF_INET, address=each)] for name, each in cards.items()}
    monkeypatch.setattr(psutil, "net_if_addrs", lambda: found)
    monkeypatch.setattr(
        psutil, "net_if_stats", lambda: {name: SimpleNamespace(isup=name != "unplugged") for name in cards}
    )
    assert addresses_for_phones("localhost:8080", "0.0.0.0:8080") == [("192.168.1.5", 8080)]
