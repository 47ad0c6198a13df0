"""The progress bar of a long command. Only a terminal shows it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from artour.commands.common import client, printable


class Bar:
    def __init__(self, drawn: Any) -> None:
        self._drawn = drawn

    def show(self, done: int, total: int, note: str = "") -> None:
        # The total may still grow, and click takes a full bar for finished.
        self._drawn.length = total + 1
        self._drawn.update(done - self._drawn.pos, printable(note))

    def fill(self) -> None:
        self._drawn.update(self._drawn.length - self._drawn.pos, "")


@contextmanager
def progress_bar(label: str) -> Iterator[Bar]:
    is_hidden = not sys.stderr.isatty()
    with click.progressbar(
        [""], label=label, hidden=is_hidden, file=sys.stderr, item_show_func=lambda note: note
    ) as drawn:
        yield Bar(drawn)


@contextmanager
def progress_of(kind: str, source: str, label: str) -> Iterator[None]:
    """A bar for a single long call, which tells how far it is by events of this kind and source."""
    with progress_bar(label) as bar:

        def show(event: dict[str, Any]) -> None:
            if event["kind"] == kind and event["source"] == source:
                bar.show(event["percent"], 100)

        with client().following(show):
            yield
        bar.fill()
