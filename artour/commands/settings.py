"""The command for the CSI's settings."""

import json

import click

from artour.commands.common import client, data_option, json_option, print_json


@click.command()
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
        return print_json(values)
    click.echo("\n".join(f"{key} = {json.dumps(value)}" for key, value in values.items()))
    if later:
        click.echo("It takes effect when artour next starts.")


COMMANDS = [settings]
