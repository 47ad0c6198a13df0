"""Reads a recipe's TOML, and says where in the text a fault lies."""

import re
import tomllib
from contextlib import suppress
from itertools import islice
from typing import Any

from artour_core.runtime.toml_text import tables_in

MAX_RECIPE_CHARS = 20_000
_MARK = "_marked_"
_MAX_CANDIDATES = 100

type KeyPath = tuple[str, ...]


class Fault(Exception):
    """At a key, or with `value` at a character of that value of it."""

    def __init__(self, path: KeyPath, cause: str, value: str = "", at: int = 0) -> None:
        self.path, self.cause, self.value, self.at = path, cause, value, at

    def placed_in(self, text: str) -> ValueError:
        at = _offset_of(text, self.path)
        for spelled in (str, _escaped) if self.value else ():
            if (start := text.find(spelled(self.value), text.find("=", at))) >= 0:
                return _error(text, start + len(spelled(self.value[: self.at])), self.cause)
        return _error(text, at, self.cause)


def tables_of(text: str) -> dict[str, Any]:
    if len(text) > MAX_RECIPE_CHARS:
        raise _error(text, 0, f"the recipe is over the limit of {MAX_RECIPE_CHARS:,} characters")
    return tables_in(text)


def _escaped(value: str) -> str:
    """As it is written between double quotation marks."""
    return re.sub(r'["\\]', r"\\\g<0>", value)


def _offset_of(text: str, path: KeyPath) -> int:
    """TOML's readers keep no positions. The key is the spelling of its name that, when changed, changes that key."""
    if not path:
        return 0
    for found in islice(re.finditer(rf"""{re.escape(path[-1])}(?=["']?\s*[=.\]])""", text), _MAX_CANDIDATES):
        with suppress(tomllib.TOMLDecodeError, KeyError, TypeError):
            table = tomllib.loads(text[: found.start()] + _MARK + text[found.end() :])
            for key in (*path[:-1], _MARK):
                table = table[key]
            return found.start()
    return _offset_of(text, path[:-1])


def _error(text: str, at: int, cause: str) -> ValueError:
    line, column = text.count("\n", 0, at) + 1, at - text.rfind("\n", 0, at)
    return ValueError(f"line {line}, column {column}: {cause}.")
