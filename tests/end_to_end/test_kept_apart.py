"""What one device or browser connection has signed in to, or been sent, reaches no other."""

import base64
import http.client
import struct
from contextlib import closing
from email.utils import formatdate

import pytest

from tests.support.browser import chromium
from tests.support.origin import HTML
from tests.support.processes import World, wait_until

FRESH = {"Cache-Control": "public, max-age=600"}
NTLM_CHALLENGE = b"NTLMSSP\0" + struct.pack("<IHHII8s8xHHI4x", 2, 0, 0, 48, 0x888205, b"a nonce!", 4, 4, 48)


@pytest.fixture(scope="module")
def devices(tmp_path_factory, authority):
    with closing(World(tmp_path_factory.mktemp("devices"), authority)) as world:
        first, ssi = world.pair()
        yield first, world.csi(ssi)


def negotiated(headers):
    """A page of a site that takes a connection for the user who last signed in on it."""

    def answer(asked):
        if token := asked.headers["Authorization"]:
            asked.handler.user = token.partition(" ")[2]
        if user := getattr(asked.handler, "user", None):
            return 200, headers, f"{asked.method} as {user}"
        return 401, {"WWW-Authenticate": "Negotiate"}, "nobody"

    return answer


def browser_connection(csi):
    return closing(http.client.HTTPConnection("127.0.0.1", csi.port, timeout=20))


def ask(connection, url, method="GET", **headers):
    connection.request(method, url, b"a=1" if method == "POST" else None, headers)
    return connection.getresponse().read().decode()


def test_a_connection_that_signed_in_stays_with_the_browser_connection_that_did_so(devices, plain_origin):
    mine, other = devices
    url = plain_origin.serve("/", negotiated({"Cache-Control": "no-store"}))
    with browser_connection(mine) as ann, browser_connection(mine) as bob:
        assert ask(ann, url) == "nobody"
        assert ask(ann, url, Authorization="Negotiate ann") == "GET as ann"
        assert ask(bob, url, Authorization="Negotiate bob") == "GET as bob"
        assert [mine.fetch(url).text, other.fetch(url).text] == ["nobody"] * 2
        assert [ask(ann, url), ask(bob, url, "POST"), ask(ann, url, "POST")] == [
            "GET as ann",
            "POST as bob",
            "POST as ann",
        ]


def test_a_reply_on_a_signed_in_connection_is_personal_at_both_ends(devices, plain_origin):
    mine, other = devices
    first, later = (plain_origin.serve(path, negotiated(FRESH)) for path in ("/first", "/later"))
    with browser_connection(mine) as ann:
        ask(ann, first, Authorization="Negotiate ann")
        assert ask(ann, later) == "GET as ann"
    assert other.fetch(later).text == "nobody"
    mine.cut()
    try:
        assert mine.fetch(later, headers={"Sec-Fetch-Site": "cross-site", "Pragma": "no-cache"}).status == 504
    finally:
        mine.reconnect()


def test_chromium_signs_in_by_ntlm_for_a_page_its_embeds_and_its_form(devices, origin, tmp_path):
    def answer(asked):
        token = base64.b64decode((asked.headers["Authorization"] or "")[5:])
        connection, step = vars(asked.handler), token[8] if token else 0
        connection["is_in"] = connection.get("is_in") or (step == 3 and connection.get("step") == 1)
        connection["step"] = step
        if not connection["is_in"]:
            challenge = base64.b64encode(NTLM_CHALLENGE).decode() if step == 1 else ""
            return 401, {"WWW-Authenticate": f"NTLM {challenge}".strip()}, "Sign in"
        if asked.path.endswith(".js"):
            return 200, {"Content-Type": "text/javascript"}, "document.title += '+'"
        scripts = "".join(f"<script src=/{n}.js></script>" for n in range(8))
        form = f"{scripts}<form method=post><button name=go>Go</button></form>"
        return 200, HTML, "Saved" if asked.method == "POST" else form

    origin.fallback = answer
    with chromium(devices[0], tmp_path, http_credentials={"username": "ann", "password": "x"}) as browser:
        page = browser.pages[0]
        page.goto(origin.url())
        assert page.title() == "+" * 8
        with page.expect_navigation():
            page.click("button")
        assert page.inner_text("body") == "Saved"
    assert devices[1].fetch(origin.url()).status == 401


def test_no_connection_to_an_origin_serves_two_devices(devices, plain_origin):
    plain_origin.fallback = lambda asked: (200, HTML, f"<script src={asked.path}.js></script>")
    for name, device in zip("ab", devices, strict=True):
        device.navigate(plain_origin.url(f"/{name}-live"))
        device.call("queue.add", urls=[plain_origin.url(f"/{name}-errand")])
        device.call("package.add", name=name, urls=[plain_origin.url(f"/{name}-job")])
        paths = [f"/{name}-{way}.js" for way in ("live", "errand", "job")]
        wait_until(lambda paths=paths: all(map(plain_origin.requests, paths)))
    of_a, of_b = ({each.handler for each in plain_origin.asked if each.path[1] == name} for name in "ab")
    assert of_a and of_b and of_a.isdisjoint(of_b)


@pytest.mark.parametrize(
    ("first", "reply", "second", "is_shared"),
    [
        ({}, FRESH, {"Accept-Language": "fr", "Sec-Fetch-Dest": "script"}, True),
        ({}, {"Expires": formatdate(2**32, usegmt=True)}, {}, True),
        ({"Cookie": "id=a"}, FRESH, {}, False),
        ({"X-Tenant": "a"}, FRESH, {}, False),
        ({"Authorization": "Bearer a"}, {"Cache-Control": "s-maxage=600"}, {}, False),
        ({}, FRESH, {"Cookie": "id=b"}, False),
        ({}, FRESH, {"X-Tenant": "b"}, False),
        ({}, {**FRESH, "Set-Cookie": "id=new"}, {}, False),
        ({}, {"Cache-Control": "private, max-age=600"}, {}, False),
        ({}, {"Last-Modified": formatdate(0, usegmt=True)}, {}, False),
        ({}, {"Cache-Control": "max-age=0", "ETag": '"same"'}, {}, False),
    ],
)
def test_the_shared_cache_serves_only_lasting_replies_among_anonymous_requests(
    devices, plain_origin, first, reply, second, is_shared
):
    def answer(asked):
        is_same = "If-None-Match" in asked.headers or "If-Modified-Since" in asked.headers
        return (304, reply, "") if is_same else (200, reply, f"reply {len(plain_origin.asked)}")

    url = plain_origin.serve("/", answer)
    devices[0].fetch(url, headers=first)
    assert devices[1].fetch(url, headers=second).text == f"reply {1 if is_shared else 2}"
