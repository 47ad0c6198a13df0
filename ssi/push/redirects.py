"""The redirects of a live navigation that the SSI may follow ahead of the browser."""

from artour_core.browsing.redirects import redirected
from artour_core.browsing.sites import foreign_initiator, site_of
from artour_core.jobs.embed_requests import EmbedRequests
from ssi.replies import Reply
from wire_protocol.http import Request, origin_of


def request_after(reply: Reply, cookies_are_known: bool) -> Request | None:
    """The request that the browser will make next, if it is certain. A URL may be good for one use only."""
    request = reply.request
    following = redirected(request, reply.status, reply.headers)
    if not following or following.method != "GET":
        return None
    url = following.url
    headers = following.headers.without("if-none-match", "if-modified-since")
    if origin_of(url) == origin_of(request.url):
        # From another site, SameSite would decide which cookies go, and requests do not show it.
        is_plain = request.method == "GET" and "set-cookie" not in reply.headers
        if not cookies_are_known or not (is_plain or not foreign_initiator(request)):
            return None
        cookies = EmbedRequests(request, reply.headers).cookies_for(url)
        return Request("GET", url, headers.with_value("cookie", cookies))
    # A site that has moved for good, as to https or www, is not handing out anything for one use.
    is_a_move = reply.status in (301, 308) and site_of(url) == site_of(request.url) and "?" not in url
    if is_a_move and not request.headers.has_credentials and "set-cookie" not in reply.headers:
        return Request("GET", url, headers)
    return None
