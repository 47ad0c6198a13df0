"""Reads a page's content security policy, and tells which files it lets the page load (CSP level 3)."""

import re
from functools import lru_cache
from urllib.parse import unquote

from wire_protocol.http import DEFAULT_PORTS, host_of, origin_of, port_of, split_url

type Directives = dict[str, list[str]]

# Each directive that governs a kind of file, and those that stand in for it, nearest first.
_FALLBACKS = {
    "script-src-elem": ("script-src",),
    "style-src-elem": ("style-src",),
    "style-src-attr": ("style-src",),
    "frame-src": ("child-src",),
}
_HOST_SOURCE = re.compile(r"(?:([a-z][a-z\d+.-]*)://)?([^:/']+)(?::(\d{1,5}|\*))?(/[^?#]*)?(?:[?#].*)?", re.I)
_HASHES = ("'sha256-", "'sha384-", "'sha512-")


def directives_in(policy: str) -> Directives:
    """Of a directive that is given twice, the first counts."""
    directives: Directives = {}
    for name, *sources in filter(None, map(str.split, policy.split(";"))):
        directives.setdefault(name.lower(), sources)
    return directives


@lru_cache(maxsize=64)
def policies_in(text: str) -> tuple["Policy", ...]:
    """A page must satisfy each of them."""
    return tuple(Policy(directives_in(each)) for each in text.split(",") if each.strip())


class Policy:
    """One policy. A question names the most specific directive, such as `script-src-elem`."""

    def __init__(self, directives: Directives) -> None:
        self._directives = directives
        self.upgrades_requests = "upgrade-insecure-requests" in directives
        self.runs_scripts = "allow-scripts" in directives.get("sandbox", ["allow-scripts"])

    def allows_by_key(self, directive: str, nonce: str, integrity: str) -> bool:
        """Whether an element's `nonce` or `integrity` lets it load from anywhere."""
        sources, hashes = self._sources(directive) or [], integrity.split()
        has_hashes = directive == "script-src-elem" and hashes and all(f"'{h}'" in sources for h in hashes)
        return bool(has_hashes or (nonce and f"'nonce-{nonce}'" in sources))

    def allows_url(self, directive: str, url: str, page_url: str, *, is_redirected: bool) -> bool:
        if (sources := self._sources(directive)) is None:
            return True
        if directive == "script-src-elem" and "'strict-dynamic'" in map(str.lower, sources):
            return False
        return any(_matches(source, url, page_url, is_redirected) for source in sources)

    def may_allow_inline(self, directive: str, nonce: str) -> bool:
        """With a hash among its sources the answer is yes, since the text is not at hand to compare."""
        if (sources := self._sources(directive)) is None or self.allows_by_key(directive, nonce, ""):
            return True
        lowered = [source.lower() for source in sources]
        has_nonce = any(source.startswith("'nonce-") for source in lowered)
        is_dynamic = directive == "script-src-elem" and "'strict-dynamic'" in lowered
        is_open = "'unsafe-inline'" in lowered and not has_nonce and not is_dynamic
        return is_open or any(source.startswith(_HASHES) for source in lowered)

    def _sources(self, directive: str) -> list[str] | None:
        names = directive, *_FALLBACKS.get(directive, ()), "default-src"
        return next((self._directives[name] for name in names if name in self._directives), None)


def _matches(source: str, url: str, page_url: str, is_redirected: bool) -> bool:
    scheme, _, target = split_url(url)
    if source.lower() == "'self'":
        source = origin_of(page_url)
        if origin_of(url) == source:
            return True
    if source == "*" or source.lower() in ("http:", f"{scheme}:"):
        return True
    if not (parts := _HOST_SOURCE.fullmatch(source)):
        return False
    wanted_scheme, host, path = (
        (parts[1] or split_url(page_url)[0]).lower(),
        parts[2].lower(),
        parts[4] or "/",
    )
    if wanted_scheme not in ("http", scheme):
        return False
    is_host = (
        host_of(url).endswith(host[1:]) if host == "*" or host.startswith("*.") else host_of(url) == host
    )
    port = None if parts[3] == "*" else int(parts[3] or DEFAULT_PORTS[wanted_scheme])
    is_port = port in (None, port_of(url)) or (port, port_of(url), scheme) == (80, 443, "https")
    asked, path = unquote(target.partition("?")[0]), unquote(path)
    # Were paths compared after a redirect, a page could find out where it led.
    is_path = is_redirected or (asked.startswith(path) if path.endswith("/") else asked == path)
    return is_host and is_port and is_path
