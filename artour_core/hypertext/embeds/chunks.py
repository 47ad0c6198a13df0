"""The files that a bundled script loads only when they come to be needed, read from the bundler's own tables."""

import re
from collections.abc import Iterator

from artour_core.hypertext.urls import Base

_STRING = r""""[^"\\\n]*"|'[^'\\\n]*\'"""
_TABLE = r"\(?\{[^{}]*\}\)?\[\w+\]"
_TERM = rf"{_STRING}|\(\s*{_TABLE}\s*\|\|\s*\w+\s*\)|{_TABLE}|\w+"
# Webpack's runtime names some chunks one by one. It makes the other names by joining strings, the chunk's id, and
# tables that are indexed by that id.
_CASE = r"""(?:if\s*\()?[\w"'.-]+\s*===\s*[\w"'.-]+\s*(?:\?|\)\s*return)[\s\w"'./+@~-]+[:;]\s*"""
_NAMER = re.compile(
    rf"""\.(?:u|miniCssF|k)\s*=\s*(?:function\s*)?\(?(\w+)\)?\s*(?:=>|\{{)[\s{{]*(?:return\b\s*)?
    ((?:{_CASE})*+)(?:return\b\s*)?((?:(?:{_TERM})\s*\+\s*)++["'][\w.-]*\.(?:m?js|css)[^"'\n]*["'])?""",
    re.VERBOSE,
)
_CASE_PARTS = re.compile(r"""([\w"'.-]+)\s*===\s*([\w"'.-]+)\s*(?:\?|\)\s*return)([^:;]+)""")
_ROW = re.compile(rf"([\w$]+|{_STRING})\s*:\s*({_STRING})")
_PUBLIC_PATH = re.compile(rf"\b\w+\.p\s*=\s*({_STRING})")
# Rollup, Vite and esbuild leave each name whole, in an import or in a list of what to preload.
_IMPORTED = re.compile(r"""(?:\bimport\s*\(?|\bfrom)\s*["'`](\.{0,2}/[\w./@~-]+\.m?js)["'`]""")
_PRELOADS = re.compile(r"""(?:\.f|viteFileDeps|__vite__fileDeps)\s*=\s*\[([^\[\]]*)\]""")


def chunks_of(source: str, script_url: str, page_url: str) -> list[str]:
    """A name that is relative to a folder is placed by where the script itself lies."""
    script = Base(script_url)
    urls = [script.resolve(name) for name in _IMPORTED.findall(source)]
    names = [each[1:-1] for listed in _PRELOADS.findall(source) for each in re.findall(_STRING, listed)]
    for variable, cases, expression in _NAMER.findall(source):
        for one, other, name in _CASE_PARTS.findall(cases):
            names += _names_made_by(name, variable, [_key(other if one == variable else one)])
        names += _names_made_by(expression, variable, [])
    if names := [name for name in names if name.partition("?")[0].endswith((".js", ".mjs", ".css"))]:
        folder = _folder_of(names, script_url) or _public_path(source, script_url, page_url)
        urls += [Base(script_url if name.startswith(".") else folder).resolve(name) for name in names]
    return list(dict.fromkeys(filter(None, urls)))


def _names_made_by(expression: str, variable: str, ids: list[str]) -> Iterator[str]:
    """Works it out for these ids, or else for each in its tables."""
    terms = re.findall(_TERM, expression)
    tables = [
        {_key(key): text[1:-1] for key, text in _ROW.findall(term)} if "[" in term and "{" in term else None
        for term in terms
    ]
    for chunk in ids or dict.fromkeys(key for table in tables if table for key in table):
        pieces: list[str | None] = []
        for term, table in zip(terms, tables, strict=True):
            if table is not None:
                pieces.append(table.get(chunk, chunk if "||" in term else None))
            else:
                pieces.append(chunk if term == variable else term[1:-1] if term[0] in "\"'" else None)
        if None not in pieces:
            yield "".join(filter(None, pieces))


def _key(text: str) -> str:
    """Minifiers write 3000 as 3e3."""
    return str(int(float(text))) if re.fullmatch(r"\d+e\d", text) else text.strip("\"'")


def _folder_of(names: list[str], script_url: str) -> str:
    """If the script lies in the subfolder of one of its chunks, what comes before that is where they all are."""
    own = script_url.partition("?")[0].rpartition("/")[0]
    subfolders = {name.rpartition("/")[0] for name in names} - {""}
    return next((own.removesuffix(each) for each in subfolders if own.endswith(f"/{each}")), "")


def _public_path(source: str, script_url: str, page_url: str) -> str:
    stated = _PUBLIC_PATH.search(source)
    return (stated and Base(page_url).resolve(stated[1][1:-1])) or script_url
