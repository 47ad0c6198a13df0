"""The first page, and what a browser needs before it uses the proxy."""

import re

import segno
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509 import Certificate
from starlette.responses import HTMLResponse, Response

from csi.pages.frame import Visit, route
from csi.pages.reaching import addresses_for_phones
from csi.proxy.authority import apple_profile, certificate_of, certificate_pem, name_of
from csi.rendering import render
from csi.saved.listing import count_pages
from csi.settings import OWN_HOST
from wire_protocol.invites import format_address, parse_address

_ROWS_SHOWN = 5


async def overview(visit: Visit) -> Response:
    # A page that is left open redraws itself, and that must not keep a link dialling.
    if visit.request.headers.get("accept", "").startswith("text/html"):
        await visit.call("link.check")
    troubled, held, unread = [
        await visit.call("queue.find", show=show, order="news") for show in ("attention", "held", "unread")
    ]
    listed = {*troubled, *held}
    lists = {"attention": troubled, "held": held, "unread": [each for each in unread if each not in listed]}
    return await visit.page(
        "overview.html",
        summary=await visit.call("queue.summary"),
        rows={show: await visit.call("queue.describe", ids=ids[:_ROWS_SHOWN]) for show, ids in lists.items()},
        totals={show: len(ids) for show, ids in lists.items()},
        saved_count=await count_pages(visit.csi.db, site="", search="", pinned=False),
        costs=await visit.call("meter.report", days=1),
        sync=await visit.call("sync.progress"),
        distrusted=await visit.call("settings.distrusted"),
        offers=await visit.call("cache.offers"),
    )


async def set_up(visit: Visit) -> Response:
    """Needs no password, so it tells nothing of the user's."""
    address, certificate = _proxy_address(visit), _certificate(visit)
    phones = [_for_phone(*each) for each in addresses_for_phones(address, visit.csi.settings.listen)]
    page = render(
        "set_up.html",
        address=address,
        port=parse_address(address)[1],
        phones=phones,
        device=_device_of(visit.request.headers.get("user-agent", "")),
        authority=name_of(certificate),
        fingerprint=certificate.fingerprint(SHA256()).hex(" ").upper(),
    )
    return HTMLResponse(page)


async def authority(visit: Visit) -> Response:
    return Response(certificate_pem(visit.csi.box.folder), media_type="application/x-x509-ca-cert")


async def android_authority(visit: Visit) -> Response:
    fields = {"Content-Disposition": 'attachment; filename="artour-ca.crt"'}
    return Response(_certificate(visit).public_bytes(Encoding.DER), 200, fields, "application/x-x509-ca-cert")


async def apple_authority(visit: Visit) -> Response:
    return Response(apple_profile(_certificate(visit)), media_type="application/x-apple-aspen-config")


async def pac(visit: Visit) -> Response:
    script = f'function FindProxyForURL(url, host) {{ return "PROXY {_proxy_address(visit)}"; }}\n'
    return Response(script, media_type="application/x-ns-proxy-autoconfig")


def _certificate(visit: Visit) -> Certificate:
    return certificate_of(visit.csi.box.folder)


def _proxy_address(visit: Visit) -> str:
    """Another device knows the proxy by the address at which it asked."""
    url = visit.request.url
    if url.hostname == OWN_HOST:
        return visit.csi.box.address
    return format_address(url.hostname or "", url.port or 80)


def _for_phone(host: str, port: int) -> dict[str, object]:
    url = f"http://{format_address(host, port)}/"
    return {
        "host": host,
        "port": port,
        "url": url,
        "qr": segno.make_qr(url).svg_data_uri(scale=6, light="#fff"),
    }


def _device_of(user_agent: str) -> str:
    if "Android" in user_agent:
        return "android"
    return "ios" if re.search("iPhone|iPad", user_agent) else "computer"


_FILES = [
    route("/ca.pem", authority),
    route("/ca.crt", android_authority),
    route("/ca.mobileconfig", apple_authority),
    route("/proxy.pac", pac),
]
SET_UP_ROUTES = [route("/", set_up), *_FILES]
ROUTES = [route("/", overview), route("/set-up", set_up), *_FILES]
