import pytest

from artour_core.browsing.redirects import redirected
from wire_protocol.http import Headers, Request

SENT = {
    "Authorization": "Basic x",
    "Cookie": "a=1",
    "X-Api-Key": "k",
    "Referer": "https://a.test/private?q",
    "Origin": "https://a.test",
    "Sec-Fetch-Site": "same-origin",
    "Content-Type": "text/plain",
}


def after(method, status, location):
    request = Request(method, "https://a.test/", Headers(SENT.items()))
    return redirected(request, status, Headers([("Location", location)]))


@pytest.mark.parametrize(
    ("method", "status", "then"),
    [
        ("POST", 302, "GET"),
        ("POST", 307, "POST"),
        ("PUT", 302, "PUT"),
        ("PUT", 303, "GET"),
        ("HEAD", 303, "HEAD"),
    ],
)
def test_the_bodys_headers_go_when_the_method_becomes_get(method, status, then):
    request = after(method, status, "/next")
    assert (request.method, "content-type" in request.headers) == (then, then != "GET")
    assert request.headers.get("authorization") == "Basic x"


def test_another_origin_gets_no_credential_and_no_path():
    assert dict(after("POST", 307, "https://b.test/").headers.fields) == {
        "Referer": "https://a.test/",
        "Origin": "null",
        "Sec-Fetch-Site": "cross-site",
        "Content-Type": "text/plain",
    }
    assert "referer" not in after("GET", 302, "http://a.test/").headers


def test_only_a_redirect_to_a_web_address_is_followed():
    assert after("GET", 200, "/next") is None
    assert after("GET", 302, "file:///notes.txt") is None
