"""What a site says of a submission in a script that draws nothing."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from html import unescape

from artour_core.hypertext.forms.names import words_of
from artour_core.hypertext.forms.remarks import BAD_NAME, GOOD_NAME, Remarks, is_short_complaint

_MAX_SCRIPT_CHARS = 100_000
_STRING = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"""
_MARKUP = re.compile(r"\s*<\w+[^<>]*\b(class|id)=")
_SCRIPT_TOKEN = re.compile(rf"{_STRING}|//.*|/\*[\s\S]*?\*/|=>|[\w$]+|[{{}};\n]")


def remarks_in_script(script: str) -> Remarks:
    """Finds statements such as `show("Not sent", "error")` and `toast.error("Not sent")`."""
    errors, others, confirms = [], [], False
    for names, strings in _statements(script[:_MAX_SCRIPT_CHARS]):
        sentences = [
            unescape(re.sub("<[^<>]*>", " ", each))
            for each in strings
            if re.search(r"\w\W* \w|[^\0-~]", each)
        ]
        kinds = [words_of(each) for each in strings if re.fullmatch(r"[\w-]+", each)]
        if "console" in names or not sentences:
            continue
        # A table of a page's phrases has keys such as "error" too, but is no short statement.
        is_marked = len(strings) <= 8 and any(
            BAD_NAME.search(each) for each in [*map(words_of, names), *kinds]
        )
        if is_marked or (len(strings) == 1 and is_short_complaint(sentences[0])):
            errors += sentences
        elif len(strings) <= 8:
            others += [] if any(map(_MARKUP.match, strings)) else sentences
            confirms |= any(GOOD_NAME.search(each) for each in [*map(words_of, names), *kinds])
    return Remarks(tuple(errors), tuple(others), confirms)


def markup_in_script(script: str) -> str:
    """The pieces of a page that it puts in place, as a site's answer to a form that a script has sent."""
    statements = _statements(script[:_MAX_SCRIPT_CHARS])
    markup = "".join(each for _, strings in statements for each in strings if _MARKUP.match(each))
    # A form may be drawn folded away, for the script to unfold if it has an error.
    return re.sub(r"<form\b[^<>]*>", "<form>", markup)


def _statements(script: str) -> Iterator[tuple[list[str], list[str]]]:
    """The names and the strings of each statement that runs at once, as opposed to in a function."""
    names: list[str] = []
    strings: list[str] = []
    depth, function_depth, opens_function = 0, None, False
    for token in _SCRIPT_TOKEN.findall(script + ";"):
        if token == "{":
            function_depth = depth if opens_function and function_depth is None else function_depth
            depth, opens_function = depth + 1, False
        elif token == "}":
            depth -= 1
            function_depth = None if function_depth == depth else function_depth
        elif function_depth is not None or token.startswith("/"):
            continue
        elif token in ("function", "=>", "catch"):
            opens_function = True
        elif token == ";" or (token == "\n" and not depth):
            yield names, strings
            names, strings = [], []
        elif token[0] in "\"'":
            strings.append(_unquoted(token))
        elif token != "\n":
            names.append(token)


def _unquoted(literal: str) -> str:
    with suppress(ValueError):
        return str(json.loads(literal))
    return re.sub(r"\\(.)", lambda escape: " " if escape[1] in "nrt" else escape[1], literal[1:-1])
