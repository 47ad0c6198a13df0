"""The redirects of a live navigation that the SSI may follow ahead of the browser."""

from artour_core.browsing.sites import foreign_initiator, site_of
from artour_core.jobs.embed_requests import EmbedRequests
from ssi.replies import Reply
from wire_protocol.http import Request, Response, location_of, origin_of

_OF_THE_FIRST_REQUEST = ("content-type", "content-length", "origin", "if-none-match", "if-modified-since")


def request_after(reply: Reply, cookies_are_known: bool) -> Request | None:
    """The request that the browser will make next, if it is certain. A URL may be good for one use only."""
    request = reply.request
    url = location_of(request.url, Response(reply.status, reply.headers))
    becomes_get = (
        request.method == "GET" or reply.status == 303 or (request.method == "POST" and reply.status < 307)
    )
    if not url or not becomes_get:
        return None
    headers = request.headers.without(*_OF_THE_FIRST_REQUEST)
    if origin_of(url) == origin_of(request.url):
        # From another site, SameSite would decide which cookies go, and requests do not show it.
        is_plain = request.method == "GET" and "set-cookie" not in reply.headers
        if not cookies_are_known or not (is_plain or not foreign_initiator(request)):
            return None
        cookies = EmbedRequests(request, reply.headers).cookies_for(url)
        return Request("GET", url, headers.with_value("cookie", cookies))
    # A site that has moved for good, as to https or www, is not handing out anything for one use.
    is_a_move = reply.status in (301, 308) and site_of(url) == site_of(request.url) and "?" not in url
    if is_a_move and not headers.has_credentials and "set-cookie" not in reply.headers:
        return Request("GET", url, headers)
    return None
