"""Recognises what browsers fetch for themselves: updates, telemetry, experiments and new-tab content.

Safe Browsing, checks of single certificates, sync and push messages are left alone: they serve the user.
"""

from csi.settings import is_listed
from wire_protocol.http import Request, host_of, split_url

_CHROME = (
    "update.googleapis.com",
    "clientservices.googleapis.com",
    "optimizationguide-pa.googleapis.com",
    "content-autofill.googleapis.com",
    "chromereporting-pa.googleapis.com",
    "gvt1.com",
    "gvt2.com",
    "gvt3.com",
)
_EDGE = (
    "msedge.api.cdp.microsoft.com",
    "delivery.mp.microsoft.com",
    "config.edge.skype.com",
    "events.data.microsoft.com",
    "edgeassetservice.azureedge.net",
)
_FIREFOX = (
    "aus5.mozilla.org",
    "telemetry.mozilla.org",
    "normandy.cdn.mozilla.net",
    # Remote Settings. Its revocation lists matter little here, since the SSI verifies the sites' certificates.
    "firefox.settings.services.mozilla.com",
    "firefox-settings-attachments.cdn.mozilla.net",
    "content-signature-2.cdn.mozilla.net",
    "versioncheck-bg.addons.mozilla.org",
    "ciscobinary.openh264.org",
    "contile.services.mozilla.com",
    "merino.services.mozilla.com",
    "ads.mozilla.org",
    "spocs.getpocket.com",
    "getpocket.cdn.mozilla.net",
)
_SAFARI = (
    "swscan.apple.com",
    "swcdn.apple.com",
    "swdist.apple.com",
    "mesu.apple.com",
    "gdmf.apple.com",
    "xp.apple.com",
    "metrics.apple.com",
    "metrics.icloud.com",
    "updates.cdn-apple.com",
    "smoot.apple.com",
)
_HOSTS = (*_CHROME, *_EDGE, *_FIREFOX, *_SAFARI)
# These hosts also serve what people ask for.
_PATHS = {
    "clients2.google.com": ("/service/update2", "/cr/report", "/domainreliability/"),
    "clients4.google.com": ("/uma/", "/ukm"),
    "dl.google.com": ("/release2/", "/edgedl/release2/", "/edgedl/diffgen-puffin/", "/chromewebstore/"),
    "www.google.com": ("/dl/release2/", "/async/newtab_", "/async/ddljson"),
    "edge.microsoft.com": ("/componentupdater/", "/serviceexperimentation/", "/abusiveadblocking/"),
    "download.mozilla.org": ("/?product=firefox-",),
}


def is_browser_host(host: str) -> bool:
    return is_listed(host, _HOSTS)


def is_browser_traffic(request: Request) -> bool:
    """Never what a page or the user asked for, so no site is broken by it."""
    headers, host = request.headers, host_of(request.url)
    is_known = is_browser_host(host) or split_url(request.url)[2].startswith(_PATHS.get(host, ()))
    is_from_page = headers.get("referer").startswith("http") or headers.get("origin").startswith("http")
    is_for_user = headers.get("accept").startswith("text/html") or headers.get("sec-fetch-mode") == "navigate"
    return is_known and not (is_from_page or is_for_user or headers.get("sec-fetch-site") not in ("", "none"))
