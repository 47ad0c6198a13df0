"""The artour command. Each family of subcommands is a module in `commands`."""

import sys

import click

from artour.commands import (
    blocks,
    browser,
    cache,
    costs,
    devices,
    forms,
    link,
    operating,
    package,
    peers,
    people,
    query,
    queue,
    recipe,
    search,
    serving,
    settings,
    views,
    watch,
)
from artour.commands.common import printable
from artour.commands.options import data_option
from artour.data import explaining_files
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


@artour.result_callback()
def _say_if_empty(_: object) -> None:
    """Says that there is no data here, on standard error so that a script still gets its listing."""
    if (used := click.get_current_context().meta.get("client")) and used.data.found_empty:
        click.echo(f"artour: {used.data.no_data_text(used.data.found_empty)}", err=True)


for command in (
    blocks.block,
    browser.browser,
    cache.cache,
    costs.meter,
    costs.profile,
    costs.sync,
    devices.invite,
    devices.devices,
    forms.form,
    link.pair,
    link.unpair,
    link.status,
    link.mode,
    link.events,
    operating.doctor,
    operating.autostart,
    package.package,
    peers.peer,
    people.person,
    query.query,
    queue.queue,
    recipe.recipe,
    search.search,
    serving.csi,
    serving.renderer,
    serving.ssi,
    settings.settings,
    views.view,
    watch.watch,
):
    artour.add_command(command)


def with_default_command(words: list[str]) -> list[str]:
    """Supplies the command where none is given, so that `artour --listen ...` runs the CSI."""
    past_data = words[2:] if words[:1] == ["--data"] else [w for w in words if not w.startswith("--data=")]
    first = past_data[0].partition("=")[0] if past_data else ""
    is_for_csi = any(first in option.opts for option in serving.csi.params)
    return ["csi", *words] if is_for_csi else words


def main() -> None:
    try:
        with explaining_files():
            artour(with_default_command(sys.argv[1:]), prog_name="artour")
    except UserError as error:
        # It may quote a site.
        sys.exit("\n".join(map(printable, f"artour: {error}".splitlines())))
