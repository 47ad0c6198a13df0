"""A stylesheet, reduced to the declarations that decide which files it loads and what it hides."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import islice

from artour_core.hypertext.css.faces import Face, parse_face
from artour_core.hypertext.css.media import supports_holds
from artour_core.hypertext.css.selectors import Selector, parse_selector
from artour_core.hypertext.css.syntax import BARE_URL, STRING, URL, split, unquote, without_comments

_MAX_BLOCKS = 50_000
_MAX_DEPTH = 16
_MAX_SELECTOR_CHARS = 2000
_MAX_SELECTORS_IN_RULE = 2000
# Together these bound the cache's memory.
_CACHED_SHEETS = 64
_MAX_CACHED_CHARS = 600_000

_TEXT = rf"""[^{{}};"'(\\]++|{STRING}|{BARE_URL}|\(|\\.?"""
_UP_TO_BRACE = re.compile(rf"((?:{_TEXT}|;)*+)([{{}}]|\Z)", re.DOTALL)
_STATEMENT = re.compile(rf"((?:{_TEXT})*+)(;|\Z)", re.DOTALL)
_RELEVANT = re.compile(
    r"url\(|image-set|display|visibility|font|background|content|list-style|mask|--", re.IGNORECASE
)
_IMPORT = re.compile(rf"@import\s*+(?:{URL.pattern}\s*+\)?|({STRING}))(.*)", re.IGNORECASE | re.DOTALL)
_AT_RULE = re.compile(r"@([\w-]*+)(.*)", re.DOTALL)
# Declarations that override each other share a name.
_PROPERTIES = {
    "background": "background-image",
    "list-style": "list-style-image",
    "border-image": "border-image-source",
    "mask": "mask-image",
    "-webkit-mask": "mask-image",
    "-webkit-mask-image": "mask-image",
}
IMAGE_PROPERTIES = (*dict.fromkeys(_PROPERTIES.values()), "content", "cursor")
FONT_PROPERTIES = ("font-family", "font-weight", "font-style")
_KEPT = {*IMAGE_PROPERTIES, *FONT_PROPERTIES, "font", "display", "visibility", "src", "unicode-range"}


@dataclass(frozen=True)
class Scope:
    """What the blocks around a declaration say about where it applies."""

    selector_list: str = ""
    media: tuple[str, ...] = ()
    layered: bool = False

    @cached_property
    def selectors(self) -> list[Selector]:
        texts = split(" ".join(self.selector_list.split()))[:_MAX_SELECTORS_IN_RULE]
        return [parse_selector(text) for text in texts if len(text) <= _MAX_SELECTOR_CHARS]


@dataclass(frozen=True, slots=True)
class Declaration:
    scope: Scope
    value: str
    important: bool


@dataclass(frozen=True)
class Import:
    reference: str
    media: str
    layered: bool


@dataclass
class Sheet:
    imports: list[Import] = field(default_factory=list)
    font_faces: list[Face] = field(default_factory=list)
    # By property, in the sheet's order.
    declarations: dict[str, list[Declaration]] = field(default_factory=dict)

    @cached_property
    def values(self) -> dict[str, str]:
        """By property, all of its values as one text."""
        return {name: " ".join(each.value for each in found) for name, found in self.declarations.items()}


def parse_sheet(text: str, also: tuple[str, ...] = ()) -> Sheet:
    """The result is shared between pages, and must not be changed. `also` names further properties to keep."""
    return (_parse_cached if 1000 < len(text) <= _MAX_CACHED_CHARS else _parse)(text, also)


def parse_declarations(text: str, also: tuple[str, ...] = ()) -> list[tuple[str, str, bool]]:
    """The property, value and importance of each declaration that bears on what is loaded or hidden."""
    declarations = []
    for statement, _ in _STATEMENT.findall(text) if also or _RELEVANT.search(text) else ():
        name, _, value = statement.partition(":")
        name = name.strip()
        if not name.startswith("--"):
            name = _PROPERTIES.get(name.lower(), name.lower())
            if name not in _KEPT and name not in also:
                continue
        before, bang, after = value.rpartition("!")
        important = bool(bang) and after.strip().lower() == "important"
        value = (before if important else value).strip()
        if name == "font":
            # The shorthand is taken apart once its variables are known.
            declarations += [(longhand, f"font:{value}", important) for longhand in FONT_PROPERTIES]
        elif not value.startswith(("-moz-", "-ms-", "-o-")):
            declarations.append((name, value, important))
    return declarations


def _parse(text: str, also: tuple[str, ...]) -> Sheet:
    sheet = Sheet()
    # None stands for a block whose contents never apply.
    scopes: list[Scope | None] = [Scope()]
    in_font_face = False
    text = without_comments(text.replace("\r\n", "\n"))
    for found in islice(_UP_TO_BRACE.finditer(text), 2 * _MAX_BLOCKS):
        contents, brace = found.groups()
        scope = scopes[-1]
        if brace == "{":
            contents, prelude = _split_prelude(contents)
        if in_font_face:
            sheet.font_faces.append(
                parse_face({name: value for name, value, _ in parse_declarations(contents)})
            )
        elif scope and scope.selector_list:
            for name, value, important in parse_declarations(contents, also):
                sheet.declarations.setdefault(name, []).append(Declaration(scope, value, important))
        elif found.start() == 0:
            sheet.imports = _imports(contents)
        in_font_face = brace == "{" and scope is not None and prelude.lower() == "@font-face"
        if brace == "{":
            scopes.append(_enter(scope, prelude) if scope and len(scopes) <= _MAX_DEPTH else None)
        elif len(scopes) > 1:
            scopes.pop()
    return sheet


_parse_cached = lru_cache(_CACHED_SHEETS)(_parse)


def _split_prelude(text: str) -> tuple[str, str]:
    """Parts the statements ahead of a block from the selectors or at-rule that open it."""
    start = max(found.end() if found[2] else 0 for found in _STATEMENT.finditer(text)) if ";" in text else 0
    return text[:start], text[start:].strip().removeprefix("<!--").lstrip()


def _enter(scope: Scope, prelude: str) -> Scope | None:
    at_rule = _AT_RULE.match(prelude)
    if not at_rule:
        if scope.selector_list:
            parent = f":is({scope.selector_list})"
            if len(parent) * (prelude.count("&") + prelude.count(",")) > _MAX_SELECTOR_CHARS:
                return None
            nested = (part if "&" in part else f"& {part}" for part in split(prelude))
            prelude = ",".join(nested).replace("&", parent)
        return Scope(prelude, scope.media, scope.layered)
    match at_rule[1].lower():
        case "media" | "container":
            return replace(scope, media=(*scope.media, at_rule[2]))
        case "supports" if supports_holds(at_rule[2]):
            return scope
        case "layer":
            return replace(scope, layered=True)
    return None


def _imports(statements: str) -> list[Import]:
    imports = []
    for statement, _ in _STATEMENT.findall(statements):
        if found := _IMPORT.match(statement.strip().removeprefix("<!--").lstrip()):
            words = split(" ".join(found[3].split()), " ")
            if all(supports_holds(word[8:]) for word in words if word.startswith("supports(")):
                media = " ".join(word for word in words if not word.startswith(("layer", "supports(")))
                layered = any(word.startswith("layer") for word in words)
                imports.append(Import(unquote(found[1] or found[2] or ""), media, layered))
    return imports
