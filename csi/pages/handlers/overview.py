"""The first page, and what a browser needs before it uses the proxy."""

from starlette.responses import HTMLResponse, Response

from csi.pages.frame import Visit, route
from csi.proxy.authority import certificate_pem
from csi.rendering import render

_UNREAD_SHOWN = 5


async def overview(visit: Visit) -> Response:
    unread = await visit.call("queue.find", show="unread", order="news")
    entries = await visit.call("queue.describe", ids=unread[:_UNREAD_SHOWN])
    summary = await visit.call("queue.summary")
    return await visit.page("overview.html", address=visit.csi.address, summary=summary, entries=entries)


async def set_up(visit: Visit) -> Response:
    """Needs no password, so it tells nothing of the user's."""
    return HTMLResponse(render("set_up.html", address=visit.request.url.netloc))


async def authority(visit: Visit) -> Response:
    return Response(certificate_pem(visit.csi.folder), media_type="application/x-x509-ca-cert")


async def pac(visit: Visit) -> Response:
    # Another device knows the proxy by the address at which it asked.
    address = visit.request.url.netloc if visit.request.url.port else visit.csi.address
    script = f'function FindProxyForURL(url, host) {{ return "PROXY {address}"; }}\n'
    return Response(script, media_type="application/x-ns-proxy-autoconfig")


_FILES = [route("/ca.pem", authority), route("/proxy.pac", pac)]
SET_UP_ROUTES = [route("/", set_up), *_FILES]
ROUTES = [route("/", overview), *_FILES]
