"""Redirects: how many are followed, the request that follows one (the Fetch Standard), and where stored ones lead."""

from collections.abc import Callable
from typing import Protocol

from artour_core.browsing.sites import site_of
from artour_core.hypertext.referrers import DEFAULT_POLICY, policy_among, referrer_for
from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError, Headers, Request, Response, location_of, normal_url, origin_of

MAX_REDIRECTS = 20
"""As many as a browser follows."""
ENDLESS = "Its redirects never end."
PERMANENT = (301, 308)
ABOUT_THE_BODY = (
    "content-type",
    "content-length",
    "content-encoding",
    "content-language",
    "content-location",
    "expect",
)
CONDITIONS = ("if-match", "if-none-match", "if-modified-since", "if-unmodified-since", "range")


class Head(Protocol):
    """A response that knows its address, such as a stored one."""

    @property
    def url(self) -> str: ...
    @property
    def status(self) -> int: ...
    @property
    def headers(self) -> Headers: ...


def too_many_redirects() -> FetchError:
    return FetchError(
        FailureKind.PROXY_LOOP_DETECTED, f"The site redirected more than {MAX_REDIRECTS} times."
    )


def target_of(head: Head) -> str:
    """Where it redirects to, spelled as addresses are stored. Empty if it does not."""
    target = location_of(head.url, Response(head.status, head.headers))
    return normal_url(target) if target else ""


def chain_from(url: str, find: Callable[[str], Head | None]) -> list[str]:
    """This address, and each that the redirects which `find` knows lead on to. None comes twice."""
    chain = [url]
    while len(chain) <= MAX_REDIRECTS and (head := find(chain[-1])):
        if not (target := target_of(head)) or target in chain:
            break
        chain.append(target)
    return chain


def redirected(request: Request, status: int, headers: Headers) -> Request | None:
    """Returns the next request, or None if this response to `request` does not redirect to a Web address.

    The caller adds the cookies for the new URL, and the body again if the method still has one.
    """
    if not (url := location_of(request.url, Response(status, headers))):
        return None
    carried = headers_toward(url, request)
    if "referer" in request.headers and (policy := policy_among(headers.tokens("referrer-policy"))):
        carried = carried.with_value("Referer", referrer_for(url, request.headers.get("referer"), policy))
    sign_in = request.connection_sign_in if origin_of(url) == origin_of(request.url) else ""
    if (
        request.method == "GET"
        or (status == 303 and request.method != "HEAD")
        or (request.method == "POST" and status < 307)
    ):
        return Request("GET", url, carried.without("origin", *ABOUT_THE_BODY), connection_sign_in=sign_in)
    return Request(request.method, url, carried, connection_sign_in=sign_in)


def headers_toward(url: str, request: Request) -> Headers:
    """Returns the request's headers without whatever `url` must not learn, if it is of another origin."""
    if origin_of(url) == origin_of(request.url):
        return request.headers
    # Scripts put their credentials in headers with names of their own, which a browser would not send on unasked.
    custom = [name.lower() for name, _ in request.headers if name.lower().startswith("x-")]
    headers = request.headers.without("authorization", "cookie", *custom)
    if referrer := headers.get("referer"):
        headers = headers.with_value("Referer", referrer_for(url, referrer, DEFAULT_POLICY))
    if "origin" in headers:
        headers = headers.with_value("Origin", "null")
    # The field tells of the whole chain, and stays "none" for an address that the user typed.
    if headers.get("sec-fetch-site") in ("same-origin", "same-site"):
        is_same_site = site_of(url) == site_of(request.url)
        headers = headers.with_value("Sec-Fetch-Site", "same-site" if is_same_site else "cross-site")
    return headers
