"""Reads TOML that a person has typed or pasted, and names the likely cause of a fault."""

import re
import tomllib
from typing import Any

_HINTS = {
    "^```": "Remove the lines of backquotes round the text",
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


def tables_in(text: str) -> dict[str, Any]:
    """Raises ValueError, with the line and column."""
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ValueError("line 1, column 1: brackets are nested too deeply.") from None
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
