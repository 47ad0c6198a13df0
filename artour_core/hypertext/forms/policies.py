"""A page's content security policy, changed no more than its editor needs."""

import re

from artour_core.hypertext.content_security import directives_in

_KEYED = re.compile(r"'(nonce|sha\d+)-|'strict-dynamic'", re.IGNORECASE)
# The editor's own policy is stricter on each of these.
_REPLACED = ("form-action", "connect-src", "report-uri", "report-to")


def admit_editor(policies: str, nonce: str, address: str) -> str:
    """Lets in a script and a style with this nonce, and lets them and the form reach `address`."""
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
    directives["connect-src"] = [address]
    return "; ".join(" ".join([name, *sources]) for name, sources in directives.items())
