"""The command for the CSI's settings."""

import json

import click

from artour.commands.common import client, print_json
from artour.commands.options import Command, data_option, json_option


@click.command(cls=Command)
@click.argument("name", required=False)
@click.argument("words", metavar="[VALUE]...", nargs=-1)
@json_option
@data_option
def settings(name: str | None, words: tuple[str, ...], as_json: bool) -> None:
    """Show the settings, or change one. A list takes several values, or "" for none."""
    calls = client().settings
    values, later = calls.show(), []
    if name:
        name = click.Choice(list(values), case_sensitive=False)(name.replace("-", "_"))
        if words:
            value = list(filter(None, words)) if isinstance(values[name], list) else " ".join(words)
            later = calls.change(changes={name: value})
        values = {name: calls.show()[name]}
    if as_json:
        print_json(values)
    else:
        click.echo("\n".join(f"{key} = {json.dumps(value)}" for key, value in values.items()))
    if later and client().data.is_in_use("csi"):
        click.echo("It takes effect when artour next starts.", err=as_json)
