"""Which web fonts the text of a page calls for (CSS Fonts 4, section 5)."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from turbohtml import Element, Text

from hypertext.css.cascade import Box, Cascade
from hypertext.css.sheet import FONT_PROPERTIES
from hypertext.css.syntax import STRING, URL, split, unquote

_BOLD_TAGS = {"b", "strong", "th", "h1", "h2", "h3", "h4", "h5", "h6"}
_ITALIC_TAGS = {"i", "em", "cite", "dfn", "var", "address"}
_CONTROL_TAGS = {"button", "input", "select", "textarea"}
_OWN_FAMILY_TAGS = _CONTROL_TAGS | {"code", "kbd", "pre", "samp", "tt"}
_WEIGHTS = {"normal": 400, "bold": 700, "bolder": 700, "lighter": 100}
# Families that every machine has, so that later ones in a list are not reached.
_GENERIC_FAMILIES = {"serif", "sans-serif", "monospace", "system-ui"}
_SIZE = re.compile(r"[\d.]++[a-z%]|0$|(?:x+-)?(?:small|large)(?!-)|medium|calc\(|clamp\(")
_RANGE = re.compile(r"u\+([0-9a-f?]{1,6})(?:-([0-9a-f]{1,6}))?")
_UNREADABLE_FORMAT = re.compile(r"""format\(\s*+["']?(?:embedded-opentype|svg)""", re.IGNORECASE)


class _Font(NamedTuple):
    families: str = ""
    weight: int = 400
    italic: bool = False


@dataclass(frozen=True)
class Face:
    family: str
    weights: tuple[int, int]
    italic: bool
    ranges: tuple[tuple[int, int], ...]
    # The files that Chromium can read, the one that it takes first.
    references: tuple[str, ...]

    def covered(self, characters: set[str]) -> set[str]:
        if not self.ranges:
            return set(characters)
        return {c for c in characters for low, high in self.ranges if low <= ord(c) <= high}


def parse_face(descriptors: dict[str, str]) -> Face:
    weights = [_weight(word) or 400 for word in descriptors.get("font-weight", "").lower().split()] or [400]
    ranges = tuple(
        (int(low.replace("?", "0"), 16), int(high or low.replace("?", "f"), 16))
        for low, high in _RANGE.findall(descriptors.get("unicode-range", "").lower())[:500]
    )
    files = (
        URL.match(src) for src in split(descriptors.get("src", "")) if not _UNREADABLE_FORMAT.search(src)
    )
    references = (unquote(file[1]) for file in files if file)
    return Face(
        family=unquote(descriptors.get("font-family", "")).lower(),
        weights=(min(weights), max(weights)),
        italic=descriptors.get("font-style", "").lower().startswith(("italic", "oblique")),
        ranges=ranges,
        references=tuple(reference for reference in references if not reference.lower().endswith(".eot")),
    )


def faces_in_use(cascade: Cascade, faces: list[Face]) -> set[Face]:
    by_family = defaultdict(list)
    for face in faces:
        by_family[face.family].append(face)
    used = set()
    for font, characters in _characters_by_font(cascade).items():
        for family in map(unquote, split(font.families)):
            if family in _GENERIC_FAMILIES or not characters or cascade.out_of_time:
                break
            # Where ranges overlap, the face that was declared last is tried first.
            for face in reversed(_closest(by_family[family], font)):
                if covered := face.covered(characters):
                    used.add(face)
                    characters -= covered
    return used


def _closest(faces: list[Face], font: _Font) -> list[Face]:
    def distance(face: Face) -> tuple[bool, bool, int]:
        nearest = min(max(font.weight, face.weights[0]), face.weights[1])
        if 400 <= font.weight <= 500 and font.weight <= nearest <= 500:
            return face.italic != font.italic, False, nearest - font.weight - 1000
        wrong_way = nearest < font.weight if font.weight > 500 else nearest > font.weight
        return face.italic != font.italic, wrong_way, abs(nearest - font.weight)

    least = min(map(distance, faces), default=None)
    return [face for face in faces if distance(face) == least]


def _characters_by_font(cascade: Cascade) -> dict[_Font, set[str]]:
    characters: dict[_Font, set[str]] = defaultdict(set)
    declared = {box for name in FONT_PROPERTIES for box in cascade.winners(name)}
    contents = cascade.winners("content")
    pending = [(cascade.document.root, _Font())] if cascade.document.root else []
    while pending and not cascade.out_of_time:
        element, inherited = pending.pop()
        if not cascade.is_rendered((element, "")):
            continue
        font = _default_font(element.tag, inherited)
        if (element, "") in declared:
            font = _declared_font(cascade, (element, ""), font, inherited)
        if element.tag == "input":
            characters[font].update(element.attr("value") or element.attr("placeholder") or " ")
        for child in element:
            if isinstance(child, Element):
                pending.append((child, font))
            elif isinstance(child, Text) and not child.data.isspace():
                characters[font].update(child.data.replace("\n", " "))
        for box in ((element, "before"), (element, "after")):
            if box in contents and cascade.is_rendered(box):
                strings = re.findall(STRING, cascade.substitute(contents[box].value, element))
                characters[_declared_font(cascade, box, font, font)].update(*map(unquote, strings))
    return characters


def _default_font(tag: str, inherited: _Font) -> _Font:
    if tag in _OWN_FAMILY_TAGS:
        return _Font() if tag in _CONTROL_TAGS else inherited._replace(families="")
    if tag in _BOLD_TAGS:
        return inherited._replace(weight=700)
    return inherited._replace(italic=True) if tag in _ITALIC_TAGS else inherited


def _declared_font(cascade: Cascade, box: Box, default: _Font, inherited: _Font) -> _Font:
    families, weight, style = (_declared(cascade, box, name) for name in FONT_PROPERTIES)
    italic = style.startswith(("italic", "oblique")) if style else default.italic
    return _Font(
        inherited.families if families == "inherit" else families or default.families,
        inherited.weight if weight == "inherit" else _weight(weight) or default.weight,
        inherited.italic if style == "inherit" else italic,
    )


def _declared(cascade: Cascade, box: Box, name: str) -> str:
    winner = cascade.winners(name).get(box)
    value = cascade.substitute(winner.value, box[0]).lower() if winner else ""
    if value.startswith("font:"):
        value = _longhands(value.removeprefix("font:"))[FONT_PROPERTIES.index(name)]
    return "inherit" if value == "unset" else value


def _longhands(shorthand: str) -> tuple[str, str, str]:
    """The family, weight and style in a value of `font`."""
    words = split(" ".join(shorthand.split()).replace(" /", "/").replace("/ ", "/"), " ")
    size = next((index for index, word in enumerate(words) if _SIZE.match(word)), None)
    if size is None:
        return shorthand, shorthand, shorthand
    weight = next((word for word in words[:size] if word != "normal" and _weight(word)), "normal")
    style = "italic" if {"italic", "oblique"} & set(words[:size]) else "normal"
    return " ".join(words[size + 1 :]), weight, style


def _weight(word: str) -> int | None:
    return int(word) if word.isdecimal() and len(word) <= 4 else _WEIGHTS.get(word)
