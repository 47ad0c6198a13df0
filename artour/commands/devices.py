"""Commands for the SSI's operator. They work whether or not it is running."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

import click

from artour.commands.common import print_json, print_table
from artour.commands.on_ssi import new_invite, with_database
from artour.commands.options import Command, Group, data_option, json_option
from artour.data import Use
from csi.wording import when_text

if TYPE_CHECKING:
    from ssi.records import DeviceRecord, Records


def with_records[T](work: Callable[["Records"], Awaitable[T]], use: Use = "needs data") -> T:
    from ssi.records import Records

    return with_database(lambda db: work(Records(db)), use)


@click.command(cls=Command)
@click.argument("name")
@click.option("--address", required=True, metavar="HOST:PORT", help="Where the device will find this SSI.")
@data_option
def invite(name: str, address: str) -> None:
    """Add a device, and print the line to run on it. The line is a secret."""
    from ssi.records import Records

    text = new_invite(address, lambda db: Records(db).invite(name)).encode()
    click.echo(f"artour pair '{text}'" if "[" in text else f"artour pair {text}")


@click.group(cls=Group, invoke_without_command=True)
@json_option
@data_option
@click.pass_context
def devices(context: click.Context, as_json: bool) -> None:
    """List the devices that were invited."""
    if context.invoked_subcommand:
        if as_json:
            raise click.UsageError(f"--json does not go with {context.invoked_subcommand}. Leave it out.")
        return None

    async def read(records: "Records") -> list["DeviceRecord"]:
        return records.devices()

    found = with_records(read, "lists")
    if as_json:
        keys = "name", "invited_at", "seen_at", "revoked_at"
        return print_json([{key: getattr(device, key) for key in keys} for device in found])
    rows = [
        (
            d.name,
            "revoked" if d.revoked_at else "paired" if d.seen_at else "invited",
            when_text(d.invited_at),
            when_text(d.seen_at),
        )
        for d in found
    ]
    print_table(
        ("NAME", "STATE", "INVITED", "LAST CONNECTED"), rows, "No devices yet. `artour invite` adds one."
    )


@devices.command()
@click.argument("name")
@data_option
def revoke(name: str) -> None:
    """Cut a device off at once, and for good."""
    with_records(lambda records: records.revoke(name))
    click.echo(f"Revoked {name}.")
