"""A site or a program that artour cannot serve decrypted is one click from being passed through."""

import re
import socket
import ssl
from contextlib import closing, suppress

import pytest

from tests.support import certificates
from tests.support.browser import chromium
from tests.support.origin import HTML, Origin
from tests.support.processes import wait_until

CHALLENGE = 403, {**HTML, "Set-Cookie": "tries=1"}, "<script>location.reload()</script>"


@pytest.fixture(autouse=True)
def none_passed(csi):
    csi.call("settings.change", changes={"passthrough": []})


def test_a_challenge_that_never_ends_is_passed_through_in_one_click(csi, origin, tmp_path):
    def guarded(asked):
        return (200, HTML, "Welcome") if csi.call("settings.show")["passthrough"] else CHALLENGE

    with chromium(csi, tmp_path, ignore_https_errors=True) as browser:
        page = browser.pages[0]
        page.goto(url := origin.serve("/", guarded), wait_until="commit")
        page.get_by_text("has checked your browser 3 times").wait_for()
        with page.expect_navigation(url=url) as navigation:
            page.get_by_role("link", name="Pass this site through").click()
        assert page.inner_text("body") == "Welcome"
        assert navigation.value.security_details()["issuer"] == "tests"
    assert csi.call("settings.show")["passthrough"] == ["site.test"]
    assert "site.test" in (csi.data / "settings.toml").read_text()


def test_a_refusal_that_the_user_reloads_is_the_sites_own(csi, origin):
    url = origin.serve("/", lambda asked: CHALLENGE)
    by_user = {"Sec-Fetch-Site": "same-origin", "Sec-Fetch-User": "?1"}
    assert [csi.navigate(url, by_user).status for _ in range(4)] == [403] * 4
    url = origin.serve("/marked", "", {**HTML, "X-Mitigated": "challenge"}, 403)
    assert [csi.navigate(url, by_user).status for _ in range(4)] == [403, 403, 502, 403]


def test_a_site_that_artour_cannot_connect_to_gets_an_offer_that_its_scripts_cannot_take(csi, tmp_path):
    showing = certificates.Showing(tmp_path, certificates.for_host("site.test", None))
    with closing(Origin(showing)) as site:
        reply = csi.navigate(site.url())
    assert reply.status == 502 and "through to let your browser" in reply.text
    ticket = re.search(r'href="([^"]+)">Pass this site', reply.text)[1]
    assert csi.fetch(ticket).status == csi.navigate(ticket).status == 403
    assert csi.call("settings.show")["passthrough"] == []
    assert csi.navigate(ticket, {"Sec-Fetch-User": "?1"}).headers["Location"] == site.url()
    assert csi.call("settings.show")["passthrough"] == ["site.test"]


def test_a_program_that_pins_its_certificate_is_offered_on_the_overview(csi, page):
    def shake_hands(host, context):
        with socket.create_connection(("127.0.0.1", csi.port)) as sock, suppress(ssl.SSLError):
            sock.sendall(f"CONNECT {host}:443 HTTP/1.1\r\nHost: {host}\r\n\r\n".encode())
            sock.recv(999)
            context.wrap_socket(sock, server_hostname=host).close()

    shake_hands("refuses.test", ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    for host in "chance.test", *["hangs-up.test"] * 3:
        shake_hands(host, ssl.create_default_context(cadata=csi.ca_pem()))
    wait_until(lambda: csi.call("settings.distrusted") == ["hangs-up.test", "refuses.test"])
    page.goto("http://artour.web.express/")
    page.get_by_role("button", name="Pass it through refuses.test").click()
    page.get_by_text("It is passed through now.").wait_for()
    assert csi.call("settings.show")["passthrough"] == ["refuses.test"]
    assert csi.call("settings.distrusted") == ["hangs-up.test"]
