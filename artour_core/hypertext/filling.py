"""Whether a page gets some of its content by script, as far as that can be told without running it."""

import re
from collections.abc import Iterable

from artour_core.hypertext.dom import Document
from artour_core.hypertext.links import base_of
from artour_core.hypertext.text import text_in
from artour_core.hypertext.title import title_in

_MAX_SHELL_CHARS = 200
_MAX_WAITING_BLOCKS = 50
_BOXES = ":is(div, main, section, canvas, table, tbody, ul, ol, select, pre, p):is([id], [class])"
_PLACEHOLDER = re.compile(r"\W*|.*(loading|wait|…|\.\.\.)\W*", re.IGNORECASE)
_DIGITS = re.compile(r"\d+")
_CALL = (
    r"(?:(?<![\w$.])(?:window\.)?fetch|\$\.(?:get|getJSON|ajax)|axios(?:\.get)?|\bd3\.(?:json|csv|tsv))\(\s*"
    r"|\bnew\s+Worker\(\s*"
    r"""|\.open\(\s*["']GET["']\s*,\s*"""
)
# The second group is the address, if that is written out and nothing but options for a read can follow.
_FETCHING = re.compile(
    rf"""(?:{_CALL})(?:(["'`])([^"'`\n${{}}]+)\1\s*(?:\)|,(?![^;]{{0,200}}\b(?:POST|PUT)\b)))?"""
)
_LIVE = re.compile(r"\bnew\s+(WebSocket|EventSource)\(")
_HANDLERS = "onclick", "onchange", "onload", "ontoggle"
_MAY_FILL = re.compile(rb"<script|\son(click|change|load|toggle)\s*=", re.IGNORECASE)


def may_run_code(body: bytes) -> bool:
    return bool(_MAY_FILL.search(body))


def is_shell(document: Document) -> bool:
    """Whether it has scripts and next to nothing to read."""
    has_scripts = document.select_one("script:not([type*=json i])")
    return bool(has_scripts) and len(text_in(document, with_navigation=False)) < _MAX_SHELL_CHARS


def is_waiting_for_scripts(document: Document) -> bool:
    """Whether it is a shell that says no more than that it is loading."""
    if len(document.select("p, li, td")) > _MAX_WAITING_BLOCKS or not is_shell(document):
        return False
    lines = text_in(document, with_navigation=False).splitlines()
    others = [line for line in lines if not _PLACEHOLDER.fullmatch(line) and line != title_in(document)]
    return not others and any(map(_PLACEHOLDER.fullmatch, lines))


def empty_boxes(document: Document) -> set[str]:
    """The ids and classes of the elements that stand empty, as one does that a script is to fill.

    One with an id may hold a word or two meanwhile. Without an id, such a box is nearly always a mere label.
    """
    boxes = [each for each in document.select(_BOXES) if len(each) < 2 and len(each.text.strip()) < 20]
    classes = (box.attr("class") or "" for box in boxes if _PLACEHOLDER.fullmatch(box.text.strip()))
    return {*" ".join([*classes, *(box.attr("id") or "" for box in boxes)]).split()}


def shape_of(document: Document) -> frozenset[str]:
    """Pages with the same scripts and the same shape are likely to be filled in the same way."""
    return frozenset(_DIGITS.sub("0", name) for name in empty_boxes(document))


def fetches_of(document: Document, url: str, linked: Iterable[str]) -> tuple[list[str], bool]:
    """The addresses that its scripts are seen to fetch, and whether they fetch others that only running would show.

    `linked` are the texts of the scripts that it names. A library can fetch on any page, so one of those counts only
    if the page is a shell, or has an empty box whose id the script names.
    """
    ids = empty_boxes(document) & {each.attr("id") for each in document.select("[id]")}
    naming = re.compile("|".join(f"""["'#]{re.escape(name)}["']""" for name in ids) or "(?!)")
    has_no_text = is_shell(document)
    return _fetched_by(
        [*_own_code(document), *(text for text in linked if has_no_text or naming.search(text))],
        document,
        url,
    )


def later_fetches_of(document: Document, url: str) -> tuple[list[str], bool]:
    """What merely loading it may not show: the addresses in its own code, and whether that takes a live feed."""
    code = _own_code(document)
    return _fetched_by(code, document, url)[0], any(map(_LIVE.search, code))


def _own_code(document: Document) -> list[str]:
    handlers = [each.attr(name) or "" for name in _HANDLERS for each in document.select(f"[{name}]")]
    return [*(each.text for each in document.select("script:not([src], [type*=json i])")), *handlers]


def _fetched_by(scripts: list[str], document: Document, url: str) -> tuple[list[str], bool]:
    references = [found[2] for text in scripts for found in _FETCHING.finditer(text)]
    urls = filter(None, map(base_of(document, url).resolve, filter(None, references)))
    return list(dict.fromkeys(urls)), None in references
