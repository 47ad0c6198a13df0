"""What JavaScript modules import."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache

from artour_core.hypertext.embeds.embed import Embed, Kind, embed_for
from artour_core.hypertext.urls import Base

_SPECIFIER = r"""["']([^"'\n\\]{1,2000}+)["']"""
_GAP = r"(?:\s++|/\*[^*]{0,200}+\*/|//[^\n]{0,200}+\n)*+"
# Comments, strings and regular expressions are matched too, so that text in them is passed over.
_TOKEN = re.compile(
    rf"""import(?<![\w$.]import){_GAP}\({_GAP}["'`]([^"'`\n\\$]{{1,2000}}+)["'`]\s*+[,)]
    |(?:import(?<![\w$.]import)|export(?<![\w$.]export))(?![\w$]){_GAP}
        (?:(?:[\w$]++\s*+,?\s*+)??(?:\{{[^{{}}]*+\}}|\*\s*+(?:as\s++[\w$]++)?)?\s*+from{_GAP})?
        {_SPECIFIER}(\s*+with\b)?
    |//[^\n]*+
    |/\*.*?(?:\*/|\Z)
    |"(?:[^"\\\n]++|\\.)*+"?
    |'(?:[^'\\\n]++|\\.)*+'?
    |`(?:[^`\\]++|\\.)*+`?
    |/(?:(?<=[(,=:\[!&|?;]/)|(?<=[(,=:\[!&|?;]\ /)|(?<=return/)|(?<=return\ /))
        (?:[^/\\\[\n]++|\\.|\[(?:[^\]\\\n]++|\\.)*+\]?)*+/?""",
    re.VERBOSE | re.DOTALL,
)
_RELATIVE = ("/", "./", "../")
# Every page of a site names the same scripts. Together these bound the cache's memory.
_CACHED_SCRIPTS = 16
_MAX_CACHED_CHARS = 600_000


class ImportMap:
    """A page's import maps (HTML 8.1.5)."""

    def __init__(self) -> None:
        # By the URL prefix of the modules that they apply to.
        self._scopes: dict[str, dict[str, str]] = {}

    def add(self, text: str, base: Base) -> None:
        try:
            parsed = json.loads(text)
        except (ValueError, RecursionError):
            return
        scopes = _entries(_entries(parsed).get("scopes"))
        self._add_scope("", _entries(parsed).get("imports"), base)
        for prefix, mapping in scopes.items():
            if url := base.resolve(prefix):
                self._add_scope(url, mapping, base)

    def resolve(self, specifier: str, base: Base) -> str | None:
        name = _normal(specifier, base)
        for scope in _prefixes(base.url):
            if mapping := self._scopes.get(scope):
                for prefix in _prefixes(name):
                    if prefix in mapping:
                        return mapping[prefix] + name[len(prefix) :]
        return name if name.startswith(("http://", "https://")) else None

    def _add_scope(self, prefix: str, mapping: object, base: Base) -> None:
        for specifier, address in _entries(mapping).items():
            if specifier and isinstance(address, str) and (url := base.resolve(address)):
                self._scopes.setdefault(prefix, {}).setdefault(_normal(specifier, base), url)


def imports_of(script: str, base: Base, import_map: ImportMap, *, eager: bool) -> Iterator[Embed]:
    """Static imports are as eager as their importer; import() may never run."""
    if "import" not in script and "export" not in script:
        return
    base = Base(base.url, mention=base.mention)
    scan = _scan_cached if 1000 < len(script) <= _MAX_CACHED_CHARS else _scan
    for specifier, is_static in scan(script):
        if url := import_map.resolve(specifier, base):
            yield from embed_for(base, [url], Kind.SCRIPT, eager=eager and is_static, cors=True)


def _scan(script: str) -> list[tuple[str, bool]]:
    # JSON and CSS modules are requested with other headers than a script's, so they do not count as static.
    imports = (found for found in _TOKEN.finditer(script) if found.lastindex)
    return [(found[1] or found[2], bool(found[2]) and not found[3]) for found in imports]


_scan_cached = lru_cache(_CACHED_SCRIPTS)(_scan)


def _entries(value: object) -> dict[str, object]:
    return value if isinstance(value, dict) else {}


def _normal(specifier: str, base: Base) -> str:
    is_url = specifier.startswith(_RELATIVE) or "://" in specifier
    return (base.resolve(specifier) if is_url else None) or specifier


def _prefixes(name: str) -> list[str]:
    """The name, its beginnings that end in a slash, longest first, and the empty one."""
    return [name, *(name[: slash.end()] for slash in reversed(list(re.finditer("/", name))[:30])), ""]
