"""Commands about block lists."""

import os

import click

from artour.commands.common import client, print_json, print_table
from artour.commands.options import Group, data_option, json_option
from csi.wording import count_text


@click.group(cls=Group)
@data_option
def block() -> None:
    """Keep hosts off the link, by hosts files, lists of domains or ad blockers' lists."""


@block.command("list")
@json_option
@data_option
def list_blocks(as_json: bool) -> None:
    """Show the block lists, and the hosts that are never blocked."""
    status = client().call("blocks.status")
    if as_json:
        return print_json(status)
    rows = (
        [each["file"], f"{each['hosts']:,}", f"{each['unapplied_rules']:,}", each["problem"]]
        for each in status["lists"]
    )
    print_table(
        ["FILE", "HOSTS", "RULES NOT APPLIED", "PROBLEM"],
        rows,
        "There is no block list. Add one with `artour block add FILE`.",
    )
    if status["never_block"]:
        click.echo(f"Never blocked: {', '.join(status['never_block'])}")


@block.command()
@click.argument("file")
@data_option
def add(file: str) -> None:
    """Block the hosts in FILE, which may be a Web address, and follow its changes."""
    hosts = client().call("blocks.add", file=file if "://" in file else os.path.abspath(file))
    click.echo(f"It blocks {count_text(hosts, 'host')}.")


@block.command()
@click.argument("file")
@data_option
def remove(file: str) -> None:
    """Stop using a block list. The file stays."""
    listed = [each["file"] for each in client().call("blocks.status")["lists"]]
    client().call("blocks.remove", file=file if file in listed else os.path.abspath(file))
    click.echo("The list is no longer used.")


@block.command()
@click.argument("host")
@click.option("--undo", is_flag=True, help="Let the lists decide again.")
@data_option
def allow(host: str, undo: bool) -> None:
    """Never block HOST or its subdomains."""
    client().call("blocks.disallow" if undo else "blocks.allow", host=host)
    click.echo(f"The lists decide about {host}." if undo else f"{host} is never blocked.")
