"""Marks the calls whose deletions a page offers to undo."""

from collections.abc import Callable

UNDOABLE: set[Callable[..., object]] = set()


def undoable[F: Callable[..., object]](method: F) -> F:
    """When a page makes this call, what it deletes is kept aside for a few minutes."""
    UNDOABLE.add(method)
    return method
