"""A recipe's parameters, as they are typed after a command or into a page."""

from collections.abc import Iterable

from csi.errors import UserError


def parameters_of(pairs: Iterable[str]) -> dict[str, list[str]]:
    """A name that is repeated has several values."""
    parameters: dict[str, list[str]] = {}
    for pair in filter(str.strip, pairs):
        name, mark, value = pair.partition("=")
        if not mark:
            raise UserError(f"Write the parameter {pair[:40]!r} as NAME=VALUE.")
        parameters.setdefault(name.strip(), []).append(value.strip())
    return parameters
