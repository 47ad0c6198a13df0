"""Media queries, feature queries and `sizes`, as a laptop's browser in light mode answers them."""

import operator
import re
from collections.abc import Callable
from itertools import pairwise

from artour_core.hypertext.css.syntax import split

VIEWPORT_WIDTH_PX = 1280
VIEWPORT_HEIGHT_PX = 720
# Conditions nest, and are evaluated by recursion.
_MAX_CONDITION_CHARS = 500

_UNITS = {
    "": 1.0,
    "px": 1.0,
    "em": 16.0,
    "rem": 16.0,
    "ch": 8.0,
    "pt": 4 / 3,
    "in": 96.0,
    "cm": 96 / 2.54,
    "vw": VIEWPORT_WIDTH_PX / 100,
    "vh": VIEWPORT_HEIGHT_PX / 100,
    "x": 1.0,
    "dppx": 1.0,
    "dpi": 1 / 96,
}
_QUANTITIES = {
    "width": VIEWPORT_WIDTH_PX,
    "height": VIEWPORT_HEIGHT_PX,
    "aspect-ratio": VIEWPORT_WIDTH_PX / VIEWPORT_HEIGHT_PX,
    "color": 8,
}
_KEYWORDS = {
    "orientation": "landscape",
    "hover": "hover",
    "any-hover": "hover",
    "pointer": "fine",
    "any-pointer": "fine",
    "prefers-color-scheme": "light",
    "prefers-contrast": "no-preference",
    "prefers-reduced-motion": "no-preference",
    "forced-colors": "none",
    "scripting": "enabled",
    "display-mode": "browser",
}
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}
_DIMENSION = re.compile(r"(-?(?:\d++\.?\d*+|\.\d++))([a-z]*+)")
_FUNCTION = re.compile(r"(calc|min|max|clamp|)\((.*)\)")


def media_holds(queries: str, pixel_ratio: float) -> bool:
    parts = split(_normal(queries))
    return not parts or any(_holds(query, lambda test: _feature_holds(test, pixel_ratio)) for query in parts)


def supports_holds(condition: str) -> bool:
    """Chromium is taken to support all but what carries another engine's prefix."""
    foreign = ("-moz-", "-ms-", "-o-", "-apple-", "-webkit-touch-callout")
    return _holds(_normal(condition), lambda test: not any(prefix in test for prefix in foreign))


def slot_width_px(sizes: str, pixel_ratio: float) -> float:
    """The width that an image's `sizes` attribute gives it."""
    for size in split(_normal(sizes)):
        *condition, length = split(size, " ")
        width_px = quantity(length)
        if width_px is not None and width_px >= 0 and media_holds(" ".join(condition), pixel_ratio):
            return width_px
    return VIEWPORT_WIDTH_PX


def quantity(text: str) -> float | None:
    """A length in pixels, a resolution as a pixel ratio, or a plain number."""
    if dimension := _DIMENSION.fullmatch(text):
        return float(dimension[1]) * _UNITS[dimension[2]] if dimension[2] in _UNITS else None
    function = _FUNCTION.fullmatch(text) if len(text) <= _MAX_CONDITION_CHARS else None
    results = [_calculate(argument) for argument in split(function[2])] if function else []
    values = sorted(result for result in results if result is not None)
    if not function or not values:
        return None
    return values[{"max": -1, "clamp": len(values) // 2}.get(function[1], 0)]


def _calculate(expression: str) -> float | None:
    terms: list[float] = []
    words = ["+", *split(expression.replace("*", " * ").replace("/", " / "), " ")]
    for sign, word in zip(words[::2], words[1::2], strict=False):
        value = quantity(word)
        if value is None or (sign == "/" and not value):
            return None
        if sign in ("*", "/"):
            terms[-1] *= value if sign == "*" else 1 / value
        else:
            terms.append(-value if sign == "-" else value)
    return sum(terms)


def _normal(text: str) -> str:
    return " ".join(text[:_MAX_CONDITION_CHARS].lower().split())


def _holds(condition: str, test: Callable[[str], bool]) -> bool:
    words = split(re.sub(r"\b(and|or|not)\(", r"\1 (", condition.replace(")", ") ")), " ")
    negated = words[:1] == ["not"]
    results = [_term_holds(word, test) for word in words if word not in ("not", "only", "and", "or")]
    return (any(results) if "or" in words else all(results)) != negated


def _term_holds(term: str, test: Callable[[str], bool]) -> bool:
    if not term.startswith("("):
        return test(term)
    inner = term[1:].removesuffix(")").strip()
    if inner.startswith(("(", "not ")):
        return term.count("(") < 10 and _holds(inner, test)
    return test(inner)


def _feature_holds(test: str, pixel_ratio: float) -> bool:
    quantities = {**_QUANTITIES, "resolution": pixel_ratio, "pixel-ratio": pixel_ratio}
    if "pixel-ratio" in test and not test.startswith("-webkit-"):
        return False
    test = test.removeprefix("-webkit-").replace("device-", "")
    name, colon, value = (part.strip() for part in test.partition(":"))
    if name in _KEYWORDS:
        return _KEYWORDS[name] == value if colon else _KEYWORDS[name] not in ("none", "no-preference")
    if colon:
        sign = {"min-": ">=", "max-": "<="}.get(name[:4], "=")
        test = f"{name if sign == '=' else name[4:]}{sign}{value}"
    words = [word.strip() for word in re.split("([<>]=?|=)", test)]
    if len(words) == 1:
        return name in ("all", "screen", *quantities)
    values = [quantities.get(word) or _calculate(word) for word in words[::2]]
    return all(
        left is not None and right is not None and _COMPARISONS[sign](left, right)
        for sign, (left, right) in zip(words[1::2], pairwise(values), strict=True)
    )
