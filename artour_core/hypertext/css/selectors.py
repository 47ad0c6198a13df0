"""Selectors, prepared for matching against a page that nobody has touched yet."""

import re
from dataclasses import dataclass

from artour_core.hypertext.css.syntax import STRING, unquote

_NAME = r"(?:[\w-]++|\\[0-9a-fA-F]{1,6}\s?|\\.)++"
_PSEUDO_ELEMENT = re.compile(r"(?<!\\)(?:::([\w-]++)|:(before|after|first-letter|first-line))$")
_INTERACTION = re.compile(
    r"(?<!\\):(?:hover|active|focus(?:-within|-visible)?|visited|target|checked|(?:in)?valid|open)(?![\w-])"
)
_TOKEN = re.compile(rf"\[(?:{STRING}|[^\]])*+\]?|[.#:]?{_NAME}|[()]")


@dataclass(frozen=True, slots=True)
class Selector:
    # Selects the element itself, or the one that the pseudo-element belongs to.
    text: str
    pseudo_element: str
    specificity: int
    # Tags, ".classes" and "#ids" without which a page cannot match; most selectors fail on these.
    needs: frozenset[str]

    @property
    def after_interaction(self) -> str:
        """A selector for all that this one could come to match as the user points and clicks."""
        return _INTERACTION.sub(":is(*)", self.text)


def parse_selector(text: str) -> Selector:
    pseudo_element = ""
    if found := _PSEUDO_ELEMENT.search(text):
        pseudo_element = found[1] or found[2]
        text = text[: found.start()]
        if text[-1:] in ("", " ", ">", "+", "~"):
            text += "*"
    needs = set()
    specificity = depth = 0
    for token in _TOKEN.findall(text):
        if token in ("(", ")"):
            depth += 1 if token == "(" else -1
        elif depth == 0:
            specificity += _weight(token)
            if token[0] not in "[:":
                needs.add(unquote(token) if token[0] in ".#" else token.lower())
    return Selector(text, pseudo_element, specificity, frozenset(needs))


def _weight(token: str) -> int:
    """:is() and :not() count as one class, which is what they mostly hold."""
    if token == ":where":
        return 0
    return 1_000_000 if token[0] == "#" else 1000 if token[0] in ".[:" else 1
