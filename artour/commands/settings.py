"""The command for the CSI's settings."""

import json
import re
from contextlib import suppress

import click

from artour.commands.common import client, print_json
from artour.commands.options import Command, data_option, json_option


@click.command(cls=Command)
@click.argument("name", required=False)
@click.argument("words", metavar="[VALUE]...", nargs=-1)
@json_option
@data_option
def settings(name: str | None, words: tuple[str, ...], as_json: bool) -> None:
    """Show the settings, or change one. A list takes several values, or [] for none."""
    calls = client().settings
    values, later = calls.show(), []
    if name:
        name = click.Choice(list(values), case_sensitive=False)(name.replace("-", "_"))
        if words:
            value = _value_of(" ".join(words), values[name])
            later = calls.change(changes={name: value})
        values = {name: calls.show()[name]}
    if as_json:
        print_json(values)
    else:
        click.echo("\n".join(f"{key} = {json.dumps(value)}" for key, value in values.items()))
    if later and client().data.is_in_use("csi"):
        click.echo("It takes effect when artour next starts.", err=as_json)


def _value_of(text: str, shown: object) -> object:
    """Takes a value as this command prints it, with or without the quotes that a shell removes."""
    if isinstance(shown, list):
        return re.findall(r"""[^\s,"']+""", re.sub(r"\A\s*\[(.*)\]\s*\Z", r"\1", text, flags=re.DOTALL))
    # A password is shown as true or false, so its quotes are its own.
    if isinstance(shown, str) and text.startswith('"'):
        with suppress(ValueError):
            return json.loads(text)
    return text
