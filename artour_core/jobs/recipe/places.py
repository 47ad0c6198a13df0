"""Reads a recipe's TOML, and says where in the text a fault lies."""

import re
import tomllib
from contextlib import suppress
from itertools import islice
from typing import Any

MAX_RECIPE_CHARS = 20_000
_MARK = "_marked_"
_MAX_CANDIDATES = 100
_HINTS = {
    "^```": "Remove the lines of backquotes round the recipe",
    "[“”„‘’]": "Type straight quotation marks in place of the curly ones",
    "[\xa0\u2000-\u200b\ufeff]": "This line has a special space. Type a plain one",
    r'".*\\': "Put text that has a backslash in single quotation marks",
    r'=\s*"[^"]*"[^\s,\]}#].*"': "Put text that has double quotation marks in single ones",
    r"""^\s*[\w-]+\s*=\s*[^\s"'\[{]""": "Put the text in quotation marks",
    r"^\s*[\w-]+\s*:": 'Write name = "text"',
    r"""^\s*[^\s="'#][^="']*[^\w\s.="'-][^="']*=|^\s*\w+ +\w[^=]*=|^\s*\w*[^\0-\x7f]\w*\s*=""": (
        "Put a name with spaces or special characters in quotation marks"
    ),
}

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
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise _error(text, 0, "brackets are nested too deeply") from None
    except tomllib.TOMLDecodeError as error:
        cause, _, place = str(error).rpartition(" (at ")
        lines = text.rstrip().split("\n")
        line, column = (
            map(int, re.findall(r"\d+", place)) if "line" in place else (len(lines), len(lines[-1]) + 1)
        )
        faulty = text.split("\n")[line - 1]
        hint = next((f". {hint}" for pattern, hint in _HINTS.items() if re.search(pattern, faulty)), "")
        if cause.startswith("Cannot overwrite"):
            cause, hint = "this name is given twice", ""
        raise ValueError(f"line {line}, column {column}: {cause[0].lower()}{cause[1:]}{hint}.") from None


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
