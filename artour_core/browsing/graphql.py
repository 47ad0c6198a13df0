"""As much of GraphQL's grammar as it takes to tell a query from a mutation."""

import re

_DOCUMENT = re.compile(r"\s*+(#.*+\s*+)*+(\{\s*[\w.]|(query|mutation|subscription|fragment)\b[^{]*\{)")
_INERT = re.compile(r'"""[\s\S]*?"""|"(?:[^"\\]|\\.)*"|#.*')


def is_document(text: str) -> bool:
    return bool(_DOCUMENT.match(text))


def only_reads(document: str) -> bool:
    """Only a word outside all brackets names an operation. Inside them, "subscription" is a field like any other."""
    depth = 0
    for token in re.findall(r"[{}()]|\w+", _INERT.sub(" ", document)):
        depth += (token in "{(") - (token in "})")
        if depth <= 0 and token in ("mutation", "subscription"):
            return False
    return True


def calls_in(document: str) -> list[str]:
    """The names that take arguments, among which is whatever a mutation does."""
    return re.findall(r"\b(\w++)\s*\(", _INERT.sub(" ", document))
