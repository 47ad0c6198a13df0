"""A profile for Chromium, Chrome or Edge."""

import base64
import json
import os
import ssl
import sys
from pathlib import Path
from typing import Any

from artour_core.storage.key_files import write_private
from csi.errors import UserError

_CHATTY_FEATURES = (
    "AutofillServerCommunication",
    "MediaRouter",
    "NetworkTimeServiceQuerying",
    "OptimizationHints",
    "Translate",
)
_QUIET_FLAGS = (
    "--no-first-run",
    "--no-default-browser-check",
    "--no-pings",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-sync",
    f"--disable-features={','.join(_CHATTY_FEATURES)}",
)
_NEVER_PRELOAD = 2
_QUIET_PREFERENCES = {
    "net": {"network_prediction_options": _NEVER_PRELOAD},
    "search": {"suggest_enabled": False},
    "signin": {"allowed_on_next_startup": False},
}


def prepare(profile: Path, proxy: str, authority_pem: str) -> list[str]:
    """Returns the arguments that make the browser use the CSI."""
    file = profile / "Default" / "Preferences"
    file.parent.mkdir(exist_ok=True)
    try:
        preferences: dict[str, Any] = json.loads(
            file.read_bytes() if file.exists() else json.dumps(_QUIET_PREFERENCES)
        )
    except ValueError:
        raise UserError(f"{file} is damaged. Delete it, and run this again.") from None
    # The preference behind the CACertificates policy, which holds for this profile alone. The flag
    # --ignore-certificate-errors-spki-list would accept any chain that merely contains our certificate.
    trusted = [base64.b64encode(ssl.PEM_cert_to_DER_cert(authority_pem)).decode()]
    if preferences.setdefault("certificates", {}).get("ca_certificates") != trusted:
        preferences["certificates"]["ca_certificates"] = trusted
        write_private(file, json.dumps(preferences).encode())
    # It refuses to start as root with its sandbox.
    sandbox = ["--no-sandbox"] if sys.platform == "linux" and os.geteuid() == 0 else []
    return [f"--user-data-dir={profile}", f"--proxy-server=http://{proxy}", *_QUIET_FLAGS, *sandbox]
