"""Which web fonts the text of a page calls for (CSS Fonts 4, section 5)."""

import re
from collections import defaultdict
from typing import NamedTuple

from artour_core.hypertext.css.cascade import Box, Cascade
from artour_core.hypertext.css.faces import Face, parse_weight
from artour_core.hypertext.css.sheet import FONT_PROPERTIES
from artour_core.hypertext.css.syntax import STRING, split, unquote
from artour_core.hypertext.dom import Element, Text

_BOLD_TAGS = {"b", "strong", "th", "h1", "h2", "h3", "h4", "h5", "h6"}
_ITALIC_TAGS = {"i", "em", "cite", "dfn", "var", "address"}
_CONTROL_TAGS = {"button", "input", "select", "textarea"}
_OWN_FAMILY_TAGS = _CONTROL_TAGS | {"code", "kbd", "pre", "samp", "tt"}
# Families that every machine has, so that later ones in a list are not reached.
_GENERIC_FAMILIES = {"serif", "sans-serif", "monospace", "system-ui"}
_SIZE = re.compile(r"[\d.]++[a-z%]|0$|(?:x+-)?(?:small|large)(?!-)|medium|calc\(|clamp\(")


class _Font(NamedTuple):
    families: str = ""
    weight: int = 400
    italic: bool = False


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
                if not cascade.out_of_time and (covered := face.covered(characters)):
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
        inherited.weight if weight == "inherit" else parse_weight(weight) or default.weight,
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
    weight = next((word for word in words[:size] if word != "normal" and parse_weight(word)), "normal")
    style = "italic" if {"italic", "oblique"} & set(words[:size]) else "normal"
    return " ".join(words[size + 1 :]), weight, style
