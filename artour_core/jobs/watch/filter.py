"""The part of a document that a watch looks at, as its user wrote that."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import re2

from artour_core.hypertext import dom

_QUIETLY = re2.Options()
_QUIETLY.log_errors = False


class Unreadable(Exception):
    """The body does not have what the watch looks at. The message says why, for the user."""


class Unmatched(Unreadable):
    """The selector matches nothing."""


@dataclass(frozen=True)
class Filter:
    """Picks a part of a document with one selector, and names the text to ignore in it."""

    select: str = ""
    xpath: str = ""
    json_path: str = ""
    ignore: tuple[str, ...] = ()
    wants_links: bool = False
    sought: tuple[str, ...] = ()
    """The words that the watch waits for in the part. If there are any, the part may be absent."""

    def check(self) -> None:
        """Raises ValueError."""
        if sum(map(bool, (self.select, self.xpath, self.json_path))) > 1:
            raise ValueError("Pick the part with one of a CSS selector, an XPath and a JSON path.")
        if self.wants_links and self.json_path:
            raise ValueError("Links are found in HTML, so a JSON path cannot pick them.")
        attempts: tuple[tuple[str, str, Callable[[str], object]], ...] = (
            ("a CSS selector", self.select, lambda text: dom.parse("").select(text)),
            ("an XPath", self.xpath, dom.XPath),
            ("a JSON path", self.json_path, compile_json_path),
            *(("an RE2 pattern", pattern, compile_pattern) for pattern in self.ignore),
        )
        for noun, text, attempt in attempts:
            try:
                if text:
                    attempt(text)
            except (ValueError, RecursionError, re2.error) as error:
                cause = error.args[0].decode() if isinstance(error, re2.error) else str(error)
                raise ValueError(f"{text[:200]!r} is not {noun}: {cause.splitlines()[0]}.") from None


def compile_pattern(pattern: str) -> Any:
    return re2.compile(f"(?m){unicodedata.normalize('NFC', pattern)}", _QUIETLY)


def compile_json_path(path: str) -> Callable[[Any], list[object]]:
    """Raises ValueError."""
    # It is slow to load, and every start of a CSI would pay for that.
    import jsonpath_rfc9535 as jsonpath

    try:
        query = jsonpath.compile(path)
    except jsonpath.JSONPathError as error:
        raise ValueError(str(error)) from None

    def values_in(document: Any) -> list[object]:
        try:
            return query.find(document).values()
        except jsonpath.JSONPathError as error:
            raise Unreadable(f"The JSON path {path} cannot be used: {error}.") from None

    return values_in
