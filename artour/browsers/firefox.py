"""A profile for Firefox."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from csi.errors import UserError
from wire_protocol.invites import parse_address

_MANUAL_PROXY = 1
_SWITCHED_OFF = (
    "app.normandy.enabled",
    "browser.aboutwelcome.enabled",
    "browser.newtabpage.enabled",
    "browser.preonboarding.enabled",
    "browser.region.update.enabled",
    "browser.safebrowsing.downloads.enabled",
    "browser.safebrowsing.malware.enabled",
    "browser.safebrowsing.phishing.enabled",
    "browser.search.suggest.enabled",
    "browser.shell.checkDefaultBrowser",
    "browser.topsites.contile.enabled",
    "datareporting.healthreport.uploadEnabled",
    "datareporting.policy.dataSubmissionEnabled",
    "dom.push.connection.enabled",
    "extensions.getAddons.cache.enabled",
    "extensions.systemAddon.update.enabled",
    "media.gmp-manager.updateEnabled",
    "network.captive-portal-service.enabled",
    "network.connectivity-service.enabled",
    # Saved pages must open when the laptop has no network at all.
    "network.manage-offline-status",
    "network.prefetch-next",
    "network.proxy.failover_direct",
    "security.remote_settings.crlite_filters.enabled",
    "security.remote_settings.intermediates.enabled",
)


def prepare(profile: Path, proxy: str) -> list[str]:
    """Sets up a profile that uses the CSI, and returns the browser's arguments."""
    host, port = parse_address(proxy)
    preferences = {
        **dict.fromkeys(_SWITCHED_OFF, False),
        "browser.startup.homepage_override.mstone": "ignore",
        "network.proxy.type": _MANUAL_PROXY,
        "network.proxy.http": host,
        "network.proxy.http_port": port,
        "network.proxy.ssl": host,
        "network.proxy.ssl_port": port,
    }
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items())
    (profile / "user.js").write_text("".join(lines), "utf-8")
    return ["--profile", str(profile)]


def trust(profile: Path, authority_pem: str) -> bool:
    """Adds the authority to this profile's own store. False if NSS's certutil is not there to do it."""
    # Windows has another program of that name, which would change the system's store.
    certutil = None if sys.platform == "win32" else shutil.which("certutil")
    if not certutil:
        return False
    command = [certutil, "-d", f"sql:{profile}", "-A", "-n", "artour", "-t", "C,,"]
    done = subprocess.run(command, input=authority_pem, capture_output=True, text=True)
    if done.returncode:
        raise UserError(f"{done.stderr.strip()} Close Firefox and try again, or delete {profile}.")
    return True
