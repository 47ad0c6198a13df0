"""The artour command. Each family of subcommands is a module in `commands`."""

import sys

import click

from artour.commands import serving
from artour.commands.common import data_option
from csi.discovery import modules_with
from csi.errors import UserError


@click.group(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="artour")
@data_option
@click.pass_context
def artour(context: click.Context) -> None:
    """Browse the Web over a link that is slow, costly or often gone. With no command, runs the CSI."""
    if not context.invoked_subcommand:
        with serving.csi.make_context("csi", [], context) as inner:
            serving.csi.invoke(inner)


for module in modules_with("artour.commands", "COMMANDS").values():
    for command in module.COMMANDS:
        artour.add_command(command)


def main() -> None:
    words = sys.argv[1:]
    # `artour --listen ...` means the CSI.
    if words and words[0].startswith("--") and words[0] not in ("--help", "--version"):
        words = words if artour.commands.keys() & set(words) else ["csi", *words]
    try:
        artour(words, prog_name="artour")
    except UserError as error:
        sys.exit(f"artour: {error}")
