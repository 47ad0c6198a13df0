"""The client, input and output that all commands share."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any, BinaryIO, cast

import click

from artour.client import Client, Target
from csi.errors import UserError


def client() -> Client:
    """The same one throughout a command."""
    meta = click.get_current_context().meta
    if "client" not in meta:
        meta["client"] = Client(meta.get("data"))
    return cast(Client, meta["client"])


def text_of(file: BinaryIO) -> str:
    import webencodings

    try:
        return str(webencodings.decode(file.read(), "utf-8", "strict")[0])
    except UnicodeError as error:
        raise UserError(f"{file.name} is not in UTF-8: {error}. Save it as UTF-8.") from None


def target_of(place: str) -> Target:
    return sys.stdout.buffer if place == "-" else place


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Any]], if_empty: str) -> None:
    lines = [[printable(cell) for cell in row] for row in rows]
    if not lines:
        return click.echo(if_empty)
    widths = [max(map(len, column)) for column in zip(headings, *lines, strict=True)]
    padded = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in [list(headings), *lines])
    click.echo("\n".join(padded))


def print_skipped(sentences: Iterable[str]) -> None:
    for sentence in sentences:
        click.echo(f"Skipped: {printable(sentence)}", err=True)


def printable(value: object) -> str:
    """Text from the Web must not drive the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", "" if value is None else str(value))
