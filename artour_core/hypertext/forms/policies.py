"""A page's content security policy, changed no more than its editor needs."""

import re

from artour_core.hypertext.content_security import directives_in

_KEYED = re.compile(r"'(nonce|sha\d+)-|'strict-dynamic'", re.IGNORECASE)
# The editor's own policy is stricter on each of these.
_REPLACED = ("form-action", "connect-src", "report-uri", "report-to")


def admit_editor(policies: str, nonce: str, address: str) -> str:
    """Lets in inline pictures, and a script and a style with this nonce. The script and form may reach `address`."""
    return ", ".join(_admit(policy, nonce, address) for policy in policies.split(","))


def _admit(policy: str, nonce: str, address: str) -> str:
    directives = {name: sources for name, sources in directives_in(policy).items() if name not in _REPLACED}
    for kind in ("script-src", "style-src"):
        ruling = next((each for each in (f"{kind}-elem", kind, "default-src") if each in directives), None)
        text = " ".join(directives[ruling]) if ruling else "'unsafe-inline'"
        # A nonce would switch 'unsafe-inline' off, and the page's own scripts with it.
        if "'unsafe-inline'" not in text.lower() or _KEYED.search(text):
            allowed = [source for source in text.split() if source.lower() != "'none'"]
            directives[f"{kind}-elem"] = [*allowed, f"'nonce-{nonce}'"]
    if (images := directives.get("img-src", directives.get("default-src"))) is not None:
        directives["img-src"] = [
            *(each for each in images if each.lower() not in ("'none'", "data:")),
            "data:",
        ]
    directives["connect-src"] = [address]
    return "; ".join(" ".join([name, *sources]) for name, sources in directives.items())
