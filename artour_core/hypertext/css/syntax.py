"""Splitting CSS text.

A full CSS tokeniser in Python takes most of a second over a framework's stylesheet, so these
expressions find only the structure. Each is possessive, which keeps it linear on any input.
"""

import re

STRING = r""""(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?"""
# The inside of an unquoted url() is opaque: it may hold ";", "{" or "/*".
BARE_URL = r"""\((?<=[uU][rR][lL]\()(?!\s*+["'])(?:[^)\\]++|\\.)*+\)?"""
URL = re.compile(rf"url\(\s*+({STRING}|(?:[^)\\]++|\\.)*+)", re.IGNORECASE | re.DOTALL)

_COMMENT_OR_OPAQUE = re.compile(rf"/\*.*?(?:\*/|\Z)|({STRING}|{BARE_URL}|\\.)", re.DOTALL)
_NESTING = re.compile(rf"{STRING}|\\.|[()\[\], ]", re.DOTALL)
_ESCAPE = re.compile(r"\\(?:([0-9a-fA-F]{1,6})\s?|\n|(.))", re.DOTALL)


def without_comments(text: str) -> str:
    return _COMMENT_OR_OPAQUE.sub(lambda found: found[1] or "", text) if "/*" in text else text


def split(text: str, separator: str = ",") -> list[str]:
    """The non-empty parts between the commas, or spaces, that are outside brackets and strings."""
    parts = []
    depth = start = 0
    for found in _NESTING.finditer(text):
        if found[0] in ("(", "["):
            depth += 1
        elif found[0] in (")", "]"):
            depth -= 1
        elif found[0] == separator and depth == 0:
            parts.append(text[start : found.start()])
            start = found.end()
    return [stripped for part in [*parts, text[start:]] if (stripped := part.strip())]


def unquote(text: str) -> str:
    """The value of a string or a name."""
    text = text.strip()
    if text[:1] in ("'", '"'):
        text = text[1:].removesuffix(text[0])
    return _ESCAPE.sub(_unescape, text) if "\\" in text else text


def _unescape(escape: re.Match[str]) -> str:
    if not escape[1]:
        return escape[2] or ""
    code = int(escape[1], 16)
    return chr(code) if 0 < code <= 0x10FFFF and not 0xD800 <= code <= 0xDFFF else "\ufffd"
