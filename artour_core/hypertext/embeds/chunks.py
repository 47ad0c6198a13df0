"""The files that a bundled script loads only when they come to be needed, read from the bundler's own tables."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from artour_core.hypertext.urls import Base

_STRING = r""""[^"\\\n]*"|'[^'\\\n]*\'"""
_TABLE = r"\(?\{[^{}]*\}\)?\[\w+\]"
_TERM = rf"{_STRING}|\(\s*{_TABLE}\s*\|\|\s*\w+\s*\)|{_TABLE}|\w+"
# Webpack's runtime names some chunks one by one. It makes the other names by joining strings, the chunk's id, and
# tables that are indexed by that id.
_CASE = r"""(?:if\s*\()?[\w"'.-]+\s*===\s*[\w"'.-]+\s*(?:\?|\)\s*return)[\s\w"'./+@~-]+[:;]\s*"""
_NAMER = re.compile(
    rf"""\.(?:u|miniCssF|k)\s*=\s*(?:function\s*)?\(?(\w+)\)?\s*(?:=>|\{{)[\s{{]*(?:return\b\s*)?
    ((?:{_CASE})*+)(?:return\b\s*)?((?>(?:{_TERM})\s*\+\s*)+["'][\w.-]*\.(?:m?js|css)[^"'\n]*["']
    (?:\s*\+\s*(?:{_TERM}))*+)?""",
    re.VERBOSE,
)
_CASE_PARTS = re.compile(r"""([\w"'.-]+)\s*===\s*([\w"'.-]+)\s*(?:\?|\)\s*return)([^:;]+)""")
_ROW = re.compile(rf"([\w$]+|{_STRING})\s*:\s*({_STRING})")
_PUBLIC_PATH = re.compile(rf"\b\w+\.p\s*=\s*({_STRING})")
_STYLED = re.compile(r"""\{((?:[\w"'.-]+:1,?)++)\}\[\w+\]&&""")
# With no table of hashes, the ids are only where the bundle's scripts ask for a chunk, or say that they are one.
_BUNDLE = re.compile(r"webpackChunk\w*")
_ASKED = re.compile(r"""\.e\((\d+(?:e\d)?|"[\w.-]+")\)""")
_HELD = re.compile(r"""\.push\(\[\[([\w,"'.-]+)\],""")
# Rollup, Vite and esbuild leave each name whole, in an import or in a list of what to preload.
_IMPORTED = re.compile(r"""(?:\bimport\s*\(?|\bfrom)\s*["'`](\.{0,2}/[\w./@~-]+\.m?js)["'`]""")
_PRELOADS = re.compile(
    r"""(?:(?:\.f|viteFileDeps|__vite__fileDeps)\s*=|\bimport\([^()]*\)(?:\.then\([^()]*\))?,)\s*\[([^\[\]]*)\]"""
)
_WORKER = re.compile(r"""\bnew URL\(["'`]([\w./@~-]+\.(?:m?js|wasm))["'`],\s*import\.meta\.url""")


@dataclass(frozen=True)
class Outline:
    """What one script knows of a webpack bundle whose chunks are named by their ids alone."""

    bundle: str
    asked: frozenset[str]
    held: frozenset[str]
    runtime: str
    """The part of its source that makes a name of any id, if it has one. `chunks_of` reads it."""


def outline_of(source: str) -> Outline:
    namers = [each[0] for each in _NAMER.finditer(source) if _takes_any_id(each[3] or "", each[1])]
    stated, bundle = _PUBLIC_PATH.search(source), _BUNDLE.search(source)
    return Outline(
        bundle[0] if bundle else "",
        frozenset(map(_key, _ASKED.findall(source))),
        frozenset(_key(each) for listed in _HELD.findall(source) for each in listed.split(",")),
        ";".join([*namers, stated[0] if stated else ""]) if namers else "",
    )


def chunks_of(source: str, script_url: str, page_url: str, asked: Iterable[str] = ()) -> list[str]:
    """`asked` are ids that no table need list. A relative name is placed by where the script itself lies."""
    script = Base(script_url)
    urls = [script.resolve(name) for name in [*_IMPORTED.findall(source), *_WORKER.findall(source)]]
    names = [each[1:-1] for listed in _PRELOADS.findall(source) for each in re.findall(_STRING, listed)]
    for variable, cases, expression in _NAMER.findall(source):
        named = {
            _key(other if one == variable else one): name for one, other, name in _CASE_PARTS.findall(cases)
        }
        for chunk, name in named.items():
            names += _names_made_by(name, variable, [chunk])
        ids = [
            *(_key(key) for key, _ in _ROW.findall(expression)),
            *(_styled(source) if ".css" in expression else asked),
        ]
        names += _names_made_by(expression, variable, [each for each in ids if each not in named])
    if names := [name for name in names if name.partition("?")[0].endswith((".js", ".mjs", ".css"))]:
        folder = _folder_of(names, script_url) or _public_path(source, script_url, page_url)
        urls += [Base(script_url if name.startswith(".") else folder).resolve(name) for name in names]
    return list(dict.fromkeys(filter(None, urls)))


def _names_made_by(expression: str, variable: str, ids: list[str]) -> Iterator[str]:
    terms = re.findall(_TERM, expression)
    tables = [
        {_key(key): text[1:-1] for key, text in _ROW.findall(term)} if "[" in term and "{" in term else None
        for term in terms
    ]
    for chunk in dict.fromkeys(ids):
        pieces: list[str | None] = []
        for term, table in zip(terms, tables, strict=True):
            if table is not None:
                pieces.append(table.get(chunk, chunk if "||" in term else None))
            else:
                pieces.append(chunk if term == variable else term[1:-1] if term[0] in "\"'" else None)
        if None not in pieces:
            yield "".join(filter(None, pieces))


def _takes_any_id(expression: str, variable: str) -> bool:
    return any(".js" in name for name in _names_made_by(expression, variable, ["any"]))


def _styled(source: str) -> list[str]:
    """The ids of the chunks that have a stylesheet."""
    return [_key(row[:-2]) for table in _STYLED.findall(source) for row in table.split(",") if row]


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
