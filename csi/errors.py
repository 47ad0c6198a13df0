"""The error that reaches users as its message alone.

A `UserError`'s message goes to terminals and programs, and its `on_page` to pages, which name no setting's key and
no type. `plain_complaint` words a refused value for that. The `for_page` filter leaves out each sentence that names
an `artour` command.
"""

import re
from contextlib import suppress
from typing import Any

_KINDS = {"int": "a whole number", "float": "a number", "bool": "yes or no", "str": "text", "array": "a list"}
_BOUNDS = {">=": "of {} or more", ">": "above {}", "<=": "of {} or less", "<": "below {}"}


class UserError(Exception):
    """What was asked cannot be done. The message names the cause and the next step.

    A terminal and a program get the message. A page gets `on_page`, which is to name no setting's key and no type.
    A sentence that names an `artour` command needs no `on_page`, since pages leave it out: see `rendering.for_page`.
    """

    def __init__(self, message: str, *, on_page: str = "") -> None:
        super().__init__(message)
        self.on_page = on_page or message


def plain_complaint(error: Exception, given: Any) -> str:
    """What msgspec found wrong with `given`, for a page: the value that was typed, and what is needed."""
    fault, _, path = str(error).partition(" - at `$")
    for step in re.findall(r"\w+", path):
        with suppress(LookupError, TypeError):
            given = given[int(step) if step.isdecimal() else step]
    typed = f"“{str(given)[:80]}” will not do." if given not in ("", None) else "A box was left empty."
    if fault.startswith("Invalid enum value"):
        return f"{typed} Choose one of those that are offered."
    if not (found := re.match(r"Expected `(\w+)[^`]*`( of length)?(?: ([<>]=?) (-?[\d.e+]+))?", fault)):
        return fault[:1].upper() + fault[1:].removesuffix(".") + "."
    kind, is_length, sign, limit = found.groups()
    if is_length:
        return f"{typed} It is too {'long' if '<' in (sign or '') else 'short'}."
    bound = " " + _BOUNDS[sign].format(f"{float(limit):,.15g}") if sign else ""
    return f"{typed} Give {_KINDS.get(kind, 'another value')}{bound}."
