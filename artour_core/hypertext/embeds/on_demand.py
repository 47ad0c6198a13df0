"""The files that a page's attributes name for its scripts to load later, as at a click or under the pointer."""

import re
from collections.abc import Iterator

from artour_core.hypertext.dom import Document
from artour_core.hypertext.embeds.embed import Embed, Kind, embed_for
from artour_core.hypertext.urls import Base

_FRAGMENTS = ("hx-get", "data-hx-get", "ic-get-from")
_INCLUDERS = "turbo-frame[src], include-fragment[src]"
_PICTURES = (
    *("data-hover", "data-hover-src", "data-rollover", "data-alt-src"),
    *("data-full", "data-zoom-image", "data-zoom-src", "data-background", "data-background-image"),
)
_HANDLERS = ("onmouseover", "onmouseenter", "onmouseout", "onmouseleave", "onmousedown", "onclick", "onfocus")
_PICTURE_NAME = r"""[^\s"'()]{1,2000}\.(?:png|jpe?g|gif|svg|webp|avif)(?:\?[^\s"'()]*)?"""
_SOUND_NAME = r"""[^\s"'()]{1,2000}\.(?:mp3|wav|ogg|m4a)"""
# The first alternative passes over strings that are only pieces of an address.
_FILE_IN_CODE = re.compile(
    rf"""\.replace\([^)]*\)|\+\s*["'][^"']*["']|(?:["']|url\()(?:({_PICTURE_NAME})|({_SOUND_NAME}))["')]""",
    re.IGNORECASE,
)
_MODULE_IN_CODE = re.compile(r"""\bimport\(\s*["'](\.{0,2}/[^\s"']+)["']\s*\)""")
_FRAME_IN_CODE = re.compile(
    r"""\.src\s*=\s*["']([^\s"']+\.(?:html?|php|aspx?|pdf)(?:\?[^\s"']*)?)["'](?!\s*\+)"""
)
MARKS = (*_FRAGMENTS, "turbo-frame", "include-fragment", *_PICTURES, *_HANDLERS)
"""A page with none of these words in it names no such file."""


def on_demand_in(document: Document, base: Base) -> Iterator[Embed]:
    fragments = [*_values(document, _FRAGMENTS), *(e.attr("src") or "" for e in document.select(_INCLUDERS))]
    for reference in fragments:
        yield from embed_for(base, [reference], Kind.FRAGMENT)
    for value in _values(document, _PICTURES):
        if re.fullmatch(_PICTURE_NAME, value, re.IGNORECASE):
            yield from embed_for(base, [value], Kind.IMAGE)
    for code in _values(document, _HANDLERS):
        for picture, sound in _FILE_IN_CODE.findall(code):
            yield from embed_for(base, [picture or sound], Kind.IMAGE if picture else Kind.AUDIO)
        for pattern, kind in (_MODULE_IN_CODE, Kind.SCRIPT), (_FRAME_IN_CODE, Kind.FRAME):
            for reference in pattern.findall(code):
                yield from embed_for(base, [reference], kind)


def _values(document: Document, names: tuple[str, ...]) -> list[str]:
    holders = document.select(", ".join(f"[{name}]" for name in names))
    return [value for each in holders for name in names if (value := each.attr(name))]
